// Package load puts a queue server to work and measures it. It shares no code with
// the server, and takes little CPU, since the two often share a machine.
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

// A Client is one connection to a queue. Each call is one round trip, and returns once
// the server has confirmed it.
type Client interface {
	Append(payloads [][]byte) error
	// Read takes up to n messages for a group, waiting a moment for them if asked to. visit may be nil.
	Read(n int, wait bool, visit func(payload []byte)) (got int, err error)
	// Ack acknowledges what the last Read took.
	Ack() error
	Close() error
}

// A ListClient has lists too.
type ListClient interface {
	Push(payloads [][]byte) error
	Pop(n int) (got int, err error)
}

// The workloads.
const (
	Append  = "append"
	Cycle   = "cycle"
	List    = "list"
	Latency = "latency"
)

// StampBytes of a payload say when it was sent, in the Latency workload.
const StampBytes = 8

// A Plan is one measurement.
type Plan struct {
	Workload    string `json:"workload"`
	Connections int    `json:"connections"`
	// Batch is the number of messages in each round trip.
	Batch        int `json:"batch"`
	PayloadBytes int `json:"payload_bytes"`
	// Rate is the messages a second of the Latency workload.
	Rate int `json:"rate,omitempty"`
	// It ends after Duration, or after Messages if that is not zero.
	Duration time.Duration `json:"-"`
	Messages int64         `json:"-"`
	// Progress, unless nil, is called every second with the count so far.
	Progress func(elapsed time.Duration, messages int64) `json:"-"`
}

// A Timing is how long one kind of step took.
type Timing struct {
	Step       string  `json:"step"`
	P50Millis  float64 `json:"p50_ms"`
	P99Millis  float64 `json:"p99_ms"`
	P999Millis float64 `json:"p999_ms"`
	MaxMillis  float64 `json:"max_ms"`
}

// A Result counts the messages that went all the way through the workload.
type Result struct {
	Plan
	Messages  int64    `json:"messages"`
	Seconds   float64  `json:"seconds"`
	PerSecond float64  `json:"per_second"`
	Timings   []Timing `json:"timings"`
	// Unsent counts the messages that Plan.Rate made due well before the end.
	Unsent int64 `json:"unsent,omitempty"`
}

type run struct {
	Plan
	began      time.Time
	done, sent atomic.Int64
	// added and receivedMicros are the Latency workload's.
	added, receivedMicros atomic.Int64
	mu                    sync.Mutex
	microseconds          map[string]*hdrhistogram.Histogram
	producersEnded        atomic.Bool
}

func (r *run) record(step string, since time.Time) {
	took := time.Since(since).Microseconds()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.microseconds[step] == nil {
		r.microseconds[step] = hdrhistogram.New(1, time.Hour.Microseconds(), 3)
	}
	_ = r.microseconds[step].RecordValue(took) // no step outlasts its range
}

func (r *run) timed(step string, do func() error) error {
	defer r.record(step, time.Now())
	return do()
}

// Run carries out a plan. If ctx ends first, it gives the result so far.
func Run(ctx context.Context, p Plan, dial func() (Client, error)) (result Result, err error) {
	r := &run{Plan: p, microseconds: map[string]*hdrhistogram.Histogram{}}
	clients := make([]Client, p.Connections)
	if p.Workload == Latency {
		clients = make([]Client, 2*p.Connections)
	}
	for i := range clients {
		if clients[i], err = dial(); err != nil {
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
		start(&producers, func() error { return r.work(ctx, c) })
	}
	for _, c := range clients[p.Connections:] {
		start(&consumers, func() error { return r.consume(c) })
	}
	reporting.Go(func() { r.report(ctx) })
	producers.Wait()
	elapsed := time.Since(r.began)
	r.producersEnded.Store(true)
	stop()
	consumers.Wait()
	reporting.Wait()
	if missing := r.added.Load() - r.done.Load(); missing > 0 && failure == nil {
		failure = fmt.Errorf("%d messages were acknowledged and never received", missing)
	}
	result = r.result(max(elapsed, time.Duration(r.receivedMicros.Load())*time.Microsecond))
	due := int64(min(elapsed, p.Duration).Seconds() * float64(p.Rate))
	result.Unsent = max(0, due-r.added.Load()-int64(p.Connections*p.Batch))
	return result, failure
}

func (r *run) report(ctx context.Context) {
	for ticks := time.Tick(time.Second); r.Progress != nil; {
		select {
		case <-ticks:
			r.Progress(time.Since(r.began), r.done.Load())
		case <-ctx.Done():
			return
		}
	}
}

func (r *run) result(elapsed time.Duration) Result {
	result := Result{Plan: r.Plan, Messages: r.done.Load(), Seconds: elapsed.Seconds()}
	result.PerSecond = float64(result.Messages) / result.Seconds
	for _, step := range []string{"add", "read", "ack", "receipt", "push", "pop"} {
		if r.microseconds[step] == nil {
			continue
		}
		at := func(percent float64) float64 { return float64(r.microseconds[step].ValueAtQuantile(percent)) / 1000 }
		result.Timings = append(result.Timings, Timing{step, at(50), at(99), at(99.9), at(100)})
	}
	return result
}

func (r *run) work(ctx context.Context, c Client) error {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], rand.Uint64())
	random, noise, payloads := rand.NewChaCha8(seed), make([]byte, r.Batch*r.PayloadBytes), make([][]byte, r.Batch)
	for i := range payloads {
		payloads[i] = noise[i*r.PayloadBytes : (i+1)*r.PayloadBytes]
	}
	for ctx.Err() == nil {
		number := r.sent.Add(int64(r.Batch))
		if r.Messages > 0 && number > r.Messages {
			break
		}
		_, _ = random.Read(noise) // it never fails
		done, err := r.step(ctx, c, payloads, number)
		if r.done.Add(int64(done)); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) step(ctx context.Context, c Client, payloads [][]byte, number int64) (done int, err error) {
	add := func() error { return c.Append(payloads) }
	switch lists, hasLists := c.(ListClient); {
	case r.Workload == Append:
		if err = r.timed("add", add); err == nil {
			done = len(payloads)
		}
	case r.Workload == Cycle:
		if err = r.timed("add", add); err == nil {
			err = r.timed("read", func() (err error) { done, err = c.Read(r.Batch, false, nil); return err })
		}
		if err == nil && done > 0 {
			err = r.timed("ack", c.Ack)
		}
	case r.Workload == List && hasLists:
		if err = r.timed("push", func() error { return lists.Push(payloads) }); err == nil {
			err = r.timed("pop", func() (err error) { done, err = lists.Pop(r.Batch); return err })
		}
	case r.Workload == Latency:
		err = r.sendOnTime(ctx, c, payloads, number)
	default:
		err = fmt.Errorf("there is no workload %q: choose %s, %s, %s or %s", r.Workload, Append, Cycle, List, Latency)
	}
	return done, err
}

// sendOnTime counts from when a late message was due, so that a stall shows in all
// the messages that it held back.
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
		if r.done.Add(int64(got)); got > 0 {
			r.receivedMicros.Store(time.Since(r.began).Microseconds())
			err = errors.Join(err, c.Ack())
		}
		if err != nil || got == 0 && last {
			return err
		}
	}
}
