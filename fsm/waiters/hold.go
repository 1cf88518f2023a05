package waiters

import (
	"math"
	"slices"

	"quorill/fsm/command"
)

// A HoldLimit says which offers a command must wait for: those numbered up to the limit for its
// kind. Without a limit, a busy key could hold a command for ever.
type HoldLimit struct {
	// Showing is for a command that would only show a reserved item, or give it to another
	// client. It waits for the offers that were made before it first arrived.
	Showing uint64
	// Removing is for any other write, which could lose the item. It waits for later offers too,
	// until its origin has waited long enough and retries it with priority.
	Removing uint64
}

// NewHoldLimit returns the limit of a command that first arrived when the wait counter was at
// arrival.
func NewHoldLimit(arrival uint64) HoldLimit {
	return HoldLimit{Showing: arrival, Removing: math.MaxUint64}
}

// HasReservations reports whether any command could be held.
func (ix *Index) HasReservations() bool { return len(ix.reservations.all) > 0 }

// Holds reports whether a command in the log must wait for an offer to end.
func (ix *Index) Holds(spec *command.Spec, c *command.Call, limit HoldLimit) bool {
	switch {
	case !ix.HasReservations(), c.Woken, spec.Is(command.Internal), !spec.Is(command.Write | command.AfterWaiters):
		return false
	case spec.MayBlock(c.Args) && !c.InTransaction:
		return false // its gate queues it behind the offers
	case spec.Is(command.Dangerous):
		return ix.reservations.all.oldest() <= limit.Removing // it may touch any key
	}
	return slices.ContainsFunc(spec.KeysOf(c.Args), func(name []byte) bool {
		return ix.holdsOnKey(spec, c, c.Key(name), limit)
	})
}

func (ix *Index) holdsOnKey(spec *command.Spec, c *command.Call, key command.Key, limit HoldLimit) bool {
	oldest := ix.reservations.oldestOn(key)
	if oldest == 0 {
		return false
	}
	offered := ix.reservations.offeredFrom(key)
	upTo := limit.Removing
	// If nothing is offered from the key, it is only the target of a move, and has no item to lose.
	if spec.Is(command.AfterWaiters) || !offered.Any() {
		upTo = limit.Showing
	}
	if oldest > upTo {
		return false
	}
	return spec.KeepsOffered == nil || !spec.KeepsOffered(c, offered)
}

// A Summary is what other goroutines may know of the reservations after a log entry. It is
// never changed.
type Summary struct {
	// DueMillis is when the next offer is to be reminded, or to lapse.
	DueMillis int64
	// oldestByKey has the number of the oldest offer that would change each key.
	oldestByKey map[command.Key]uint64
}

// Summary returns nil if nothing is reserved.
func (ix *Index) Summary() *Summary {
	rs := &ix.reservations
	if len(rs.all) == 0 {
		return nil
	}
	s := &Summary{
		DueMillis:   rs.all[0].offer.dueMillis(),
		oldestByKey: make(map[command.Key]uint64, len(rs.byKey)),
	}
	for _, w := range rs.all {
		if w.offer.state != accepted {
			s.DueMillis = min(s.DueMillis, w.offer.dueMillis())
		}
	}
	for key := range rs.byKey {
		s.oldestByKey[key] = rs.oldestOn(key)
	}
	return s
}

// HoldsRead reports whether a read outside the log, which would show a key's items, must wait
// for an offer to end. It arrived when the wait counter was at arrival.
func (s *Summary) HoldsRead(key command.Key, arrival uint64) bool {
	oldest := s.oldestByKey[key]
	return oldest != 0 && oldest <= arrival
}
