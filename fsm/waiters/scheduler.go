package waiters

import (
	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A Host runs waiters' commands for a Scheduler, and tells their origins what became of them.
type Host interface {
	// Retry runs a waiter's command again, behind a gate.
	Retry(w *Waiter, gate command.Gate) Result
	// OnUnblock runs the command.Spec.OnUnblock of a waiter that stops waiting without having taken anything.
	OnUnblock(w *Waiter)

	// Offered asks the origin to answer an offer with Accept or Release.
	Offered(id ID, offer uint64)
	// Contested asks the origin to send its TimeOut again, with upTo.
	Contested(id ID, upTo uint64)
	// Served, TimedOut and Released each end a wait.
	Served(id ID, reply *command.Reply)
	TimedOut(id ID)
	Released(id ID)
}

// A Result is what came of Host.Retry.
type Result struct {
	// Wait is set if the command goes on waiting.
	Wait *command.Wait
	// Yielded is set if the log entry had no room for it.
	Yielded bool
	// Reply is the command's, if neither is set.
	Reply *command.Reply
	// Signalled lists the keys to which it added items, as BLMOVE does.
	Signalled []command.Key
}

// A Scheduler makes all changes to waiters during one log entry. Its methods may raise a
// store.Fault.
type Scheduler struct {
	index     *Index
	wakeups   *Wakeups
	host      Host
	tx        *store.Tx
	nowMillis int64
	// counter is the wait counter, which numbers seniorities, offers and contested timeouts.
	counter uint64

	// arrivalGate is the gate of the command that has just arrived. It is reused for each.
	arrivalGate reservingGate
	changedKeys []command.Key
}

// NewScheduler returns a scheduler for a log entry whose time is nowMillis. counter is the
// Counter with which the last log entry ended.
func NewScheduler(ix *Index, wakeups *Wakeups, host Host, tx *store.Tx, nowMillis int64, counter uint64) Scheduler {
	return Scheduler{index: ix, wakeups: wakeups, host: host, tx: tx, nowMillis: nowMillis, counter: counter}
}

// Counter returns the wait counter: the last number that was given to a waiter, an offer or a
// timeout. The caller stores it.
func (s *Scheduler) Counter() uint64 { return s.counter }

func (s *Scheduler) nextNumber() uint64 {
	s.counter++
	return s.counter
}

// ChangedKeys lists the keys that may have gained something to read, with or without waiters.
func (s *Scheduler) ChangedKeys() []command.Key { return s.changedKeys }

// ArrivalGate returns the gate for a command that has just arrived, which is valid until the next
// call. seen is what its origin knew of the keys when it found the connection open.
func (s *Scheduler) ArrivalGate(seen []command.Horizon) command.Gate {
	s.arrivalGate = reservingGate{reservations: &s.index.reservations, seen: seen}
	return &s.arrivalGate
}

func (s *Scheduler) newReservingGate() *reservingGate {
	return &reservingGate{reservations: &s.index.reservations}
}

// Park stores a new waiter, of which the caller has set the exported fields. If its Seniority is
// zero, it goes to the back of the queue. The caller tells the origin, and then calls OfferOnArrival.
func (s *Scheduler) Park(w *Waiter, wait *command.Wait) {
	if w.Seniority == 0 {
		w.Seniority = s.nextNumber()
	}
	w.encodedArgs = wire.AppendList(nil, wait.Args)
	w.lane = wait.Lane
	w.keys = wait.Keys
	s.index.add(w)
	s.wakeups.set(wait.DueMillis, wait.Keys...)
	s.tx.Set(w.waiterKey(), w.encode())
}

// OfferOnArrival offers a waiter that has just been parked the items, if any, that it found but
// that its ArrivalGate did not let it take.
func (s *Scheduler) OfferOnArrival(w *Waiter) {
	if len(s.arrivalGate.shares) == 0 {
		return
	}
	s.makeOffer(w, &s.arrivalGate, unanswered)
	var r round
	r.addPoolsOf(w.offer)
	s.runRound(&r)
}

// Serve deals with the waiters that a command's effects concern.
func (s *Scheduler) Serve(effects *command.Effects) {
	r := round{keys: effects.Signalled}
	if len(effects.Emptied) > 0 {
		r.keys = append(r.keys, s.index.keysIn(effects.Emptied)...)
	}
	if effects.LapsesOffers {
		s.lapseOffers(&r)
	}
	s.runRound(&r)
}

// Accept applies an origin's answer that the client was still there after an offer. An answer to
// any offer but the waiter's present one is ignored.
func (s *Scheduler) Accept(w *Waiter, offerNumber uint64) {
	o := w.offer
	if o == nil || o.number != offerNumber {
		return
	}
	var r round
	if o.state == lapsed {
		// An offer to a slow origin starts as lapsed, so only this answer shows whether it is still slow.
		if s.nowMillis-o.sinceMillis >= lapseAfterMillis {
			s.markSlow(w.Origin)
		}
		s.take(&r, w)
	} else {
		o.state = accepted
		s.tx.Set(w.offerKey(), o.encode())
		r.addPoolsOf(o)
	}
	s.runRound(&r)
}

// Release ends a wait that has taken nothing, and offers to others what was reserved for it.
func (s *Scheduler) Release(w *Waiter) {
	var r round
	s.release(&r, w)
	s.runRound(&r)
}

// ReleaseOrigins is Release for all waiters of the origins that may be gone.
func (s *Scheduler) ReleaseOrigins(mayBeGone func(origin uint64) bool) {
	var r round
	for _, w := range s.index.oldestFirst() {
		if mayBeGone(w.Origin) {
			s.release(&r, w)
		}
	}
	s.runRound(&r)
}

func (s *Scheduler) release(r *round, w *Waiter) {
	s.unpark(w)
	s.host.Released(w.ID)
	s.host.OnUnblock(w)
	if w.hasReservation() {
		s.noteReservationGivenUp()
		r.addFreedBy(w.offer)
	}
}

// unpark removes a waiter from the index and the store. It leaves w itself as it is.
func (s *Scheduler) unpark(w *Waiter) {
	s.index.remove(w)
	for _, key := range w.keys {
		if !s.index.hasWaiters(key) {
			s.wakeups.unset(key)
		}
	}
	s.tx.Delete(w.waiterKey())
	if w.offer != nil {
		s.tx.Delete(w.offerKey())
	}
}

// makeOffer reserves the shares that a waiter's gate has noted.
//
// If the client is known to have been there for them, the offer is accepted from the start, and
// only waits for older ones. Otherwise the origin is asked, and the offer starts in askedState.
func (s *Scheduler) makeOffer(w *Waiter, gate *reservingGate, askedState offerState) {
	o := &offer{number: s.nextNumber(), sinceMillis: s.nowMillis, state: accepted, shares: gate.shares, keys: gate.keys}
	if gate.needsAnswer {
		o.state = askedState
		if askedState == unanswered && s.isSlow(w.Origin) {
			o.state = lapsed
		}
		s.host.Offered(w.ID, o.number)
	}
	s.setOffer(w, o)
}

// setOffer replaces a waiter's offer, in the index and the store. o may be nil.
func (s *Scheduler) setOffer(w *Waiter, o *offer) {
	s.index.remove(w)
	w.offer = o
	s.index.add(w)
	if o == nil {
		s.tx.Delete(w.offerKey())
	} else {
		s.tx.Set(w.offerKey(), o.encode())
	}
}
