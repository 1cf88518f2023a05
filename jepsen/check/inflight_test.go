package check_test

import (
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

// block begins a blocking call on the first node. It has no reply unless the script gives it one.
func (s *script) block(kind history.Kind) *history.Op {
	return s.doubt(s.call(history.Op{Kind: kind, Consumer: "waiter", Count: 1, Block: time.Minute}), history.Unknown)
}

// drop ends calls now, as a hang-up or a kill does.
func (s *script) drop(ops ...*history.Op) {
	s.now++
	for _, op := range ops {
		op.End = s.now
	}
}

// freeze stops a node while meanwhile runs.
func (s *script) freeze(node int, meanwhile func()) {
	s.now++
	start := s.now
	meanwhile()
	s.now++
	s.Downtimes = append(s.Downtimes, history.Downtime{Node: node, Start: start, End: s.now})
}

func (s *script) upgrade() {
	s.now++
	s.OldRulesUntil = s.now
}

// A scene has add make one job, which then goes to a waiter that is never told.
var scenes = []struct {
	name    string
	excused bool
	play    func(s *script, kind history.Kind, add func())
}{
	{"hang-up after the job", true, func(s *script, kind history.Kind, add func()) { w := s.block(kind); add(); s.drop(w) }},
	{"hang-up before the job", false, func(s *script, kind history.Kind, add func()) { s.drop(s.block(kind)); add() }},
	{"a call after the job", true, func(s *script, kind history.Kind, add func()) { add(); s.drop(s.block(kind)) }},
	{"freeze after the job", true, func(s *script, kind history.Kind, add func()) {
		w := s.block(kind)
		add()
		s.freeze(0, func() { s.drop(w) })
	}},
	{"freeze before the job, and no thaw in time", false, func(s *script, kind history.Kind, add func()) {
		w := s.block(kind)
		s.freeze(0, func() { add(); s.drop(w) })
	}},
	{"freeze before the job, and a thaw in time", true, func(s *script, kind history.Kind, add func()) {
		w := s.block(kind)
		s.freeze(0, add)
		s.drop(w)
	}},
	{"freeze of another node", true, func(s *script, kind history.Kind, add func()) {
		w := s.block(kind)
		s.freeze(1, func() { add(); s.drop(w) })
	}},
	{"freeze for the whole call", false, func(s *script, kind history.Kind, add func()) {
		add()
		s.freeze(0, func() { s.drop(s.block(kind)) })
	}},
	{"hang-up before the upgrade", true, func(s *script, kind history.Kind, add func()) { s.drop(s.block(kind)); s.upgrade(); add() }},
	{"hang-up after the upgrade", false, func(s *script, kind history.Kind, add func()) { s.upgrade(); s.drop(s.block(kind)); add() }},
}

func TestOnlyAReplyInFlightExcusesAJob(t *testing.T) {
	list := history.Key{Name: "k", Type: history.List}
	for _, c := range []struct {
		key     history.Key
		kind    history.Kind
		anomaly string
		counted check.InFlight
		add     func(*script)
		end     func(*script)
	}{
		{list, history.Pop, "lost", check.InFlight{LostJobs: 1}, func(s *script) { s.push("a") }, func(s *script) { s.end(nil) }},
		{list, history.Move, "lost", check.InFlight{Deliveries: 1}, func(s *script) { s.push("a") }, func(s *script) { s.end(nil, "a") }},
		{grouped, history.Deliver, "delivered to nobody", check.InFlight{Deliveries: 1}, func(s *script) { s.append(0) }, func(s *script) {
			s.take(history.ClaimAny, 0)
			s.ack(0)
			s.finish(0)
		}},
		{queue, history.Deliver, "delivered to nobody", check.InFlight{Deliveries: 1}, func(s *script) { s.enqueue(0).Poison = true }, func(s *script) {
			s.work("", 0)
			s.work("", 0)
			s.deadLetters(0)
		}},
	} {
		for _, scene := range scenes {
			s := &script{History: history.New(3), key: c.key}
			scene.play(s, c.kind, func() { c.add(s) })
			c.end(s)
			want, wantCounted := c.anomaly, check.InFlight{}
			if scene.excused {
				want, wantCounted = "", c.counted
			}
			result := check.History(s.History, time.Minute)
			if kinds(s.History) != want || result.InFlight != wantCounted && s.OldRulesUntil == 0 {
				t.Errorf("%s, %s: got %v and %v, want %q and %v", c.kind, scene.name, s.Anomalies, result.InFlight, want, wantCounted)
			}
		}
	}
}

// A story is a history, and the kinds of anomaly in it.
type story struct {
	name, want string
	play       func(*script)
}

func checkStories(t *testing.T, key history.Key, stories []story) {
	t.Helper()
	for _, c := range stories {
		s := &script{History: history.New(3), key: key}
		c.play(s)
		check.History(s.History, time.Minute)
		if kinds(s.History) != c.want {
			t.Errorf("%s: got %v, want %q", c.name, s.Anomalies, c.want)
		}
	}
}

func TestEachLostJobNeedsAPopOfItsOwn(t *testing.T) {
	checkStories(t, history.Key{Name: "k", Type: history.List}, []story{
		{"one pop for two jobs", "lost", func(s *script) { s.push("a", "b"); s.block(history.Pop); s.end(nil) }},
		{"two pops, of which one left early", "lost", func(s *script) {
			s.block(history.Pop)
			s.push("a", "b")
			s.block(history.Pop)
			s.end(nil)
		}},
		{"the first pop to end is needed for the later job", "", func(s *script) {
			running, frozen := s.block(history.Pop), s.block(history.Pop)
			frozen.Node = 1
			s.AddFault(history.Fault{Impact: history.Impact{Nodes: 2}})
			s.push("a")
			s.freeze(1, func() { s.push("b"); s.drop(running); s.drop(frozen) })
			s.end(nil)
		}},
	})
}

func TestAPendingEntryNeedsALostReplyToItsOwner(t *testing.T) {
	pendingFor := func(owner string) func(*script) {
		return func(s *script) {
			s.append(0)
			s.block(history.Deliver)
			s.call(history.Op{Kind: history.Pending, Count: 9, Entries: []history.Entry{{ID: s.entry(0).ID, Owner: owner, Deliveries: 1}}})
			s.take(history.ClaimAny, 0)
			s.ack(0)
			s.finish(0)
		}
	}
	checkStories(t, long(grouped), []story{
		{"the reader that had no reply", "", pendingFor("waiter")},
		{"another reader", "delivered to nobody", pendingFor("other")},
	})
}
