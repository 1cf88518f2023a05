package waiters

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// TimeOut ends a wait whose time is up, but only if there is nothing for it to take.
//
// That is not certain while the waiter has an offer, nor while items that it wants are reserved
// for another client, who may turn out to be gone. The timeout is then contested, and the origin
// sends it again. Once all the offers that were open at one moment have been taken, there was
// nothing for the waiter at that moment, so newer offers cannot delay the timeout for ever.
//
// upTo is the wait counter at that moment, as Host.Contested gave it, or zero at the first try.
func (s *Scheduler) TimeOut(w *Waiter, upTo uint64) {
	var r round
	s.timeOut(&r, w, upTo)
	s.runRound(&r)
}

func (s *Scheduler) timeOut(r *round, w *Waiter, upTo uint64) {
	// If a reservation was given up, its items were free after all, so that moment proves nothing.
	if upTo == 0 || s.wasReservationGivenUpSince(upTo) {
		upTo = s.nextNumber()
	}
	isContested := w.offer != nil
	isReserved := func(key command.Key) bool { return s.index.reservations.oldestOn(key) != 0 }
	if !isContested && slices.ContainsFunc(w.keys, isReserved) {
		// Only the command knows which pools it takes from, so it is retried to find out.
		gate := s.newReservingGate()
		wait := s.retry(r, w, gate)
		if wait == nil {
			return
		}
		isContested = gate.oldestCompetitor != 0 && gate.oldestCompetitor <= upTo
	}
	if isContested {
		s.host.Contested(w.ID, upTo)
		return
	}
	s.unpark(w)
	s.host.TimedOut(w.ID)
	s.host.OnUnblock(w)
}

// givenUpKey is that of a record with one varint: the wait counter when a reservation last ended
// by a release or a lapse, so that its items were offered anew.
func givenUpKey() store.Key { return store.Key{'f'} }

func (s *Scheduler) noteReservationGivenUp() { s.tx.Set(givenUpKey(), wire.AppendUint(nil, s.counter)) }

func (s *Scheduler) wasReservationGivenUpSince(counter uint64) bool {
	return wire.NewReader(s.tx.Get(givenUpKey())).Uint() >= counter
}
