package importer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
)

// compareAll compares each key that was copied or found. If those agree, it looks for keys that only one side has.
func (d *database) compareAll(ctx context.Context) error {
	if err := forEach(ctx, d.toCompare.keys, d.compareKey); err != nil {
		return err
	}
	if d.result.Problems > 0 {
		return nil
	}
	err := d.findMissing(ctx, d.from, d.to, func(key string) {
		d.recordProblem(key, "appeared in the source during the import")
	})
	if err != nil {
		return err
	}
	if err := d.compareAgain(ctx); err != nil {
		return err
	}
	var named atomic.Int64
	return d.findMissing(ctx, d.to, d.from, func(key string) {
		if named.Add(1) <= maxNamedOnlyHere {
			d.record(d.finding(key, "is only in Quorill, and is left as it is"), nil)
		}
		d.increment(&d.result.OnlyHere)
	})
}

func (d *database) compareKey(ctx context.Context, key spooledKey) error {
	part, err := d.difference(ctx, key.Name)
	d.compared.Add(1)
	switch {
	case err != nil:
		return fmt.Errorf("%.200q: %w", key.Name, err)
	case part != "" && key.Copied:
		d.recordProblem(key.Name, "changed on one side since it was copied, in "+part)
	case part != "":
		d.recordProblem(key.Name, "was already in Quorill, and is left as it is, though it differs in "+part)
	case !key.Copied:
		d.increment(&d.result.AlreadyThere)
	}
	return nil
}

// compareAgain compares every key that the source has now. It finds a key that the cluster already had, and that the
// listing missed because the source lacked it just then, as happens to a list that is drained and filled again.
func (d *database) compareAgain(ctx context.Context) error {
	if d.clusterKeysAtStart[d.number].keys == 0 || d.result.Problems > 0 {
		return nil
	}
	return forEach(ctx, d.from.keys(ctx, "*"), func(ctx context.Context, key string) error {
		if kind := d.from.do(ctx, "TYPE", key); !isSupportedType(kind.text()) {
			return kind.err
		}
		part, err := d.difference(ctx, key)
		d.compared.Add(1)
		if part != "" {
			d.recordProblem(key, "changed during the import, in "+part)
		}
		return err
	})
}

// findMissing calls found for each key of one side that the other does not have. Keys of unsupported types, and keys
// that are about to expire, do not count.
func (d *database) findMissing(ctx context.Context, one, other endpoint, found func(key string)) error {
	return forEach(ctx, one.keys(ctx, "*"), func(ctx context.Context, key string) error {
		there := other.do(ctx, "TYPE", key)
		if there.err != nil || isSupportedType(there.text()) {
			return there.err
		}
		kind := one.do(ctx, "TYPE", key)
		expiryMillis, err := one.expiry(ctx, key, d.source.isRedis6)
		if err == nil && isSupportedType(kind.text()) && !d.source.expiresSoon(expiryMillis) {
			found(key)
		}
		return cmp.Or(kind.err, err)
	})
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
	// A key that is expiring may already be gone from either side.
	if d.source.expiresSoon(inSource.expiryMillis) && d.source.expiresSoon(inCluster.expiryMillis) {
		return "", nil
	}
	parts := []string{partType, partContents, partCounters, partGroups, partConsumers, partPending, partSizes}
	for _, part := range parts {
		if !bytes.Equal(inSource.digest(part), inCluster.digest(part)) {
			return part, nil
		}
	}
	gapMillis := inSource.expiryMillis - inCluster.expiryMillis
	if gapMillis != 0 && (!d.source.isRedis6 || max(gapMillis, -gapMillis) > expirySlackMillis) {
		return "its expiry", nil
	}
	return "", nil
}
