package store

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A job is one kind of Pebble's background writing: flushes, compactions, or rewrites of blob files. When one
// fails, as on a full disk, Pebble retries it at once and for ever, and tells nobody
// who waits for it. So a job paces the retries, and ends those waits.
type job struct {
	name    string
	options Options

	mu sync.Mutex
	// failures counts the attempts since the last that succeeded.
	failures int
	// failed is cancelled at the first of those failures, with the error as its cause.
	failed context.Context
	fail   context.CancelCauseFunc
	// blocksCommits is set while nothing can be committed until the job succeeds.
	blocksCommits bool
}

func newJob(name string, options Options) *job {
	j := &job{name: name, options: options}
	j.failed, j.fail = context.WithCancelCause(context.Background())
	return j
}

// noteResult takes the outcome of an attempt. Pebble holds its own lock meanwhile.
func (j *job) noteResult(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	// Only an error from the system is a failure. Pebble also reports errors for a flush that had no
	// output, and for a compaction that was cancelled.
	if _, fromSystem := errors.AsType[syscall.Errno](err); !fromSystem {
		if j.failures > 0 {
			j.failures = 0
			j.failed, j.fail = context.WithCancelCause(context.Background())
		}
		return
	}
	j.failures++
	err = fmt.Errorf("a %s failed: %w", j.name, err)
	j.fail(err)
	if j.blocksCommits || j.options.Backoff == nil {
		// A node that can apply nothing must not go on looking healthy.
		j.options.Fatal(&Fault{err})
	}
}

// failure returns a context that ends once the job is failing. Its cause says why.
func (j *job) failure() context.Context {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failed
}

func (j *job) setBlocksCommits(blocks bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.blocksCommits = blocks
}

// pace waits, if the last attempt failed.
func (j *job) pace(ctx context.Context) {
	j.mu.Lock()
	failures := j.failures
	j.mu.Unlock()
	if failures > 0 && j.options.Backoff != nil {
		j.options.Backoff(ctx, failures)
	}
}

// jobs follows all of a DB's background writing.
type jobs struct{ flush, compaction, blobRewrite *job }

func newJobs(options Options) jobs {
	return jobs{newJob("flush", options), newJob("compaction", options), newJob("rewrite of a blob file", options)}
}

// listen has Pebble's events keep the jobs up to date.
func (j jobs) listen(events *pebble.EventListener, options Options) {
	var errorCount atomic.Uint64 // since the last flush
	stalled := false             // guarded by Pebble's lock
	events.BackgroundError = func(err error) {
		n := errorCount.Add(1)
		if bits.OnesCount64(n) == 1 { // only at powers of two, so that the log is not flooded
			options.Log.Error("storing the state failed and will be retried", "error", err.Error(), "failures", n)
		}
	}
	events.FlushEnd = func(info pebble.FlushInfo) {
		if info.Err == nil {
			errorCount.Store(0)
		}
		j.flush.noteResult(info.Err)
		if stalled && info.Err == nil {
			// If the stall outlasts this flush, it has turned into one for level 0.
			j.compaction.setBlocksCommits(true)
		}
	}
	events.CompactionEnd = func(info pebble.CompactionInfo) { j.compaction.noteResult(info.Err) }
	events.BlobFileRewriteEnd = func(info pebble.BlobFileRewriteInfo) { j.blobRewrite.noteResult(info.Err) }
	events.WriteStallBegin = func(info pebble.WriteStallBeginInfo) {
		// A stall is for too many memtables, or for too many tables in level 0.
		stalled = true
		j.flush.setBlocksCommits(true)
		j.compaction.setBlocksCommits(!strings.Contains(info.Reason, "memtable"))
	}
	events.WriteStallEnd = func() {
		stalled = false
		j.flush.setBlocksCommits(false)
		j.compaction.setBlocksCommits(false)
	}
}

// A pacedFS delays a retry when it creates its output. Pebble holds no lock then, as
// it does when it reports the failure, so reads and commits go on.
type pacedFS struct {
	vfs.FS
	jobs jobs
	// closing cuts the delay short.
	closing context.Context
}

func (fs pacedFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	switch category {
	case "pebble-memtable-flush":
		fs.jobs.flush.pace(fs.closing)
	case "pebble-compaction":
		fs.jobs.compaction.pace(fs.closing)
	case blobRewrite:
		fs.jobs.blobRewrite.pace(fs.closing)
	}
	return fs.FS.Create(path, category)
}

func (fs pacedFS) Unwrap() vfs.FS { return fs.FS }
