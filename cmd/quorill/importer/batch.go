package importer

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
)

// Small keys are read, written and compared in batches, with one pipeline for each step. A key that turns out not to be
// small, or that is unusual in any other way, leaves its batch and is handled by itself.
const (
	// A small key is a string or a collection within both of these limits.
	maxSmallKeyBytes = 32 << 10
	maxSmallItems    = 1000

	maxBatchKeys  = 500
	maxBatchBytes = 256 << 10
)

func (k listedKey) looksSmall() bool {
	return k.sizeBytes <= maxSmallKeyBytes && (k.kind == "string" || collections[k.kind] != nil)
}

// batches groups the keys that look small. Each other key is yielded alone, and those that are left out are dropped.
func batches(keys iter.Seq2[listedKey, error]) iter.Seq2[[]listedKey, error] {
	return func(yield func([]listedKey, error) bool) {
		var batch []listedKey
		var batchBytes int64
		for key, err := range keys {
			switch {
			case err != nil:
				yield(nil, err)
				return
			case key.isLeftOut():
			case !key.looksSmall():
				if !yield([]listedKey{key}, nil) {
					return
				}
			default:
				batch = append(batch, key)
				batchBytes += key.sizeBytes
			}
			if len(batch) == maxBatchKeys || batchBytes >= maxBatchBytes {
				if !yield(batch, nil) {
					return
				}
				batch, batchBytes = nil, 0
			}
		}
		if len(batch) > 0 {
			yield(batch, nil)
		}
	}
}

// A smallValue is what one side holds under a small key.
type smallValue struct {
	// page has a collection's items, or a string as its one value. It is nil if the key could not be read in a batch.
	page         []any
	expiryMillis int64
}

// readSmall reads each key as the type under which it was listed. Unless asksExpiries, it leaves the expiries zero.
func (e *endpoint) readSmall(ctx context.Context, keys []listedKey, asksExpiries bool) ([]smallValue, error) {
	p := e.newCappedPipeline(ctx)
	contents := make([]pendingReply, len(keys))
	expiries := make([]pendingExpiry, len(keys))
	for i, key := range keys {
		if asksExpiries {
			expiries[i] = p.addExpiry(key.name)
		}
		if c := collections[key.kind]; c != nil {
			contents[i] = p.add(c.sampleCommand(key.name, maxSmallItems+1)...)
		} else {
			contents[i] = p.add("GET", key.name)
		}
	}
	values := make([]smallValue, len(keys))
	err := p.send()
	if errors.Is(err, errPageTooLarge) {
		return values, nil
	}
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		page, err := wholeValue(key.kind, contents[i].get())
		expiryMillis, expiryErr := expiries[i].get()
		if err := cmp.Or(err, expiryErr); err != nil && !isKeyChangedError(err) {
			return nil, err
		}
		if len(page) > 0 && expiryMillis != expiryOfMissingKey {
			values[i] = smallValue{page, expiryMillis}
		}
	}
	return values, nil
}

// wholeValue returns the page in a reply to readSmall, or nil unless that is the whole value.
func wholeValue(kind string, r reply) ([]any, error) {
	c := collections[kind]
	if c == nil {
		if _, isText := r.value.(string); !isText {
			return nil, r.err
		}
		return []any{r.value}, nil
	}
	page := r.values()
	if len(page) > maxSmallItems*c.width || len(page)%c.width != 0 {
		return nil, nil
	}
	return page, r.err
}

// A purpose says why a batch is read from the source.
type purpose int

const (
	// forCopy reads the least that a copy needs. The comparison finds whatever that misses.
	forCopy purpose = iota
	// forComparison also reads each key's expiry, and has the source count each collection's items.
	forComparison
)

// readSmallSource is readSmall for the source. It gives no page for a hash with fields that expire, or for a collection
// in which the source has counted more items than it gave.
func (d *database) readSmallSource(ctx context.Context, keys []listedKey, why purpose) ([]smallValue, error) {
	checksCounts := why == forComparison
	// An expiry that was listed is not copied as it is, because it may have been extended since.
	hadExpiry := func(k listedKey) bool { return k.expiryMillis != 0 }
	asksExpiries := why == forComparison || slices.ContainsFunc(keys, hadExpiry)
	values, err := d.from.readSmall(ctx, keys, asksExpiries)
	if err != nil {
		return nil, err
	}
	p := d.from.newPipeline(ctx)
	counts := make([]pendingReply, len(keys))
	fieldExpiries := make([]pendingReply, len(keys))
	for i, key := range keys {
		if c := collections[key.kind]; c != nil && checksCounts {
			counts[i] = p.add(c.count, key.name)
		}
		fieldExpiries[i] = d.addFieldExpiries(p, key.name, key.kind, values[i].page)
	}
	if err := p.send(); err != nil {
		return nil, err
	}
	for i, key := range keys {
		count, expiries := counts[i].get(), fieldExpiries[i].get()
		err := cmp.Or(count.err, expiries.err)
		if err != nil && !isKeyChangedError(err) {
			return nil, err
		}
		isCutShort := checksCounts && count.number() != countItems(key.kind, values[i].page)
		if err != nil || isCutShort || hasFieldExpiry(expiries) {
			values[i].page = nil
		}
	}
	return values, nil
}

// countItems returns the number of items in a page. A string has none.
func countItems(kind string, page []any) int64 {
	if c := collections[kind]; c != nil {
		return int64(len(page) / c.width)
	}
	return 0
}

// A smallKey is a key with the value that was read for it from the source.
type smallKey struct {
	listedKey
	value smallValue
}

// A batchComparison sorts keys by what comparing them in a batch has shown.
type batchComparison struct {
	same []listedKey
	// different has small keys whose value or expiry differs.
	different []smallKey
	// undecided has the keys that could not be read in a batch from both sides.
	undecided []listedKey
}

// compareBatch compares a batch of keys that look small.
func (d *database) compareBatch(ctx context.Context, keys []listedKey) (result batchComparison, err error) {
	inSource, err := d.readSmallSource(ctx, keys, forComparison)
	if err != nil {
		return result, err
	}
	inCluster, err := d.to.readSmall(ctx, keys, d.clusterHasExpiries)
	if err != nil {
		return result, err
	}
	for i, key := range keys {
		switch {
		case inSource[i].page == nil || inCluster[i].page == nil:
			result.undecided = append(result.undecided, key)
		case d.isSameValue(key.kind, inSource[i], inCluster[i]):
			result.same = append(result.same, key)
		default:
			result.different = append(result.different, smallKey{key, inSource[i]})
		}
	}
	return result, nil
}

func (d *database) isSameValue(kind string, a, b smallValue) bool {
	if !d.source.isSameExpiry(a.expiryMillis, b.expiryMillis) {
		return false
	}
	if c := collections[kind]; c != nil {
		return c.isSame(a.page, b.page)
	}
	return a.page[0] == b.page[0]
}
