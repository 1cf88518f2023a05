// Package store is the state machine's ordered key-value storage, on Pebble.
// It owns the files and their options, and knows nothing of commands.
//
// A DB is changed by one Tx at a time, and read through any number of Views. A Tx charges a meter
// for its work, by rules that give the same result on every replica (charges.go). A storage error is
// a Fault, which must stop the node.
//
// Busy records stay in a write-back cache (cache.go), and large values go to blob files (options.go).
//
// Nothing here is durable until Checkpoint: the Raft log is the write-ahead log.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options says where a DB reports.
type Options struct {
	Log *slog.Logger
	// Fatal receives a fault after which the data cannot be trusted. It may be
	// called from any goroutine.
	Fatal func(error)
	// Backoff waits, at most until ctx ends, before a flush or a compaction that has
	// failed so many times in a row is tried again. If it is nil, one failure is fatal.
	Backoff func(ctx context.Context, failures int)
}

// A DB is one directory of state. It stays open until Close has been called and
// every View is closed.
type DB struct {
	dir     string
	log     *slog.Logger
	pebble  *pebble.DB
	holders atomic.Int64
	jobs    jobs
	output  *outputFS
	// stopPacing lets the last retries run at once, for Close.
	stopPacing context.CancelFunc

	cleared clearedRanges
	// spaceIsUrgent is what the last Reclaim was told.
	spaceIsUrgent *atomic.Bool
	// These say whether reclaimUnnoted has run, and whether it has when space was urgent.
	triedUnnoted, triedUnnotedUrgently bool

	cache cache
	// maxCacheBytes is recordCacheBytes, except in tests.
	maxCacheBytes int
	unflushed     unflushedKeys

	// committing is held by whoever writes to Pebble, and guards batch and checkpoints.
	committing sync.Mutex
	batch      *pebble.Batch
	// checkpoints counts those that are being made. Meanwhile commits hold nothing back in the cache.
	checkpoints int

	// The fields below belong to the goroutine that changes the state.

	// gaps pass from one Tx to the next.
	gaps gaps
	// usualSlots is how many slots the next Tx makes room for.
	usualSlots int
	// triedBlobFormat is set by UseBlobFiles.
	triedBlobFormat bool
}

// Open opens the state in dir, which is empty or a copy of a checkpoint. The DB
// owns dir, and removes it when closed.
func Open(dir string, o Options) (*DB, error) {
	unreclaimed, err := readCleared(dir)
	if err != nil {
		return nil, &Fault{fmt.Errorf("%s: %w", dir, err)}
	}
	spaceIsUrgent := new(atomic.Bool)
	options := pebbleOptions(spaceIsUrgent)
	output := newOutputFS(vfs.Default, o.halt)
	closing, stopPacing := context.WithCancel(context.Background())
	jobs := newJobs(o)
	options.Logger = pebbleLog(o)
	options.FS = pacedFS{strictFS{output, o.Fatal}, jobs, closing}
	options.EventListener = &pebble.EventListener{
		BlobFileRewriteBegin: func(info pebble.BlobFileRewriteInfo) { output.rewriteBytes.Store(info.Input.Size) },
		DataCorruption: func(info pebble.DataCorruptionInfo) {
			o.Fatal(&Fault{fmt.Errorf("%s: %w", info.Path, info.Details)})
		},
	}
	jobs.listen(options.EventListener, o)
	jobs.flush.setBlocksCommits(true) // Pebble's Open waits for a flush
	p, err := pebble.Open(dir, options)
	if err != nil {
		stopPacing()
		return nil, &Fault{fmt.Errorf("%s: %w", dir, err)}
	}
	jobs.flush.setBlocksCommits(false)
	db := &DB{
		dir: dir, log: o.Log, pebble: p, jobs: jobs, stopPacing: stopPacing, output: output, spaceIsUrgent: spaceIsUrgent,
		cleared:       clearedRanges{byPrefix: map[string]notedRange{}},
		cache:         cache{slots: map[string]*slot{}, reads: map[string][]byte{}},
		maxCacheBytes: recordCacheBytes,
		unflushed:     unflushedKeys{recent: new(keyFilter)},
		batch:         p.NewBatch(pebble.WithMaxRetainedSizeBytes(2 * maxKeptBatchBytes)),
	}
	db.cleared.note(unreclaimed, false)
	db.holders.Store(1)
	return db, nil
}

// Checkpoint durably links the state into dir, which must not exist. It holds
// every Tx committed before the call, and perhaps some later ones, whole. It returns, by name, the
// sums of those Immutable files in dir that were written since Open.
func (db *DB) Checkpoint(dir string) (map[string]FileSum, error) {
	err := db.checkpoint(dir)
	return db.output.takeSums(dir), err
}

func (db *DB) checkpoint(dir string) error {
	// The checkpoint may get the result of any flush from now on, so Pebble must have whole commits.
	defer db.writeThrough()()
	// With its own log off, Pebble leaves unflushed writes out of a checkpoint.
	if err := db.flush(); err != nil {
		return err
	}
	// Ranges may be both reclaimed and cleared while the checkpoint is made, so it
	// gets the notes from before and from after.
	before := db.cleared.list()
	if err := db.pebble.Checkpoint(dir); err != nil {
		return err
	}
	db.committing.Lock()
	after := db.cleared.list()
	db.committing.Unlock()
	return writeCleared(dir, union(before, after))
}

// writeThrough gives Pebble all of the committed state, and keeps it so until stop is called.
func (db *DB) writeThrough() (stop func()) {
	db.committing.Lock()
	defer db.committing.Unlock()
	db.writeBack()
	db.checkpoints++
	return func() {
		db.committing.Lock()
		defer db.committing.Unlock()
		db.checkpoints--
	}
}

// flush writes the memtables to disk. Unlike Pebble's Flush, it returns if that fails.
func (db *DB) flush() error {
	failure := db.jobs.flush.failure()
	if failure.Err() != nil {
		// Another request would only queue one more memtable, and so stall commits sooner.
		return context.Cause(failure)
	}
	flushed, err := db.pebble.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-failure.Done():
		return context.Cause(failure)
	}
}

// DiskBytes returns the size of the DB's files.
func (db *DB) DiskBytes() uint64 { return db.pebble.Metrics().DiskSpaceUsage() }

// Hold adds a holder, who must also call Close. Unlike a View, it pins no data.
func (db *DB) Hold() *DB {
	db.holders.Add(1)
	return db
}

// Close gives up the caller's hold on the DB.
func (db *DB) Close() {
	remaining := db.holders.Add(-1)
	if remaining > 0 {
		return
	}
	db.stopPacing()
	db.endCurrentView()
	if err := errors.Join(db.pebble.Close(), os.RemoveAll(db.dir)); err != nil {
		db.log.Warn("closing the working state failed", "error", err)
	}
}

// A pebbleLog is a pebble.Logger.
type pebbleLog Options

func (l pebbleLog) Infof(format string, args ...any) { l.Log.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLog) Errorf(format string, args ...any) { l.Log.Error(fmt.Sprintf(format, args...)) }

func (l pebbleLog) Fatalf(format string, args ...any) { Options(l).halt(fmt.Errorf(format, args...)) }

// halt is for a fault from which Pebble cannot go on. It never returns, as only the program's main may exit. So
// whoever waits for a call to the DB must also watch for Fatal.
func (o Options) halt(err error) {
	o.Fatal(&Fault{err})
	select {}
}
