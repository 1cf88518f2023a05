package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// A run is the state that the goroutines of one Plan share.
type run struct {
	Plan
	began time.Time
	// claimed counts the messages that producers have set out to send, and completed those that went all the way.
	claimed, completed atomic.Int64

	// These are for the Latency workload, whose consumers run apart from its producers.
	added             atomic.Int64
	lastReceiptMicros atomic.Int64
	producersEnded    atomic.Bool

	mu               sync.Mutex
	histogramsMicros map[string]*hdrhistogram.Histogram
}

// Run carries out a plan. If ctx ends first, it gives the result so far.
func Run(ctx context.Context, p Plan, dial func() (Client, error)) (result Result, err error) {
	r := &run{Plan: p, histogramsMicros: map[string]*hdrhistogram.Histogram{}}
	clients := make([]Client, p.Connections)
	if p.Workload == Latency {
		clients = make([]Client, 2*p.Connections)
	}
	for i := range clients {
		clients[i], err = dial()
		if err != nil {
			return result, err
		}
		defer func() { _ = clients[i].Close() }()
	}
	ctx, stop := context.WithTimeout(ctx, p.Duration)
	defer stop()
	var failure error
	var once sync.Once
	var producers, consumers, reporting sync.WaitGroup
	start := func(group *sync.WaitGroup, work func() error) {
		group.Go(func() {
			if err := work(); err != nil {
				once.Do(func() { failure = err })
				stop()
			}
		})
	}
	r.began = time.Now()
	for _, c := range clients[:p.Connections] {
		start(&producers, func() error { return r.produce(ctx, c) })
	}
	for _, c := range clients[p.Connections:] {
		start(&consumers, func() error { return r.consume(c) })
	}
	reporting.Go(func() { r.reportProgress(ctx) })
	producers.Wait()
	elapsed := time.Since(r.began)
	r.producersEnded.Store(true)
	stop()
	consumers.Wait()
	reporting.Wait()
	if missing := r.added.Load() - r.completed.Load(); missing > 0 && failure == nil {
		failure = fmt.Errorf("%d messages were acknowledged and never received", missing)
	}
	result = r.result(max(elapsed, time.Duration(r.lastReceiptMicros.Load())*time.Microsecond))
	due := int64(min(elapsed, p.Duration).Seconds() * float64(p.Rate))
	result.Unsent = max(0, due-r.added.Load()-int64(p.Connections*p.Batch))
	return result, failure
}

// record adds the time since a step began to that step's histogram.
func (r *run) record(step string, since time.Time) {
	took := time.Since(since).Microseconds()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.histogramsMicros[step] == nil {
		r.histogramsMicros[step] = hdrhistogram.New(1, time.Hour.Microseconds(), 3)
	}
	_ = r.histogramsMicros[step].RecordValue(took) // No step outlasts the histogram's range.
}

func (r *run) reportProgress(ctx context.Context) {
	if r.Progress == nil {
		return
	}
	ticks := time.Tick(time.Second)
	for {
		select {
		case <-ticks:
			r.Progress(time.Since(r.began), r.completed.Load())
		case <-ctx.Done():
			return
		}
	}
}

func (r *run) result(elapsed time.Duration) Result {
	result := Result{Plan: r.Plan, Messages: r.completed.Load(), Seconds: elapsed.Seconds()}
	result.PerSecond = float64(result.Messages) / result.Seconds
	for _, step := range []string{"add", "read", "ack", "receipt", "push", "pop"} {
		if r.histogramsMicros[step] == nil {
			continue
		}
		at := func(percent float64) float64 {
			return float64(r.histogramsMicros[step].ValueAtQuantile(percent)) / 1000
		}
		result.Timings = append(result.Timings, Timing{step, at(50), at(99), at(99.9), at(100)})
	}
	return result
}

