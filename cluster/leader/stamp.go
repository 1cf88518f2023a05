package leader

import (
	"cmp"
	"slices"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/command"
)

const (
	clockSampleLife = 2 * probeInterval
	// Clocks this close to each other agree.
	clockTolerance = time.Second
	// Two clocks are taken to drift apart by at most one part in so many.
	driftShare = 10_000
)

// stamp fills in all that the state machine may know of the world outside the log.
func (r *Reign) stamp(e fsm.Entry) fsm.Entry {
	e.TimeMicros, e.DiskShort = r.NowMicros(), r.DiskShort()
	supported := uint64(fsm.BehaviourVersion)
	r.probes.mu.Lock()
	for _, p := range r.probes.probers {
		if !p.last.fresh() {
			supported = 0 // it may come back as any build
			continue
		}
		supported = min(supported, p.last.Behaviour)
		e.DiskShort = e.DiskShort || p.member.Voter && p.last.DiskShort
	}
	r.probes.mu.Unlock()
	progress := r.Machine.Progress()
	e.Behaviour = max(1, progress.Behaviour, supported)
	if progress.Behaviour >= command.SafeDelivery {
		e.Skipped, e.AppliedIndex = progress.Skipped, progress.Index
	}
	return e
}

// awaitFounders gives the members of a new cluster a moment to say which behaviour
// they support, so that it does not start at the oldest.
func (r *Reign) awaitFounders() {
	for r.Machine.Progress().Index == 0 && r.stamp(fsm.Entry{}).Behaviour < fsm.BehaviourVersion &&
		time.Since(r.began) < probeTimeout && watch.Pause(r.ctx, redialPause/10) {
	}
}

// NowMicros returns the cluster's time.
func (r *Reign) NowMicros() int64 {
	r.probes.mu.Lock()
	defer r.probes.mu.Unlock()
	return r.readClocks()
}

// readClocks returns the median of the voters' clocks, so that one wrong clock,
// even the leader's, has no effect. The caller holds probes.mu.
func (r *Reign) readClocks() int64 {
	ps, own := &r.probes, r.Now().UnixMicro()
	clocks := append(make([]int64, 0, 8), own)
	var newest time.Time
	for _, p := range ps.probers {
		if p.member.Voter && p.last.answeredAt.After(newest) {
			newest = p.last.answeredAt
		}
	}
	for _, p := range ps.probers {
		// A voter that has fallen silent may have had its clock put right since. Age is
		// measured from the newest answer, so a leader that was frozen is not left alone.
		if p.member.Voter && p.last.ID != "" && newest.Sub(p.last.answeredAt) < clockSampleLife {
			clocks = append(clocks, p.last.clockNear(own))
		}
	}
	// The last stamp ages on a quiet cluster, until a slow clock is the nearer to it.
	reference := cmp.Or(r.Machine.Progress().TimeMicros, own)
	if !ps.agreedAt.IsZero() {
		reference = ps.agreedMicros + time.Since(ps.agreedAt).Microseconds()
	}
	now := median(clocks, reference)
	disagrees := func(clock int64) bool { return max(clock-now, now-clock) > clockTolerance.Microseconds() }
	if len(slices.DeleteFunc(clocks, disagrees)) >= member.Of(r.Raft).Quorum() {
		ps.agreedMicros, ps.agreedAt = now, time.Now()
	}
	return now
}

// boundClock knows that the member read its clock between question and answer. Unless
// that clock has been set since, the earlier bounds hold too. Without them, each slow answer
// would move the time of a leader whose own clock is wrong, and a timer could fire early.
func (s sample) boundClock(before sample) sample {
	s.earliestMicros, s.latestMicros = s.ClockMicros, s.ClockMicros+s.answeredAt.Sub(s.askedAt).Microseconds()
	if before.ID != "" {
		age := s.answeredAt.Sub(before.answeredAt).Microseconds()
		drift := 1 + age/driftShare
		earliest, latest := max(s.earliestMicros, before.earliestMicros+age-drift), min(s.latestMicros, before.latestMicros+age+drift)
		if earliest <= latest {
			s.earliestMicros, s.latestMicros = earliest, latest
		}
	}
	return s
}

// clockNear returns the member's present time. Of those that the bounds allow, it takes
// the nearest to own, so that a slow answer does not look like a wrong clock.
func (s sample) clockNear(own int64) int64 {
	age := time.Since(s.answeredAt).Microseconds()
	return min(max(own, s.earliestMicros+age), s.latestMicros+age)
}

// median takes, of two middle values, the nearer to reference.
func median(values []int64, reference int64) int64 {
	slices.Sort(values)
	lower, upper := values[(len(values)-1)/2], values[len(values)/2]
	if reference-lower <= upper-reference {
		return lower
	}
	return upper
}
