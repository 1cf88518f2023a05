package check

import (
	"slices"
	"time"

	"quorill/jepsen/history"
)

// A fate is all that happened to one job of a queue with a policy.
type fate struct {
	id               history.ID
	deliveries, acks []*history.Op
	// rereads are the history reads that held it, and answers its workers' acks and rejections.
	rereads, answers []*history.Op
	letters          []history.Entry
	// These include the calls whose outcome is unknown.
	mayBeAcked, mayBeGivenBack, mayBeRejected bool
}

func (j *journal) checkQueue() {
	final := j.final(history.Moved)
	if final == nil {
		return
	}
	fates := map[string]*fate{}
	for job := range j.makers {
		fates[job] = new(fate)
	}
	for _, op := range j.ops {
		for _, e := range op.Entries {
			if (op.Kind != history.Moved || op == final) && j.isGenuine(op, e, fates[e.Job]) {
				fates[e.Job].meet(op, e)
			}
		}
		if f := fates[op.Job]; f != nil && (op.Kind == history.Ack || op.Kind == history.Reject) {
			f.answers = append(f.answers, op)
		}
		if f, happened := fates[op.Job], op.Outcome == history.Unknown || op.Number > 0; f != nil && happened {
			f.mayBeAcked = f.mayBeAcked || op.Kind == history.Ack
			f.mayBeGivenBack = f.mayBeGivenBack || op.Kind == history.GiveBack
			f.mayBeRejected = f.mayBeRejected || op.Kind == history.Reject
			if op.Kind == history.Ack && op.Outcome == history.OK {
				f.acks = append(f.acks, op)
			}
		}
	}
	var unseen []unseenDelivery
	for job, f := range fates {
		maker := j.makers[job]
		j.checkEnd(maker, f)
		j.checkDeliveries(maker, f)
		j.checkRedeliveredAlone(maker, f)
		if len(f.letters) == 1 && f.acks == nil {
			unseen = append(unseen, j.checkDeadLetter(maker, f, f.letters[0])...)
		}
	}
	j.inFlight.Deliveries = j.checkUnseenDeliveries(unseen)
}

func (j *journal) isGenuine(op *history.Op, e history.Entry, f *fate) bool {
	switch {
	case f == nil:
		j.Report("phantom", "%s has %s as job %q, which nobody had sent", op, e.ID, e.Job)
	case j.makers[e.Job].Outcome == history.Failed:
		j.Report("failed but applied", "%s has the job of %s", op, j.makers[e.Job])
	case f.id != history.ID{} && f.id != e.ID:
		j.Report("duplicate", "%s has job %s as %s, and it is also %s", op, e.Job, e.ID, f.id)
	default:
		return true
	}
	return false
}

func (f *fate) meet(op *history.Op, e history.Entry) {
	switch f.id = e.ID; op.Kind {
	case history.Deliver:
		f.deliveries = append(f.deliveries, op)
	case history.Redeliver:
		f.rereads = append(f.rereads, op)
	case history.Moved:
		f.letters = append(f.letters, e)
	}
}

func (j *journal) checkEnd(maker *history.Op, f *fate) {
	switch ends := len(f.acks) + len(f.letters); {
	case ends > 1:
		j.Report("duplicate", "the job of %s has %d acks and %d dead letters", maker, len(f.acks), len(f.letters))
	case ends == 0 && !f.mayBeAcked && (maker.Outcome == history.OK || f.deliveries != nil):
		j.Report("lost", "the job of %s was neither acked nor made a dead letter", maker)
	}
}

func (j *journal) checkDeliveries(maker *history.Op, f *fate) {
	received := slices.Concat(f.deliveries, f.rereads)
	counted := len(received)
	if j.UnderOldRules(maker) {
		counted = len(f.deliveries)
	}
	if counted > history.MaxDeliveries {
		j.Report("too many deliveries", "the job of %s had %d, of which %d in history reads", maker, len(received), len(f.rereads))
	}
	for _, op := range received {
		if len(f.acks) > 0 && f.acks[0].End < op.Start {
			j.Report("delivered after its ack", "%s has the job of %s", op, f.acks[0])
		}
	}
	if f.deliveries == nil {
		return
	}
	began := slices.MinFunc(f.deliveries, func(a, b *history.Op) int { return int(a.Start - b.Start) }).Start
	for i, op := range f.deliveries { // in the order of ending
		if op.End < maker.Start+maker.Delay {
			j.Report("early", "%s has the job of %s, which was delayed by %s", op, maker, maker.Delay)
		} else if !f.mayBeGivenBack && op.End < began+time.Duration(i)*history.AckTimeout {
			j.Report("early", "%s has the job of %s again before its timeout", op, maker)
		}
	}
}

// checkRedeliveredAlone checks that only a job's first delivery shares a reply to ">".
func (j *journal) checkRedeliveredAlone(maker *history.Op, f *fate) {
	if j.UnderOldRules(maker) {
		return
	}
	shared := 0
	for _, op := range f.deliveries {
		if len(op.Entries) == 1 || j.UnderOldRules(op) {
			continue
		}
		shared++
		if shared > 1 || f.deliveries[0].End < op.Start {
			j.Report("redelivered in a batch", "%s has the job of %s, and so has %s", op, maker, f.deliveries[0])
		}
	}
}
