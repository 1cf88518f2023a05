package forward

import (
	"context"
	"errors"
	"time"

	"quorill/fsm"
	"quorill/fsm/command"
)

const (
	// maxHoldTime is how long a command such as DEL waits for a moment at which nothing is offered
	// from its key. On a busy queue there may be none, so after that it becomes a priority retry.
	maxHoldTime = time.Second
	// maxEntryFullRetries is how often a request that found its log entry full is sent again as it
	// was. It is probably not long, and as a priority retry it would wait behind all of this node's
	// long commands.
	maxEntryFullRetries = 8
)

var errWithdrawn = errors.New("withdrawn before it was sent")

// Written is what became of a run of commands.
type Written struct {
	// Reply answers the commands that ran. The caller must close it.
	Reply *command.Reply
	// Index is that of the log entry in which they ran.
	Index uint64
	// Ran counts the commands that ran. The caller must submit the others again.
	Ran int
	// Waiter is set if the first command that did not run is parked. The caller must then call
	// Wait, and not submit that one again.
	Waiter *Waiter
}

// Write is Submit for commands that take nothing.
func (o *Origin) Write(commands fsm.Commands) (Written, error) { return o.Submit(commands, nil) }

// Submit puts commands through the log, and returns once they have been applied. taker is set
// if any of them takes an item. An error is ErrClusterDown or ErrUnknown.
func (o *Origin) Submit(commands fsm.Commands, taker *Taker) (Written, error) {
	c, outcome, err := o.submit(context.Background(), fsm.Request{Commands: commands}, taker)
	written := Written{Reply: outcome.Reply, Index: outcome.Index, Ran: outcome.Ran}
	if err == nil && outcome.Kind == fsm.Parked {
		_, rest := commands.Split(outcome.Ran)
		parked, _ := rest.Split(1)
		written.Waiter = &Waiter{
			TimeoutMillis: outcome.TimeoutMillis, origin: o, call: c, taker: taker, parkedIndex: outcome.Index,
			request: fsm.Request{Commands: parked, Seniority: outcome.Seniority},
		}
	}
	return written, err
}

// Mark puts a mark in the log, and does not wait for it. A mark changes no key. It gives all
// replicas one point in the log at which to act, as when they take a digest.
func (o *Origin) Mark(id uint64) { o.calls.mark(id) }

// Post puts commands in the log, behind those that have had their outcome, and does not wait for
// them. They must neither block nor yield, since nobody would send them again.
func (o *Origin) Post(commands fsm.Commands) { o.calls.post(commands) }

// submit sends a request until at least one of its commands has run, or the first is parked, in
// which case the call stays open. The end of ctx withdraws the request if it has not been sent.
func (o *Origin) submit(ctx context.Context, r fsm.Request, taker *Taker) (*call, fsm.Outcome, error) {
	began := time.Now()
	entryFullRetries := 0
	for {
		if taker.hasLeft(began) {
			return nil, fsm.Outcome{}, ErrClusterDown
		}
		r.Seen = o.state.horizons(r.DB, taker)
		c, outcome, err := o.submitOnce(ctx, r, taker, began)
		switch {
		case err != nil || outcome.Kind == fsm.Parked || outcome.Ran > 0:
			return c, outcome, err
		case outcome.Kind == fsm.Held:
			r.Offer = outcome.Offer
			if time.Since(began) > maxHoldTime {
				r.Kind = fsm.PriorityRetry
			}
		case outcome.Kind == fsm.EntryFull && entryFullRetries < maxEntryFullRetries:
			entryFullRetries++
		case r.Kind == fsm.PriorityRetry:
			return c, outcome, nil
		default:
			// The command yielded, as it was too much work to share a log entry. Priority retries
			// go one at a time, in order, and do not yield again.
			r.Kind = fsm.PriorityRetry
		}
		outcome.Reply.Close()
	}
}

// submitOnce queues a request that was first submitted at began, and returns its first outcome.
func (o *Origin) submitOnce(
	ctx context.Context, r fsm.Request, taker *Taker, began time.Time,
) (*call, fsm.Outcome, error) {
	c := o.calls.open(r, taker)
	recheck := time.AfterFunc(taker.nextCheck(CommandTimeout), c.wake.Notify)
	defer recheck.Stop()
	if ctx.Done() != nil {
		stop := context.AfterFunc(ctx, c.wake.Notify)
		defer stop()
	}
	for o.ctx.Err() == nil {
		<-c.wake
		if outcome, found := c.first.take(); found {
			return c, outcome, nil
		}
		// Once it has been sent, its outcome must be awaited.
		if ctx.Err() != nil && o.calls.withdraw(c) {
			return nil, fsm.Outcome{}, errWithdrawn
		}
		if taker.hasLeft(began) {
			if o.calls.withdraw(c) {
				return nil, fsm.Outcome{}, ErrClusterDown
			}
			o.calls.stopResending(c)
			taker = nil // there is nothing more to check
		}
		left := o.calls.timeLeft(c)
		if left <= 0 {
			break
		}
		recheck.Reset(taker.nextCheck(left))
	}
	return nil, fsm.Outcome{}, o.giveUp(c)
}

// giveUp ends a call that has no outcome, and returns the error that tells the truth about it.
func (o *Origin) giveUp(c *call) error {
	if o.calls.withdraw(c) {
		return ErrClusterDown
	}
	o.calls.abandon(c)
	return ErrUnknown
}
