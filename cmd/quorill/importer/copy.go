package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const stagingPrefix = "quorill-import:"

// stagingPattern matches the names that newStagingName gives, and no key that merely has the same prefix.
func stagingPattern() string { return stagingPrefix + strings.Repeat("[A-Z2-7]", len(rand.Text())) }

func newStagingName() string { return stagingPrefix + rand.Text() }

// An uncopyableError is the reason that one key cannot be copied. The import goes on with the others.
type uncopyableError string

func (u uncopyableError) Error() string { return string(u) }

var (
	errGone    = errors.New("the key is gone from the source")
	errSkipped = errors.New("the key has been skipped")
)

// copyAll copies the listed keys, after deleting the staging keys that an interrupted import has left.
func (d *database) copyAll(ctx context.Context) error {
	err := forEach(ctx, d.to.scan(ctx, stagingPattern()), func(ctx context.Context, leftovers []string) error {
		var commands [][]any
		for _, name := range leftovers {
			commands = append(commands, []any{"DEL", name})
		}
		_, err := d.write(ctx, commands...)
		return err
	})
	if err == nil {
		err = d.noteExpiryCounts(ctx)
	}
	if err != nil {
		return err
	}
	return forEach(ctx, batches(d.listing.keys), func(ctx context.Context, keys []listedKey) (err error) {
		if keys[0].looksSmall() {
			keys, err = d.copyBatch(ctx, keys)
		}
		for i := 0; i < len(keys) && err == nil; i++ {
			err = d.copyAndRecord(ctx, keys[i])
		}
		return err
	})
}

// write sends commands that change the cluster. All writes go through it, so a dry run sends none, and gets empty
// replies.
func (d *database) write(ctx context.Context, commands ...[]any) ([]reply, error) {
	if d.DryRun {
		return make([]reply, len(commands)), nil
	}
	return d.to.pipeline(ctx, commands...)
}

// wasWritten reads the reply to the command that makes a key appear: SET, RENAME or RENAMENX. It reports false if that
// left a key that the cluster already had.
func (d *database) wasWritten(r reply) bool { return d.DryRun || r.text() == "OK" || r.number() == 1 }

// compareLater notes the keys that the cluster should now have. After a dry run, it lacks those that count as copied.
func (d *database) compareLater(keys ...listedKey) error {
	return d.toCompare.add(slices.DeleteFunc(keys, func(key listedKey) bool { return d.DryRun && key.copied })...)
}

// copyAndRecord copies one key, and either records why it could not, or notes the key for the comparison.
func (d *database) copyAndRecord(ctx context.Context, listed listedKey) error {
	key := listed.name
	copied, err := d.copyKey(ctx, key)
	reason, isUncopyable := errors.AsType[uncopyableError](err)
	switch {
	case isUncopyable:
		d.recordProblem(key, "not copied: "+string(reason))
		return nil
	case errors.Is(err, errGone) && !d.source.expiresSoon(listed.expiryMillis):
		d.recordProblem(key,
			"not copied: it was listed by the source, and then was not there, though it had not expired")
		return nil
	case errors.Is(err, errGone) || errors.Is(err, errSkipped):
		return nil
	case err != nil:
		return fmt.Errorf("copying %.200q: %w", key, err)
	}
	listed.copied = copied
	return d.compareLater(listed)
}

// copyKey copies one key. It reports false if it left a key that the cluster already had.
func (d *database) copyKey(ctx context.Context, key string) (copied bool, err error) {
	kind := d.from.do(ctx, "TYPE", key)
	switch {
	case kind.err != nil:
		return false, kind.err
	case kind.text() == "none":
		return false, errGone
	case !isSupportedType(kind.text()):
		return false, cmp.Or(d.skip(ctx, key, kind.text()), errSkipped)
	}
	if err := checkName("its name", key); err != nil {
		return false, err
	}
	here := d.to.do(ctx, "EXISTS", key)
	if here.err != nil {
		return false, here.err
	}
	if here.number() > 0 {
		if !d.Replace {
			return false, nil
		}
		if part, err := d.difference(ctx, key); part == "" {
			return false, err
		}
	}
	expiryMillis, err := d.from.expiry(ctx, key)
	switch {
	case err != nil:
	case expiryMillis == expiryOfMissingKey:
		return false, errGone
	case kind.text() == "string":
		copied, err = d.copyString(ctx, key, expiryMillis)
	default:
		copied, err = d.copyStaged(ctx, key, kind.text(), expiryMillis)
	}
	if isKeyChangedError(err) {
		if d.source.expiresSoon(expiryMillis) {
			return false, errGone
		}
		return false, uncopyableError("it changed while it was being copied")
	}
	if copied {
		d.countCopied(kind.text(), 0)
	}
	if copied && here.number() > 0 {
		d.noteReplacement(key)
	}
	return copied, err
}

