package forward

import (
	"context"
	"errors"
	"time"

	"quorill/fsm"
)

// lateNewsGrace is how long the leader's word may trail a snapshot that skipped it.
const lateNewsGrace = time.Second

// ErrTimedOut is the cause with which to end a Waiter's context at the command's timeout.
// Unlike other causes, it lets the command take what came in time.
var ErrTimedOut = errors.New("timed out")

// A Waiter is a blocked write that is parked in the state.
type Waiter struct {
	// TimeoutMillis is the command's own, or zero. The caller keeps the time.
	TimeoutMillis int64

	origin  *Origin
	call    *call
	taker   *Taker
	request fsm.Request
}

// Wait returns the command's reply, or a nil Reply if ctx ended and the command
// took nothing. Only the log can say which, so an ended ctx costs one more write.
// A waiter that a new leader released is parked again, at its old place in line.
func (w *Waiter) Wait(ctx context.Context) (Written, error) {
	for {
		outcome, err := w.awaitLast(ctx)
		if err == nil && outcome.Kind == fsm.Released {
			outcome, err = w.sendAgain(ctx)
		}
		if err != nil || outcome.Kind != fsm.Parked {
			return Written{Reply: outcome.Reply, Index: outcome.Index}, err
		}
	}
}

// sendAgain runs a command that was released, unless its client has stopped waiting. It
// does so even after the timeout: there may have been an offer, and nil would deny that.
func (w *Waiter) sendAgain(ctx context.Context) (outcome fsm.Outcome, err error) {
	err = errWithdrawn
	if ctx.Err() == nil {
		w.call, outcome, err = w.origin.submit(ctx, w.request, w.taker)
	}
	if errors.Is(err, errWithdrawn) && w.isTimingOut(ctx) {
		w.call, outcome, err = w.origin.submit(context.WithoutCancel(ctx), w.request, w.taker)
	}
	if errors.Is(err, errWithdrawn) {
		return fsm.Outcome{Kind: fsm.Released}, nil
	}
	return outcome, err
}

// isTimingOut reports whether ctx has ended at the timeout, for a client that is still there.
func (w *Waiter) isTimingOut(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), ErrTimedOut) && w.origin.makesOffers() && w.taker != nil && w.taker.connected()
}

func (w *Waiter) awaitLast(ctx context.Context) (fsm.Outcome, error) {
	o := w.origin
	var deadline <-chan time.Time
	var stoppedAt time.Time
	for stop := ctx.Done(); ; stop = nil {
		select {
		case outcome := <-w.call.last:
			return outcome, nil
		case <-stop:
			stoppedAt, deadline = time.Now(), time.After(CommandTimeout)
			kind := fsm.Release
			if w.isTimingOut(ctx) {
				kind = fsm.TimeOut
			}
			o.mu.Lock()
			if !w.call.gotLast {
				o.enqueue(fsm.Request{Kind: kind, ID: w.call.id})
			}
			o.mu.Unlock()
			continue
		case <-deadline:
			if left := o.timeLeft(stoppedAt); left > 0 {
				deadline = time.After(left)
				continue
			}
		case <-w.call.lost:
		case <-o.ctx.Done():
		}
		select {
		case outcome := <-w.call.last:
			return outcome, nil
		default:
			o.abandon(w.call)
			return fsm.Outcome{}, ErrUnknown
		}
	}
}

// doubt ends a parked call's wait after a delay, unless its outcome comes first.
func (c *call) doubt(after time.Duration) {
	if c.parkedAt > 0 && !c.doubting {
		c.doubting = true
		time.AfterFunc(after, func() { close(c.lost) })
	}
}

// abandonWaiters sends a cut-off node's blocked clients elsewhere.
func (o *Origin) abandonWaiters() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.calls {
		c.doubt(0)
	}
}

// skipped records the last jump of the local state over entries that it never applied.
type skipped struct {
	index uint64
	// sequence is the number of the last batch that the snapshot holds.
	sequence uint64
	waiting  map[uint64]bool
}

// Restored tells the origin, from the apply loop, that a snapshot has replaced the
// local state. Outcomes inside it can now come only from the leader.
func (o *Origin) Restored() error {
	sequence, err := o.Machine.Sequence(o.id)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.settle(sequence)
	o.wake.Notify()
	o.skipped = skipped{o.Machine.Progress().Index, sequence, map[uint64]bool{}}
	for id, c := range o.calls {
		waiting, offer := o.Machine.Waiting(o.id, id)
		o.skipped.waiting[id] = waiting
		o.answerOffer(c, offer)
		o.checkSkipped(c)
	}
	return err
}

func (o *Origin) checkSkipped(c *call) {
	if c.parkedAt <= o.skipped.index && !o.skipped.waiting[c.id] {
		c.doubt(lateNewsGrace)
	}
}
