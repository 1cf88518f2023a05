package check

import (
	"slices"
	"time"

	"quorill/jepsen/history"
)

// withdrawPatience is how long a node that serves gets to withdraw a blocked call. That is
// a write, so a node that takes none goes on listing a client whose connection is closed.
const withdrawPatience = time.Second

// checkCutOffs requires that a blocked client that is cut off is given up in time. The
// checks on replies in flight then show that it takes nothing. It returns how many were given up.
func checkCutOffs(h *history.History) (givenUp int) {
	for _, op := range h.Ops {
		if op.GivenUp {
			givenUp++
		}
		if op.CutOff == 0 || op.SeenBlocked-op.CutOff <= history.MaxSilence || h.UnderOldRules(op) {
			continue
		}
		stalled := slices.ContainsFunc(h.Probes, func(p history.Probe) bool {
			recent := p.Node == op.Node && p.Start <= op.SeenBlocked && op.SeenBlocked <= p.End+withdrawPatience
			return recent && (p.Failure != "" || p.End-p.Start > withdrawPatience)
		})
		if !stalled {
			h.Report("silent client kept", "%s was still blocked %s after it was cut off", op, (op.SeenBlocked - op.CutOff).Round(time.Millisecond))
		}
	}
	return givenUp
}
