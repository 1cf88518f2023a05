package fsm

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// park makes a command wait, and returns it as a waiter.
func (a *application) park(origin Origin, r Request, wait *command.Wait) *waiter {
	seniority := r.Seniority
	if seniority == 0 {
		a.next.Waits++
		seniority = a.next.Waits
	}
	w := &waiter{
		waiterID: waiterID{origin, r.ID}, seniority: seniority,
		command: Commands{DB: r.DB, Protocol: r.Protocol}, lane: wait.Lane, keys: wait.Keys,
	}
	w.command.Add(wait.Args)
	a.waiters.add(w)
	a.alarms.set(wait.DueMillis, wait.Keys...)
	a.tx.Set(w.key(), w.encode())
	return w
}

func (a *application) unpark(w *waiter, kind OutcomeKind, reply *command.Reply) {
	a.waiters.remove(w)
	for _, key := range w.keys {
		if a.waiters.lanes[key] == nil {
			a.alarms.unset(key)
		}
	}
	a.tx.Delete(w.key())
	if w.offer != nil {
		a.tx.Delete(w.offerKey())
	}
	a.report(w.origin, Outcome{Kind: kind, Request: w.request, Reply: reply})
}

// release ends a wait that took nothing. The round passes on what was offered to it.
func (a *application) release(r *round, w *waiter) {
	a.unpark(w, Released, nil)
	a.leave(w)
	if w.reserves() {
		a.noteFailure()
		r.revisit(w)
	}
}

func (a *application) leave(w *waiter) {
	args := wire.NewReader(w.command.Encoded).List(nil)
	if spec := a.table.Find(args[0]); spec.Leave != nil && a.next.Behaviour >= command.FirstRelease {
		spec.Leave(new(a.newCall(w.command.DB, args, command.NewReply(w.command.Protocol), false)))
	}
}

// releaseGone ends the waits of the origins that the log entry says may be dead.
func (a *application) releaseGone() {
	var r round
	for _, w := range a.waiters.oldestFirst() {
		if a.entry.ReleaseAll || slices.Contains(a.entry.Gone, w.origin) {
			a.release(&r, w)
		}
	}
	a.finish(&r)
}

// setOffer replaces a waiter's offer. o may be nil.
func (a *application) setOffer(w *waiter, o *offer) {
	a.waiters.remove(w)
	w.offer = o
	a.waiters.add(w)
	if o == nil {
		a.tx.Delete(w.offerKey())
	} else {
		a.tx.Set(w.offerKey(), o.encode())
	}
}

// makeOffer reserves the shares that a waiter found. Its node is asked about the client,
// unless it has vouched for them already. asked is its state then.
func (a *application) makeOffer(w *waiter, gate *reservingGate, asked offerState) {
	a.next.Waits++
	o := &offer{number: a.next.Waits, sinceMillis: a.nowMillis(), state: accepted, shares: gate.shares, keys: gate.keys}
	if gate.unseen {
		o.state = asked
		if asked == unanswered && a.isSlow(w.origin) {
			o.state = lapsed
		}
		a.report(w.origin, Outcome{Kind: Offered, Request: w.request, Offer: o.number})
	}
	a.setOffer(w, o)
}

// answer applies what a waiter's node says of it.
func (a *application) answer(w *waiter, request Request) {
	var r round
	switch o := w.offer; {
	case request.Kind == Release:
		a.release(&r, w)
	case request.Kind == TimeOut:
		a.timeOut(&r, w, request.Offer)
	case o == nil || o.number != request.Offer:
	case o.state == lapsed:
		if a.nowMillis()-o.sinceMillis >= lapseAfterMillis {
			a.markSlow(w.origin)
		}
		a.take(&r, w)
	default:
		o.state = accepted
		a.tx.Set(w.offerKey(), o.encode())
		r.revisitPools(o)
	}
	a.finish(&r)
}

// timeOut ends a wait only if there is nothing to take. The waiter may have an offer, or may
// yet get what is offered to a client that is gone. Once all the offers that were open at one
// moment have been taken, there was nothing for it then. upTo names that moment, or is zero.
func (a *application) timeOut(r *round, w *waiter, upTo uint64) {
	if upTo == 0 || a.hasFailedSince(upTo) {
		a.next.Waits++
		upTo = a.next.Waits
	}
	contested := w.offer != nil
	if !contested && slices.ContainsFunc(w.keys, func(key command.Key) bool { return a.waiters.offers.oldestOn(key) != 0 }) {
		gate := &reservingGate{offers: &a.waiters.offers}
		if a.rerun(r, w, gate) == nil {
			return
		}
		contested = gate.oldestRival != 0 && gate.oldestRival <= upTo
	}
	if contested {
		a.report(w.origin, Outcome{Kind: Contested, Request: w.request, Offer: upTo})
		return
	}
	a.unpark(w, TimedOut, nil)
	a.leave(w)
}

// A round serves the waiters that one command may have fed, and those that they feed.
type round struct {
	keys []command.Key
	// pools are those in which an accepted offer may have come to the front.
	pools []string
	// unfed spares a waiter on many keys a run for each of them.
	unfed map[*waiter]emptyAttempt
}

