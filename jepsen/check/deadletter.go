package check

import (
	"slices"
	"time"

	"quorill/jepsen/history"
)

// An unseenDelivery is one that a dead letter counts, and that no client received.
type unseenDelivery struct {
	maker *history.Op
	// againAfter is the time after which it cannot have been the job's first, and so came alone.
	againAfter time.Duration
}

// checkDeadLetter checks that a job deserved its dead letter. It returns the deliveries
// that lost replies have yet to explain.
func (j *journal) checkDeadLetter(maker *history.Op, f *fate, letter history.Entry) (unseen []unseenDelivery) {
	usedUp := letter.Reason == "max-deliveries" && letter.Deliveries >= history.MaxDeliveries
	switch {
	case letter.Reason == "fatal" && f.mayBeRejected:
		return nil
	case !usedUp:
		j.Report("needless dead letter", "the job of %s is one for the reason %q, after %d deliveries", maker, letter.Reason, letter.Deliveries)
		return nil
	case j.UnderOldRules(maker):
		return nil
	case letter.Deliveries > history.MaxDeliveries:
		j.Report("too many deliveries", "the job of %s is a dead letter after %d", maker, letter.Deliveries)
		return nil
	}
	received := slices.Concat(f.deliveries, f.rereads)
	if !maker.Poison {
		j.checkDeliveriesWereWasted(maker, f, received)
	}
	againAfter := never
	if len(f.deliveries) > 0 {
		againAfter = f.deliveries[0].End
	}
	for range letter.Deliveries - len(received) {
		unseen = append(unseen, unseenDelivery{maker, againAfter})
		againAfter = 0
	}
	return unseen
}

// checkDeliveriesWereWasted requires a cause for each delivery that a good job had before
// it became a dead letter. Poison in the same batch is a cause only once.
func (j *journal) checkDeliveriesWereWasted(maker *history.Op, f *fate, received []*history.Op) {
	poisoned := 0
	for _, read := range received {
		switch {
		case read.Death == history.Crashed, j.UnderOldRules(read):
		case read.Death == history.Poisoned:
			poisoned++
		case f.answeredInTime(read):
			j.Report("needless dead letter", "the job of %s is one, though the worker of %s answered in time", maker, read)
		}
	}
	if poisoned > 1 {
		j.Report("good job condemned", "the job of %s is a dead letter, and lost %d deliveries to poison beside it", maker, poisoned)
	}
}

// answeredInTime reports whether the worker's answer to a read certainly came before the timeout.
func (f *fate) answeredInTime(read *history.Op) bool {
	return slices.ContainsFunc(f.answers, func(answer *history.Op) bool {
		inTime := answer.Start >= read.End && answer.End < read.Start+history.AckTimeout
		return answer.Client == read.Client && answer.Outcome == history.OK && inTime
	})
}

// checkUnseenDeliveries matches each one to a lost reply, and returns how many have one.
func (j *journal) checkUnseenDeliveries(unseen []unseenDelivery) (inFlight int) {
	reads := slices.Concat(unansweredTakes(j.History, j.ops, history.Deliver), unansweredTakes(j.History, j.ops, history.Redeliver))
	left := unmatched(unseen, replySlots(reads), func(d unseenDelivery, slot replySlot) bool {
		holdsOnlyOne := slot.Start > d.againAfter && slot.Kind == history.Deliver && !j.UnderOldRules(slot.Op)
		return slot.mayCarry(j.History, d.maker) && (slot.position == 0 || !holdsOnlyOne)
	})
	for _, d := range left {
		j.Report("delivered to nobody", "the job of %s is a dead letter, and used up a delivery that no reply can have carried", d.maker)
	}
	return len(unseen) - len(left)
}
