package store

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
)

func openForTest(t *testing.T) *DB {
	db, err := Open(t.TempDir(), Options{Log: slog.New(slog.DiscardHandler), Fatal: func(err error) { t.Error(err) }})
	Check(err)
	t.Cleanup(db.Close)
	return db
}

func numbered(n int) Key { return Key("one kind of record").WithNumbers(uint64(n)) }

func TestSearchesFindTheirKeyWhateverGapsAreKnown(t *testing.T) {
	const keys = 2000
	db, random, committed, mostGaps := openForTest(t), rand.New(rand.NewPCG(1, 2)), make([]bool, keys), 0
	for range 100 {
		tx, live := db.Begin(), slices.Clone(committed)
		for range 30 {
			from := random.IntN(keys)
			to := min(keys, from+[]int{1, 1, 80, 600}[random.IntN(4)])
			switch action := random.IntN(8); {
			case action == 0 || action == 1 && to == from+1:
				for n := from; n < to; n++ {
					tx.Set(numbered(n), []byte("v"))
					live[n] = true
				}
			case action < 4:
				for n := from; n < to; n++ {
					tx.Delete(numbered(n))
					live[n] = false
				}
				if action == 3 {
					tx.NoteEmpty(numbered(from), numbered(to))
				}
			default:
				var want Key
				find := []func(from, to []byte) (key, value []byte){tx.First, tx.Last}[action%2]
				for n := from; n < to; n++ {
					if live[n] && (want == nil || action%2 == 1) {
						want = numbered(n)
					}
				}
				if got, _ := find(numbered(from), numbered(to)); !slices.Equal(got, want) {
					t.Fatalf("from %d to %d: got %q, want %q", from, to, got, want)
				}
			}
		}
		if mostGaps = max(mostGaps, min(len(tx.gaps.found), len(tx.gaps.noted))); random.IntN(8) > 0 {
			tx.Commit()
			committed = live
		}
		tx.End()
	}
	if mostGaps < 3 {
		t.Fatalf("at most %d gaps were known", mostGaps)
	}
}

func TestASearchFromANotedGapDoesNotAskPebble(t *testing.T) {
	tx := openForTest(t).Begin()
	defer tx.End()
	tx.Set(numbered(5), []byte("v"))
	tx.NoteEmpty(numbered(0), numbered(5))
	// Pebble could find the new key only in a searchable batch.
	if key, _ := tx.First(numbered(2), numbered(9)); !slices.Equal(key, numbered(5)) || tx.batch != nil {
		t.Fatalf("found %q, with a batch: %t", key, tx.batch != nil)
	}
}
