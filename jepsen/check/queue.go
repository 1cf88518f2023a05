package check

import (
	"slices"
	"time"

	"quorill/jepsen/history"
)

// A jobRecord is all that happened to one job of a queue with a policy.
type jobRecord struct {
	id               history.ID
	deliveries, acks []*history.Op
	// rereads are the reads of a consumer's own pending entries that returned it. The answers are its workers' acks
	// and rejections.
	rereads, answers []*history.Op
	letters          []history.Entry
	// These include the calls whose outcome is unknown.
	mayBeAcked, mayBeGivenBack, mayBeRejected bool
}

// checkQueue checks that each job ends as one ack or one dead letter, and is delivered by the rules of the policy.
func (j *jobHistory) checkQueue() {
	final := j.final(history.Moved)
	if final == nil {
		return
	}
	records := map[string]*jobRecord{}
	for job := range j.producers {
		records[job] = new(jobRecord)
	}
	for _, op := range j.ops {
		for _, e := range op.Entries {
			// The dead letters may have been read several times, and count only once.
			if op.Kind == history.Moved && op != final {
				continue
			}
			if j.checkEntry(op, e, records[e.Job]) {
				records[e.Job].observe(op, e)
			}
		}
		if record := records[op.Job]; record != nil && (op.Kind == history.Ack || op.Kind == history.Reject) {
			record.answers = append(record.answers, op)
		}
		mayHaveHappened := op.Outcome == history.Unknown || op.Number > 0
		if record := records[op.Job]; record != nil && mayHaveHappened {
			record.mayBeAcked = record.mayBeAcked || op.Kind == history.Ack
			record.mayBeGivenBack = record.mayBeGivenBack || op.Kind == history.GiveBack
			record.mayBeRejected = record.mayBeRejected || op.Kind == history.Reject
			if op.Kind == history.Ack && op.Outcome == history.OK {
				record.acks = append(record.acks, op)
			}
		}
	}
	var unseen []unseenDelivery
	for job, record := range records {
		producer := j.producers[job]
		j.checkFinishedOnce(producer, record)
		j.checkDeliveries(producer, record)
		j.checkRedeliveredAlone(producer, record)
		if len(record.letters) == 1 && record.acks == nil {
			unseen = append(unseen, j.checkDeadLetter(producer, record, record.letters[0])...)
		}
	}
	j.inFlight.Deliveries = j.checkUnseenDeliveries(unseen)
	if j.key.Ordered {
		j.checkTurns(records)
		j.checkLetterOrder(final)
		j.checkPauses()
	}
}

// checkEntry reports whether an entry that op returned is a job that was added, under the same ID as before.
func (j *jobHistory) checkEntry(op *history.Op, e history.Entry, record *jobRecord) bool {
	switch {
	case record == nil:
		j.Report("phantom", "%s has %s as job %q, which nobody had sent", op, e.ID, e.Job)
	case j.producers[e.Job].Outcome == history.Failed:
		j.Report("failed but applied", "%s has the job of %s", op, j.producers[e.Job])
	case record.id != history.ID{} && record.id != e.ID:
		j.Report("duplicate", "%s has job %s as %s, and it is also %s", op, e.Job, e.ID, record.id)
	default:
		return true
	}
	return false
}

// observe notes that op returned the job.
func (record *jobRecord) observe(op *history.Op, e history.Entry) {
	record.id = e.ID
	switch op.Kind {
	case history.Deliver:
		record.deliveries = append(record.deliveries, op)
	case history.Redeliver:
		record.rereads = append(record.rereads, op)
	case history.Moved:
		record.letters = append(record.letters, e)
	}
}

func (j *jobHistory) checkFinishedOnce(producer *history.Op, record *jobRecord) {
	ends := len(record.acks) + len(record.letters)
	switch {
	case ends > 1:
		j.Report("duplicate", "the job of %s has %d acks and %d dead letters",
			producer, len(record.acks), len(record.letters))
	case ends == 0 && !record.mayBeAcked && (producer.Outcome == history.OK || record.deliveries != nil):
		j.Report("lost", "the job of %s was neither acked nor made a dead letter", producer)
	}
}

// checkDeliveries checks that a job is not delivered too often, after its ack, or before its delay or timeout.
func (j *jobHistory) checkDeliveries(producer *history.Op, record *jobRecord) {
	received := slices.Concat(record.deliveries, record.rereads)
	counted := len(received)
	if j.UnderOldRules(producer) {
		counted = len(record.deliveries)
	}
	if counted > history.MaxDeliveries {
		j.Report("too many deliveries", "the job of %s had %d, of which %d in history reads",
			producer, len(received), len(record.rereads))
	}
	for _, op := range received {
		if len(record.acks) > 0 && record.acks[0].End < op.Start {
			j.Report("delivered after its ack", "%s has the job of %s", op, record.acks[0])
		}
	}
	if record.deliveries == nil {
		return
	}
	began := slices.MinFunc(record.deliveries, func(a, b *history.Op) int { return int(a.Start - b.Start) }).Start
	for i, op := range record.deliveries {
		// The deliveries are in the order in which they ended. Unless the job was given back, each but the last
		// had to time out.
		if op.End < producer.Start+producer.Delay {
			j.Report("early", "%s has the job of %s, which was delayed by %s", op, producer, producer.Delay)
		} else if !record.mayBeGivenBack && op.End < began+time.Duration(i)*history.AckTimeout {
			j.Report("early", "%s has the job of %s again before its timeout", op, producer)
		}
	}
}

// checkRedeliveredAlone checks that only a job's first delivery shares its reply with other jobs.
func (j *jobHistory) checkRedeliveredAlone(producer *history.Op, record *jobRecord) {
	if j.UnderOldRules(producer) {
		return
	}
	shared := 0
	for _, op := range record.deliveries {
		if len(op.Entries) == 1 || j.UnderOldRules(op) {
			continue
		}
		shared++
		if shared > 1 || record.deliveries[0].End < op.Start {
			j.Report("redelivered in a batch", "%s has the job of %s, and so has %s",
				op, producer, record.deliveries[0])
		}
	}
}
