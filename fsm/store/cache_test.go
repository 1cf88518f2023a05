package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"quorill/fsm/meter"
)

const modelKeys = 200

func modelKey(n int) []byte { return fmt.Append(nil, "k", n) }

// expectState checks a View with lookups, and perhaps with a search, which makes it take a snapshot.
func expectState(t *testing.T, view *View, model map[string]string, searches bool) {
	t.Helper()
	for n := range modelKeys {
		if got, want := view.Read().Get(modelKey(n)), model[string(modelKey(n))]; string(got) != want {
			t.Fatalf("%s is %q, and not %q", modelKey(n), got, want)
		}
	}
	if searches && !maps.Equal(contentsOf(view.Read()), model) {
		t.Fatalf("got  %v\nwant %v", contentsOf(view.Read()), model)
	}
}

func deleteRangeAtRandom(random *rand.Rand, tx *Tx, model map[string]string) {
	from := Key(modelKey(random.IntN(20)))
	tx.DeleteRange(from, from.End())
	maps.DeleteFunc(model, func(key, _ string) bool { return bytes.HasPrefix([]byte(key), from) })
}

// runWorkload makes the same changes whatever the cache's size, and returns the work that they were charged.
func runWorkload(t *testing.T, maxCacheBytes int) (work int64) {
	db, model := openForTest(t), map[string]string{}
	db.maxCacheBytes = maxCacheBytes
	random, chance := rand.New(rand.NewPCG(1, 0)), rand.New(rand.NewPCG(2, uint64(maxCacheBytes)))
	old, oldModel := db.View(), model
	for range 150 {
		tx, changed := db.Begin(), maps.Clone(model)
		tx.Meter = meter.New()
		for range random.IntN(60) {
			changeAtRandom(t, random, tx, changed)
			if random.IntN(200) == 0 {
				deleteRangeAtRandom(random, tx, changed)
			}
		}
		switch chance.IntN(16) {
		case 0, 1, 2:
			view := db.View()
			expectState(t, view, model, chance.IntN(4) == 0)
			view.Close()
		case 3:
			expectState(t, old, oldModel, true)
			old.Close()
			old, oldModel = db.View(), model
		case 4:
			Check(db.flush())
		}
		if random.IntN(8) > 0 {
			tx.Commit()
			model = changed
		}
		work += tx.Meter.Spent() + int64(tx.HeldBytes())
		tx.End()
		if db.cache.sizeBytes > maxCacheBytes+modelKeys*16 { // undoing a change can round a capacity up
			t.Fatalf("the cache has %d bytes, and may have %d", db.cache.sizeBytes, maxCacheBytes)
		}
	}
	old.Close()
	view := reopen(t, checkpointOf(t, db)).View()
	defer view.Close()
	expectState(t, view, model, true)
	return work
}

func TestNoResultOrChargeDependsOnTheCache(t *testing.T) {
	t.Parallel()
	want := runWorkload(t, 0)
	for _, maxCacheBytes := range []int{8 << 10, recordCacheBytes} {
		if got := runWorkload(t, maxCacheBytes); got != want {
			t.Errorf("with a cache of %d bytes the work is %d, and with none %d", maxCacheBytes, got, want)
		}
	}
}

// increment adds one to each of so many counters, in place, and returns what that wrote to Pebble.
func increment(db *DB, counters int) (writtenBytes int) {
	tx := db.Begin()
	defer tx.End()
	for n := range counters {
		value := tx.Get(numbered(n))
		if value == nil {
			value = make([]byte, 8)
		}
		binary.BigEndian.PutUint64(value, binary.BigEndian.Uint64(value)+1)
		tx.Set(numbered(n), value)
	}
	return tx.Commit()
}

func TestChangesToManyBusyRecordsStayInTheCache(t *testing.T) {
	t.Parallel()
	const counters = 20_000
	db := openForTest(t)
	increment(db, counters)
	if writtenBytes := increment(db, counters); writtenBytes > 0 {
		t.Errorf("%d bytes were written", writtenBytes)
	}
	view := db.View()
	defer view.Close()
	if got := binary.BigEndian.Uint64(view.Read().Get(numbered(7))); got != 2 || len(db.cache.dirty) != counters {
		t.Errorf("a view read %d, and left %d records dirty", got, len(db.cache.dirty))
	}
}

func TestARangeDeleteVisitsFewOtherSlotsAndLeavesNoneOfItsOwn(t *testing.T) {
	t.Parallel()
	const records, deleted = 2000, 500
	db := openForTest(t)
	key := func(n int) Key { return Key("value").WithNumbers(uint64(n)).With('m') }
	for n := range records {
		tx := db.Begin()
		tx.Set(key(n), []byte("v"))
		tx.Commit()
		tx.End()
	}
	from, to := key(100), key(100+deleted)
	if visited := len(slices.Collect(db.cache.near(from, to))); visited > deleted+1 {
		t.Errorf("%d slots are visited", visited)
	}
	tx := db.Begin()
	defer tx.End()
	tx.DeleteRange(from, to)
	tx.Commit()
	if left := len(db.cache.all); left != records-deleted {
		t.Errorf("%d slots are left", left)
	}
	if again := len(slices.Collect(db.cache.near(from, to))); again > 1 {
		t.Errorf("the same range delete would visit %d slots", again)
	}
}

func TestViewsAndCheckpointsSeeWholeCommitsWhileMoreAreMade(t *testing.T) {
	t.Parallel()
	const counters = 40
	db := openForTest(t)
	db.maxCacheBytes = counters / 2 * slotOverheadBytes
	increment(db, counters)
	expectEqual := func(view *View, searches bool) {
		defer view.Close()
		want := view.Read().Get(numbered(0))
		for n := range counters {
			got := view.Read().Get(numbered(n))
			if searches {
				_, got = view.Read().First(numbered(n), numbered(counters))
			}
			if !bytes.Equal(got, want) {
				t.Errorf("counter %d is %x, and the first is %x", n, got, want)
			}
		}
	}

	var writing sync.WaitGroup
	done := make(chan struct{})
	writing.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				increment(db, counters)
				_, _ = db.pebble.AsyncFlush()
			}
		}
	})
	for range 3 {
		for n := range 60 {
			expectEqual(db.View(), n%8 == 0)
		}
		expectEqual(reopen(t, checkpointOf(t, db)).View(), false)
	}
	close(done)
	writing.Wait()
}

func TestLookupsThatSkipTheMemtablesMissNoChange(t *testing.T) {
	t.Parallel()
	db, model, random := openForTest(t), map[string]string{}, rand.New(rand.NewPCG(3, 0))
	db.maxCacheBytes = 0
	for round := range 60 {
		change(db, func(tx *Tx) {
			for n := range modelKeys {
				if got, want := tx.Fetch(modelKey(n)), model[string(modelKey(n))]; string(got) != want {
					t.Fatalf("%s is %q, and not %q", modelKey(n), got, want)
				}
			}
			for range 20 {
				changeAtRandom(t, random, tx, model)
			}
			if round%7 == 0 {
				deleteRangeAtRandom(random, tx, model)
			}
			if round%3 == 0 {
				db.unflushed.recent.keys.Store(keysPerFilter)
			}
		})
		if round%6 == 0 {
			<-db.unflushed.flushed
		}
	}
}
