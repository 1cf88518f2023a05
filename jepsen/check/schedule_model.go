package check

import (
	"fmt"
	"slices"

	"quorill/jepsen/history"
)

// A scheduleState is the state of the model of a Schedule: the pushes whose jobs are in it, in the order of those.
type scheduleState []*history.Op

// scheduleSearch returns the search for a linearization of a Schedule.
func (j *jobHistory) scheduleSearch() search {
	seen := j.seenJobs()
	// A push without a reply, whose job nobody saw, can be taken never to have happened. If a pop took the job, that
	// had no reply either.
	hasNoEffect := func(op *history.Op) bool {
		return op.Kind == history.Due || op.Kind == history.Contents || op.Kind == history.Push && !seen[op.Job]
	}
	calls := numberCalls(j.ops, func(op *history.Op) bool {
		return op.Kind == history.Echo || op.Outcome == history.Unknown && hasNoEffect(op)
	})
	unseen := slices.DeleteFunc(slices.Clone(j.ops), func(op *history.Op) bool {
		return op.Kind != history.Push || op.Outcome != history.Unknown || seen[op.Job]
	})
	step := func(s scheduleState, c call) []scheduleState {
		states := j.stepSchedule(s, c)
		// Such a pop must still have run if a later call of its pipeline did. It then leaves s as it is.
		if c.Kind == history.Pop && c.Outcome == history.Unknown && slices.ContainsFunc(unseen, s.wouldLead) {
			states = append(states, s)
		}
		return states
	}
	return search{key: j.key, calls: calls, model: pipelinedModel(step, slices.Equal, scheduleState.describe)}
}

// wouldLead reports whether the job of a push would come before the jobs that s has.
func (s scheduleState) wouldLead(push *history.Op) bool {
	return len(s) > 0 && compareScheduled(push, s[0]) < 0
}

func (s scheduleState) jobs() (jobs []string) {
	for _, push := range s {
		jobs = append(jobs, push.Job)
	}
	return jobs
}

func (s scheduleState) describe() string { return fmt.Sprint(s.jobs()) }

// stepSchedule returns the state after a call, or none if the call's result is impossible in s.
func (j *jobHistory) stepSchedule(s scheduleState, c call) []scheduleState {
	// These are what the call must give.
	var returned scheduleState
	number := 0
	switch c.Kind {
	case history.Push:
		at, _ := slices.BinarySearchFunc(s, c.Op, compareScheduled)
		s = slices.Insert(slices.Clone(s), at, c.Op)
		number = 1
	case history.Pop:
		n := min(1, len(s))
		returned, s = s[:n], s[n:]
	case history.Remove:
		if at := slices.Index(s, j.producers[c.Job]); at >= 0 {
			s = slices.Delete(slices.Clone(s), at, at+1)
			number = 1
		}
	case history.Due:
		n := 0
		for n < min(c.Count, len(s)) && s[n].Score <= c.Score {
			n++
		}
		returned = s[:n]
	default:
		returned = s
	}
	if c.Outcome == history.OK && (number != c.Number || !slices.Equal(returned.jobs(), c.Jobs)) {
		return nil
	}
	return []scheduleState{s}
}
