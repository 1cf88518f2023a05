package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"quorill/internal/client"
	"quorill/internal/rig"
)

const pacedWriters, pacedInterval = 5, 10 * time.Millisecond

// waits are how long paced writes took, in milliseconds, in order of size. Each counts from
// when it was due, so a writer that falls behind shows.
type waits []float64

func (w waits) percentile(share float64) float64 { return w[int(share*float64(len(w)-1))] }

// besidePacedWriters appends through a follower at a steady rate while do runs. Any error
// that a writer gets is returned.
func (s *sizing) besidePacedWriters(do func() error) (all waits, perSecond float64, err error) {
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	var writers sync.WaitGroup
	each, errs := make([]waits, pacedWriters), make([]error, pacedWriters)
	began := time.Now()
	for i := range pacedWriters {
		writers.Go(func() { each[i], errs[i] = s.writePaced(ctx, began.Add(pacedInterval*time.Duration(i)/pacedWriters)) })
	}
	err = do()
	took := time.Since(began)
	stop()
	writers.Wait()
	all = slices.Sorted(slices.Values(slices.Concat(each...)))
	return all, float64(len(all)) / took.Seconds(), errors.Join(append(errs, err)...)
}

func (s *sizing) writePaced(ctx context.Context, due time.Time) (took waits, err error) {
	c, err := client.Dial(s.ctx, s.follower.Addr, patience)
	if err != nil {
		return nil, err
	}
	defer func() { _ = c.Close() }()
	for err == nil && (took == nil || rig.Sleep(ctx, time.Until(due))) {
		_, err = ask(c, "XADD paced MAXLEN 1000 * f v")
		took = append(took, millisSince(due))
		due = due.Add(pacedInterval)
	}
	return took, err
}
