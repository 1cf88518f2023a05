// Package importer copies keys from a Redis to a cluster. It is an ordinary client of both, and only reads the Redis.
//
// An import has four phases:
//
//  1. Inspect the source, and refuse one that may show only part of its data (source.go and scope.go).
//  2. List its keys. A SCAN may cover only part of the data, so the listing is checked against the source's own key
//     counts, both now and at the end (listing.go and count.go).
//  3. Copy each key (copy.go). Any but a string is built under a staging name, and renamed when it is complete. So a
//     key is either absent or complete, and an import that is run again needs no memory of the earlier one.
//  4. Compare both sides: each key, and then the names of all keys (compare.go, summary.go and names.go).
//
// Small keys go through the last two phases in batches (batch.go and copy_batch.go). Any other key goes alone, a page
// at a time (collection.go and read.go). A dry run takes the same paths, and leaves out the writes.
package importer

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	// workers is how many keys or batches are handled at a time, so that their writes share an fsync.
	workers = 16
	// scanKeys is how many keys one SCAN asks for.
	scanKeys = 1000
)

// A Job is one import. Set its exported fields, and call Run once.
type Job struct {
	From, To *redis.Options
	// OneDB limits the import to the database of From.
	OneDB bool
	// Replace overwrites keys that the cluster already has, if they differ from the source's.
	Replace bool
	// Match and Exclude are glob patterns. A key is copied if it matches one of Match, or Match is empty, and none of
	// Exclude.
	Match, Exclude []string
	// PersistFields copies the hashes whose fields have their own expiries, without those.
	PersistFields bool
	// DryRun only reads both sides, and reports what an import would do.
	DryRun bool
	// Print is given a line for each finding.
	Print func(string)

	filter filter

	// These are set by inspect.
	source             source
	limits             limits
	clusterKeysAtStart map[int]keyCount

	// These are read by Progress.
	awaitsMaster                    atomic.Bool
	listed, copied, items, compared atomic.Int64

	// mu guards result while workers run.
	mu     sync.Mutex
	result Result
}

// Progress describes how far the import has come. It may be called while Run runs.
func (j *Job) Progress() string {
	if j.awaitsMaster.Load() {
		return "waiting for the replica to hear from its master"
	}
	verb := "copied"
	if j.DryRun {
		verb = "read"
	}
	return fmt.Sprintf("%d keys listed, %d keys and %d items %s, %d comparisons made",
		j.listed.Load(), j.copied.Load(), j.items.Load(), verb, j.compared.Load())
}

// Run copies, and then compares. An error means that it could not finish. Keys that differ are in the Result.
func (j *Job) Run(ctx context.Context) (Result, error) {
	j.result = Result{DryRun: j.DryRun, CopiedByType: map[string]int64{}, Findings: []Finding{}}
	j.filter = newFilter(j.Match, j.Exclude)
	if err := j.inspect(ctx); err != nil {
		return j.result, err
	}
	var databases []*database
	defer func() {
		for _, d := range databases {
			d.close()
		}
	}()
	for _, number := range j.source.databases {
		d, err := j.open(number)
		if err != nil {
			return j.result, err
		}
		databases = append(databases, d)
		err = d.listKeys(ctx)
		if err == nil {
			err = d.checkCounts(ctx)
		}
		if err != nil {
			return j.result, fmt.Errorf("listing the keys of database %d: %w\nNothing was copied. "+
				"Mend that, and run the same command again", number, err)
		}
	}
	if err := j.checkFilter(databases); err != nil {
		return j.result, err
	}
	for _, d := range databases {
		if err := d.copyAll(ctx); err != nil {
			return j.result, fmt.Errorf("%w\nRun the same command again to go on", err)
		}
	}
	for _, d := range databases {
		err := d.compareAll(ctx)
		if err == nil && j.result.Problems == 0 {
			err = d.checkCounts(ctx)
		}
		if err != nil && j.DryRun {
			return j.result, fmt.Errorf("comparing failed: %w", err)
		}
		if err != nil {
			return j.result, fmt.Errorf("all is copied, but comparing failed: %w\nRun the same command again", err)
		}
	}
	j.result.Copied = j.copied.Load()
	j.result.Items = j.items.Load()
	err := j.inspectAgain(ctx, databases[0].from)
	return j.result, err
}

// forEach runs do for several items at a time, until one fails or the sequence gives an error.
func forEach[T any](ctx context.Context, items iter.Seq2[T, error], do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for item, err := range items {
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		group.Go(func() error { return do(ctx, item) })
		if ctx.Err() != nil {
			break
		}
	}
	// Wait cancels the context, so an interruption has to be noted before it.
	interrupted := ctx.Err()
	if err := group.Wait(); err != nil {
		return err
	}
	return interrupted
}
