package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// A batch is the messages of one round trip.
type batch struct {
	payloads [][]byte
	// end counts the run's messages up to the end of this batch.
	end int64
}

// A sendFunc takes one batch through a workload, and returns how many messages it completed.
type sendFunc func(ctx context.Context, c Client, b batch) (completed int, err error)

// sender returns the workload's sendFunc, if clients such as this one can run it.
func (r *run) sender(c Client) (sendFunc, error) {
	senders := map[string]sendFunc{Append: r.add, Cycle: r.addReadAck, Latency: r.addOnTime}
	if _, speaksRESP := c.(*Conn); speaksRESP {
		senders[List] = r.pushPop
		senders[Set] = r.set
		senders[Get] = r.get
		senders[Publish] = r.publish
	}
	if senders[r.Workload] == nil {
		return nil, fmt.Errorf("this client has no workload %q", r.Workload)
	}
	return senders[r.Workload], nil
}

// count returns how many messages a step completed: all of the batch, unless it failed.
func (b batch) count(err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return len(b.payloads), nil
}

func (r *run) add(_ context.Context, c Client, b batch) (int, error) {
	defer r.timings.recordSince(addStep, time.Now())
	return b.count(c.Append(b.payloads))
}

func (r *run) addReadAck(ctx context.Context, c Client, b batch) (int, error) {
	if _, err := r.add(ctx, c, b); err != nil {
		return 0, err
	}
	began := time.Now()
	got, err := c.Read(r.Batch, false, nil)
	r.timings.recordSince(readStep, began)
	if err != nil || got == 0 {
		return got, err
	}
	defer r.timings.recordSince(ackStep, time.Now())
	return got, c.Ack()
}

func (r *run) pushPop(_ context.Context, c Client, b batch) (int, error) {
	began := time.Now()
	err := c.(*Conn).push(b.payloads)
	r.timings.recordSince(pushStep, began)
	if err != nil {
		return 0, err
	}
	defer r.timings.recordSince(popStep, time.Now())
	return c.(*Conn).pop(r.Batch)
}

func (r *run) set(_ context.Context, c Client, b batch) (int, error) {
	defer r.timings.recordSince(setStep, time.Now())
	return b.count(c.(*Conn).set(b.end-int64(r.Batch), b.payloads))
}

func (r *run) get(_ context.Context, c Client, _ batch) (int, error) {
	defer r.timings.recordSince(getStep, time.Now())
	found, err := c.(*Conn).get(r.Batch)
	if err == nil && found < r.Batch {
		err = errors.New("GET did not find a key that had been set")
	}
	return found, err
}

// addOnTime completes no message, as that is left to the consumers.
func (r *run) addOnTime(ctx context.Context, c Client, b batch) (int, error) {
	due, isDue := r.stampWhenDue(ctx, b)
	if !isDue {
		return 0, nil
	}
	defer r.timings.recordSince(addStep, due)
	return 0, c.Append(b.payloads)
}

func (r *run) publish(ctx context.Context, c Client, b batch) (int, error) {
	due, isDue := r.stampWhenDue(ctx, b)
	if !isDue {
		return 0, nil
	}
	defer r.timings.recordSince(publishStep, due)
	return b.count(c.(*Conn).publish(b.payloads))
}

// stampWhenDue waits until the plan's rate, if it has one, makes a batch due, and writes that time into its payloads.
// The latency of a late batch thus counts from when it was due, so that a stall shows in all the messages that it held
// back. It returns false if the run ends first.
func (r *run) stampWhenDue(ctx context.Context, b batch) (due time.Time, isDue bool) {
	due = time.Now()
	if r.Rate > 0 {
		due = r.began.Add(time.Duration(float64(b.end) / float64(r.Rate) * float64(time.Second)))
	}
	if early := time.Until(due); early > 0 {
		select {
		case <-time.After(early):
			due = time.Now()
		case <-ctx.Done():
			return due, false
		}
	}
	for _, payload := range b.payloads {
		binary.BigEndian.PutUint64(payload, uint64(due.Sub(r.began)))
	}
	r.sent.Add(int64(len(b.payloads)))
	return due, true
}
