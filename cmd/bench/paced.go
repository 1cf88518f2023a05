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

// Paced writers stand for other clients: a light, steady load that shows how long heavy work holds them up.
const (
	pacedWriters  = 5
	pacedInterval = 10 * time.Millisecond
)

// latenciesMillis are how long paced writes took, from shortest to longest. Each counts from when the write was due, so
// that a writer that falls behind shows.
type latenciesMillis []float64

func (w latenciesMillis) percentile(share float64) float64 { return w[int(share*float64(len(w)-1))] }

// withPacedWriters appends through a follower at a steady rate while do runs, and returns any error that a writer gets.
func (e *experiment) withPacedWriters(do func() error) (all latenciesMillis, perSecond float64, err error) {
	ctx, stop := context.WithCancel(e.ctx)
	defer stop()
	var writers sync.WaitGroup
	each := make([]latenciesMillis, pacedWriters)
	errs := make([]error, pacedWriters)
	began := time.Now()
	for i := range pacedWriters {
		writers.Go(func() {
			each[i], errs[i] = e.writePaced(ctx, began.Add(pacedInterval*time.Duration(i)/pacedWriters))
		})
	}
	err = do()
	took := time.Since(began)
	stop()
	writers.Wait()
	all = slices.Sorted(slices.Values(slices.Concat(each...)))
	return all, float64(len(all)) / took.Seconds(), errors.Join(append(errs, err)...)
}

// writePaced writes at least once, and then at each interval until ctx ends.
func (e *experiment) writePaced(ctx context.Context, due time.Time) (took latenciesMillis, err error) {
	c, err := client.Dial(e.ctx, e.Follower.Addr, timeout)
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
