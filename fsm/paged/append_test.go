package paged

import (
	"log/slog"
	"testing"

	"quorill/fsm/meter"
	"quorill/fsm/store"
)

func TestSlowEntriesGetShortPagesThatAreScannedInRuns(t *testing.T) {
	db, err := store.Open(t.TempDir(), store.Options{
		Log: slog.New(slog.DiscardHandler), Fatal: func(err error) { t.Error(err) },
	})
	store.Check(err)
	defer db.Close()
	tx := db.Begin()
	defer tx.End()

	const entries = 1000
	fill := func(prefix byte, stepMillis uint64) (pages, scanWork int64) {
		s := NewSequence(tx, store.Key{prefix})
		for i := range uint64(entries) {
			s.Append(ID{1 + i*stepMillis, i}, [][]byte{make([]byte, 100)}, true, func() {})
		}
		tx.Meter = meter.New()
		found := 0
		for range s.Ascending(All()) {
			found++
		}
		if found != entries {
			t.Fatalf("a scan found %d entries", found)
		}
		scanWork = tx.Meter.Spent()
		return s.PagesSpanned(), scanWork
	}
	fastPages, fastWork := fill('f', 0)
	slowPages, slowWork := fill('s', 50)
	if fastPages > entries/64 || slowPages < entries/12 {
		t.Errorf("fast entries took %d pages, and slow ones %d", fastPages, slowPages)
	}
	if slowWork > fastWork*3/2 {
		t.Errorf("scanning full pages cost %d, and short ones %d", fastWork, slowWork)
	}
}