// produce sends one batch of random payloads after another, until the run ends.
func (r *run) produce(ctx context.Context, c Client) error {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], rand.Uint64())
	random := rand.NewChaCha8(seed)
	payloadBuffer := make([]byte, r.Batch*r.PayloadBytes)
	payloads := make([][]byte, r.Batch)
	for i := range payloads {
		payloads[i] = payloadBuffer[i*r.PayloadBytes : (i+1)*r.PayloadBytes]
	}
	for ctx.Err() == nil {
		number := r.claimed.Add(int64(r.Batch))
		if r.Messages > 0 && number > r.Messages {
			break
		}
		_, _ = random.Read(payloadBuffer) // It never fails.
		completed, err := r.step(ctx, c, payloads, number)
		r.completed.Add(int64(completed))
		if err != nil {
			return err
		}
	}
	return nil
}

// step takes one batch through the workload, and returns how many messages it completed. The number counts the run's
// messages up to the end of this batch.
func (r *run) step(ctx context.Context, c Client, payloads [][]byte, number int64) (completed int, err error) {
	lists, hasLists := c.(ListClient)
	switch {
	case r.Workload == Append:
		if err := r.add(c, payloads); err != nil {
			return 0, err
		}
		return len(payloads), nil
	case r.Workload == Cycle:
		return r.addReadAck(c, payloads)
	case r.Workload == List && hasLists:
		return r.pushPop(lists, payloads)
	case r.Workload == Latency:
		return 0, r.sendOnTime(ctx, c, payloads, number)
	default:
		return 0, fmt.Errorf("there is no workload %q: choose %s, %s, %s or %s",
			r.Workload, Append, Cycle, List, Latency)
	}
}

func (r *run) add(c Client, payloads [][]byte) error {
	defer r.record("add", time.Now())
	return c.Append(payloads)
}

func (r *run) addReadAck(c Client, payloads [][]byte) (completed int, err error) {
	if err := r.add(c, payloads); err != nil {
		return 0, err
	}
	began := time.Now()
	completed, err = c.Read(r.Batch, false, nil)
	r.record("read", began)
	if err != nil || completed == 0 {
		return completed, err
	}
	defer r.record("ack", time.Now())
	return completed, c.Ack()
}

func (r *run) pushPop(c ListClient, payloads [][]byte) (completed int, err error) {
	began := time.Now()
	err = c.Push(payloads)
	r.record("push", began)
	if err != nil {
		return 0, err
	}
	defer r.record("pop", time.Now())
	return c.Pop(r.Batch)
}

// sendOnTime sends a batch when the plan's rate makes it due. The latency of a late batch counts from when it was due,
// so that a stall shows in all the messages that it held back.
func (r *run) sendOnTime(ctx context.Context, c Client, payloads [][]byte, number int64) error {
	due := r.began.Add(time.Duration(float64(number) / float64(r.Rate) * float64(time.Second)))
	if early := time.Until(due); early > 0 {
		select {
		case <-time.After(early):
			due = time.Now()
		case <-ctx.Done():
			return nil
		}
	}
	for _, payload := range payloads {
		binary.BigEndian.PutUint64(payload, uint64(due.Sub(r.began)))
	}
	defer r.record("add", due)
	r.added.Add(int64(len(payloads)))
	return c.Append(payloads)
}

// consume reads and acknowledges for the Latency workload, until a read after the producers' end finds nothing.
func (r *run) consume(c Client) error {
	for {
		last := r.producersEnded.Load()
		var stamps []time.Duration
		got, err := c.Read(r.Batch, true, func(payload []byte) {
			if len(payload) >= StampBytes {
				stamps = append(stamps, time.Duration(binary.BigEndian.Uint64(payload)))
			}
		})
		for _, stamp := range stamps {
			r.record("receipt", r.began.Add(stamp))
		}
		r.completed.Add(int64(got))
		if got > 0 {
			r.lastReceiptMicros.Store(time.Since(r.began).Microseconds())
			err = errors.Join(err, c.Ack())
		}
		if err != nil || got == 0 && last {
			return err
		}
	}
}
