package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// copyBatch copies what it can of a batch of keys that look small, and returns the keys that are to be copied alone.
func (d *database) copyBatch(ctx context.Context, keys []listedKey) (alone []listedKey, err error) {
	absent, present, err := d.partitionByPresence(ctx, keys)
	if err != nil {
		return nil, err
	}
	var toWrite []smallKey
	if d.Replace {
		compared, err := d.compareBatch(ctx, present)
		if err != nil {
			return nil, err
		}
		present, toWrite, alone = compared.same, compared.different, compared.undecided
		for _, key := range toWrite {
			d.noteReplacement(key.name)
		}
	}
	if err := d.compareLater(present...); err != nil {
		return nil, err
	}
	values, err := d.readSmallSource(ctx, absent, forCopy)
	if err != nil {
		return nil, err
	}
	for i, key := range absent {
		toWrite = append(toWrite, smallKey{key, values[i]})
	}
	toWrite = slices.DeleteFunc(toWrite, func(key smallKey) bool {
		fits := key.value.page != nil && d.limits.fitsOneRequest(key)
		if !fits {
			alone = append(alone, key.listedKey)
		}
		return !fits
	})
	unwritten, err := d.writeBatch(ctx, toWrite)
	return append(alone, unwritten...), err
}

// partitionByPresence finds the keys that the cluster already has.
func (d *database) partitionByPresence(ctx context.Context, keys []listedKey) (absent, present []listedKey, err error) {
	// If the database was empty, asking is a waste: a key that has appeared since is found when it is written.
	if d.clusterKeysAtStart[d.number].keys == 0 {
		return keys, nil, nil
	}
	commands := make([][]any, len(keys))
	for i, key := range keys {
		commands[i] = []any{"EXISTS", key.name}
	}
	found, err := d.to.pipeline(ctx, commands...)
	for i, key := range keys {
		if found[i].number() == 0 {
			absent = append(absent, key)
		} else {
			present = append(present, key)
		}
	}
	return absent, present, err
}

// writeBatch writes small keys in one pipeline, and returns those that expired on the way.
func (d *database) writeBatch(ctx context.Context, keys []smallKey) (unwritten []listedKey, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	var commands [][]any
	// ends has the index of the command after each key's last.
	ends := make([]int, len(keys))
	// One name serves all keys, because each further name would leave a tombstone on every node.
	stage := newStagingName()
	for i, key := range keys {
		commands = d.appendWrite(commands, key, stage)
		ends[i] = len(commands)
	}
	replies, err := d.write(ctx, append(commands, []any{"DEL", stage})...)
	if err != nil && !isKeyChangedError(err) {
		return nil, fmt.Errorf("copying a batch of %d keys: %w", len(keys), err)
	}
	var written []listedKey
	start := 0
	for i, key := range keys {
		own := replies[start:ends[i]]
		start = ends[i]
		var err error
		for _, r := range own {
			err = cmp.Or(err, r.err)
		}
		if isKeyChangedError(err) {
			unwritten = append(unwritten, key.listedKey)
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("copying %.200q: %w", key.name, err)
		}
		key.copied = d.wasWritten(own[len(own)-1])
		if key.copied {
			d.countCopied(key.kind, countItems(key.kind, key.value.page))
		}
		written = append(written, key.listedKey)
	}
	return unwritten, d.compareLater(written...)
}

// appendWrite appends the commands that write a small key. The key appears, whole and with its expiry, at the last.
func (d *database) appendWrite(commands [][]any, key smallKey, stage string) [][]any {
	c := collections[key.kind]
	if c == nil {
		return append(commands, d.setCommand(key.name, key.value.page[0], key.value.expiryMillis))
	}
	// The key before is still under the staging name if the cluster has meanwhile got one of its own.
	commands = append(commands, []any{"DEL", stage}, c.addCommand(stage, key.value.page))
	return append(commands, d.publishCommands(stage, key.name, key.value.expiryMillis)...)
}
