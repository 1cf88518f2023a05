package check_test

import (
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

func (s *script) make(kind history.Kind, job string, number int) *history.Op {
	return s.call(history.Op{Kind: kind, Job: job, Number: number, Length: number})
}

func (s *script) see(kind history.Kind, jobs ...string) *history.Op {
	return s.call(history.Op{Kind: kind, Jobs: jobs, Final: kind == history.Contents || kind == history.Moved})
}

func (s *script) push(jobs ...string) {
	for _, job := range jobs {
		s.make(history.Push, job, 0)
	}
}

func (s *script) end(left []string, moved ...string) {
	s.see(history.Contents, left...)
	s.see(history.Moved, moved...)
}

// listen has a subscriber hear these jobs, of those that are published during it.
func (s *script) listen(published []string, received ...string) *history.Op {
	op := s.see(history.Listen, received...)
	for _, job := range published {
		s.make(history.Publish, job, 1)
	}
	s.now += 2
	op.Subscribed, op.Left, op.End = op.End, s.now-1, s.now
	return op
}

func TestEachAnomalyOfListsTransactionsAndMessagesIsFound(t *testing.T) {
	const list, counter, channel = history.List, history.Counter, history.Channel
	ab := []string{"a", "b"}
	swap := func(s *script, watch *history.Op) {
		op := s.make(history.Swap, "x", 0)
		op.Aborted, op.Watched = true, watch
	}
	for i, c := range []struct {
		use  history.KeyType
		want string
		play func(*script)
	}{
		{list, "", func(s *script) { s.push("a", "b"); s.see(history.Move, "a"); s.end(ab[1:], "a") }},
		{list, "", func(s *script) { s.push("a"); s.doubt(s.see(history.Pop), history.Unknown); s.end(nil) }},
		{list, "lost", func(s *script) { s.push("a"); s.doubt(s.see(history.Move), history.Unknown); s.end(nil) }},
		{list, "lost", func(s *script) { s.push("a"); s.see(history.Move, "a"); s.end(nil) }},
		{list, "lost", func(s *script) { s.push("a"); s.end(nil, "a") }},
		{list, "duplicate", func(s *script) { s.push("a"); s.see(history.Pop, "a"); s.see(history.Pop, "a"); s.end(nil) }},
		{list, "reordered", func(s *script) { s.push("a", "b"); s.see(history.Pop, "b"); s.end(ab[:1]) }},
		{list, "reordered", func(s *script) { s.push("a"); s.see(history.Pop); s.end(ab[:1]) }},
		{list, "stale read", func(s *script) { s.push("a"); s.see(history.Pop, "a"); s.see(history.Peek, "a"); s.end(nil) }},
		{list, "failed but applied", func(s *script) { s.doubt(s.make(history.Push, "a", 0), history.Failed); s.end(ab[:1]) }},
		{list, "phantom", func(s *script) { s.end(ab) }},

		{counter, "", func(s *script) {
			watch := s.make(history.Watch, "", 0)
			s.make(history.Increment, "a", 1)
			swap(s, watch)
			s.see(history.Contents, "a")
		}},
		{counter, "needless abort", func(s *script) {
			swap(s, s.make(history.Watch, "", 0))
			s.make(history.Increment, "a", 1)
			s.see(history.Contents, "a")
		}},
		{counter, "not atomic", func(s *script) { s.make(history.Increment, "a", 1).Length = 0; s.see(history.Contents, "a") }},
		{counter, "lost", func(s *script) { s.make(history.Increment, "a", 1); s.see(history.Contents) }},
		{counter, "stale read", func(s *script) {
			s.make(history.Increment, "a", 1)
			s.make(history.Audit, "", 0)
			s.see(history.Contents, "a")
		}},

		{channel, "", func(s *script) { s.listen(ab, "a", "b") }},
		{channel, "", func(s *script) { s.doubt(s.listen(ab, "a"), history.Unknown).Left = 0 }},
		{channel, "gap", func(s *script) { s.doubt(s.listen(ab, "b"), history.Unknown).Left = 0 }},
		{channel, "gap", func(s *script) { s.listen(ab, "a") }},
		{channel, "duplicate", func(s *script) { s.listen(ab, "a", "a", "b") }},
		{channel, "reordered", func(s *script) { s.listen(ab, "b", "a") }},
		{channel, "old message", func(s *script) { s.make(history.Publish, "a", 0); s.listen(nil, "a") }},
		{channel, "wrong count", func(s *script) { s.make(history.Publish, "a", 1) }},
	} {
		s := &script{History: history.New(3), key: history.Key{Name: "k", Type: c.use}}
		c.play(s)
		if check.History(s.History, time.Minute); kinds(s.History) != c.want {
			t.Errorf("case %d: got %v, want %q", i, s.Anomalies, c.want)
		}
	}
}
