package importer

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"quorill/fsm/glob"
)

// compareAll compares each key that was copied or found. If those agree, it looks for keys that only one side has.
func (d *database) compareAll(ctx context.Context) error {
	if err := d.noteExpiryCounts(ctx); err != nil {
		return err
	}
	if err := d.toCompare.flush(); err != nil {
		return err
	}
	err := forEach(ctx, batches(d.toCompare.keys), func(ctx context.Context, keys []listedKey) error {
		return d.compareKeys(ctx, keys, d.recordComparison)
	})
	if err != nil || d.result.Problems > 0 {
		return err
	}
	return d.compareNames(ctx)
}

// compareNames lists both sides again, to find what the source has got meanwhile and what only the cluster has.
func (d *database) compareNames(ctx context.Context) error {
	inSource, err := d.from.sortedNames(ctx, d.filter)
	if err != nil {
		return err
	}
	defer inSource.close()
	inCluster, err := d.to.sortedNames(ctx, d.filter)
	if err != nil {
		return err
	}
	defer inCluster.close()
	if !d.DryRun {
		if err := d.findChanges(ctx, inSource, inCluster); err != nil {
			return err
		}
	}
	staging := stagingPattern()
	return d.findMissing(ctx, without(inCluster.keys, inSource.keys), d.to, d.from, func(key string) {
		// A dry run leaves the staging keys that an import would have deleted.
		if !d.DryRun || !glob.Match(staging, key) {
			d.recordOnlyHere(key)
		}
	})
}

// compareKeys compares one of the groups that batches yields. It calls report for each key, with the first part in
// which the key differs, or with "".
func (d *database) compareKeys(ctx context.Context, keys []listedKey, report func(key listedKey, part string)) error {
	defer d.compared.Add(int64(len(keys)))
	if keys[0].looksSmall() {
		compared, err := d.compareBatch(ctx, keys)
		if err != nil {
			return err
		}
		for _, key := range compared.same {
			report(key, "")
		}
		keys = compared.undecided
		for _, key := range compared.different {
			keys = append(keys, key.listedKey)
		}
	}
	for _, key := range keys {
		part, err := d.difference(ctx, key.name)
		if err != nil {
			return fmt.Errorf("%.200q: %w", key.name, err)
		}
		report(key, part)
	}
	return nil
}

func (d *database) recordComparison(key listedKey, part string) {
	switch {
	case part != "" && key.copied:
		d.recordProblem(key.name, "changed on one side since it was copied, in "+part)
	case part != "":
		d.recordProblem(key.name, "was already in Quorill, and is left as it is, though it differs in "+part)
	case !key.copied:
		d.increment(&d.result.AlreadyThere)
	}
}

// findChanges finds the keys that the source has got since it was listed.
func (d *database) findChanges(ctx context.Context, inSource, inCluster *sorter) error {
	err := d.findMissing(ctx, without(inSource.keys, inCluster.keys), d.from, d.to, func(key string) {
		d.recordProblem(key, "appeared in the source during the import")
	})
	if err != nil || d.result.Problems > 0 || d.clusterKeysAtStart[d.number].keys == 0 {
		return err
	}
	return forEach(ctx, namesInPages(without(inSource.keys, d.toCompare.keys)), d.compareUnlisted)
}

// compareUnlisted compares keys that the source has now, and that have not been compared. It finds a key that the
// cluster already had, and that the listing missed because the source lacked it just then, as happens to a list that is
// drained and filled again.
func (d *database) compareUnlisted(ctx context.Context, names []string) error {
	described, err := d.describe(ctx, d.from, names)
	if err != nil {
		return err
	}
	supported := func(yield func(listedKey, error) bool) {
		for _, key := range described {
			if isSupportedType(key.kind) && !yield(key, nil) {
				return
			}
		}
	}
	for keys := range batches(supported) {
		err := d.compareKeys(ctx, keys, func(key listedKey, part string) {
			if part != "" {
				d.recordProblem(key.name, "changed during the import, in "+part)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// findMissing calls found for each of the candidates that one side has and the other lacks. Keys of unsupported types,
// and keys that are about to expire, do not count.
func (d *database) findMissing(
	ctx context.Context, candidates iter.Seq2[listedKey, error], one, other *endpoint, found func(key string),
) error {
	return forEach(ctx, namesInPages(candidates), func(ctx context.Context, names []string) error {
		there, err := other.types(ctx, names)
		if err != nil {
			return err
		}
		var missing []string
		for i, name := range names {
			if !isSupportedType(there[i].text()) {
				missing = append(missing, name)
			}
		}
		keys, err := d.describe(ctx, one, missing)
		for _, key := range keys {
			if isSupportedType(key.kind) && !d.source.expiresSoon(key.expiryMillis) {
				found(key.name)
			}
		}
		return err
	})
}

func (e *endpoint) types(ctx context.Context, names []string) ([]reply, error) {
	commands := make([][]any, len(names))
	for i, name := range names {
		commands[i] = []any{"TYPE", name}
	}
	return e.pipeline(ctx, commands...)
}

// difference names the first part in which a key is not the same on both sides, or returns "".
func (d *database) difference(ctx context.Context, key string) (part string, err error) {
	inSource, err := d.summarize(ctx, d.from, key)
	if err != nil {
		return "", err
	}
	inCluster, err := d.summarize(ctx, d.to, key)
	if err != nil {
		return "", err
	}
	part = d.summaryDifference(inSource, inCluster)
	if c := collections[inSource.kind]; part == "" && c != nil && !c.isOrdered() {
		part, err = d.unorderedDifference(ctx, key, inSource.kind)
	}
	// A key that is expiring may already be gone from either side.
	if d.source.expiresSoon(inSource.expiryMillis) && d.source.expiresSoon(inCluster.expiryMillis) {
		return "", err
	}
	return part, err
}

func (d *database) summaryDifference(a, b *summary) (part string) {
	parts := []string{partType, partContents, partCounters, partGroups, partConsumers, partPending, partSizes}
	for _, part := range parts {
		if !bytes.Equal(a.digest(part), b.digest(part)) {
			return part
		}
	}
	if !d.source.isSameExpiry(a.expiryMillis, b.expiryMillis) {
		return "its expiry"
	}
	return ""
}

// unorderedDifference compares a hash or a set that has the same count on both sides. They are then the same if the
// source has each of the cluster's items, whatever the source's scan left out or repeated.
func (d *database) unorderedDifference(ctx context.Context, key, kind string) (part string, err error) {
	c := collections[kind]
	for page, err := range c.pages(ctx, d.to, key) {
		var hasAll, fieldsExpire bool
		if err == nil {
			hasAll, err = c.hasAll(ctx, d.from, key, page)
		}
		if hasAll && !d.PersistFields {
			fieldsExpire, err = d.fieldsExpire(ctx, key, kind, page)
		}
		switch {
		case isKeyChangedError(err):
			return partType, nil
		case err != nil:
			return "", err
		case !hasAll:
			return partContents, nil
		case fieldsExpire:
			return partFieldExpiries, nil
		}
	}
	return "", nil
}
