package store

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFailingFlushIsFatalOnlyOnceCommitsStall(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	fatal := make(chan error, 1)
	db, err := Open(dir, Options{
		Log: slog.New(slog.DiscardHandler),
		Fatal: func(err error) {
			select {
			case fatal <- err:
			default:
			}
		},
		Backoff: func(context.Context, int) { time.Sleep(time.Millisecond) },
	})
	Check(err)
	defer db.Close()
	write := func(n int) { change(db, func(tx *Tx) { tx.Set(numbered(n), make([]byte, 1<<20)) }) }

	// No table can be created while the directory is away.
	Check(os.Rename(dir, dir+".away"))
	write(0)
	for range 10 {
		if _, err := db.Checkpoint(filepath.Join(t.TempDir(), "checkpoint")); err == nil {
			t.Error("a checkpoint succeeded without its flush")
		}
	}
	if len(fatal) > 0 {
		t.Errorf("commits could go on, yet %v", <-fatal)
	}

	written := make(chan struct{})
	go func() {
		defer close(written)
		for n := range 4 * memTableBytes >> 20 {
			write(n)
		}
	}()
	select {
	case <-fatal:
	case <-time.After(30 * time.Second):
		t.Error("commits are stalled, and nothing says so")
	}
	Check(os.Rename(dir+".away", dir))
	<-written
}
