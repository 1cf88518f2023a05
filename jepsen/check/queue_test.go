package check_test

import (
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

func TestEachAnomalyOfAQueueIsFound(t *testing.T) {
	job := history.Entry{ID: history.ID{Ms: 1}, Job: "a"}
	letter := history.Entry{ID: job.ID, Job: "a", Deliveries: history.MaxDeliveries, Reason: "max-deliveries"}
	deliver := func(s *script, times int, pause time.Duration) {
		for range times {
			s.now += pause
			s.call(history.Op{Kind: history.Deliver, Entries: []history.Entry{job}})
		}
	}
	const timeout = history.AckTimeout
	for i, c := range []struct {
		want    string
		play    func(*script)
		letters []history.Entry
	}{
		{"", func(s *script) { deliver(s, 2, timeout); s.make(history.Ack, "a", 1) }, nil},
		{"", func(s *script) { deliver(s, 3, timeout) }, []history.Entry{letter}},
		{"", func(s *script) { deliver(s, 1, timeout); s.doubt(s.make(history.Ack, "a", 0), history.Unknown) }, nil},
		{"lost", func(s *script) { deliver(s, 1, timeout); s.make(history.Ack, "a", 0) }, nil},
		{"duplicate", func(*script) {}, []history.Entry{letter, letter}},
		{"duplicate", func(s *script) { s.make(history.Ack, "a", 1) }, []history.Entry{letter}},
		{"needless dead letter", func(*script) {}, []history.Entry{{ID: job.ID, Job: "a", Deliveries: 1, Reason: "fatal"}}},
		{"phantom", func(s *script) { deliver(s, 3, timeout) }, []history.Entry{letter, {Reason: "deleted"}}},
		{"too many deliveries", func(s *script) { deliver(s, 4, timeout) }, []history.Entry{letter}},
		{"early", func(s *script) { deliver(s, 1, 0); deliver(s, 2, timeout) }, []history.Entry{letter}},
		{"early", func(s *script) { deliver(s, 3, timeout/2) }, []history.Entry{letter}},
		{"delivered after its ack", func(s *script) { s.make(history.Ack, "a", 1); deliver(s, 1, timeout) }, nil},
	} {
		s := &script{History: history.New(3), key: history.Key{Name: "k", Type: history.Queue}}
		s.call(history.Op{Kind: history.Append, Job: "a", Delay: timeout / 4})
		c.play(s)
		s.call(history.Op{Kind: history.Moved, Final: true, Entries: c.letters})
		if check.History(s.History, time.Minute); kinds(s.History) != c.want {
			t.Errorf("case %d: got %v, want %q", i, s.Anomalies, c.want)
		}
	}
}
