package check

import (
	"slices"
	"sort"
	"time"

	"quorill/jepsen/history"
)

// checkList checks a queue of jobs, and the second list to which consumers move them.
func (j *jobHistory) checkList() {
	contents := j.final(history.Contents)
	moved := j.final(history.Moved)
	if contents == nil || moved == nil {
		return
	}
	j.checkSequence(contents, j.checkedProducers(contents))
	// For each job, takers has the call that took it from the queue or found it there at the end, and removers the
	// call that removed it from the second list.
	takers := map[string]*history.Op{}
	removers := map[string]*history.Op{}
	for _, op := range j.ops {
		switch {
		case op.Kind == history.RemoveMoved:
			removers[op.Job] = op
			if op.Outcome == history.OK && op.Number != 1 {
				j.Report("lost", "%s did not find its job in the second list", op)
			}
		case op.Outcome == history.Unknown:
		case op.Kind == history.Move, op.Kind == history.Pop, op == contents:
			for _, producer := range j.checkedProducers(op) {
				if other := takers[producer.Job]; other != nil {
					j.Report("duplicate", "%s and %s both got %s", other, op, producer.Job)
				}
				takers[producer.Job] = op
			}
		}
	}
	j.checkAccountedFor(moved, takers, removers)
	j.checkFirstInFirstOut(takers)
}

// checkAccountedFor checks that each pushed job was received, is still in one of the lists, or was in a lost reply.
func (j *jobHistory) checkAccountedFor(moved *history.Op, takers, removers map[string]*history.Op) {
	// These are the pushes of jobs that left the queue, and that no client received.
	var movedUnseen, missing []*history.Op
	inSecond := map[string]bool{}
	for _, producer := range j.checkedProducers(moved) {
		inSecond[producer.Job] = true
		taker := takers[producer.Job]
		remover := removers[producer.Job]
		switch {
		case taker == nil:
			movedUnseen = append(movedUnseen, producer)
		case taker.Kind != history.Move, remover != nil && remover.Outcome == history.OK:
			j.Report("duplicate", "%s is in the second list after %s", producer.Job, taker)
		}
	}
	for _, op := range j.ops {
		taker := takers[op.Job]
		remover := removers[op.Job]
		switch {
		case op.Kind != history.Push || inSecond[op.Job]:
		case taker == nil && op.Outcome == history.OK:
			missing = append(missing, op)
		case taker != nil && taker.Kind == history.Move && (remover == nil || remover.Outcome == history.Failed):
			j.Report("lost", "the job of %s is not in the second list", taker)
		}
	}
	j.inFlight.LostJobs = j.checkInFlight(missing, history.Pop, "is nowhere")
	j.inFlight.Deliveries = j.checkInFlight(movedUnseen, history.Move, "was moved unseen")
}

// checkInFlight matches each push's job to a call of its own whose reply was lost, and returns
// how many have one.
func (j *jobHistory) checkInFlight(pushes []*history.Op, kind history.Kind, what string) int {
	slots := replySlots(unansweredTakes(j.History, j.ops, kind))
	left := unmatched(pushes, slots, func(push *history.Op, slot replySlot) bool {
		return slot.mayCarry(j.History, push)
	})
	for _, push := range left {
		j.Report("lost", "the job of %s %s, and no reply can have carried it", push, what)
	}
	return len(pushes) - len(left)
}

// checkFirstInFirstOut checks that no call passed over a job that was in the queue
// for the whole of its time, or saw one that had left.
func (j *jobHistory) checkFirstInFirstOut(takers map[string]*history.Op) {
	// longest[i] is the job that stayed longest, of those pushed by ends[i].
	var ends []time.Duration
	var longest []*history.Op
	for _, op := range j.ops {
		if op.Kind == history.Push && op.Outcome == history.OK && takers[op.Job] != nil {
			if n := len(longest); n == 0 || takers[op.Job].Start > takers[longest[n-1].Job].Start {
				ends = append(ends, op.End)
				longest = append(longest, op)
			}
		}
	}
	for _, op := range j.ops {
		if op.Outcome != history.OK ||
			!slices.Contains([]history.Kind{history.Move, history.Pop, history.Peek}, op.Kind) {
			continue
		}
		// The jobs that were pushed before this call must have left the queue.
		var since time.Duration
		if len(op.Jobs) > 0 {
			ahead := j.producers[op.Jobs[0]]
			if ahead == nil {
				j.checkedProducers(op) // This reports the job that nobody pushed.
				continue
			}
			if taker := takers[ahead.Job]; taker != nil && taker.End < op.Start {
				j.Report("stale read", "%s saw a job that %s had taken", op, taker)
			}
			earlier := ahead.Previous
			if earlier != nil && takers[earlier.Job] != nil && takers[earlier.Job].Start > op.End {
				j.Report("reordered", "%s passed over the job of %s", op, earlier)
			}
			since = ahead.Start
		} else {
			since = j.checkedEmptySince(op)
		}
		i := sort.Search(len(ends), func(i int) bool { return ends[i] >= since })
		if i > 0 && takers[longest[i-1].Job].Start > op.End {
			j.Report("reordered", "%s passed over the job of %s", op, longest[i-1])
		}
	}
}
