package check

import (
	"slices"

	"quorill/jepsen/history"
)

// checkChannel checks that there is one order of all messages, of which each subscriber received an unbroken part.
func (j *jobHistory) checkChannel() {
	only := func(kind history.Kind) []*history.Op {
		return slices.DeleteFunc(slices.Clone(j.ops), func(op *history.Op) bool { return op.Kind != kind })
	}
	listens := only(history.Listen)
	publications := only(history.Publish)
	next := map[*history.Op]*history.Op{}
	previous := map[*history.Op]*history.Op{}
	for _, listen := range listens {
		received := j.checkedProducers(listen)
		j.checkSequence(listen, received)
		j.checkReceivedAll(listen, received, publications)
		for i := 1; i < len(received); i++ {
			a, b := received[i-1], received[i]
			if next[a] != nil && next[a] != b || previous[b] != nil && previous[b] != a {
				j.Report("gap", "%s heard %s next to %s, and another subscriber did not", listen, a.Job, b.Job)
			}
			next[a] = b
			previous[b] = a
		}
	}
	for _, op := range publications {
		if op.Outcome == history.OK && len(faultsNear(j.History, op)) == 0 {
			j.checkReceivers(op, listens)
		}
	}
}

// checkReceivedAll checks that a subscriber got each message that was published while it was subscribed, and none from
// before.
func (j *jobHistory) checkReceivedAll(listen *history.Op, received, publications []*history.Op) {
	// A subscriber whose connection broke must still have every message up to the last that it received.
	until := listen.Left
	has := map[*history.Op]bool{}
	for _, op := range received {
		until = max(until, op.Start)
		has[op] = true
		if latestEffect(op) < listen.Start {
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

// checkReceivers checks the number that PUBLISH returned against those who certainly and possibly were subscribed.
func (j *jobHistory) checkReceivers(publication *history.Op, listens []*history.Op) {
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
