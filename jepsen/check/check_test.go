package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

// A script builds a history of calls that do not overlap, on one key.
type script struct {
	*history.History
	key history.Key
	now time.Duration
}

// entry returns the nth entry that a key would get, counted from 0.
func (s *script) entry(n int) history.Entry {
	id := history.ID{Ms: uint64(s.Began.UnixMilli()), Seq: uint64(n)}
	if s.key.Dense {
		id.Ms = 1
	}
	return history.Entry{ID: id, Job: fmt.Sprint("job", n)}
}

func (s *script) call(op history.Op, entries ...int) *history.Op {
	op.Key, op.Outcome, op.Start, op.End = s.key, history.OK, s.now+1, s.now+2
	for _, n := range entries {
		op.Entries = append(op.Entries, s.entry(n))
	}
	s.now += 2
	s.Add(&op)
	return &op
}

func (s *script) append(entries ...int) (last *history.Op) {
	for _, n := range entries {
		last = s.call(history.Op{Kind: history.Append, Job: s.entry(n).Job}, n)
	}
	return last
}

// doubt has the call's node fail during it.
func (s *script) doubt(op *history.Op, outcome history.Outcome) *history.Op {
	op.Outcome, op.Entries = outcome, nil
	s.AddFault(history.Fault{Start: op.Start, End: op.End, Impact: history.Impact{Nodes: 1}})
	return op
}

func pipeline(first, second *history.Op) { second.Previous, second.Start = first, first.Start }

func (s *script) finish(entries ...int) *history.Op {
	return s.call(history.Op{Kind: history.Oldest, Count: 99, Final: true}, entries...)
}

func (s *script) take(kind history.Kind, entries ...int) *history.Op {
	return s.call(history.Op{Kind: kind, Consumer: "c", Count: max(1, len(entries))}, entries...)
}

func (s *script) ack(n int) {
	s.call(history.Op{Kind: history.Ack, IDs: []history.ID{s.entry(n).ID}, Number: 1})
}

var plain, dense, grouped = history.Key{Name: "k"}, history.Key{Name: "k", Dense: true}, history.Key{Name: "k", Grouped: true}

func long(key history.Key) history.Key {
	key.Long = true
	return key
}

