package check

import (
	"slices"
	"sort"
	"time"

	"quorill/jepsen/history"
)

// checkList checks a queue of jobs, and the second list to which consumers move them.
func (j *journal) checkList() {
	contents, moved := j.final(history.Contents), j.final(history.Moved)
	if contents == nil || moved == nil {
		return
	}
	j.checkSequence(contents, j.genuine(contents))
	takers, settlers := map[string]*history.Op{}, map[string]*history.Op{}
	for _, op := range j.ops {
		switch {
		case op.Kind == history.Settle:
			if settlers[op.Job] = op; op.Outcome == history.OK && op.Number != 1 {
				j.Report("lost", "%s did not find its job in the second list", op)
			}
		case op.Outcome == history.Unknown:
		case op.Kind == history.Move, op.Kind == history.Pop, op == contents:
			for _, maker := range j.genuine(op) {
				if other := takers[maker.Job]; other != nil {
					j.Report("duplicate", "%s and %s both got %s", other, op, maker.Job)
				}
				takers[maker.Job] = op
			}
		}
	}
	j.checkAccountedFor(moved, takers, settlers)
	j.checkFirstInFirstOut(takers)
}

func (j *journal) checkAccountedFor(moved *history.Op, takers, settlers map[string]*history.Op) {
	// These are the pushes of jobs that left the queue, and that no client received.
	var movedUnseen, missing []*history.Op
	inSecond := map[string]bool{}
	for _, maker := range j.genuine(moved) {
		inSecond[maker.Job] = true
		switch taker, settler := takers[maker.Job], settlers[maker.Job]; {
		case taker == nil:
			movedUnseen = append(movedUnseen, maker)
		case taker.Kind != history.Move, settler != nil && settler.Outcome == history.OK:
			j.Report("duplicate", "%s is in the second list after %s", maker.Job, taker)
		}
	}
	for _, op := range j.ops {
		switch taker, settler := takers[op.Job], settlers[op.Job]; {
		case op.Kind != history.Push || inSecond[op.Job]:
		case taker == nil && op.Outcome == history.OK:
			missing = append(missing, op)
		case taker != nil && taker.Kind == history.Move && (settler == nil || settler.Outcome == history.Failed):
			j.Report("lost", "the job of %s is not in the second list", taker)
		}
	}
	j.inFlight.LostJobs = j.checkInFlight(missing, history.Pop, "is nowhere")
	j.inFlight.Deliveries = j.checkInFlight(movedUnseen, history.Move, "was moved unseen")
}

// checkInFlight matches each push's job to a call of its own whose reply was lost, and returns
// how many have one.
func (j *journal) checkInFlight(pushes []*history.Op, kind history.Kind, what string) int {
	slots := replySlots(unansweredTakes(j.History, j.ops, kind))
	left := unmatched(pushes, slots, func(push *history.Op, slot replySlot) bool { return slot.mayCarry(j.History, push) })
	for _, push := range left {
		j.Report("lost", "the job of %s %s, and no reply can have carried it", push, what)
	}
	return len(pushes) - len(left)
}

// checkFirstInFirstOut checks that no call passed over a job that was in the queue
// for the whole of its time, or saw one that had left.
func (j *journal) checkFirstInFirstOut(takers map[string]*history.Op) {
	// longest[i] is the job that stayed longest, of those pushed by ends[i].
	var ends []time.Duration
	var longest []*history.Op
	for _, op := range j.ops {
		if op.Kind == history.Push && op.Outcome == history.OK && takers[op.Job] != nil {
			if n := len(longest); n == 0 || takers[op.Job].Start > takers[longest[n-1].Job].Start {
				ends, longest = append(ends, op.End), append(longest, op)
			}
		}
	}
	for _, op := range j.ops {
		if op.Outcome != history.OK || !slices.Contains([]history.Kind{history.Move, history.Pop, history.Peek}, op.Kind) {
			continue
		}
		ahead := op // the jobs pushed before this must have left
		if len(op.Jobs) > 0 {
			if ahead = j.makers[op.Jobs[0]]; ahead == nil {
				j.genuine(op)
				continue
			} else if taker := takers[ahead.Job]; taker != nil && taker.End < op.Start {
				j.Report("stale read", "%s saw a job that %s had taken", op, taker)
			}
			if earlier := ahead.Previous; earlier != nil && takers[earlier.Job] != nil && takers[earlier.Job].Start > op.End {
				j.Report("reordered", "%s passed over the job of %s", op, earlier)
			}
		} else if op.End-op.Start < op.Block {
			j.Report("woke early", "%s gave up before its %s", op, op.Block)
		}
		since := ahead.Start
		if len(op.Jobs) == 0 && op.Block > wakePatience && len(faultsNear(j.History, op)) == 0 {
			since += op.Block - wakePatience
		}
		if i := sort.Search(len(ends), func(i int) bool { return ends[i] >= since }); i > 0 && takers[longest[i-1].Job].Start > op.End {
			j.Report("reordered", "%s passed over the job of %s", op, longest[i-1])
		}
	}
}
