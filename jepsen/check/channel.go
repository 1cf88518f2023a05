package check

import (
	"slices"

	"quorill/jepsen/history"
)

// checkChannel checks that each subscriber heard an unbroken part of one order.
func (j *journal) checkChannel() {
	only := func(kind history.Kind) []*history.Op {
		return slices.DeleteFunc(slices.Clone(j.ops), func(op *history.Op) bool { return op.Kind != kind })
	}
	listens, publications := only(history.Listen), only(history.Publish)
	next, previous := map[*history.Op]*history.Op{}, map[*history.Op]*history.Op{}
	for _, listen := range listens {
		heard := j.genuine(listen)
		j.checkSequence(listen, heard)
		j.checkHeardAll(listen, heard, publications)
		for i := 1; i < len(heard); i++ {
			a, b := heard[i-1], heard[i]
			if next[a] != nil && next[a] != b || previous[b] != nil && previous[b] != a {
				j.Report("gap", "%s heard %s next to %s, and another subscriber did not", listen, a.Job, b.Job)
			}
			next[a], previous[b] = b, a
		}
	}
	for _, op := range publications {
		if op.Outcome == history.OK && len(faultsNear(j.History, op)) == 0 {
			j.checkReceivers(op, listens)
		}
	}
}

func (j *journal) checkHeardAll(listen *history.Op, heard, publications []*history.Op) {
	// One that was dropped must have all up to the last that it heard.
	until, has := listen.Left, map[*history.Op]bool{}
	for _, op := range heard {
		if until, has[op] = max(until, op.Start), true; ended(op) < listen.Start {
			j.Report("old message", "%s heard %s", listen, op)
		}
	}
	for _, op := range publications {
		if op.Outcome == history.OK && op.Start > listen.Subscribed && op.End < until && !has[op] {
			j.Report("gap", "%s missed %s", listen, op)
			return
		}
	}
}

func (j *journal) checkReceivers(publication *history.Op, listens []*history.Op) {
	least, most := 0, 0
	for _, listen := range listens {
		if listen.Start < publication.End && listen.End > publication.Start {
			most++
		}
		if listen.Subscribed < publication.Start && listen.Left > publication.End {
			least++
		}
	}
	if publication.Number < least || publication.Number > most {
		j.Report("wrong count", "%s had from %d to %d subscribers", publication, least, most)
	}
}
