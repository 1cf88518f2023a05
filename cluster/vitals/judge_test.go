package vitals

import (
	"strings"
	"testing"
	"time"

	"quorill/cluster/member"
)

const ms = time.Millisecond

// node returns a healthy follower of n1, with changes.
func node(id member.ID, changes ...func(*Reading)) Reading {
	r := Reading{
		member.Report{ID: id, Role: "follower", Leader: "n1", Term: 2, LastIndex: 10, CommitIndex: 10, AppliedIndex: 10},
		Vitals{Measured: true, Sync: 2 * ms, WakeDelay: ms, RoundTrip: ms},
	}
	for _, change := range changes {
		change(&r)
	}
	return r
}

func slowDisk(r *Reading)   { r.Vitals.Sync, r.Vitals.Slow = 100*ms, SlowDisk }
func hung(r *Reading)       { r.Vitals.PendingSync = 3 * time.Second }
func unmeasured(r *Reading) { r.Vitals = Vitals{} }
func behind(r *Reading)     { r.LastIndex = 5 }
func ahead(r *Reading)      { r.LastIndex = 11 }
func draining(r *Reading)   { r.Draining = true }
func laterTerm(r *Reading)  { r.Term++ }
func leading(r *Reading)    { r.Role = "leader" }

func TestCompare(t *testing.T) {
	healthy := node("n2").Vitals
	for name, test := range map[string]struct {
		own, other Vitals
		want       Cause
	}{
		"a slow disk":              {Vitals{Sync: 100 * ms}, healthy, SlowDisk},
		"slower, but fast enough":  {Vitals{Sync: 30 * ms}, healthy, ""},
		"both disks slow":          {Vitals{Sync: 250 * ms}, Vitals{Measured: true, Sync: 100 * ms}, ""},
		"the other's sync is late": {Vitals{Sync: 250 * ms}, Vitals{Measured: true, PendingSync: 100 * ms}, ""},
		"starved":                  {Vitals{WakeDelay: 70 * ms, Sync: 90 * ms}, healthy, Starved},
		"busy with its own work":   {Vitals{WakeDelay: 70 * ms, RoundTrip: 70 * ms, CPUBusy: true}, healthy, ""},
		"slow links":               {Vitals{RoundTrip: 100 * ms}, healthy, SlowLinks},
		"links that it fills":      {Vitals{RoundTrip: 100 * ms, LinksBusy: true}, healthy, ""},
		"the other has no links":   {Vitals{RoundTrip: 100 * ms}, Vitals{Measured: true}, ""},
		"an older build":           {Vitals{Sync: 100 * ms}, Vitals{}, ""},
	} {
		if got := compare(test.own, test.other); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAVerdictIgnoresBriefChanges(t *testing.T) {
	start := time.Now()
	v := verdict{agreedAt: start}
	for _, step := range []struct {
		at             time.Duration
		observed, want Cause
	}{
		{1900 * ms, SlowDisk, ""}, {2000 * ms, "", ""}, {3900 * ms, SlowDisk, ""}, {4000 * ms, SlowDisk, SlowDisk},
		{6900 * ms, "", SlowDisk}, {7000 * ms, Starved, Starved}, {9900 * ms, "", Starved}, {10000 * ms, "", ""},
	} {
		v = v.after(step.observed, start.Add(step.at))
		if v.cause != step.want {
			t.Fatalf("at %v: got %q, want %q", step.at, v.cause, step.want)
		}
	}
}

func TestSuccessor(t *testing.T) {
	for name, test := range map[string]struct {
		own    Reading
		voters []Reading
		want   member.ID
	}{
		"a healthy leader":          {node("n1"), []Reading{node("n2"), node("n3")}, ""},
		"a slow leader":             {node("n1", slowDisk), []Reading{node("n2"), node("n3", ahead)}, "n3"},
		"a hung leader":             {node("n1", hung), []Reading{node("n2", ahead), node("n3")}, "n2"},
		"no followers":              {node("n1", hung), nil, ""},
		"a follower is down":        {node("n1", hung), []Reading{node("n2")}, ""},
		"a follower is behind":      {node("n1", slowDisk), []Reading{node("n2"), node("n3", behind)}, ""},
		"a follower is stopping":    {node("n1", slowDisk), []Reading{node("n2"), node("n3", draining)}, ""},
		"a follower is slow too":    {node("n1", slowDisk), []Reading{node("n2"), node("n3", slowDisk)}, ""},
		"a follower is hung too":    {node("n1", hung), []Reading{node("n2"), node("n3", hung)}, ""},
		"slow is better than hung":  {node("n1", hung), []Reading{node("n2", ahead), node("n3", slowDisk)}, "n2"},
		"already deposed":           {node("n1", hung), []Reading{node("n2", laterTerm), node("n3", laterTerm)}, ""},
		"slow, beside older builds": {node("n1", slowDisk), []Reading{node("n2", unmeasured), node("n3", unmeasured)}, ""},
		"hung, beside older builds": {node("n1", hung), []Reading{node("n2", unmeasured, ahead), node("n3", unmeasured)}, "n2"},
	} {
		if got, _ := successor(test.own, test.voters, 2, 10); got.ID != test.want {
			t.Errorf("%s: got %q, want %q", name, got.ID, test.want)
		}
	}
}

func TestMayStand(t *testing.T) {
	for name, test := range map[string]struct {
		own, other Reading
		leaderless time.Duration
		want       bool
	}{
		"a healthy node":            {node("n2"), node("n3"), 0, true},
		"another can win":           {node("n2", slowDisk), node("n3"), time.Second, false},
		"the other has not won":     {node("n2", slowDisk), node("n3"), maxStandDelay, true},
		"the other is behind":       {node("n2", slowDisk), node("n3", behind), time.Second, true},
		"the other may have caught": {node("n2", slowDisk), node("n3", behind), 0, false},
		"the other is slow too":     {node("n2", slowDisk), node("n3", slowDisk), time.Second, true},
	} {
		if got := mayStand(test.own, []Reading{test.other}, test.leaderless); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestStall(t *testing.T) {
	committing := func(r *Reading) { r.LastIndex, r.CommitIndex, r.AppliedIndex = 12, 11, 11 }
	applying := func(r *Reading) { r.AppliedIndex = 9 }
	for name, test := range map[string]struct {
		first, second Reading
		want          string
	}{
		"idle":             {node("n1"), node("n1"), ""},
		"just woken":       {node("n1"), node("n1", ahead), ""},
		"busy":             {node("n1", ahead), node("n1", committing), ""},
		"a new term":       {node("n1", ahead), node("n1", ahead, laterTerm), ""},
		"no leader":        {node("n1", ahead), Reading{}, ""},
		"not committing":   {node("n1", ahead), node("n1", ahead), "the commit index of the leader, n1, has been stuck at 10 for 5s"},
		"not applying":     {node("n1", applying), node("n1", applying), "the applied index of the leader, n1, has been stuck at 9 for 5s"},
		"in a long script": {node("n1", applying), node("n1", applying, func(r *Reading) { r.Vitals.LongWork++ }), ""},
		"hung before that": {node("n1"), node("n1", hung), "stuck at 10 for 3s; n1: a sync of its log has not returned for 3s"},
	} {
		start := time.Now()
		now := start.Add(5 * time.Second)
		got := stall{}.after(test.first, start).after(test.second, now).explain([]Reading{test.second}, now)
		if !strings.HasSuffix(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestNewestLeaderPassesOverADeposedOne(t *testing.T) {
	if got := NewestLeader([]Reading{node("n1", leading), node("n2", leading, laterTerm), node("n3", laterTerm)}); got.ID != "n2" {
		t.Fatalf("got %q", got.ID)
	}
}

func TestStoppedWritesResumeOnlyOnceAllThatWaitedIsApplied(t *testing.T) {
	reading := func(applied, last uint64) (r Reading) {
		r.Role, r.Term = "leader", 1
		r.CommitIndex, r.AppliedIndex, r.LastIndex = applied, applied, last
		return r
	}
	start := time.Now()
	var s stall
	for second, step := range []struct {
		applied, last uint64
		stopped       bool
	}{{10, 11, false}, {10, 12, false}, {10, 12, true}, {11, 13, true}, {12, 14, true}, {13, 15, false}} {
		now := start.Add(time.Duration(second) * time.Second)
		s = s.after(reading(step.applied, step.last), now)
		if reason := s.explain(nil, now); (reason != "") != step.stopped {
			t.Errorf("after %d s the reason is %q", second, reason)
		}
	}
}
