package forward

import (
	"context"
	"errors"
	"time"

	"quorill/fsm"
)

// ErrTimedOut is the cause with which to end a Waiter's context at the command's timeout.
// Unlike other causes, it lets the command take what came in time.
var ErrTimedOut = errors.New("timed out")

// A Waiter is a blocked write, such as BLPOP, that is parked in the replicated state.
type Waiter struct {
	// TimeoutMillis is the command's own, or zero. The caller keeps the time.
	TimeoutMillis int64

	origin  *Origin
	call    *call
	taker   *Taker
	request fsm.Request
	// parkedIndex is the log index at which the command was first parked.
	parkedIndex uint64
	// isVersionUnknown is set if this node did not reach that index in time. The wait is then ended
	// without regard to offers, so its outcome does not show that there was nothing to take.
	isVersionUnknown bool
}

// Wait returns the command's reply, or a nil Reply if ctx ended and the command took nothing.
// Only the log can say which of those happened first, so an ended ctx costs one more write.
// A waiter that a new leader has released is parked again, at its old place in line.
func (w *Waiter) Wait(ctx context.Context) (Written, error) {
	for {
		outcome, err := w.awaitLast(ctx)
		if err == nil && outcome.Kind == fsm.Released {
			outcome, err = w.sendAgain(ctx)
		}
		if err == nil && outcome.Kind == fsm.Released && w.isVersionUnknown {
			return Written{}, ErrClusterDown
		}
		if err != nil || outcome.Kind != fsm.Parked {
			return Written{Reply: outcome.Reply, Index: outcome.Index}, err
		}
	}
}

// sendAgain submits a command that was released, unless its client has stopped waiting. It does
// so even after the command's timeout: an item may have been on offer to it, and a nil reply
// would then wrongly say that there was none.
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
	return errors.Is(context.Cause(ctx), ErrTimedOut) && w.clusterMakesOffers() &&
		w.taker != nil && w.taker.connected()
}

// clusterMakesOffers asks the local state, once that has reached the log entry which parked the
// command. The outcome may have come from the leader, to a node that is still empty.
func (w *Waiter) clusterMakesOffers() bool {
	state := w.origin.state
	if state.makesOffers() {
		return true
	}
	ctx, cancel := w.origin.WithCommandTimeout(w.origin.ctx)
	defer cancel()
	w.isVersionUnknown = !state.awaitApplied(ctx, w.parkedIndex)
	return state.makesOffers()
}

// awaitLast returns the outcome that ends the wait. Once ctx ends, it asks the log for one, which
// then has CommandTimeout to come.
func (w *Waiter) awaitLast(ctx context.Context) (fsm.Outcome, error) {
	var deadline <-chan time.Time
	var stoppedAt time.Time
	stop := ctx.Done()
	for {
		if outcome, found := w.call.last.take(); found {
			return outcome, nil
		}
		if w.call.isLost.Load() {
			return w.giveUp()
		}
		select {
		case <-w.call.wake:
		case <-stop:
			stop = nil
			stoppedAt = time.Now()
			deadline = time.After(CommandTimeout)
			kind := fsm.Release
			if w.isTimingOut(ctx) {
				kind = fsm.TimeOut
			}
			w.origin.calls.endWait(w.call, kind)
		case <-deadline:
			left := w.origin.timeouts.timeLeft(stoppedAt)
			if left <= 0 {
				return w.giveUp()
			}
			deadline = time.After(left)
		case <-w.origin.ctx.Done():
			return w.giveUp()
		}
	}
}

// giveUp abandons the call, unless its outcome has just come.
func (w *Waiter) giveUp() (fsm.Outcome, error) {
	if outcome, found := w.call.last.take(); found {
		return outcome, nil
	}
	w.origin.calls.abandon(w.call)
	return fsm.Outcome{}, ErrUnknown
}
