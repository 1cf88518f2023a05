package check

import (
	"time"

	"quorill/jepsen/history"
)

// An unansweredTake is a pop, a move or a group's read that may have taken jobs without
// its client being told. It excuses only jobs that can have been in its reply.
type unansweredTake struct {
	*history.Op
	// liveUntil is the last time at which its node ran while its client still waited.
	// It is negative if there was no such time.
	liveUntil time.Duration
}

// unansweredTakes returns those of ops that are of a kind, and have no known outcome.
func unansweredTakes(h *history.History, ops []*history.Op, kind history.Kind) (takes []unansweredTake) {
	for _, op := range ops {
		if op.Kind == kind && op.Outcome == history.Unknown {
			takes = append(takes, unansweredTake{op, liveUntil(h, op)})
		}
	}
	return takes
}

func liveUntil(h *history.History, op *history.Op) time.Duration {
	for _, down := range h.Downtimes {
		if down.Node != op.Node || op.End < down.Start || op.End > down.End {
			continue
		}
		if down.Start < op.Start {
			return -1
		}
		return down.Start
	}
	return op.End
}

// mayCarry reports whether the job that producer added can have been in the lost reply.
func (t unansweredTake) mayCarry(h *history.History, producer *history.Op) bool {
	if h.UnderOldRules(t.Op) || h.UnderOldRules(producer) {
		return true
	}
	return t.liveUntil >= producer.Start+producer.Delay
}

// A replySlot is the room for one job in a lost reply.
type replySlot struct {
	unansweredTake
	// position counts from 0.
	position int
}

func replySlots(takes []unansweredTake) (slots []replySlot) {
	for _, t := range takes {
		for position := range max(1, t.Count) {
			slots = append(slots, replySlot{t, position})
		}
	}
	return slots
}

// unmatched gives as many losses as possible a slot of their own, and returns the others.
// It finds a maximum bipartite matching by augmenting paths.
func unmatched[Loss any](losses []Loss, slots []replySlot, fits func(Loss, replySlot) bool) (left []Loss) {
	holders := make([]*Loss, len(slots))
	visited := make([]bool, len(slots))
	var place func(*Loss) bool
	place = func(loss *Loss) bool {
		for i, slot := range slots {
			if holders[i] == nil && fits(*loss, slot) {
				holders[i] = loss
				return true
			}
		}
		for i, slot := range slots {
			if visited[i] || !fits(*loss, slot) {
				continue
			}
			visited[i] = true
			if place(holders[i]) {
				holders[i] = loss
				return true
			}
		}
		return false
	}
	for i := range losses {
		if place(&losses[i]) {
			clear(visited) // After a failure they stay marked, as they would lead nowhere again.
		} else {
			left = append(left, losses[i])
		}
	}
	return left
}
