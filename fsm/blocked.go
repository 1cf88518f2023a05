package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/waiters"
)

func waiterID(origin Origin, request uint64) waiters.ID {
	return waiters.ID{Origin: uint64(origin), Request: request}
}

// Waiting reports whether a request is waiting in the state, and gives the number of its
// offer if it has one.
func (m *Machine) Waiting(o Origin, request uint64) (waiting bool, offer uint64) {
	w := m.waiters.Find(waiterID(o, request))
	if w == nil {
		return false, 0
	}
	return true, w.OfferNumber()
}

// A waiterHost is the waiters.Host of one attempt. It runs the commands of waiters, and turns what
// becomes of them into outcomes.
type waiterHost struct {
	table     *command.Table
	rules     rules
	executor  *executor
	steps     *steps
	allowance *allowance
	outbox    *outbox
}

// Retry runs a waiter's command as a step of its own.
func (h *waiterHost) Retry(w *waiters.Waiter, gate command.Gate) waiters.Result {
	reply := h.outbox.newReply(Origin(w.Origin), w.Protocol)
	c := new(h.executor.newCall(w.DB, w.Args(), reply, h.allowance.roomForWaiter()))
	c.Woken = true
	if h.rules.makesOffers() {
		c.Gate = gate
	}

	outer := h.steps.begin(c.Args)
	if h.steps.isToBeSkipped() {
		h.steps.skip()
		c.Out.Error(errSkipped.Error())
	} else {
		failed := h.executor.runStep(c)
		if failed {
			h.OnUnblock(w)
		}
	}
	h.steps.end(outer)

	h.allowance.estimates.addWaiterKeys(w.KeyCount())
	return waiters.Result{Wait: c.Wait, Yielded: c.Yielded, Reply: reply, Signalled: c.Signalled}
}

func (h *waiterHost) OnUnblock(w *waiters.Waiter) {
	args := w.Args()
	spec := h.table.Find(args[0])
	if spec.OnUnblock == nil || !h.rules.callsOnUnblock() {
		return
	}
	c := h.executor.newCall(w.DB, args, command.NewReply(w.Protocol), h.allowance.room())
	spec.OnUnblock(&c)
}

func (h *waiterHost) Offered(id waiters.ID, offer uint64) {
	h.report(id, Outcome{Kind: Offered, Offer: offer})
}

func (h *waiterHost) Contested(id waiters.ID, upTo uint64) {
	h.report(id, Outcome{Kind: Contested, Offer: upTo})
}

func (h *waiterHost) Served(id waiters.ID, reply *command.Reply) {
	h.report(id, Outcome{Kind: Served, Reply: reply})
}

func (h *waiterHost) TimedOut(id waiters.ID) { h.report(id, Outcome{Kind: TimedOut}) }

func (h *waiterHost) Released(id waiters.ID) { h.report(id, Outcome{Kind: Released}) }

func (h *waiterHost) report(id waiters.ID, outcome Outcome) {
	outcome.Request = id.Request
	h.outbox.report(Origin(id.Origin), outcome)
}
