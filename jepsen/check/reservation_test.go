package check_test

import (
	"testing"
	"time"

	"quorill/jepsen/history"
)

// hungUp is a waiter that has left, with no fault about.
func (s *script) hungUp(kind history.Kind) {
	op := s.call(history.Op{Kind: kind, Consumer: "waiter", Count: 1, Block: time.Minute})
	op.Outcome, op.Cause = history.Unknown, history.HungUp
}

func TestAPopFindsNothingOnlyWhileEveryJobCanBeReserved(t *testing.T) {
	a, ab := []string{"a"}, []string{"a", "b"}
	checkStories(t, history.Key{Name: "k", Use: history.List}, []story{
		{"one waiter, one job", "", func(s *script) { s.hungUp(history.Pop); s.push("a"); s.see(history.Pop); s.end(a) }},
		{"one waiter, two jobs", "reordered", func(s *script) { s.hungUp(history.Pop); s.push("a", "b"); s.see(history.Pop); s.end(ab) }},
		{"a waiter that comes later", "reordered", func(s *script) {
			s.push("a", "b")
			s.see(history.Pop)
			s.hungUp(history.Pop)
			s.hungUp(history.Pop)
			s.end(ab)
		}},
		{"a waiter that left long ago", "reordered", func(s *script) {
			s.hungUp(history.Pop)
			s.push("a")
			s.now += 3 * time.Second
			s.see(history.Pop)
			s.end(a)
		}},
		{"a waiter that got another job", "reordered", func(s *script) {
			waiter := s.see(history.Pop, "a")
			waiter.Block = time.Minute
			s.push("a", "b")
			s.see(history.Pop)
			s.drop(waiter)
			s.end(ab[1:])
		}},
		{"a read shows reserved jobs", "reordered", func(s *script) { s.hungUp(history.Pop); s.push("a"); s.see(history.Peek); s.end(a) }},
		{"jobs leave in order", "reordered", func(s *script) { s.hungUp(history.Pop); s.push("a", "b"); s.see(history.Pop, "b"); s.end(a) }},
	})
}

func TestAReadLeavesOnlyEntriesThatCanBeReserved(t *testing.T) {
	// leave has a read of COUNT 9 get the first of two entries, or none, beside one waiter.
	leave := func(got, left []int) func(*script) {
		return func(s *script) {
			s.hungUp(history.Deliver)
			s.append(0, 1)
			s.take(history.Deliver, got...).Count = 9
			s.take(history.Deliver, left...)
			s.ack(0)
			s.ack(1)
			s.finish(0, 1)
		}
	}
	checkStories(t, grouped, []story{
		{"one is left", "", leave([]int{0}, []int{1})},
		{"both are left", "not linearizable, withheld", leave(nil, []int{0, 1})},
		{"the first is skipped", "not linearizable, withheld", leave([]int{1}, []int{0})},
		{"a read whose reply was lost leaves one", "", func(s *script) {
			s.hungUp(history.Deliver)
			s.append(0, 1)
			s.doubt(s.take(history.Deliver), history.Unknown).Count = 9
			s.take(history.Deliver, 1)
			s.take(history.ClaimAny, 0, 1)
			s.ack(0)
			s.ack(1)
			s.finish(0, 1)
		}},
	})
}