// skip records a key of a type that Quorill lacks. A key of that name in the cluster must then be another.
func (d *database) skip(ctx context.Context, key, kind string) error {
	d.recordSkip(key, fmt.Sprintf("because Quorill has no type %.40q", kind), &d.result.Skipped)
	here := d.to.do(ctx, "EXISTS", key)
	if here.number() > 0 {
		d.recordOnlyHere(key)
	}
	return here.err
}

func (d *database) copyString(ctx context.Context, key string, expiryMillis int64) (copied bool, err error) {
	// The length comes first, so that a value that is too large is not read.
	length := d.from.do(ctx, "STRLEN", key)
	if err := cmp.Or(length.err, d.limits.checkSize(len(key)+int(length.number()))); err != nil {
		return false, err
	}
	value := d.from.do(ctx, "GET", key)
	if err := cmp.Or(value.err, d.limits.checkSize(len(key)+len(value.text()))); err != nil {
		return false, err
	}
	if value.value == nil {
		return false, errGone
	}
	done, err := d.write(ctx, d.setCommand(key, value.value, expiryMillis))
	return err == nil && d.wasWritten(done[0]), err
}

func (d *database) setCommand(key string, value any, expiryMillis int64) []any {
	set := []any{"SET", key, value}
	if expiryMillis != 0 {
		set = append(set, "PXAT", expiryMillis)
	}
	if !d.Replace {
		set = append(set, "NX")
	}
	return set
}

// copyStaged builds a collection or a stream under a staging name, and renames it once it is complete.
func (d *database) copyStaged(ctx context.Context, key, kind string, expiryMillis int64) (copied bool, err error) {
	stage := newStagingName()
	defer func() {
		if !copied {
			// If this fails, the next import deletes it.
			_, _ = d.write(context.WithoutCancel(ctx), []any{"DEL", stage})
		}
	}()
	var items int64
	count := "XLEN"
	if kind == "stream" {
		items, err = d.fillStream(ctx, key, stage)
	} else {
		count = collections[kind].count
		items, err = d.fillCollection(ctx, key, kind, stage)
	}
	if err != nil || d.DryRun {
		return err == nil, err
	}
	if staged := d.to.do(ctx, count, stage); staged.number() != items {
		return false, cmp.Or(staged.err, errors.New("its copy was deleted half way: is another import running?"))
	}
	done, err := d.write(ctx, d.publishCommands(stage, key, expiryMillis)...)
	return err == nil && d.wasWritten(done[len(done)-1]), err
}

// publishCommands returns the commands that give a complete staging key its expiry, and then its name.
func (d *database) publishCommands(stage, key string, expiryMillis int64) (commands [][]any) {
	if expiryMillis != 0 {
		commands = append(commands, []any{"PEXPIREAT", stage, expiryMillis})
	}
	if d.Replace {
		return append(commands, []any{"RENAME", stage, key})
	}
	return append(commands, []any{"RENAMENX", stage, key})
}

// fillCollection copies a collection's items to the staging key, and returns how many that should then have.
func (d *database) fillCollection(ctx context.Context, key, kind, stage string) (items int64, err error) {
	c := collections[kind]
	dropsExpiries := false
	for page, err := range c.pages(ctx, d.from, key) {
		if err := cmp.Or(err, d.limits.checkPage(c, page)); err != nil {
			return items, err
		}
		fieldsExpire, err := d.fieldsExpire(ctx, key, kind, page)
		if err != nil {
			return items, err
		}
		if fieldsExpire && !d.PersistFields {
			return items, errFieldsExpire
		}
		dropsExpiries = dropsExpiries || fieldsExpire
		added, err := d.writePage(ctx, kind, stage, page)
		if err != nil {
			return items, err
		}
		items += added
		d.items.Add(added)
	}
	if dropsExpiries {
		d.recordSkip(key, fieldExpiriesDropped, nil)
	}
	return items, nil
}

// writePage adds a page to the staging key, and returns how many of its items were new there.
func (d *database) writePage(ctx context.Context, kind, stage string, page []any) (added int64, err error) {
	c := collections[kind]
	var commands [][]any
	for part := range c.split(page, d.limits.maxPartBytes()) {
		commands = append(commands, c.addCommand(stage, part))
	}
	replies, err := d.write(ctx, commands...)
	if kind == "list" || d.DryRun {
		return countItems(kind, page), err
	}
	// A scan may repeat an item, so only the cluster can tell.
	for _, r := range replies {
		added += r.number()
	}
	return added, err
}
