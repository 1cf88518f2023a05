package leader

import (
	"cmp"
	"slices"
	"time"

	"quorill/fsm"
)

const (
	// clockSampleLife is how long a voter's last answer counts towards the cluster's time.
	clockSampleLife = 2 * probeInterval
	// clockTolerance is how close two clocks must be to agree.
	clockTolerance = time.Second
	// Two clocks are taken to drift apart by at most one part in driftDivisor.
	driftDivisor = 10_000
)

// A Clock keeps the cluster's time, which is the median of the voters' clocks. So one wrong
// clock, even the leader's own, has no effect on expiry or on timeouts.
type Clock struct {
	scope     *scope
	probes    *probes
	machine   *fsm.Machine
	wallClock func() time.Time

	// agreedMicros is the last time on which a majority's clocks agreed, and agreedAt is when that
	// was by this node's monotonic clock. probes.mu guards both.
	agreedMicros int64
	agreedAt     time.Time
}

// NowMicros returns the cluster's time.
func (c *Clock) NowMicros() int64 {
	c.probes.mu.Lock()
	defer c.probes.mu.Unlock()
	return c.nowMicrosLocked()
}

// nowMicrosLocked returns the cluster's time, and remembers it if a majority agrees with it.
// It also runs after each probe, which keeps that memory recent. The caller holds probes.mu.
func (c *Clock) nowMicrosLocked() int64 {
	ownMicros := c.wallClock().UnixMicro()
	clocks := append(make([]int64, 0, 8), ownMicros)
	clocks = c.appendOtherVoters(clocks, ownMicros)
	nowMicros := median(clocks, c.expectedMicros(ownMicros))

	agreeing := slices.DeleteFunc(clocks, func(micros int64) bool {
		return max(micros-nowMicros, nowMicros-micros) > clockTolerance.Microseconds()
	})
	if len(agreeing) >= c.probes.quorum {
		c.agreedMicros = nowMicros
		c.agreedAt = time.Now()
	}
	return nowMicros
}

// appendOtherVoters adds the present time of each voter that has answered lately. One that has
// fallen silent is left out, since its clock may have been put right meanwhile. Silence is
// measured from the newest answer and not from now, so that a leader that was frozen is not left
// with only its own clock.
func (c *Clock) appendOtherVoters(clocks []int64, ownMicros int64) []int64 {
	var newest time.Time
	for _, p := range c.probes.probers {
		if p.member.Voter && p.last.answeredAt.After(newest) {
			newest = p.last.answeredAt
		}
	}
	for _, p := range c.probes.probers {
		if p.member.Voter && p.last.ID != "" && newest.Sub(p.last.answeredAt) < clockSampleLife {
			clocks = append(clocks, p.last.clockNear(ownMicros))
		}
	}
	return clocks
}

// expectedMicros is what decides between the two middle clocks of an even number. The time of
// the last log entry serves only until a majority has agreed: on a quiet cluster it grows old,
// until a slow clock is nearer to it than a right one.
func (c *Clock) expectedMicros(ownMicros int64) int64 {
	if c.agreedAt.IsZero() {
		return cmp.Or(c.machine.Progress().TimeMicros, ownMicros)
	}
	return c.agreedMicros + time.Since(c.agreedAt).Microseconds()
}

// withClockBounds returns s with the bounds on its member's clock. The member read that clock
// at some point between the question and the answer. Unless the clock has been set since the
// previous sample, that one's bounds hold too, and narrow these. Without them, each slow answer
// would move the time of a leader whose own clock is wrong, and a timer could fire early.
func (s sample) withClockBounds(previous sample) sample {
	s.earliestMicros = s.ClockMicros
	s.latestMicros = s.ClockMicros + s.answeredAt.Sub(s.askedAt).Microseconds()
	if previous.ID == "" {
		return s
	}
	ageMicros := s.answeredAt.Sub(previous.answeredAt).Microseconds()
	driftMicros := 1 + ageMicros/driftDivisor
	earliest := max(s.earliestMicros, previous.earliestMicros+ageMicros-driftMicros)
	latest := min(s.latestMicros, previous.latestMicros+ageMicros+driftMicros)
	if earliest <= latest {
		s.earliestMicros, s.latestMicros = earliest, latest
	}
	return s
}

// clockNear returns the member's present time. Of the times that the bounds allow, it takes
// the nearest to ownMicros, so that a slow answer does not look like a wrong clock.
func (s sample) clockNear(ownMicros int64) int64 {
	ageMicros := time.Since(s.answeredAt).Microseconds()
	return min(max(ownMicros, s.earliestMicros+ageMicros), s.latestMicros+ageMicros)
}

// median sorts values and returns the middle one. Of two, it takes the nearer to reference.
func median(values []int64, reference int64) int64 {
	slices.Sort(values)
	lower, upper := values[(len(values)-1)/2], values[len(values)/2]
	if reference-lower <= upper-reference {
		return lower
	}
	return upper
}
