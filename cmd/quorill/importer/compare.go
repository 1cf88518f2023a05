package importer

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
)

func (d *database) spooledKeys(yield func(spooled, error) bool) {
	err := d.buffer.Flush()
	for decoder := gob.NewDecoder(io.NewSectionReader(d.spool, 0, 1<<62)); ; {
		var key spooled
		if err == nil {
			err = decoder.Decode(&key)
		}
		if errors.Is(err, io.EOF) || !yield(key, err) {
			return
		}
	}
}

func (d *database) compareAll(ctx context.Context) error {
	err := forEach(ctx, d.spooledKeys, func(ctx context.Context, key spooled) error {
		part, err := d.difference(ctx, key.Name)
		switch d.compared.Add(1); {
		case err != nil:
			return fmt.Errorf("%.200q: %w", key.Name, err)
		case part != "" && key.Copied:
			d.problem(key.Name, "changed on one side since it was copied, in "+part)
		case part != "":
			d.problem(key.Name, "was already in Quorill, and is left as it is, though it differs in "+part)
		case !key.Copied:
			d.mu.Lock()
			defer d.mu.Unlock()
			d.result.AlreadyThere++
		}
		return nil
	})
	if err != nil || d.result.Problems > 0 {
		return err
	}
	if err := d.findLone(ctx, d.from, d.to, func(key string) { d.problem(key, "appeared in the source during the import") }); err != nil {
		return err
	}
	if err := d.compareAgain(ctx); err != nil {
		return err
	}
	var named atomic.Int64
	return d.findLone(ctx, d.to, d.from, func(key string) {
		if named.Add(1) <= maxNamedOnlyHere {
			d.note(d.finding(key, "is only in Quorill, and is left as it is"), nil)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.result.OnlyHere++
	})
}

// compareAgain covers a key that Quorill already had, and that the source lacked just while
// it was scanned, as a list does that is drained and filled again.
func (d *database) compareAgain(ctx context.Context) error {
	if d.keysBefore[d.number].keys == 0 || d.result.Problems > 0 {
		return nil
	}
	return forEach(ctx, d.from.keys(ctx, "*"), func(ctx context.Context, key string) error {
		if kind := d.from.do(ctx, "TYPE", key); !isCopied(kind.text()) {
			return kind.err
		}
		part, err := d.difference(ctx, key)
		if d.compared.Add(1); part != "" {
			d.problem(key, "changed during the import, in "+part)
		}
		return err
	})
}

// findLone calls found for each key of one side that the other does not have.
func (d *database) findLone(ctx context.Context, one, other side, found func(key string)) error {
	return forEach(ctx, one.keys(ctx, "*"), func(ctx context.Context, key string) error {
		there := other.do(ctx, "TYPE", key)
		if there.err != nil || isCopied(there.text()) {
			return there.err
		}
		kind := one.do(ctx, "TYPE", key)
		expiryMillis, err := one.expiry(ctx, key, d.source.isOld)
		if err == nil && isCopied(kind.text()) && !d.source.ending(expiryMillis) {
			found(key)
		}
		return cmp.Or(kind.err, err)
	})
}
