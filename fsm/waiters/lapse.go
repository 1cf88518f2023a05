package waiters

import (
	"slices"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// The time until an offer lapses runs from a reminder, and not from the offer. Both the reminder
// and the lapse go through the log. So a commit that stalls delays the reminder too, and the
// origin's answer gets into the log before the lapse.
const (
	remindAfterMillis = 50
	lapseAfterMillis  = 100
	// renewedForMillis is long enough for a slow node to answer.
	renewedForMillis = 1000
	// slowForMillis is how long an origin counts as slow after one of its offers has lapsed.
	slowForMillis = 10_000
)

// dueMillis returns when an offer that has no answer moves to its next state.
func (o *offer) dueMillis() int64 {
	switch o.state {
	case reminded:
		return o.sinceMillis + lapseAfterMillis
	case renewed:
		return o.sinceMillis + renewedForMillis
	default:
		return o.sinceMillis + remindAfterMillis
	}
}

// lapseOffers moves on the offers that have had no answer in time. Once an origin is slow, its
// other offers lapse early, except for those that were renewed.
func (s *Scheduler) lapseOffers(r *round) {
	for _, w := range slices.Clone(s.index.reservations.all) {
		state := w.offer.state
		isDue := w.offer.dueMillis() <= s.nowMillis
		if state == accepted || state == renewed && !isDue {
			continue
		}
		switch {
		case isDue && state != unanswered, s.isSlow(w.Origin):
			s.lapse(r, w)
		case isDue:
			s.remind(w)
		}
	}
}

func (s *Scheduler) remind(w *Waiter) {
	o := *w.offer
	o.state = reminded
	o.sinceMillis = s.nowMillis
	s.setOffer(w, &o)
}

func (s *Scheduler) lapse(r *round, w *Waiter) {
	s.markSlow(w.Origin)
	s.noteReservationGivenUp()
	r.addFreedBy(w.offer)
	o := *w.offer
	o.state = lapsed
	s.setOffer(w, &o)
}

// slowKey is that of a record with one varint: when the origin was last found slow, in Unix
// milliseconds.
func slowKey(origin uint64) store.Key { return store.Key{'s'}.WithNumbers(origin) }

func (s *Scheduler) markSlow(origin uint64) {
	s.tx.Set(slowKey(origin), wire.AppendInt(nil, s.nowMillis))
}

func (s *Scheduler) isSlow(origin uint64) bool {
	record := s.tx.Get(slowKey(origin))
	if record == nil {
		return false
	}
	ageMillis := s.nowMillis - wire.NewReader(record).Int()
	return max(ageMillis, -ageMillis) < slowForMillis // the time can step back
}

// ForgetOrigin deletes what is stored about the speed of an origin whose process has ended.
func (s *Scheduler) ForgetOrigin(origin uint64) { s.tx.Delete(slowKey(origin)) }
