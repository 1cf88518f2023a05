package check

import (
	"math"
	"slices"
	"time"

	"quorill/jepsen/history"
)

// checkTurns checks that no job is delivered until the one before it with the same value has finished.
func (j *jobHistory) checkTurns(records map[string]*jobRecord) {
	byValue := map[uint32][]string{}
	for job, record := range records {
		if record.id != (history.ID{}) {
			value := history.OrderValue(job)
			byValue[value] = append(byValue[value], job)
		}
	}
	for _, jobs := range byValue {
		slices.SortFunc(jobs, func(a, b string) int { return records[a].id.Compare(records[b].id) })
		// The jobs so far cannot all have ended before finished, because of the job slowest.
		finished, slowest := time.Duration(0), ""
		for _, job := range jobs {
			for _, op := range slices.Concat(records[job].deliveries, records[job].rereads) {
				if op.End < finished {
					j.Report("out of turn", "%s has the job of %s, before that of %s could have finished",
						op, j.producers[job], j.producers[slowest])
				}
			}
			if end := earliestEnd(records[job]); end > finished {
				finished = end
				slowest = job
			}
		}
	}
}

// earliestEnd returns a time before which a job cannot have been acked or made a dead letter.
func earliestEnd(record *jobRecord) time.Duration {
	lastDelivery := time.Duration(0)
	for _, op := range slices.Concat(record.deliveries, record.rereads) {
		lastDelivery = max(lastDelivery, op.Start)
	}
	end := time.Duration(math.MaxInt64)
	if len(record.letters) > 0 {
		end = lastDelivery
		if len(record.deliveries) > 0 && !record.mayBeGivenBack {
			end += history.AckTimeout
		}
	}
	for _, op := range record.answers {
		if op.Outcome == history.Unknown || op.Number > 0 {
			end = min(end, op.Start)
		}
	}
	if end == math.MaxInt64 {
		return lastDelivery // it was lost, which is reported elsewhere
	}
	return max(end, lastDelivery)
}

// checkLetterOrder checks that the dead letters of each value were made in the order of their jobs.
func (j *jobHistory) checkLetterOrder(letters *history.Op) {
	last := map[uint32]history.ID{}
	for _, letter := range letters.Entries {
		value := history.OrderValue(letter.Job)
		if letter.ID.Compare(last[value]) < 0 {
			j.Report("out of turn", "in %s, %s became a dead letter after %s", j.key.Name, letter.ID, last[value])
		}
		last[value] = letter.ID
	}
}

// checkPauses checks that nothing is delivered between a pause and a read that finds that same pause in force.
func (j *jobHistory) checkPauses() {
	pauses := map[int]*history.Op{}
	for at, op := range j.ops {
		if op.Kind == history.Pause && op.Outcome == history.OK {
			pauses[op.Count] = op
		}
		pause := pauses[op.Number]
		if op.Kind != history.Inspect || op.Outcome != history.OK || pause == nil {
			continue
		}
		for _, read := range slices.Backward(j.ops[:at]) {
			if read == pause {
				break
			}
			isDelivery := (read.Kind == history.Deliver || read.Kind == history.Redeliver) && len(read.Entries) > 0
			if isDelivery && pause.End < read.Start && read.End < op.Start {
				j.Report("delivered while paused", "%s came between %s and %s", read, pause, op)
			}
		}
	}
}
