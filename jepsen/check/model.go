package check

import (
	"fmt"
	"slices"

	"quorill/jepsen/history"
)

// A streamState is the state of the model: one stream with one group. It refers to entries by their index in the
// streamHistory. IDs must rise, so that is the only order in which appends can have happened, and the search need not
// try any other.
type streamState struct {
	// The stream holds the entries [first, next), and its group has delivered those below cursor.
	first, next, cursor int
	pending             []delivery
}

// A delivery is a pending entry: its index, how often it has been delivered, and the consumer that has it.
type delivery struct {
	at, count int
	owner     string
}

func (s streamState) equal(o streamState) bool {
	return s.first == o.first && s.next == o.next && s.cursor == o.cursor && slices.Equal(s.pending, o.pending)
}

func (sh *streamHistory) describe(s streamState) string {
	if s.first == s.next {
		return "empty"
	}
	return fmt.Sprintf("%d entries, %s to %s; %d delivered, %d pending",
		s.next-s.first, sh.entries[s.first].ID, sh.entries[s.next-1].ID, s.cursor, len(s.pending))
}

// linearizationSearch leaves out the calls that saw nothing and can have had no effect.
func (sh *streamHistory) linearizationSearch() search {
	calls := numberCalls(sh.ops, func(op *history.Op) bool {
		_, seen := sh.byJob[op.Job]
		noEffect := !op.Kind.Changes() || op.Kind == history.Append && !seen && !sh.key.Dense
		return op.Outcome == history.Unknown && noEffect ||
			op.Kind == history.Echo || op.Kind == history.Create || op.Kind == history.Attempt
	})
	blocked := blockedTakes(sh.ops)
	for i, c := range calls {
		if c.Kind == history.Deliver {
			calls[i].reservable = reservable(sh.History, blocked, c.Op, c.Start)
		}
	}
	return search{key: sh.key, calls: calls, model: pipelinedModel(sh.outcomes, streamState.equal, sh.describe)}
}

// outcomes returns the states that a call can leave. Only a Deliver whose reply was lost has
// several, as nobody knows how many entries it left for blocked readers.
func (sh *streamHistory) outcomes(s streamState, c call) (states []streamState) {
	if c.Kind != history.Deliver {
		if after, possible := sh.step(s, c.Op); possible {
			states = append(states, after)
		}
		return states
	}
	fresh := s.next - s.cursor
	least := min(c.Count, max(0, fresh-c.reservable))
	most := min(c.Count, fresh)
	for count := least; count <= most; count++ {
		limited := *c.Op
		limited.Count = count
		if after, possible := sh.step(s, &limited); possible {
			states = append(states, after)
		}
	}
	return states
}

// step returns the state after op, and whether op's result is possible in s.
func (sh *streamHistory) step(s streamState, op *history.Op) (_ streamState, possible bool) {
	var entries []history.Entry
	number := 0
	switch op.Kind {
	case history.Append:
		return sh.stepAppend(s, op)
	case history.Length:
		number = s.next - s.first
	case history.Oldest:
		from := min(max(s.first, sh.after(op.From)), s.next)
		entries = sh.entries[from:min(s.next, from+op.Count)]
	case history.Newest:
		entries = slices.Clone(sh.entries[max(s.first, s.next-op.Count):s.next])
		slices.Reverse(entries)
	case history.KeepCount, history.KeepFrom:
		keep := s.next - op.Count
		if op.Kind == history.KeepFrom {
			keep, _ = sh.search(op.From)
		}
		keep = min(max(keep, s.first), s.next)
		number = keep - s.first
		s.first = keep
	default:
		s, entries, number = sh.stepGroup(s, op)
	}
	return s, op.Outcome == history.Unknown || number == op.Number && slices.EqualFunc(entries, op.Entries, sameEntry)
}

// sameEntry ignores the idle time, which the model does not have.
func sameEntry(want, got history.Entry) bool {
	got.Idle = 0
	return want == got
}

func (sh *streamHistory) stepAppend(s streamState, op *history.Op) (_ streamState, possible bool) {
	at, seen := sh.byJob[op.Job]
	switch {
	case !seen && s.next == len(sh.entries):
		return s, op.Outcome == history.Unknown // It never took effect.
	case !seen && sh.entries[s.next].Job != "":
		// It may have been refused, and the rest of its pipeline run.
		return s, op.Outcome == history.Unknown && diskMayBeShort(sh.History, op)
	case seen && at != s.next:
		return s, false
	}
	s.next++
	if op.Count > 0 {
		s.first = max(s.first, s.next-op.Count)
	}
	return s, op.Outcome == history.Unknown || op.Entries[0] == sh.entries[s.next-1]
}

// stepGroup applies a call on the group, and returns the entries or the number that the call must give.
func (sh *streamHistory) stepGroup(s streamState, op *history.Op) (_ streamState, entries []history.Entry, number int) {
	s.pending = slices.Clone(s.pending)
	named := func(d delivery) bool { return slices.Contains(op.IDs, sh.entries[d.at].ID) }
	switch op.Kind {
	case history.Deliver:
		for ; s.cursor < s.next && len(entries) < op.Count; s.cursor++ {
			s.pending = append(s.pending, delivery{s.cursor, 1, op.Consumer})
			entries = append(entries, sh.entries[s.cursor])
		}
	case history.Ack:
		number = len(s.pending)
		s.pending = slices.DeleteFunc(s.pending, named)
		number -= len(s.pending)
	case history.Pending:
		for _, d := range s.pending[:min(op.Count, len(s.pending))] {
			entries = append(entries, history.Entry{ID: sh.entries[d.at].ID, Owner: d.owner, Deliveries: d.count})
		}
	default:
		for i, d := range s.pending {
			mine := op.Kind == history.ClaimAny || op.Kind == history.Redeliver && d.owner == op.Consumer
			if mine && len(entries) < op.Count || named(d) {
				s.pending[i] = delivery{d.at, d.count + 1, op.Consumer}
				entries = append(entries, sh.entries[d.at])
			}
		}
	}
	return s, entries, number
}
