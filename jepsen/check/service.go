package check

import (
	"math/bits"
	"slices"
	"time"

	"quorill/jepsen/history"
)

// checkService requires that a fault on a minority costs the other nodes' clients no error,
// and only a short pause. It returns how many faults it could judge.
func checkService(h *history.History) (judged int) {
	for _, f := range h.Faults {
		if !f.Bounded || f.Missed || bits.OnesCount(f.Nodes) > h.Nodes/2 {
			continue
		}
		judged++
		for node := range h.Nodes {
			if f.Nodes&(1<<node) == 0 {
				checkServiceOn(h, f, node)
			}
		}
	}
	return judged
}

func checkServiceOn(h *history.History, f history.Fault, node int) {
	probed := false
	for _, p := range h.Probes {
		if p.Node != node || p.End < f.Start || p.Start > f.End {
			continue
		}
		probed = true
		// A probe that began before this fault may have failed because of the previous one.
		if p.Failure != "" && p.Start >= f.Start {
			h.Report("needless error", "under %s (%s), the write %s got: %s", f.Name, f.Detail, p, p.Failure)
		}
		if pause := p.End - max(p.Start, f.Start); pause >= history.MaxPause {
			h.Report("long pause", "under %s (%s), the write %s waited %s",
				f.Name, f.Detail, p, pause.Round(time.Millisecond))
		}
	}
	if !probed {
		h.Report("unchecked", "n%d was not probed under %s, at %s", node+1, f.Name, f.Start)
	}
}

// recoveryLead is how long before the first acknowledged write a health check may
// rightly find the cluster well again.
const recoveryLead = time.Second

// checkHealth requires that no health check passes while no node acknowledges writes.
func checkHealth(h *history.History) {
	var served []time.Duration
	first := never
	last := time.Duration(0)
	for _, p := range h.Probes {
		first = min(first, p.Start)
		last = max(last, p.End)
		if p.Failure == "" {
			served = append(served, p.End)
		}
	}
	slices.Sort(served)
	for _, s := range h.Health {
		stopped, resumed := first, last
		next, _ := slices.BinarySearch(served, s.Start)
		if next > 0 {
			stopped = served[next-1]
		}
		if next < len(served) {
			resumed = served[next]
		}
		if s.Healthy && s.Start-stopped >= history.MaxPause && resumed-s.End >= recoveryLead {
			h.Report("false health", "%s on n%d passed at %.3f s, but no node took a write from %.3f to %.3f s",
				s.Check, s.Node+1, s.Start.Seconds(), stopped.Seconds(), resumed.Seconds())
		}
	}
}
