package check

import (
	"fmt"
	"slices"

	"quorill/jepsen/history"
)

// A stream is the model: one stream with one group. It refers to entries by their
// place in the ledger. IDs must rise, so that is the only order in which appends can
// have happened, and the search need not try any other.
type stream struct {
	// It holds the entries [first, next), and has delivered those below cursor.
	first, next, cursor int
	pending             []delivery
}

type delivery struct {
	at, count int
	owner     string
}

func (s stream) equal(o stream) bool {
	return s.first == o.first && s.next == o.next && s.cursor == o.cursor && slices.Equal(s.pending, o.pending)
}

func (l *ledger) describe(s stream) string {
	if s.first == s.next {
		return "empty"
	}
	return fmt.Sprintf("%d entries, %s to %s; %d delivered, %d pending", s.next-s.first, l.entries[s.first].ID, l.entries[s.next-1].ID, s.cursor, len(s.pending))
}

// outcomes returns the states that a call can leave. Only a Deliver whose reply was lost has
// several, as nobody knows how many entries it left for blocked readers.
func (l *ledger) outcomes(s stream, c call) (states []stream) {
	if c.Kind != history.Deliver {
		if after, possible := l.step(s, c.Op); possible {
			states = append(states, after)
		}
		return states
	}
	fresh := s.next - s.cursor
	least, most := min(c.Count, max(0, fresh-c.reservable)), min(c.Count, fresh)
	for count := least; count <= most; count++ {
		limited := *c.Op
		limited.Count = count
		if after, possible := l.step(s, &limited); possible {
			states = append(states, after)
		}
	}
	return states
}

// step returns the state after op, and whether op's result is possible in s.
func (l *ledger) step(s stream, op *history.Op) (_ stream, possible bool) {
	var entries []history.Entry
	number := 0
	switch op.Kind {
	case history.Append:
		return l.stepAppend(s, op)
	case history.Length:
		number = s.next - s.first
	case history.Oldest:
		from := min(max(s.first, l.after(op.From)), s.next)
		entries = l.entries[from:min(s.next, from+op.Count)]
	case history.Newest:
		entries = slices.Clone(l.entries[max(s.first, s.next-op.Count):s.next])
		slices.Reverse(entries)
	case history.KeepCount, history.KeepFrom:
		keep := s.next - op.Count
		if op.Kind == history.KeepFrom {
			keep, _ = l.place(op.From)
		}
		keep = min(max(keep, s.first), s.next)
		number, s.first = keep-s.first, keep
	default:
		s, entries, number = l.stepGroup(s, op)
	}
	return s, op.Outcome == history.Unknown || number == op.Number && slices.EqualFunc(entries, op.Entries, func(want, got history.Entry) bool {
		got.Idle = 0
		return want == got
	})
}

func (l *ledger) stepAppend(s stream, op *history.Op) (_ stream, possible bool) {
	at, seen := l.byJob[op.Job]
	switch {
	case !seen && s.next == len(l.entries):
		return s, op.Outcome == history.Unknown // it never happened
	case !seen && l.entries[s.next].Job != "":
		// It may have been refused, and the rest of its pipeline run.
		return s, op.Outcome == history.Unknown && diskMayBeShort(l.History, op)
	case seen && at != s.next:
		return s, false
	}
	if s.next++; op.Count > 0 {
		s.first = max(s.first, s.next-op.Count)
	}
	return s, op.Outcome == history.Unknown || op.Entries[0] == l.entries[s.next-1]
}

func (l *ledger) stepGroup(s stream, op *history.Op) (_ stream, entries []history.Entry, number int) {
	s.pending = slices.Clone(s.pending)
	named := func(d delivery) bool { return slices.Contains(op.IDs, l.entries[d.at].ID) }
	switch op.Kind {
	case history.Deliver:
		for ; s.cursor < s.next && len(entries) < op.Count; s.cursor++ {
			s.pending, entries = append(s.pending, delivery{s.cursor, 1, op.Consumer}), append(entries, l.entries[s.cursor])
		}
	case history.Ack:
		number = len(s.pending)
		s.pending = slices.DeleteFunc(s.pending, named)
		number -= len(s.pending)
	case history.Pending:
		for _, d := range s.pending[:min(op.Count, len(s.pending))] {
			entries = append(entries, history.Entry{ID: l.entries[d.at].ID, Owner: d.owner, Deliveries: d.count})
		}
	default:
		for i, d := range s.pending {
			mine := op.Kind == history.ClaimAny || op.Kind == history.Redeliver && d.owner == op.Consumer
			if mine && len(entries) < op.Count || named(d) {
				s.pending[i], entries = delivery{d.at, d.count + 1, op.Consumer}, append(entries, l.entries[d.at])
			}
		}
	}
	return s, entries, number
}