var cases = []struct {
	name string
	key  history.Key
	// want lists the kinds of anomaly.
	want string
	play func(*script)
}{
	{"a doubtful append may be applied late, or never", plain, "", func(s *script) {
		s.doubt(s.append(1), history.Unknown)
		s.doubt(s.append(2), history.Unknown)
		s.append(0)
		s.finish(0, 1)
	}},
	{"a doubtful append may be trimmed unseen", dense, "", func(s *script) {
		s.doubt(s.append(0), history.Unknown)
		s.doubt(s.append(9), history.Unknown)
		s.append(1)
		s.call(history.Op{Kind: history.KeepCount, Count: 1, Number: 1})
		s.finish(1)
	}},
	{"a doubtful delivery may be claimed", grouped, "", func(s *script) {
		s.append(0)
		s.doubt(s.take(history.Deliver), history.Unknown)
		s.take(history.ClaimAny, 0)
		s.ack(0)
		s.finish(0)
	}},
	{"the last entry is gone", plain, "lost, not linearizable, stale read", func(s *script) { s.append(0, 1); s.finish(0) }},
	{"a trim takes too much", dense, "lost, not linearizable", func(s *script) {
		s.append(0, 1, 2)
		s.call(history.Op{Kind: history.KeepCount, Count: 2, Number: 1})
		s.finish(2)
	}},
	{"a read skips an entry", plain, "gap, not linearizable", func(s *script) {
		s.append(0, 1, 2)
		s.call(history.Op{Kind: history.Oldest, Count: 2}, 0, 2)
		s.finish(0, 1, 2)
	}},
	{"a job is stored twice", plain, "duplicate, not linearizable", func(s *script) {
		s.append(0)
		s.finish(0, 1).Entries[1].Job = "job0"
	}},
	{"an ID is given twice", plain, "ID reused, not linearizable", func(s *script) {
		s.append(0)
		s.append(1).Entries[0].ID.Seq = 0
		s.finish(0)
	}},
	{"an ID goes back", plain, "not linearizable, reordered", func(s *script) { s.append(1, 0); s.finish(0, 1) }},
	{"a pipeline is reordered", plain, "not linearizable, reordered", func(s *script) { pipeline(s.append(1), s.append(0)); s.finish(0, 1) }},
	{"a pipeline has a hole", plain, "not a prefix", func(s *script) {
		pipeline(s.doubt(s.append(0), history.Unknown), s.doubt(s.append(1), history.Unknown))
		s.finish(1)
	}},
	{"a refused append is stored", plain, "failed but applied, not linearizable", func(s *script) { s.doubt(s.append(0), history.Failed); s.finish(0) }},
	{"a reply is another key's", plain, "not linearizable, phantom", func(s *script) { s.finish(0) }},
	{"a length is old", plain, "not linearizable, stale read", func(s *script) {
		s.append(0)
		s.call(history.Op{Kind: history.Length})
		s.finish(0)
	}},
	{"an entry is new twice", grouped, "delivered twice, not linearizable", func(s *script) {
		s.append(0)
		s.take(history.Deliver, 0)
		s.take(history.Deliver, 0)
		s.ack(0)
		s.finish(0)
	}},
	{"an ack is undone", grouped, "acked entry returned, acked twice, not linearizable", func(s *script) {
		s.append(0)
		s.take(history.Deliver, 0)
		s.ack(0)
		s.take(history.ClaimAny, 0)
		s.ack(0)
		s.finish(0)
	}},
	{"an entry is passed over", grouped, "never delivered, not linearizable", func(s *script) {
		s.append(0, 1)
		s.take(history.Deliver, 1)
		s.ack(1)
		s.finish(0, 1)
	}},
	{"an ID is from next year", plain, "wrong time", func(s *script) {
		s.append(0)
		s.finish(0)
		s.Began = s.Began.AddDate(-1, 0, 0)
	}},
	{"a pending entry vanishes", long(grouped), "pending entry lost", func(s *script) {
		s.append(0)
		s.take(history.Deliver, 0)
		s.take(history.ClaimAny)
		s.finish(0)
	}},
	{"a backlog is held back", long(grouped), "withheld", func(s *script) {
		s.append(0)
		s.take(history.Deliver)
		s.take(history.Deliver, 0)
		s.ack(0)
		s.finish(0)
	}},
	{"a trim is undone", long(dense), "trimmed entry returned", func(s *script) {
		s.append(0, 1)
		s.call(history.Op{Kind: history.KeepCount, Count: 1, Number: 1})
		s.finish(0, 1)
	}},
	{"a length is too great", long(plain), "phantom", func(s *script) {
		s.call(history.Op{Kind: history.Length, Number: 1})
		s.append(0)
		s.finish(0)
	}},
	{"a blocked read gives up at once", plain, "woke early", func(s *script) {
		s.call(history.Op{Kind: history.Oldest, Count: 1, Block: time.Second})
		s.finish()
	}},
	{"a blocked read sleeps through an append", plain, "missed wake-up", func(s *script) {
		s.call(history.Op{Kind: history.Oldest, Count: 1, Block: 2 * time.Second}).End = 3 * time.Second
		s.append(0)
		s.finish(0)
	}},
	{"an error comes from a node that no fault reached", plain, "needless error", func(s *script) {
		s.doubt(s.append(0), history.Failed).Node = 1
		s.finish()
	}},
	{"the final read is missing", plain, "unchecked", func(s *script) { s.append(0) }},
}

func kinds(h *history.History) string {
	var found []string
	for _, a := range h.Anomalies {
		found = append(found, a.Kind)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(found))), ", ")
}

func TestEachAnomalyIsFound(t *testing.T) {
	for _, c := range cases {
		s := &script{History: history.New(3), key: c.key}
		c.play(s)
		result := check.History(s.History, time.Minute)
		if got := kinds(s.History); got != c.want || (len(result.Views) > 0) != strings.Contains(c.want, "not linearizable") {
			t.Errorf("%s: got %q and %d views, want %q", c.name, got, len(result.Views), c.want)
		}
	}
}

func TestASearchThatTimesOutIsNoPass(t *testing.T) {
	s := &script{History: history.New(3), key: plain}
	// Every subset of these must be tried before the impossible trim is given up.
	for range 60 {
		s.doubt(s.call(history.Op{Kind: history.KeepCount, Count: 1}), history.Unknown)
	}
	s.call(history.Op{Kind: history.KeepCount, Count: 1, Number: 1})
	s.finish()
	if result := check.History(s.History, 10*time.Millisecond); kinds(s.History) != "unchecked" || result.Linearizable != 0 {
		t.Fatalf("got %q and %+v", kinds(s.History), result)
	}
}
