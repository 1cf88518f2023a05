package check_test

import (
	"fmt"
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

func TestEachAnomalyOfAnOrderedQueueIsFound(t *testing.T) {
	first, second := history.Entry{ID: history.ID{Ms: 1}, Job: "a"}, history.Entry{ID: history.ID{Ms: 2}}
	for n := 0; second.Job == "" || history.OrderValue(second.Job) != history.OrderValue(first.Job); n++ {
		second.Job = fmt.Sprint("b", n)
	}
	deliver := func(s *script, e history.Entry) {
		s.call(history.Op{Kind: history.Deliver, Entries: []history.Entry{e}})
	}
	work := func(s *script, jobs ...history.Entry) {
		for _, e := range jobs {
			deliver(s, e)
			s.make(history.Ack, e.Job, 1)
		}
	}
	whilePaused := func(markFound int) func(*script) {
		return func(s *script) {
			s.call(history.Op{Kind: history.Pause, Count: 7})
			work(s, first)
			s.call(history.Op{Kind: history.Inspect, Number: markFound})
			work(s, second)
		}
	}
	for i, c := range []struct {
		want string
		play func(*script)
	}{
		{"", func(s *script) { work(s, first, second) }},
		{"out of turn", func(s *script) { work(s, second, first) }},
		{"out of turn", func(s *script) { deliver(s, first); work(s, second); s.make(history.Ack, first.Job, 1) }},
		{"", whilePaused(0)},
		{"delivered while paused", whilePaused(7)},
	} {
		s := &script{History: history.New(3), key: history.Key{Name: "k", Type: history.Queue, Ordered: true}}
		s.call(history.Op{Kind: history.Append, Job: first.Job})
		s.call(history.Op{Kind: history.Append, Job: second.Job})
		c.play(s)
		s.call(history.Op{Kind: history.Moved, Final: true})
		if check.History(s.History, time.Minute); kinds(s.History) != c.want {
			t.Errorf("case %d: got %v, want %q", i, s.Anomalies, c.want)
		}
	}
}
