package check_test

import (
	"testing"

	"quorill/jepsen/history"
)

var queue = history.Key{Name: "k", Type: history.Queue}

func (s *script) enqueue(n int) *history.Op { return s.make(history.Append, s.entry(n).Job, 0) }

// work delivers jobs in one reply, a timeout after the last call.
func (s *script) work(death history.Death, jobs ...int) *history.Op {
	s.now += history.AckTimeout + 2
	return s.call(history.Op{Kind: history.Deliver, Count: 10, Death: death}, jobs...)
}

// deadLetters ends a queue's history with these jobs as dead letters.
func (s *script) deadLetters(jobs ...int) *history.Op {
	op := s.call(history.Op{Kind: history.Moved, Final: true}, jobs...)
	for i := range op.Entries {
		op.Entries[i].Reason, op.Entries[i].Deliveries = "max-deliveries", history.MaxDeliveries
	}
	return op
}

func TestAGoodJobBecomesADeadLetterOnlyWithCause(t *testing.T) {
	const bad, good = 0, 1
	// begin has the good job lose its first delivery to the poison, which then dies alone.
	begin := func(s *script) {
		s.enqueue(bad).Poison = true
		s.enqueue(good)
		s.work(history.Poisoned, bad, good)
		s.work(history.Poisoned, bad)
		s.work(history.Poisoned, bad)
	}
	ack := func(s *script, counted int) { s.make(history.Ack, s.entry(good).Job, counted) }
	dieTogether := func(s *script) {
		for range history.MaxDeliveries {
			s.work(history.Poisoned, bad, good)
		}
		s.deadLetters(bad, good)
	}
	checkStories(t, queue, []story{
		{"it comes back alone", "", func(s *script) { begin(s); s.work("", good); ack(s, 1); s.deadLetters(bad) }},
		{"it dies with the poison", "good job condemned, redelivered in a batch", func(s *script) {
			s.enqueue(bad).Poison = true
			s.enqueue(good)
			dieTogether(s)
		}},
		{"it came before the upgrade", "", func(s *script) {
			s.enqueue(bad).Poison = true
			s.enqueue(good)
			s.upgrade()
			dieTogether(s)
		}},
		{"it comes back beside a new job", "redelivered in a batch", func(s *script) {
			s.enqueue(good)
			s.work(history.Crashed, good)
			s.enqueue(2)
			s.work("", good, 2)
			ack(s, 1)
			s.make(history.Ack, s.entry(2).Job, 1)
			s.deadLetters()
		}},
		{"a crash and a late ack", "", func(s *script) {
			begin(s)
			s.work(history.Crashed, good)
			s.work("", good)
			s.now += history.AckTimeout
			ack(s, 0)
			s.deadLetters(bad, good)
		}},
		{"a crash and a timely ack", "needless dead letter", func(s *script) {
			begin(s)
			s.work(history.Crashed, good)
			s.work("", good)
			ack(s, 0)
			s.deadLetters(bad, good)
		}},
		{"two lost replies", "", func(s *script) {
			begin(s)
			s.doubt(s.work(""), history.Unknown)
			s.doubt(s.work(""), history.Unknown)
			s.deadLetters(bad, good)
		}},
		{"one lost reply for two deliveries", "delivered to nobody", func(s *script) {
			begin(s)
			s.doubt(s.work(""), history.Unknown)
			s.deadLetters(bad, good)
		}},
	})
}

func TestHistoryReadsKeepToTheLimit(t *testing.T) {
	reread := func(times, counted int) func(*script) {
		return func(s *script) {
			s.enqueue(0).Poison = true
			s.work("", 0)
			for range times {
				s.take(history.Redeliver, 0)
			}
			s.deadLetters(0).Entries[0].Deliveries = counted
		}
	}
	checkStories(t, queue, []story{
		{"up to it", "", reread(2, 3)},
		{"a reply past it", "too many deliveries", reread(3, 3)},
		{"a count past it", "too many deliveries", reread(2, 4)},
		{"past it before the upgrade", "", func(s *script) { reread(3, 4)(s); s.upgrade() }},
	})
}
