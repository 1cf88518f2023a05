package forward

import (
	"context"
	"errors"
	"time"

	"quorill/fsm"
	"quorill/fsm/command"
)

// A call is a request that somebody awaits. Its outcomes can come twice, from the
// leader and from the local state, and so in either order.
type call struct {
	id uint64
	// first gets Done, EntryFull, Held or Parked; last gets what ends a wait.
	first, last       chan fsm.Outcome
	gotFirst, gotLast bool
	// since is when its CommandTimeout began. Waiting in line while the cluster works
	// through earlier requests uses none: a fast producer is slowed, not refused.
	since time.Time
	sent  bool
	// sequence is the number of its batch, once it is sent.
	sequence uint64
	// parkedAt is the index at which it was parked, or zero.
	parkedAt uint64
	// lost is closed when the last outcome may never come.
	lost     chan struct{}
	doubting bool
	// taker is nil unless its last command may block.
	taker *Taker
	// These are the newest offer, and the index of the newest Contested, that it has answered.
	lastOffer, contestedAt uint64
}

// Written is what became of a run of commands.
type Written struct {
	// Reply answers the commands that ran. The caller must close it.
	Reply *command.Reply
	Index uint64
	// Only Ran commands ran, and the caller must submit the others again. If Waiter
	// is set, the first of those is parked instead, and the caller must call Wait.
	Waiter *Waiter
	Ran    int
}

// maxHold is how long a command such as DEL waits for a moment at which nothing is offered
// from its key. On a busy queue there may be none.
const maxHold = time.Second

// maxCrowded is how often a request that found no room is sent again as it was. It is likely to
// be small, and once it insists it waits behind all of the node's long ones.
const maxCrowded = 8

var errWithdrawn = errors.New("withdrawn before it was sent")

// Write is Submit for commands that do not block.
func (o *Origin) Write(commands fsm.Commands) (Written, error) { return o.Submit(commands, nil) }

// Submit puts commands through the log. taker is set if the last may block. An error is
// ErrClusterDown or ErrUnknown.
func (o *Origin) Submit(commands fsm.Commands, taker *Taker) (Written, error) {
	c, outcome, err := o.submit(context.Background(), fsm.Request{Commands: commands}, taker)
	written := Written{Reply: outcome.Reply, Index: outcome.Index, Ran: outcome.Ran}
	if err == nil && outcome.Kind == fsm.Parked {
		_, rest := commands.Split(outcome.Ran)
		parked, _ := rest.Split(1)
		written.Waiter = &Waiter{
			TimeoutMillis: outcome.TimeoutMillis, origin: o, call: c, taker: taker,
			request: fsm.Request{Commands: parked, Seniority: outcome.Seniority},
		}
	}
	return written, err
}

// Mark puts a mark in the log, and does not wait for it.
func (o *Origin) Mark(id uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.enqueue(fsm.Request{Kind: fsm.Mark, ID: id})
}

// Post puts commands that neither wait nor yield in the log, after those that have had
// their outcome. It does not wait for them.
func (o *Origin) Post(commands fsm.Commands) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lastID++
	o.enqueue(fsm.Request{ID: o.lastID, Commands: commands})
}

func (o *Origin) enqueue(r fsm.Request) {
	o.add(r)
	o.wake.Notify()
}

// submit returns a request's first outcome. If that is Parked, the call stays open;
// otherwise at least one command ran.
// The end of ctx withdraws the request if it has not been sent.
func (o *Origin) submit(ctx context.Context, r fsm.Request, taker *Taker) (*call, fsm.Outcome, error) {
	for crowded, began := 0, time.Now(); ; {
		r.Seen = o.horizons(r.DB, taker)
		c, outcome, err := o.submitOnce(ctx, r, taker)
		switch {
		case err != nil || outcome.Kind == fsm.Parked || outcome.Ran > 0:
			return c, outcome, err
		case outcome.Kind == fsm.Held:
			r.Offer = outcome.Offer
			if time.Since(began) > maxHold {
				r.Kind = fsm.PriorityRetry
			}
		case outcome.Kind == fsm.EntryFull && crowded < maxCrowded:
			crowded++
		case r.Kind == fsm.PriorityRetry:
			return c, outcome, nil
		default:
			// It yielded. Such requests go one at a time, in order, and do not yield again.
			r.Kind = fsm.PriorityRetry
		}
		outcome.Reply.Close()
	}
}