// An emptyAttempt records that a waiter found nothing after the first so many keys of a
// round, so that it is not tried again for those.
type emptyAttempt struct {
	keys      int
	dueMillis int64
}

// revisit has the round look at what a waiter's offer no longer reserves.
func (r *round) revisit(w *waiter) {
	if w.offer != nil {
		r.revisitPools(w.offer)
		r.keys = append(r.keys, w.offer.keys...)
	}
}

func (r *round) revisitPools(o *offer) {
	for _, s := range o.shares {
		r.pools = append(r.pools, s.pool)
	}
}

func (a *application) serveWaiters(effects command.Effects) {
	r := round{keys: effects.Signalled}
	if len(effects.Emptied) > 0 {
		a.Emptied = append(a.Emptied, effects.Emptied...)
		r.keys = append(r.keys, a.waiters.keysIn(effects.Emptied)...)
	}
	if effects.LapsesOffers {
		a.lapseOffers(&r)
	}
	a.finish(&r)
}

// finish works through a round. Accepted offers go before new ones are made.
func (a *application) finish(r *round) {
	for at := 0; at < len(r.keys) || len(r.pools) > 0; {
		if len(r.pools) > 0 {
			w := a.waiters.offers.next(r.pools[0])
			r.pools = r.pools[1:]
			if w != nil {
				a.take(r, w)
			}
			continue
		}
		key := r.keys[at]
		if n := len(a.Changed); n == 0 || a.Changed[n-1] != key {
			a.Changed = append(a.Changed, key)
		}
		if a.waiters.lanes[key] != nil {
			a.serveKey(r, at)
		}
		at++
	}
}

// serveKey runs a key's waiters oldest first. In each lane it stops at the first that
// finds nothing.
func (a *application) serveKey(r *round, at int) {
	key := r.keys[at]
	a.alarms.unset(key)
	var heads []*waiter
	for lane, line := range a.waiters.lanes[key] {
		if lane != offeredLane {
			heads = append(heads, line[0])
		}
	}
	slices.SortFunc(heads, olderFirst)
	for len(heads) > 0 {
		w := heads[0]
		heads = heads[1:]
		if attempt := r.unfed[w]; at < attempt.keys {
			a.alarms.set(attempt.dueMillis, key)
			continue
		}
		leftLine := a.serve(r, w)
		if line := a.waiters.lanes[key][w.lane]; leftLine && len(line) > 0 {
			place, _ := slices.BinarySearchFunc(heads, line[0], olderFirst)
			heads = slices.Insert(heads, place, line[0])
		}
	}
}

// serve runs a waiter that has no offer, and reports whether it has left its line.
func (a *application) serve(r *round, w *waiter) bool {
	gate := &reservingGate{offers: &a.waiters.offers}
	wait := a.rerun(r, w, gate)
	if wait == nil {
		return true
	}
	if len(gate.shares) > 0 {
		a.makeOffer(w, gate, unanswered)
		return true
	}
	if r.unfed == nil {
		r.unfed = map[*waiter]emptyAttempt{}
	}
	r.unfed[w] = emptyAttempt{len(r.keys), wait.DueMillis}
	a.alarms.set(wait.DueMillis, wait.Keys...)
	return false
}

// take runs a waiter whose offer was accepted. If the items have gone meanwhile, it
// returns to its place in line.
func (a *application) take(r *round, w *waiter) {
	r.revisit(w)
	gate := &acceptedGate{offer: w.offer}
	if a.rerun(r, w, gate) == nil {
		return
	}
	a.setOffer(w, nil)
	r.keys = append(r.keys, w.keys...)
	if gate.isShort && gate.allowed > 0 {
		a.renewOffer(r, w)
	}
}

// renewOffer is for a waiter whose reply would have been short. Its node has just answered,
// so the new offer reserves even if that node is slow: otherwise it could be short for ever.
func (a *application) renewOffer(r *round, w *waiter) {
	gate := &reservingGate{offers: &a.waiters.offers}
	if a.rerun(r, w, gate) != nil && len(gate.shares) > 0 {
		a.makeOffer(w, gate, renewed)
	}
}

// rerun runs a waiter's command, and returns nil if it has stopped waiting.
func (a *application) rerun(r *round, w *waiter, gate command.Gate) *command.Wait {
	reply, counts := a.newReply(w.origin, w.command.Protocol), a.next.Behaviour >= command.FirstRelease
	c := new(a.newCall(w.command.DB, wire.NewReader(w.command.Encoded).List(nil), reply, !counts || a.workRoom(false) > 0))
	c.Woken = true
	if c.Behaviour >= command.SafeDelivery {
		c.Gate = gate
	}
	outer := a.beginStep(c.Args)
	if a.skips() {
		c.Out.Error(errSkipped.Error())
	} else if refused := a.call(c); refused {
		a.leave(w)
	}
	a.endStep(outer)
	if counts {
		a.items += int64(len(w.keys) - 1)
	}
	r.keys = append(r.keys, c.Signalled...)
	switch {
	case c.Wait != nil:
		return c.Wait
	case c.Yielded:
		a.release(r, w) // its origin sends it again
	default:
		a.unpark(w, Served, reply)
	}
	return nil
}
