package store

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const (
	testRecords     = 96
	testRecordBytes = 100 << 10
)

func change(db *DB, edit func(*Tx)) {
	tx := db.Begin()
	defer tx.End()
	edit(tx)
	tx.Commit()
}

// openFilled returns a DB whose records lie in the lowest level, where Pebble leaves them be.
func openFilled(t *testing.T) *DB {
	db := openForTest(t)
	random := rand.NewChaCha8([32]byte{})
	change(db, func(tx *Tx) {
		for n := range testRecords {
			value := make([]byte, testRecordBytes)
			_, _ = random.Read(value)
			tx.Set(numbered(n), value)
		}
	})
	Check(db.pebble.Compact(t.Context(), numbered(0), numbered(testRecords), false))
	return db
}

// eachButFew calls do for seven records in eight, so that no table is wholly deleted.
func eachButFew(do func(n int)) {
	for n := range testRecords {
		if n%8 != 0 {
			do(n)
		}
	}
}

func discardMost(tx *Tx) {
	eachButFew(func(n int) { tx.Discard(numbered(n), testRecordBytes) })
}

func shrinkMost(tx *Tx) {
	eachButFew(func(n int) {
		tx.Set(numbered(n), []byte("small"))
		tx.Freed(numbered(n), testRecordBytes)
	})
}

func clearMost(tx *Tx) {
	for n := 0; n < testRecords; n += 8 {
		tx.DeleteRange(numbered(n+1), numbered(n+8))
	}
}

func checkpointOf(t *testing.T, db *DB) (dir string) {
	dir = filepath.Join(t.TempDir(), "checkpoint")
	_, err := db.Checkpoint(dir)
	Check(err)
	return dir
}

func reopen(t *testing.T, dir string) *DB {
	db, err := Open(dir, Options{Log: slog.New(slog.DiscardHandler), Fatal: func(err error) { t.Error(err) }})
	Check(err)
	t.Cleanup(db.Close)
	return db
}

func expectReclaimed(t *testing.T, db *DB, urgent bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		Check(db.Reclaim(t.Context(), urgent))
		usedBytes, err := db.pebble.EstimateDiskUsage(numbered(0), numbered(testRecords))
		Check(err)
		if usedBytes < testRecords*testRecordBytes/4 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d bytes are still in use", usedBytes)
		}
	}
}

func TestACheckpointKeepsWhatIsYetToBeReclaimed(t *testing.T) {
	for name, edit := range map[string]func(*Tx){"discarded": discardMost, "shrunk": shrinkMost, "cleared": clearMost} {
		for disk, urgent := range map[string]bool{"short": true, "roomy": false} {
			t.Run(name+" on a "+disk+" disk", func(t *testing.T) {
				db := openFilled(t)
				change(db, edit)
				db = reopen(t, checkpointOf(t, db))
				db = reopen(t, checkpointOf(t, db))
				expectReclaimed(t, db, urgent)
			})
		}
	}
}

func TestAReclaimThatFailsIsTriedAgain(t *testing.T) {
	db := openFilled(t)
	change(db, shrinkMost)
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if db.Reclaim(canceled, true) == nil {
		t.Fatal("it was not interrupted")
	}
	expectReclaimed(t, db, true)
}

func TestDeletesInACheckpointOfAnOlderBuildAreReclaimed(t *testing.T) {
	db := openFilled(t)
	change(db, discardMost)
	dir := checkpointOf(t, db)
	Check(os.RemoveAll(filepath.Join(dir, "CLEARED")))
	expectReclaimed(t, reopen(t, dir), false)
}
