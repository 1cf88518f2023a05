package check

import (
	"slices"
	"time"

	"quorill/jepsen/history"
)

// An unseenDelivery is one that a dead letter counts, and that no client received.
type unseenDelivery struct {
	producer *history.Op
	// againAfter is the time after which it cannot have been the job's first delivery. A later delivery is alone in
	// its reply.
	againAfter time.Duration
}

// checkDeadLetter checks that a job was rightly made a dead letter. It returns the deliveries that the letter counts
// and that no client received, which lost replies must explain.
func (j *jobHistory) checkDeadLetter(
	producer *history.Op, record *jobRecord, letter history.Entry,
) (unseen []unseenDelivery) {
	usedUp := letter.Reason == "max-deliveries" && letter.Deliveries >= history.MaxDeliveries
	switch {
	case letter.Reason == "fatal" && record.mayBeRejected:
		return nil
	case !usedUp:
		j.Report("needless dead letter", "the job of %s is one for the reason %q, after %d deliveries",
			producer, letter.Reason, letter.Deliveries)
		return nil
	case j.UnderOldRules(producer):
		return nil
	case letter.Deliveries > history.MaxDeliveries:
		j.Report("too many deliveries", "the job of %s is a dead letter after %d", producer, letter.Deliveries)
		return nil
	}
	received := slices.Concat(record.deliveries, record.rereads)
	if !producer.Poison {
		j.checkDeliveriesWereWasted(producer, record, received)
	}
	againAfter := never
	if len(record.deliveries) > 0 {
		againAfter = record.deliveries[0].End
	}
	for range letter.Deliveries - len(received) {
		unseen = append(unseen, unseenDelivery{producer, againAfter})
		againAfter = 0
	}
	return unseen
}

// checkDeliveriesWereWasted checks a job that is not poison, and yet became a dead letter. Each of its deliveries must
// have had a worker that crashed or was too slow. A poison job in the same reply explains only one, because a job is
// redelivered alone.
func (j *jobHistory) checkDeliveriesWereWasted(producer *history.Op, record *jobRecord, received []*history.Op) {
	poisoned := 0
	for _, read := range received {
		switch {
		case read.Death == history.Crashed, j.UnderOldRules(read):
		case read.Death == history.Poisoned:
			poisoned++
		case record.answeredInTime(read):
			j.Report("needless dead letter", "the job of %s is one, though the worker of %s answered in time",
				producer, read)
		}
	}
	if poisoned > 1 {
		j.Report("good job condemned", "the job of %s is a dead letter, and lost %d deliveries to poison beside it",
			producer, poisoned)
	}
}

// answeredInTime reports whether the worker's answer to a read certainly came before the timeout.
func (record *jobRecord) answeredInTime(read *history.Op) bool {
	return slices.ContainsFunc(record.answers, func(answer *history.Op) bool {
		inTime := answer.Start >= read.End && answer.End < read.Start+history.AckTimeout
		return answer.Client == read.Client && answer.Outcome == history.OK && inTime
	})
}

// checkUnseenDeliveries matches each one to a lost reply, and returns how many have one.
func (j *jobHistory) checkUnseenDeliveries(unseen []unseenDelivery) (inFlight int) {
	reads := slices.Concat(unansweredTakes(j.History, j.ops, history.Deliver),
		unansweredTakes(j.History, j.ops, history.Redeliver))
	left := unmatched(unseen, replySlots(reads), func(d unseenDelivery, slot replySlot) bool {
		holdsOnlyOne := slot.Start > d.againAfter && slot.Kind == history.Deliver && !j.UnderOldRules(slot.Op)
		return slot.mayCarry(j.History, d.producer) && (slot.position == 0 || !holdsOnlyOne)
	})
	for _, d := range left {
		j.Report("delivered to nobody",
			"the job of %s is a dead letter, and used up a delivery that no reply can have carried", d.producer)
	}
	return len(unseen) - len(left)
}
