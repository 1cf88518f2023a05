package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/waiters"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

// applyBatch applies a batch's requests, if it is its origin's next. endsEntry says that it is the
// log entry's last.
func (a *attempt) applyBatch(b Batch, endsEntry bool) {
	next := lastSequence(a.tx, b.Origin) + 1
	if b.Sequence > next {
		return // an earlier batch was lost, and the origin will send both again
	}
	if b.Sequence < next && !failpoint.On(failpoint.Reapply) {
		return // it has been applied already
	}
	// Even with the deliberate defect the number must not go back, or the origin would be stuck.
	setLastSequence(a.tx, b.Origin, max(b.Sequence, next-1))
	a.outbox.acknowledge(b.Origin, b.Sequence)
	for i := range b.Requests {
		r := &b.Requests[i]
		switch r.Kind {
		case Run, PriorityRetry:
			a.runRequest(b.Origin, r, endsEntry && i == len(b.Requests)-1)
		case Accept, Release, TimeOut:
			a.answerWaiter(b.Origin, r)
		case Mark:
			a.applied.Marks = append(a.applied.Marks, r.ID)
		}
	}
}

// runRequest runs a request's commands, each as a step, until one does not finish.
func (a *attempt) runRequest(origin Origin, r *Request, endsEntry bool) {
	outcome := Outcome{Kind: Done, Request: r.ID, Reply: a.outbox.newReply(origin, r.Protocol)}
	var parked *waiters.Waiter
	commands := wire.NewReader(r.Encoded)
	for commands.More() {
		a.args = commands.List(a.args)
		store.Check(commands.Err())

		outer := a.steps.begin(a.args)
		finished := a.runCommand(r, &outcome, endsEntry)
		if a.call.Wait != nil {
			parked = a.park(origin, r, &outcome)
		}
		a.steps.end(outer)
		if !finished {
			break
		}
		outcome.Ran++
	}
	a.outbox.report(origin, outcome)
	if parked != nil {
		a.scheduler.OfferOnArrival(parked) // the origin must hear of the wait before the offer
	}
}

// runCommand runs a.args as a.call, and serves the waiters that it makes ready. A command does not
// finish if it is held, yields or has to wait.
func (a *attempt) runCommand(r *Request, outcome *Outcome, endsEntry bool) (finished bool) {
	isFirst := outcome.Ran == 0
	hasPriority := isFirst && r.Kind == PriorityRetry
	c := &a.call
	*c = a.executor.newCall(r.DB, a.args, outcome.Reply, a.allowance.roomForClientCommand(hasPriority))
	c.Signalled = a.signalled[:0]
	if a.steps.isToBeSkipped() {
		a.steps.skip()
		c.Out.Error(errSkipped.Error())
		return true
	}
	if a.rules.makesOffers() {
		c.Gate = a.scheduler.ArrivalGate(r.Seen)
	}
	holdLimit := a.holdLimit(r, isFirst)
	a.executor.holdLimit = holdLimit

	a.allowance.beginClientCommand(hasPriority || endsEntry)
	a.executor.runStep(c)
	a.allowance.endClientCommand()
	lackedRoom := a.lackedRoom(c)
	if c.Held {
		outcome.Kind = Held
		outcome.Offer = holdLimit.Showing
		return false
	}

	// Even a command that did nothing may have deleted expired keys, which concerns their waiters.
	a.applied.Emptied = append(a.applied.Emptied, c.Emptied...)
	a.scheduler.Serve(&c.Effects)
	a.signalled = c.Signalled
	if isFirst && lackedRoom {
		outcome.Kind = EntryFull
	}
	return !c.Yielded && c.Wait == nil
}

// lackedRoom reports whether the command that has just run yielded only because others had filled
// the log entry. It will probably fit in the next. One that is long in itself will not, and needs a
// priority retry; those go one at a time, so the two must not be confused.
func (a *attempt) lackedRoom(c *command.Call) bool {
	if !a.rules.isMetered() {
		return c.Yielded && c.WorkRoom == 0 && a.rules.reportsEntryFull()
	}
	return c.Yielded && c.WorkRoom < command.WorkBudget && !a.executor.provedLong
}

// holdLimit says which offers a command of a request must wait for. If the request was held
// before, its Offer is the wait counter from when its first command first arrived.
func (a *attempt) holdLimit(r *Request, isFirst bool) waiters.HoldLimit {
	if !isFirst || r.Offer == 0 {
		return waiters.NewHoldLimit(a.scheduler.Counter())
	}
	limit := waiters.NewHoldLimit(r.Offer)
	if r.Kind == PriorityRetry {
		limit.Removing = r.Offer
	}
	return limit
}

// park makes a.call a waiter, and says so in the outcome.
func (a *attempt) park(origin Origin, r *Request, outcome *Outcome) *waiters.Waiter {
	w := &waiters.Waiter{ID: waiterID(origin, r.ID), Seniority: r.Seniority, DB: r.DB, Protocol: r.Protocol}
	a.scheduler.Park(w, a.call.Wait)
	outcome.Kind = Parked
	outcome.Seniority = w.Seniority
	outcome.TimeoutMillis = a.call.Wait.TimeoutMillis
	return w
}

// answerWaiter applies what an origin says about one of its blocked commands, if that still waits.
func (a *attempt) answerWaiter(origin Origin, r *Request) {
	w := a.waiters.Find(waiterID(origin, r.ID))
	if w == nil {
		return
	}
	a.steps.run(internal("(answering a blocked client)"), func() {
		switch r.Kind {
		case Accept:
			a.scheduler.Accept(w, r.Offer)
		case TimeOut:
			a.scheduler.TimeOut(w, r.Offer)
		default:
			a.scheduler.Release(w)
		}
	})
}
