// Package importer copies keys from a Redis to a cluster, as a client of both.
//
// A list or a stream is built under a staging name and renamed when whole. So a key is
// either absent or complete, and an import needs no memory of an earlier one.
//
// The source's keys are listed before any is copied. The listing is held against the source's
// own key counts at the start and at the end, as a SCAN may cover only part of the data.
package importer

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	// Each write waits for an fsync, so keys are copied side by side.
	workers  = 16
	scanKeys = 1000
	// maxFindings are kept for the Result. All are said, but for the keys that only Quorill has.
	maxFindings, maxNamedOnlyHere = 1000, 100
)

// A Job is one import.
type Job struct {
	From, To *redis.Options
	// OneDB limits it to the database of From.
	OneDB   bool
	Replace bool
	// Say is given a line for each finding.
	Say func(string)

	source          source
	maxRequestBytes int
	// keysBefore counts those that each of the cluster's databases had.
	keysBefore map[int]keyCount

	awaitsMaster                    atomic.Bool
	listed, copied, items, compared atomic.Int64
	mu                              sync.Mutex
	result                          Result
}

// A Finding is a key that was skipped, or is not the same on both sides.
type Finding struct {
	DB int `json:"db"`
	// Key is quoted, as it may be any bytes.
	Key     string `json:"key"`
	Skipped bool   `json:"skipped"`
	Reason  string `json:"reason"`
}

// A Result counts keys, but for Items.
type Result struct {
	Copied       int64     `json:"copied"`
	Items        int64     `json:"items"`
	AlreadyThere int64     `json:"already_there"`
	Skipped      int64     `json:"skipped"`
	Problems     int64     `json:"problems"`
	OnlyHere     int64     `json:"only_in_quorill"`
	Findings     []Finding `json:"findings"`
}

// Progress may be called while Run runs.
func (j *Job) Progress() string {
	if j.awaitsMaster.Load() {
		return "waiting for the replica to hear from its master"
	}
	return fmt.Sprintf("%d keys listed, %d keys and %d items copied, %d comparisons made", j.listed.Load(), j.copied.Load(), j.items.Load(), j.compared.Load())
}

func (j *Job) note(f Finding, count *int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if count != nil {
		*count++
	}
	if len(j.result.Findings) < maxFindings {
		j.result.Findings = append(j.result.Findings, f)
	}
	j.Say(fmt.Sprintf("db %d, key %s: %s", f.DB, f.Key, f.Reason))
}

// Run copies, and then compares. An error means that it could not finish.
func (j *Job) Run(ctx context.Context) (Result, error) {
	j.result.Findings = []Finding{}
	if err := j.survey(ctx); err != nil {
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
			return j.result, fmt.Errorf("listing the keys of database %d: %w\nNothing was copied. Mend that, and run the same command again", number, err)
		}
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
		if err != nil {
			return j.result, fmt.Errorf("all is copied, but comparing failed: %w\nRun the same command again", err)
		}
	}
	j.result.Copied, j.result.Items = j.copied.Load(), j.items.Load()
	err := j.surveyAgain(ctx, databases[0].from)
	return j.result, err
}

// A database is one number on both sides.
type database struct {
	*Job
	number   int
	from, to side
	listing  *listing

	// The keys that were met wait in a file, so that memory does not grow with them.
	spool    *os.File
	spooling sync.Mutex
	buffer   *bufio.Writer
	encoder  *gob.Encoder
}

// A spooled key is one to compare.
type spooled struct {
	Name   string
	Copied bool
}

func (j *Job) open(number int) (*database, error) {
	spool, err := os.CreateTemp("", "quorill-import")
	if err != nil {
		return nil, err
	}
	listing, err := newListing()
	if err != nil {
		return nil, errors.Join(err, spool.Close(), os.Remove(spool.Name()))
	}
	d := &database{Job: j, number: number, listing: listing, spool: spool, buffer: bufio.NewWriter(spool)}
	d.from, d.to, d.encoder = j.connect(j.From, number, "the source"), j.connect(j.To, number, "Quorill"), gob.NewEncoder(d.buffer)
	return d, os.Remove(spool.Name())
}

func (d *database) close() {
	d.from.close()
	d.to.close()
	d.listing.close()
	_ = d.spool.Close()
}

func (d *database) finding(key, reason string) Finding {
	return Finding{DB: d.number, Key: fmt.Sprintf("%.200q", key), Reason: reason}
}

func (d *database) problem(key, reason string) { d.note(d.finding(key, reason), &d.result.Problems) }

func (d *database) skip(key, what string, count *int64) {
	f := d.finding(key, "skipped "+what)
	f.Skipped = true
	d.note(f, count)
}

// forEach runs do for several items at a time, until one fails.
func forEach[T any](ctx context.Context, items iter.Seq2[T, error], do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for item, err := range items {
		if group.Go(func() error {
			if err != nil {
				return err
			}
			return do(ctx, item)
		}); err != nil || ctx.Err() != nil {
			break
		}
	}
	interrupted := ctx.Err()
	if err := group.Wait(); err != nil {
		return err
	}
	return interrupted
}

func (d *database) copyAll(ctx context.Context) error {
	err := forEach(ctx, d.to.keys(ctx, stagingPattern()), func(ctx context.Context, left string) error { return d.to.do(ctx, "DEL", left).err })
	if err != nil {
		return err
	}
	return forEach(ctx, d.listing.keys, func(ctx context.Context, listed listedKey) error {
		key := listed.name
		copied, err := d.copyKey(ctx, key)
		reason, isUnfit := errors.AsType[unfit](err)
		switch {
		case isUnfit:
			d.problem(key, "not copied: "+string(reason))
			return nil
		case errors.Is(err, errGone) && !d.source.ending(listed.expiryMillis):
			d.problem(key, "not copied: it was listed by the source, and then was not there, though it had not expired")
			return nil
		case errors.Is(err, errGone) || errors.Is(err, errSkipped):
			return nil
		case err != nil:
			return fmt.Errorf("copying %.200q: %w", key, err)
		}
		d.spooling.Lock()
		defer d.spooling.Unlock()
		return d.encoder.Encode(spooled{key, copied})
	})
}
