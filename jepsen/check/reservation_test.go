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

func TestAWaiterIsNoExcuseForAPopThatFindsNothing(t *testing.T) {
	checkStories(t, history.Key{Name: "k", Type: history.List}, []story{
		{"one waiter, one job", "reordered", func(s *script) {
			s.hungUp(history.Pop)
			s.push("a")
			s.see(history.Pop).Block = time.Nanosecond
			s.end([]string{"a"})
		}},
	})
}

func TestAReadLeavesOnlyEntriesThatCanBeReserved(t *testing.T) {
	// leave has a read of COUNT 9 get the first of two entries, or none, beside one waiter.
	leave := func(block time.Duration, got, left []int) func(*script) {
		return func(s *script) {
			s.hungUp(history.Deliver)
			s.append(0, 1)
			read := s.take(history.Deliver, got...)
			read.Count, read.Block = 9, block
			s.take(history.Deliver, left...)
			s.ack(0)
			s.ack(1)
			s.finish(0, 1)
		}
	}
	checkStories(t, grouped, []story{
		{"one is left", "", leave(time.Nanosecond, []int{0}, []int{1})},
		{"one is left by a read that does not block", "not linearizable, withheld", leave(0, []int{0}, []int{1})},
		{"both are left", "not linearizable, withheld", leave(time.Nanosecond, nil, []int{0, 1})},
		{"the first is skipped", "not linearizable, withheld", leave(time.Nanosecond, []int{1}, []int{0})},
		{"a read whose reply was lost leaves one", "", func(s *script) {
			s.hungUp(history.Deliver)
			s.append(0, 1)
			read := s.doubt(s.take(history.Deliver), history.Unknown)
			read.Count, read.Block = 9, time.Nanosecond
			s.take(history.Deliver, 1)
			s.take(history.ClaimAny, 0, 1)
			s.ack(0)
			s.ack(1)
			s.finish(0, 1)
		}},
	})
}
