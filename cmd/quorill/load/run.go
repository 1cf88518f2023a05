package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A run is the state that the goroutines of one Plan share.
type run struct {
	Plan
	began   time.Time
	timings timings
	// claimed counts the messages that producers have set out to send, and completed those that went all the way.
	claimed, completed atomic.Int64
	// completedInTime leaves out the batches that were still on their way when the plan's duration ended.
	completedInTime atomic.Int64

	// These are for the Latency and Publish workloads, whose consumers run apart from their producers.
	sent, received    atomic.Int64
	lastReceiptMicros atomic.Int64
	producersEnded    atomic.Bool
}

// Run carries out a plan. If ctx ends first, it gives the result so far.
func Run(ctx context.Context, p Plan, dial func() (Client, error)) (result Result, err error) {
	r := &run{Plan: p}
	clients := make([]Client, p.Connections+p.consumers())
	for i := range clients {
		clients[i], err = dial()
		if err != nil {
			return result, err
		}
		defer func() { _ = clients[i].Close() }()
	}
	sendBatch, err := r.sender(clients[0])
	if err != nil {
		return result, err
	}
	consumeLoops, err := r.consumeLoops(clients[p.Connections:])
	if err != nil {
		return result, err
	}

	r.began = time.Now()
	ctx, stop := context.WithDeadline(ctx, r.began.Add(p.Duration))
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
	for _, c := range clients[:p.Connections] {
		start(&producers, func() error { return r.produce(ctx, c, sendBatch) })
	}
	for _, loop := range consumeLoops {
		start(&consumers, loop)
	}
	reporting.Go(func() { r.reportProgress(ctx) })
	producers.Wait()
	elapsed := time.Since(r.began)
	r.producersEnded.Store(true)
	if p.Workload == Publish {
		start(&consumers, func() error { return r.publishEnd(clients[0].(*Conn)) })
	}
	stop()
	consumers.Wait()
	reporting.Wait()
	if failure == nil {
		failure = r.checkReceipts()
	}
	return r.result(elapsed), failure
}

// consumers returns how many connections only receive.
func (p Plan) consumers() int {
	switch p.Workload {
	case Latency:
		return p.Connections
	case Publish:
		return p.Subscribers
	default:
		return 0
	}
}

// checkReceipts fails if the consumers got less than the producers sent them.
func (r *run) checkReceipts() error {
	expected := r.sent.Load()
	if r.Workload == Publish {
		expected *= int64(r.Subscribers)
	}
	if missing := expected - r.received.Load(); missing > 0 {
		return fmt.Errorf("%d messages were acknowledged and never received", missing)
	}
	return nil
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

// result sums up a run whose producers took so long. The rate also counts the time that its consumers took to catch up.
func (r *run) result(producing time.Duration) Result {
	elapsed := max(producing, time.Duration(r.lastReceiptMicros.Load())*time.Microsecond)
	due := int64(min(producing, r.Duration).Seconds() * float64(r.Rate))
	perSecond := float64(r.completed.Load()) / elapsed.Seconds()
	if inTime := r.completedInTime.Load(); inTime > 0 && producing >= r.Duration && r.consumers() == 0 {
		// The last batches can be slow only because no others follow. Redis answers a last WAITAOF up to a second late.
		perSecond = float64(inTime) / r.Duration.Seconds()
	}
	return Result{
		Plan:      r.Plan,
		Messages:  r.completed.Load(),
		Seconds:   elapsed.Seconds(),
		PerSecond: perSecond,
		Timings:   r.timings.percentiles(),
		Unsent:    max(0, due-r.sent.Load()-int64(r.Connections*r.Batch)),
	}
}

// produce sends one batch of random payloads after another, until the run ends.
func (r *run) produce(ctx context.Context, c Client, send sendFunc) error {
	source := newPayloadSource(r.Batch, r.PayloadBytes)
	for ctx.Err() == nil {
		end := r.claimed.Add(int64(r.Batch))
		if r.Messages > 0 && end > r.Messages {
			break
		}
		completed, err := send(ctx, c, batch{source.next(), end})
		r.completed.Add(int64(completed))
		if ctx.Err() == nil {
			r.completedInTime.Add(int64(completed))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
