package check_test

import (
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

// In these scripts a job's score is the code of its first letter.
func scoreOf(job string) int64 { return int64(job[0]) }

func (s *script) schedule(jobs ...string) (last *history.Op) {
	for _, job := range jobs {
		last = s.call(history.Op{Kind: history.Push, Job: job, Score: scoreOf(job), Number: 1})
	}
	return last
}

func (s *script) seeScored(kind history.Kind, jobs ...string) *history.Op {
	op := s.see(kind, jobs...)
	for _, job := range jobs {
		op.Scores = append(op.Scores, scoreOf(job))
	}
	return op
}

func (s *script) pop(job ...string) *history.Op { return s.seeScored(history.Pop, job...) }

func (s *script) left(jobs ...string) { s.seeScored(history.Contents, jobs...) }

// due reads up to two jobs, with scores up to that of until.
func (s *script) due(until string, jobs ...string) {
	op := s.seeScored(history.Due, jobs...)
	op.Score, op.Count = scoreOf(until), 2
}

func (s *script) remove(job string, removed int) *history.Op {
	return s.call(history.Op{Kind: history.Remove, Job: job, Number: removed})
}

// doubtPushPopPush sends a pipeline that gets no reply.
func (s *script) doubtPushPopPush(first, last string) {
	push := s.doubt(s.schedule(first), history.Unknown)
	pop := s.doubt(s.pop(), history.Unknown)
	pipeline(push, pop)
	pipeline(pop, s.doubt(s.schedule(last), history.Unknown))
}

func TestEachAnomalyOfAScheduleIsFound(t *testing.T) {
	for _, c := range []struct {
		name string
		// want is found by the checks that take one pass. illegal is set if there is no linearization.
		want    string
		illegal bool
		play    func(*script)
	}{
		{"jobs leave by score, and then by name", "", false, func(s *script) {
			s.schedule("c", "a2", "d", "a1", "b")
			s.pop("a1")
			s.due("c", "a2", "b")
			s.remove("a2", 1)
			s.remove("a2", 0)
			s.due("b", "b")
			s.left("b", "c", "d")
		}},
		{"a job is lost with a pop's reply", "", false, func(s *script) {
			s.schedule("a", "b")
			s.doubt(s.pop(), history.Unknown)
			s.left("b")
		}},
		{"a job is lost with a removal's reply", "", false, func(s *script) {
			s.schedule("a")
			s.doubt(s.remove("a", 0), history.Unknown)
			s.left()
		}},
		{"a doubtful job comes late, or never", "", false, func(s *script) {
			s.doubt(s.schedule("a"), history.Unknown)
			s.doubt(s.schedule("b"), history.Unknown)
			s.pop()
			s.left("b")
		}},
		{"a doubtful pipeline pops its own job", "", false, func(s *script) {
			s.schedule("b")
			s.doubtPushPopPush("a", "c")
			s.left("b", "c")
		}},
		{"a doubtful pipeline pops its own job out of turn", "", true, func(s *script) {
			s.schedule("a")
			s.doubtPushPopPush("b", "c")
			s.left("a", "c")
		}},
		{"a job vanishes", "lost", true, func(s *script) { s.schedule("a"); s.left() }},
		{"one lost reply excuses two jobs", "lost", true, func(s *script) {
			s.schedule("a", "b")
			s.doubt(s.pop(), history.Unknown)
			s.left()
		}},
		{"a lost removal excuses another job", "lost", true, func(s *script) {
			s.schedule("a", "b")
			s.doubt(s.remove("a", 0), history.Unknown)
			s.left("a")
		}},
		{"a doubtful job is seen, and vanishes", "lost", true, func(s *script) {
			s.doubt(s.schedule("a"), history.Unknown)
			s.due("a", "a")
			s.left()
		}},
		{"a client that was cut off takes a job", "lost", false, func(s *script) {
			s.drop(s.block(history.Pop))
			s.schedule("a")
			s.left()
		}},
		{"a removal misses a job", "lost", true, func(s *script) { s.schedule("a"); s.remove("a", 0); s.left("a") }},
		{"two pops get one job", "duplicate, reordered", true, func(s *script) {
			s.schedule("a")
			s.pop("a")
			s.pop()
			s.pop("a")
			s.left()
		}},
		{"a popped job is removed", "duplicate", true, func(s *script) { s.schedule("a"); s.pop("a"); s.remove("a", 1); s.left() }},
		{"a push is applied twice", "duplicate", true, func(s *script) { s.schedule("a").Number = 0; s.left("a") }},
		{"a pop skips the lowest score", "reordered", true, func(s *script) { s.schedule("b", "a"); s.pop("b"); s.left("a") }},
		{"a pop finds nothing", "reordered", true, func(s *script) { s.schedule("a"); s.pop(); s.left("a") }},
		{"a read skips a due job", "reordered", true, func(s *script) { s.schedule("a", "b"); s.due("b", "a"); s.left("a", "b") }},
		{"a read is out of order", "reordered", true, func(s *script) { s.schedule("a", "b"); s.left("b", "a") }},
		{"a blocked pop sleeps through a job", "reordered", false, func(s *script) {
			pop := s.pop()
			s.schedule("a")
			s.now += time.Minute
			pop.Block, pop.End = time.Minute, s.now
			s.left("a")
		}},
		{"a blocked pop gives up", "woke early", false, func(s *script) { s.pop().Block = time.Second; s.left() }},
		{"a read gives a job that is not due", "too early", true, func(s *script) { s.schedule("b"); s.due("a", "b"); s.left("b") }},
		{"a read gives a taken job", "stale read", true, func(s *script) { s.schedule("a"); s.pop("a"); s.due("a", "a"); s.left() }},
		{"a score changes", "wrong score", false, func(s *script) { s.schedule("a"); s.pop("a").Scores[0]++; s.left() }},
		{"a refused job is there", "failed but applied", true, func(s *script) { s.doubt(s.schedule("a"), history.Failed); s.left("a") }},
		{"a job comes from nowhere", "phantom", true, func(s *script) { s.left("a") }},
		{"a pop overtakes its pipeline", "", true, func(s *script) { pipeline(s.schedule("a"), s.pop()); s.left("a") }},
		{"a pop skips a job that a read has shown", "", true, func(s *script) {
			s.schedule("b")
			slow := s.schedule("a")
			s.due("a", "a")
			s.pop("b")
			s.drop(slow)
			s.left("a")
		}},
	} {
		for _, isLong := range []bool{true, false} {
			s := &script{History: history.New(3), key: history.Key{Name: "k", Type: history.Schedule, Long: isLong}}
			c.play(s)
			result := check.History(s.History, time.Minute)
			if isLong && kinds(s.History) != c.want {
				t.Errorf("%s: got %v, want %q", c.name, s.Anomalies, c.want)
			}
			if illegal := len(result.Views) > 0; !isLong && illegal != c.illegal {
				t.Errorf("%s: the search found it illegal: %v", c.name, illegal)
			}
		}
	}
}
