package check

import (
	"time"

	"quorill/jepsen/history"
)

// checkCutOffs requires that a blocked client that is cut off is given up in time. The
// checks on replies in flight then show that it takes nothing. It returns how many were given up.
func checkCutOffs(h *history.History) (givenUp int) {
	for _, op := range h.Ops {
		if op.GivenUp {
			givenUp++
		}
		silence := op.SeenBlocked - op.CutOff
		if op.CutOff != 0 && silence > history.MaxSilence && !h.UnderOldRules(op) {
			h.Report("silent client kept", "%s was still blocked %s after it was cut off", op, silence.Round(time.Millisecond))
		}
	}
	return givenUp
}
