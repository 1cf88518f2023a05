package check

import (
	"maps"
	"slices"

	"quorill/jepsen/history"
)

// A journal is the runs of a ScriptedQueue's script, in the order in which they were applied. So no search is needed:
// each reply must be in it, and each audit must show the state after some of its runs.
type journal struct {
	*jobHistory
	runs []history.ScriptRun
	// movedBy has, for each stage but the first, the position of the run that moved each job there.
	movedBy map[history.Stage]map[string]int
}

// checkScriptedQueue checks the jobs that a script moves between keys.
func (j *jobHistory) checkScriptedQueue() {
	for _, op := range j.ops {
		if op.Cause == "NOSCRIPT" {
			j.Report("lost script", "%s did not find the script, whose loading had been acknowledged", op)
		}
	}
	contents := j.final(history.Contents)
	if contents == nil || j.final(history.Audit) == nil {
		return
	}
	jn := journal{
		jobHistory: j, runs: contents.Runs,
		movedBy: map[history.Stage]map[string]int{history.Active: {}, history.Done: {}},
	}
	jn.checkCalls(contents)
	jn.replay(contents)
	jn.checkBranches()

	// ended is the number of runs that the replies so far have shown.
	var ended highWaterMark
	for _, op := range j.ops {
		if op.Outcome != history.OK || op.Kind != history.Advance && op.Kind != history.Audit {
			continue
		}
		least, witness := ended.at(op.Start)
		if op.Kind == history.Audit && op.Number < least {
			j.Report("stale read", "%s began after %s", op, witness)
		}
		if op.Kind == history.Audit {
			jn.checkAudit(op)
		}
		ended.raise(op.Number, op)
	}
}

// producersOf is checkedProducers for a list of jobs that op saw.
func (jn journal) producersOf(op *history.Op, jobs []string) []*history.Op {
	seen := *op
	seen.Jobs = jobs
	return jn.checkedProducers(&seen)
}

// checkCalls checks that each call ran at most once and in its turn, and that each reply is what the journal has.
func (jn journal) checkCalls(contents *history.Op) {
	var calls []string
	byCall := map[string]history.ScriptRun{}
	for _, run := range jn.runs {
		calls = append(calls, run.Call)
		byCall[run.Call] = run
	}
	jn.checkSequence(contents, jn.producersOf(contents, calls))
	for _, op := range jn.ops {
		if op.Kind != history.Advance || op.Outcome != history.OK {
			continue
		}
		run, found := byCall[op.Job]
		switch {
		case !found:
			jn.Report("lost", "%s is not in the journal", op)
		case run != op.Runs[0]:
			jn.Report("diverged", "%s replied %+v, but the journal has %+v", op, op.Runs[0], run)
		}
	}
}

// replay fills in movedBy. It checks that each run was whole, and that jobs went through the stages once and in order.
func (jn journal) replay(contents *history.Op) {
	var started []string
	for at, run := range jn.runs {
		if run.Number != at+1 {
			jn.Report("not atomic", "run %d in the journal of %s is %+v", at+1, jn.key.Name, run)
		}
		movedBy := jn.movedBy[run.To]
		_, isThere := movedBy[run.Job]
		_, hasStarted := jn.movedBy[history.Active][run.Job]
		switch {
		case movedBy == nil:
			if len(jn.movedBy[history.Active]) > len(jn.movedBy[history.Done]) {
				jn.Report("lost", "%+v on %s found no active job", run, jn.key.Name)
			}
		case isThere:
			jn.Report("duplicate", "%+v on %s moved its job a second time", run, jn.key.Name)
		case run.To == history.Done && !hasStarted:
			jn.Report("phantom", "%+v on %s finished a job that was not active", run, jn.key.Name)
		default:
			movedBy[run.Job] = at
			if run.To == history.Active {
				started = append(started, run.Job)
			}
		}
	}
	jn.checkSequence(contents, jn.producersOf(contents, started))
}

// stageAfter returns where a job is after the first n runs, if it has been pushed.
func (jn journal) stageAfter(n int, job string) history.Stage {
	for _, stage := range []history.Stage{history.Done, history.Active} {
		if at, moved := jn.movedBy[stage][job]; moved && at < n {
			return stage
		}
	}
	return history.Waiting
}

// pushedBefore returns the acknowledged pushes that must have taken effect before op.
func (jn journal) pushedBefore(op *history.Op) (pushes []*history.Op) {
	for _, push := range jn.ops {
		if push.Kind == history.Push && push.Outcome == history.OK && precedes(push, op) {
			pushes = append(pushes, push)
		}
	}
	return pushes
}

// checkBranches checks that no run found the list empty while a job was waiting there.
func (jn journal) checkBranches() {
	for at, run := range jn.runs {
		call := jn.producers[run.Call]
		if call == nil || run.To == history.Active {
			continue
		}
		for _, push := range jn.pushedBefore(call) {
			if jn.stageAfter(at, push.Job) == history.Waiting {
				jn.Report("reordered", "%s passed over the job of %s", call, push)
			}
		}
	}
}

// checkAudit checks that an atomic read shows no half of a run, and each job in the one place where it belongs.
func (jn journal) checkAudit(op *history.Op) {
	state := op.State
	if state.Ended > len(jn.runs) {
		jn.Report("lost", "%s saw more runs than the %d in the journal", op, len(jn.runs))
		return
	}
	active := slices.Sorted(slices.Values(state.Jobs[history.Active]))
	if state.Begun != state.Ended || !slices.Equal(active, slices.Sorted(slices.Values(state.ActiveSet))) {
		jn.Report("not atomic", "%s saw %+v", op, *state)
	}
	jn.checkSequence(op, jn.producersOf(op, state.Jobs[history.Waiting]))

	// places has the stages in which it saw each job. A job that it must have seen is there even with none.
	places := map[string][]history.Stage{}
	for _, push := range jn.pushedBefore(op) {
		places[push.Job] = nil
	}
	for job, at := range jn.movedBy[history.Active] {
		if at < state.Ended {
			places[job] = nil
		}
	}
	for stage, jobs := range state.Jobs {
		for _, job := range jobs {
			places[job] = append(places[job], stage)
		}
	}
	for _, job := range slices.Sorted(maps.Keys(places)) {
		switch stages, want := places[job], jn.stageAfter(state.Ended, job); {
		case len(stages) == 0:
			jn.Report("lost", "%s saw %s nowhere, and it should be %s", op, job, want)
		case len(stages) > 1:
			jn.Report("duplicate", "%s saw %s as %s", op, job, stages)
		case stages[0] != want:
			jn.Report("not atomic", "%s saw %s as %s, and it should be %s", op, job, stages[0], want)
		}
	}
}
