package leader

import (
	"slices"
	"time"

	"quorill/fsm"
)

const clockSampleLife = 2 * probeInterval

// stamp fills in all that the state machine may know of the world outside the log.
func (r *Reign) stamp(e fsm.Entry) fsm.Entry {
	e.TimeMicros, e.DiskShort = r.nowMicros(), r.DiskShort()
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
	e.Behaviour = max(1, r.Machine.Progress().Behaviour, supported)
	return e
}

// nowMicros returns the median of the voters' clocks, so that one wrong clock,
// even the leader's, has no effect.
func (r *Reign) nowMicros() int64 {
	own := r.Now().UnixMicro()
	clocks := append(make([]int64, 0, 8), own)
	var newest time.Time
	r.probes.mu.Lock()
	for _, p := range r.probes.probers {
		if p.member.Voter && p.last.answeredAt.After(newest) {
			newest = p.last.answeredAt
		}
	}
	for _, p := range r.probes.probers {
		// A voter that has fallen silent may have had its clock put right since. Age is
		// measured from the newest answer, so a leader that was frozen is not left alone.
		if p.member.Voter && p.last.ID != "" && newest.Sub(p.last.answeredAt) < clockSampleLife {
			clocks = append(clocks, p.last.clockNear(own))
		}
	}
	r.probes.mu.Unlock()
	if last := r.Machine.Progress().TimeMicros; last != 0 {
		return median(clocks, last)
	}
	return median(clocks, own)
}

// clockNear returns the member's present time. It read its clock somewhere between
// question and answer; of the times that this allows, it takes the nearest to own,
// so that a slow answer does not look like a wrong clock.
func (s sample) clockNear(own int64) int64 {
	earliest := s.ClockMicros + time.Since(s.answeredAt).Microseconds()
	latest := s.ClockMicros + time.Since(s.askedAt).Microseconds()
	return min(max(own, earliest), latest)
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
