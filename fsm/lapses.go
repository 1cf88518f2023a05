package fsm

import (
	"slices"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// An offer that gets no answer holds up the waiters behind it, so it lapses. Its node then
// counts as slow, and what it is offered is reserved no more: a slow node costs the others
// one pause, and not one for each job.
//
// The time runs from a reminder, and not from the offer. A commit that stalls then delays the
// reminder too, and the answer gets into the log before the lapse.
const (
	remindAfterMillis, lapseAfterMillis = 50, 100
	slowForMillis                       = 10_000
	// renewedForMillis is long enough for a slow node to answer.
	renewedForMillis = 1000
)

// dueMillis returns when an offer that has no answer is next to be looked at.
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

func slowKey(o Origin) store.Key { return store.Key{'s'}.WithNumbers(uint64(o)) }

func (a *application) nowMillis() int64 { return a.entry.TimeMicros / 1000 }

func (a *application) isSlow(o Origin) bool {
	record := a.tx.Get(slowKey(o))
	if record == nil {
		return false
	}
	age := a.nowMillis() - wire.NewReader(record).Int()
	return max(age, -age) < slowForMillis // the time can step back
}

func (a *application) markSlow(o Origin) { a.tx.Set(slowKey(o), wire.AppendInt(nil, a.nowMillis())) }

// lapseOffers passes over the waiters whose nodes have not answered in time.
func (a *application) lapseOffers(r *round) {
	for _, w := range slices.Clone(a.waiters.offers.all) {
		o := *w.offer
		switch isDue := o.dueMillis() <= a.nowMillis(); {
		case o.state == accepted, o.state == renewed && !isDue:
			continue
		case isDue && o.state != unanswered, a.isSlow(w.origin):
			a.markSlow(w.origin)
			a.noteFailure()
			r.revisit(w)
			o.state = lapsed
		case isDue:
			o.state, o.sinceMillis = reminded, a.nowMillis()
		default:
			continue
		}
		a.setOffer(w, &o)
	}
}

func lastFailureKey() store.Key { return store.Key{'f'} }

// noteFailure records that what an offer had reserved is to be offered anew.
func (a *application) noteFailure() { a.tx.Set(lastFailureKey(), wire.AppendUint(nil, a.next.Waits)) }

// hasFailedSince reports whether an offer has failed since Progress.Waits had this value.
func (a *application) hasFailedSince(waits uint64) bool {
	return wire.NewReader(a.tx.Get(lastFailureKey())).Uint() >= waits
}
