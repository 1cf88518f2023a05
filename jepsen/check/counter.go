package check

import "quorill/jepsen/history"

// checkCounter checks transactions that each add one to a counter and a job to a list.
func (j *jobHistory) checkCounter() {
	contents := j.final(history.Contents)
	if contents == nil {
		return
	}
	applied := j.checkedProducers(contents)
	j.checkSequence(contents, applied)
	var reached highWaterMark
	for _, op := range j.ops {
		if op.Outcome == history.OK && !op.Aborted {
			reached.raise(op.Number, op)
		}
	}
	for _, op := range j.ops {
		least, witness := reached.at(op.Start)
		writes := op.Kind == history.Swap || op.Kind == history.Increment
		switch {
		case op.Outcome != history.OK, op.Kind == history.Echo, op.Kind == history.Contents:
		case op.Aborted:
			if !changedBetween(op.Watched, op, applied) {
				j.Report("needless abort", "nothing changed between %s and %s", op.Watched, op)
			}
		case op.Kind != history.Watch && op.Number != op.Length:
			j.Report("not atomic", "%s saw the counter at %d beside %d jobs", op, op.Number, op.Length)
		case op.Number > len(contents.Jobs), writes && contents.Jobs[op.Number-1] != op.Job:
			j.Report("lost", "the list at the end does not bear out %s", op)
		case op.Number < least:
			j.Report("stale read", "%s misses what %s saw", op, witness)
		}
	}
}

// changedBetween reports whether another transaction can have taken effect between a WATCH and its EXEC. That can only
// be the one that wrote the value that was read, or the next.
func changedBetween(watch, exec *history.Op, applied []*history.Op) bool {
	n := watch.Number
	nextCameInTime := n < len(applied) && applied[n].Start < exec.End
	writerOverlapped := n > 0 && n <= len(applied) && latestEffect(applied[n-1]) > watch.Start
	return nextCameInTime || writerOverlapped
}