func (o *Origin) submitOnce(ctx context.Context, r fsm.Request, taker *Taker) (*call, fsm.Outcome, error) {
	c := &call{first: make(chan fsm.Outcome, 1), last: make(chan fsm.Outcome, 1), lost: make(chan struct{}), since: time.Now(), taker: taker}
	o.mu.Lock()
	o.lastID++
	c.id, r.ID = o.lastID, o.lastID
	o.calls[c.id] = c
	o.enqueue(r)
	o.mu.Unlock()

	deadline := time.NewTimer(CommandTimeout)
	defer deadline.Stop()
	for stop := ctx.Done(); ; {
		select {
		case outcome := <-c.first:
			return c, outcome, nil
		case <-stop:
			if stop = nil; o.withdrawCall(c) {
				return nil, fsm.Outcome{}, errWithdrawn
			}
			continue
		case <-deadline.C:
			if left := o.patienceLeft(c); left > 0 {
				deadline.Reset(left)
				continue
			}
		case <-o.ctx.Done():
		}
		if o.withdrawCall(c) {
			return nil, fsm.Outcome{}, ErrClusterDown
		}
		o.abandon(c)
		return nil, fsm.Outcome{}, ErrUnknown
	}
}

// stillInLine notes that c has waited in line until now. The caller holds o.mu.
func (o *Origin) stillInLine(c *call) {
	if !c.sent && o.settledAt.After(c.since) {
		c.since = o.settledAt
	}
}

func (o *Origin) patienceLeft(c *call) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stillInLine(c)
	if c.sent && c.sequence <= o.skipped.sequence {
		// A snapshot skipped its outcome, so the transfers of log entries will not bring it.
		return CommandTimeout - time.Since(c.since)
	}
	return o.timeLeft(c.since)
}

func (o *Origin) withdrawCall(c *call) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	withdrawn := o.withdraw(c.id)
	if withdrawn {
		delete(o.calls, c.id)
	}
	return withdrawn
}

// abandon gives up on a call that was sent.
func (o *Origin) abandon(c *call) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.calls, c.id)
	o.strike(c.id)
	if !c.gotLast {
		// It may be parked, now or later. A Release is applied after it.
		o.enqueue(fsm.Request{Kind: fsm.Release, ID: c.id})
	}
	for _, outcomes := range []chan fsm.Outcome{c.first, c.last} {
		select {
		case outcome := <-outcomes:
			outcome.Reply.Close()
		default:
		}
	}
}

// Receive takes what a log entry did for this origin, and owns its replies.
func (o *Origin) Receive(receipt *fsm.Receipt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.settle(receipt.Sequence); o.waiting() {
		o.wake.Notify()
	}
	for _, outcome := range receipt.Outcomes {
		c := o.calls[outcome.Request]
		isFirst := !outcome.Kind.EndsWait()
		switch {
		case c == nil:
			outcome.Reply.Close()
			continue
		case outcome.Kind == fsm.Offered:
			o.answerOffer(c, outcome.Offer)
		case outcome.Kind == fsm.Contested:
			o.repeatTimeOut(c, outcome)
		case isFirst && !c.gotFirst:
			if c.gotFirst = true; outcome.Kind == fsm.Parked {
				c.parkedAt = outcome.Index
				o.checkSkipped(c)
			} else {
				c.gotLast = true
			}
			c.first <- outcome
		case !isFirst && !c.gotLast:
			c.gotLast = true
			c.last <- outcome
		default:
			outcome.Reply.Close()
		}
		if c.gotFirst && c.gotLast {
			delete(o.calls, c.id)
		}
	}
}
