package importer

import (
	"context"
	"iter"
)

// The keys that only one side has are found by sorting the names from both, which is far cheaper for a node than
// looking up each name.

// sortedNames returns a side's keys that the filter selects, with only their names, in the order of byName.
func (e *endpoint) sortedNames(ctx context.Context, f filter) (*sorter, error) {
	sorted, err := newSorter(byName)
	if err != nil {
		return nil, err
	}
	err = forEach(ctx, e.scan(ctx, "*"), func(_ context.Context, names []string) error {
		keys := make([]listedKey, 0, len(names))
		for _, name := range f.selected(names) {
			keys = append(keys, newListedKey(name))
		}
		return sorted.add(keys...)
	})
	if err == nil {
		err = sorted.flush()
	}
	if err != nil {
		sorted.close()
		return nil, err
	}
	return sorted, nil
}

// distinct drops the repeats from keys that are in the order of byName.
func distinct(keys iter.Seq2[listedKey, error]) iter.Seq2[listedKey, error] {
	return func(yield func(listedKey, error) bool) {
		var previous string
		isFirst := true
		for key, err := range keys {
			if (err != nil || isFirst || key.name != previous) && !yield(key, err) {
				return
			}
			previous, isFirst = key.name, false
		}
	}
}

// without yields the keys that are not among others. Both must be in the order of byName.
func without(keys, others iter.Seq2[listedKey, error]) iter.Seq2[listedKey, error] {
	return func(yield func(listedKey, error) bool) {
		next, stop := iter.Pull2(others)
		defer stop()
		other, otherErr, hasOther := next()
		for key, err := range keys {
			for hasOther && otherErr == nil && byName(other, key) < 0 {
				other, otherErr, hasOther = next()
			}
			if err == nil {
				err = otherErr
			}
			isAmongOthers := err == nil && hasOther && other.name == key.name
			if !isAmongOthers && !yield(key, err) {
				return
			}
		}
	}
}

// namesInPages yields the distinct names of keys that are in the order of byName, as many at a time as a SCAN gives.
func namesInPages(keys iter.Seq2[listedKey, error]) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		var names []string
		for key, err := range distinct(keys) {
			if err != nil {
				yield(nil, err)
				return
			}
			names = append(names, key.name)
			if len(names) < scanKeys {
				continue
			}
			if !yield(names, nil) {
				return
			}
			names = nil
		}
		if len(names) > 0 {
			yield(names, nil)
		}
	}
}
