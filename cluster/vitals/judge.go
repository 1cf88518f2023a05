package vitals

import (
	"cmp"
	"slices"
	"time"
)

const (
	// hungAfter leaves time for an election well within a command's timeout.
	hungAfter = time.Second

	// A node is much slower than another if a measurement is slowFactor times the other's,
	// and at least slowFloor. Below that, a change of leader would gain too little.
	slowFactor = 4
	slowFloor  = 40 * time.Millisecond
	// A node counts as slow once it has been for slowAfter without a break, and until it
	// has not been for recoveredAfter.
	slowAfter      = 2 * time.Second
	recoveredAfter = 3 * time.Second

	// A slow node never stands for election within minStandDelay of losing the leader, since the
	// others' readings may be out of date until then. After maxStandDelay it stands whatever they say.
	minStandDelay = 2 * pollInterval
	maxStandDelay = 2 * time.Second
)

func muchLonger(a, b time.Duration) bool { return a >= slowFloor && a >= slowFactor*b }

// compare returns what makes own much slower than other, if anything does.
func compare(own, other Vitals) Cause {
	switch {
	case !other.Measured || other.Hung():
		return ""
	// Starvation comes first, as it lengthens the other measurements too.
	case !own.CPUBusy && muchLonger(own.WakeDelay, other.WakeDelay):
		return Starved
	case muchLonger(own.Sync, max(other.Sync, other.PendingSync)):
		return SlowDisk
	case !own.CPUBusy && !own.LinksBusy && other.RoundTrip > 0 && muchLonger(own.RoundTrip, other.RoundTrip):
		return SlowLinks
	}
	return ""
}

// slowness returns what makes own much slower than any of the other voters.
func slowness(own Vitals, voters []Reading) Cause {
	var cause Cause
	for _, other := range voters {
		cause = cmp.Or(cause, compare(own, other.Vitals))
	}
	return cause
}

// disksDiffer reports whether own's disk seems much slower or much faster than another voter's.
func disksDiffer(own Vitals, voters []Reading) bool {
	return slices.ContainsFunc(voters, func(other Reading) bool {
		return other.Vitals.Measured && (muchLonger(own.Sync, other.Vitals.Sync) || muchLonger(other.Vitals.Sync, own.Sync))
	})
}

// A verdict says whether this node is slow, and why. It changes only once the measurements have
// disagreed with it for some time, so that it ignores brief changes.
type verdict struct {
	cause Cause
	// agreedAt is the last time that an observation agreed with it.
	agreedAt time.Time
}

// after returns the verdict once observed has been seen at now.
func (v verdict) after(observed Cause, now time.Time) verdict {
	wait := slowAfter
	if v.cause != "" {
		wait = recoveredAfter
	}
	agrees := (observed == "") == (v.cause == "")
	if agrees || now.Sub(v.agreedAt) >= wait {
		return verdict{observed, now}
	}
	return v
}

// successor returns the voter that the leader own should hand over to. There is one only if
// the leader is hung or slow, and a majority without it is better, follows it and is up to date:
// otherwise every commit would wait for a slow node, whoever led.
func successor(own Reading, voters []Reading, quorum int, recentCommit uint64) (best Reading, found bool) {
	if own.Vitals.Healthy() {
		return Reading{}, false
	}
	eligible := slices.DeleteFunc(slices.Clone(voters), func(other Reading) bool {
		follows := other.Leader == own.ID && other.Term == own.Term && other.LastIndex >= recentCommit
		return !follows || other.Draining || !better(other.Vitals, own.Vitals)
	})
	if len(eligible) < quorum {
		return Reading{}, false
	}
	// The others vote only for a log that is at least as long as theirs.
	return slices.MaxFunc(eligible, func(a, b Reading) int { return cmp.Compare(a.LastIndex, b.LastIndex) }), true
}

// better reports whether other would serve better than own, which is hung or slow.
func better(other, own Vitals) bool {
	if own.Hung() {
		return !other.Hung()
	}
	return other.Healthy() && compare(own, other) != ""
}

// mayStand reports whether own should seek election, given how long it has had no leader. A slow
// node holds back while a healthy voter with as long a log could stand instead.
func mayStand(own Reading, voters []Reading, leaderless time.Duration) bool {
	switch {
	case own.Vitals.Healthy() || leaderless >= maxStandDelay:
		return true
	case leaderless < minStandDelay:
		return false
	}
	return !slices.ContainsFunc(voters, func(other Reading) bool {
		return other.Role != "leader" && other.LastIndex >= own.LastIndex && !other.Draining && other.Vitals.Healthy()
	})
}
