package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"quorill/jepsen/history"
)

// compareScheduled orders the pushes of a Schedule as a sorted set orders their jobs.
func compareScheduled(a, b *history.Op) int {
	return cmp.Or(cmp.Compare(a.Score, b.Score), strings.Compare(a.Job, b.Job))
}

// checkSchedule checks a sorted set of jobs.
func (j *jobHistory) checkSchedule() {
	contents := j.final(history.Contents)
	if contents == nil {
		return
	}
	takers := j.scheduleTakers(contents)
	var reads []scheduleRead
	for _, op := range j.ops {
		switch {
		case op.Outcome != history.OK:
		case op.Kind == history.Push && op.Number != 1:
			j.Report("duplicate", "%s found its job already there", op)
		case op.Kind == history.Remove && op.Number == 0:
			if taker := takers[op.Job]; taker != nil && taker.Start > op.End {
				j.Report("lost", "%s did not find the job that %s found later", op, taker)
			}
		case op.Kind == history.Pop, op.Kind == history.Due, op == contents:
			reads = append(reads, j.checkedScheduleRead(op, takers))
		}
	}
	j.checkNonePassedOver(reads, takers)
	j.checkScheduleAccountedFor(takers)
}

// scheduleTakers returns, for each job, the call that took it or found it there at the end.
func (j *jobHistory) scheduleTakers(contents *history.Op) map[string]*history.Op {
	takers := map[string]*history.Op{}
	for _, op := range j.ops {
		var taken []string
		switch {
		case op.Outcome != history.OK:
		case op.Kind == history.Pop, op == contents:
			taken = op.Jobs
		case op.Kind == history.Remove && op.Number == 1:
			taken = []string{op.Job}
		}
		for _, job := range taken {
			if other := takers[job]; other != nil {
				j.Report("duplicate", "%s and %s both got %s", other, op, job)
			}
			takers[job] = op
		}
	}
	return takers
}

// A scheduleRead is a call that returned the first jobs of a Schedule.
type scheduleRead struct {
	*history.Op
	// pushes added the jobs that it returned.
	pushes []*history.Op
	// since is the time from which it must have seen a job that stayed until its end.
	since time.Duration
}

// checkedScheduleRead checks the jobs that a call returned, each by itself and against the one before.
func (j *jobHistory) checkedScheduleRead(op *history.Op, takers map[string]*history.Op) scheduleRead {
	read := scheduleRead{Op: op, pushes: j.checkedProducers(op), since: op.Start}
	if len(op.Jobs) == 0 {
		read.since = j.checkedEmptySince(op)
	}
	for i, job := range op.Jobs {
		if push := j.producers[job]; push != nil && push.Score != op.Scores[i] {
			j.Report("wrong score", "%s gave %d for the job of %s", op, op.Scores[i], push)
		}
		if op.Kind == history.Due && op.Scores[i] > op.Score {
			j.Report("too early", "%s gave %s, which has the score %d", op, job, op.Scores[i])
		}
		if taker := takers[job]; op.Kind == history.Due && taker != nil && taker.End < op.Start {
			j.Report("stale read", "%s saw a job that %s had taken", op, taker)
		}
	}
	if !slices.IsSortedFunc(read.pushes, compareScheduled) {
		j.Report("reordered", "%s is not in the order of scores", op)
	}
	return read
}

// passesOver reports whether the read would have returned a job that it does not have, had that been there.
func (r scheduleRead) passesOver(push *history.Op) bool {
	if slices.Contains(r.pushes, push) || r.Kind == history.Due && push.Score > r.Score {
		return false
	}
	hasRoom := len(r.pushes) < max(1, r.Count)
	return hasRoom || compareScheduled(push, r.pushes[len(r.pushes)-1]) < 0
}

// checkNonePassedOver checks that no read passed over a job that was there for the whole of its time. It goes through
// the reads in order, and keeps the jobs that were certainly there when each began.
func (j *jobHistory) checkNonePassedOver(reads []scheduleRead, takers map[string]*history.Op) {
	slices.SortStableFunc(reads, func(a, b scheduleRead) int { return cmp.Compare(a.since, b.since) })
	var present []*history.Op
	later := j.ops
	for _, read := range reads {
		for ; len(later) > 0 && later[0].End < read.since; later = later[1:] {
			if push := later[0]; push.Kind == history.Push && push.Outcome == history.OK && takers[push.Job] != nil {
				present = append(present, push)
			}
		}
		present = slices.DeleteFunc(present, func(push *history.Op) bool { return takers[push.Job].Start <= read.since })
		for _, push := range present {
			if takers[push.Job].Start > read.End && read.passesOver(push) {
				j.Report("reordered", "%s passed over the job of %s", read.Op, push)
				break
			}
		}
	}
}

// checkScheduleAccountedFor checks that each job that is known to have been added was taken, is still there, or went
// to a call whose reply was lost.
func (j *jobHistory) checkScheduleAccountedFor(takers map[string]*history.Op) {
	seen := j.seenJobs()
	removedUnseen := map[string]bool{}
	for _, op := range j.ops {
		if op.Kind == history.Remove && op.Outcome == history.Unknown {
			removedUnseen[op.Job] = true
		}
	}
	var missing []*history.Op
	for _, op := range j.ops {
		wasAdded := op.Kind == history.Push && (op.Outcome == history.OK || seen[op.Job])
		switch {
		case !wasAdded || takers[op.Job] != nil:
		case removedUnseen[op.Job]:
			j.inFlight.LostJobs++
		default:
			missing = append(missing, op)
		}
	}
	j.inFlight.LostJobs += j.checkInFlight(missing, history.Pop, "is nowhere")
}

// seenJobs returns the jobs that were in some reply.
func (j *jobHistory) seenJobs() map[string]bool {
	seen := map[string]bool{}
	for _, op := range j.ops {
		for _, job := range op.Jobs {
			seen[job] = true
		}
	}
	return seen
}
