package waiters

import (
	"slices"

	"quorill/fsm/command"
)

// A round is the work list for serving the waiters that one event may have made ready. Serving
// a waiter can add to it, as when BLMOVE pushes to a list that others wait for.
type round struct {
	// keys are those whose waiters are to be retried, in order. It only grows.
	keys []command.Key
	// pools are those in which an accepted offer may have come to the front.
	pools []string
	// emptyAttempts spares a waiter on many keys a retry for each of them.
	emptyAttempts map[*Waiter]emptyAttempt
}

// An emptyAttempt records that a waiter was retried and found nothing, so that it is not retried
// for the keys that were already in the round.
type emptyAttempt struct {
	// keyCount is the length of round.keys at that time.
	keyCount int
	// dueMillis is the command.Wait.DueMillis that the retry gave.
	dueMillis int64
}

func (r *round) addPoolsOf(o *offer) {
	for _, s := range o.shares {
		r.pools = append(r.pools, s.pool)
	}
}

// addFreedBy adds all that the end of an offer may unblock: the offers behind it, and the waiters
// that have none.
func (r *round) addFreedBy(o *offer) {
	r.addPoolsOf(o)
	r.keys = append(r.keys, o.keys...)
}

// runRound works until the round is done. Accepted offers are taken before new ones are made.
func (s *Scheduler) runRound(r *round) {
	s.takeAccepted(r)
	for at := 0; at < len(r.keys); at++ {
		key := r.keys[at]
		s.noteChanged(key)
		if s.index.hasWaiters(key) {
			s.serveKey(r, at)
		}
		s.takeAccepted(r)
	}
}

func (s *Scheduler) noteChanged(key command.Key) {
	if n := len(s.changedKeys); n == 0 || s.changedKeys[n-1] != key {
		s.changedKeys = append(s.changedKeys, key)
	}
}

// takeAccepted empties r.pools, and lets each accepted offer at the front of one take its items.
func (s *Scheduler) takeAccepted(r *round) {
	for len(r.pools) > 0 {
		w := s.index.reservations.readyToTake(r.pools[0])
		r.pools = r.pools[1:]
		if w != nil {
			s.take(r, w)
		}
	}
}

// serveKey retries the waiters of r.keys[at], oldest first across all lanes. In each lane it
// stops at the first that finds nothing, since those behind it would find nothing either.
func (s *Scheduler) serveKey(r *round, at int) {
	key := r.keys[at]
	s.wakeups.unset(key)
	var heads []*Waiter // the first waiter of each lane that is still being served
	for lane, queue := range s.index.lanes[key] {
		if lane != offeredLane {
			heads = append(heads, queue[0])
		}
	}
	slices.SortFunc(heads, olderFirst)
	for len(heads) > 0 {
		w := heads[0]
		heads = heads[1:]
		if attempt := r.emptyAttempts[w]; at < attempt.keyCount {
			s.wakeups.set(attempt.dueMillis, key)
			continue
		}
		hasLeftLane := s.serveWaiter(r, w)
		queue := s.index.lanes[key][w.lane]
		if hasLeftLane && len(queue) > 0 {
			position, _ := slices.BinarySearchFunc(heads, queue[0], olderFirst)
			heads = slices.Insert(heads, position, queue[0])
		}
	}
}

// serveWaiter retries a waiter that has no offer. It leaves its lane if it ends or gets one.
func (s *Scheduler) serveWaiter(r *round, w *Waiter) (hasLeftLane bool) {
	gate := s.newReservingGate()
	wait := s.retry(r, w, gate)
	if wait == nil {
		return true
	}
	if len(gate.shares) > 0 {
		s.makeOffer(w, gate, unanswered)
		return true
	}
	if r.emptyAttempts == nil {
		r.emptyAttempts = map[*Waiter]emptyAttempt{}
	}
	r.emptyAttempts[w] = emptyAttempt{keyCount: len(r.keys), dueMillis: wait.DueMillis}
	s.wakeups.set(wait.DueMillis, wait.Keys...)
	return false
}

// take retries a waiter whose offer was accepted. If the items have gone meanwhile, it returns to
// its place in its lane.
func (s *Scheduler) take(r *round, w *Waiter) {
	r.addFreedBy(w.offer)
	gate := &acceptedGate{offer: w.offer}
	wait := s.retry(r, w, gate)
	if wait == nil {
		return
	}
	s.setOffer(w, nil)
	r.keys = append(r.keys, w.keys...)
	if gate.isShort && gate.allowedItems > 0 {
		s.renewOffer(r, w)
	}
}

// renewOffer makes a new offer to a waiter whose reply would have been short. Its origin has just
// answered, so this offer reserves even if the origin is slow. Otherwise the reply could be short
// every time.
func (s *Scheduler) renewOffer(r *round, w *Waiter) {
	gate := s.newReservingGate()
	wait := s.retry(r, w, gate)
	if wait != nil && len(gate.shares) > 0 {
		s.makeOffer(w, gate, renewed)
	}
}

// retry runs a waiter's command again. If that ends the wait, it unparks the waiter, tells the
// origin, and returns nil.
func (s *Scheduler) retry(r *round, w *Waiter, gate command.Gate) *command.Wait {
	result := s.host.Retry(w, gate)
	r.keys = append(r.keys, result.Signalled...)
	switch {
	case result.Wait != nil:
		return result.Wait
	case result.Yielded:
		s.release(r, w) // its origin sends it again
	default:
		s.unpark(w)
		s.host.Served(w.ID, result.Reply)
	}
	return nil
}
