package check

import (
	"time"

	"quorill/jepsen/history"
)

// checkCutOffs checks that a node disconnects a blocked client in time, once that has fallen silent. The checks on
// replies in flight then show that the client takes nothing. It returns how many were disconnected.
func checkCutOffs(h *history.History) (disconnected int) {
	for _, op := range h.Ops {
		if op.Disconnected {
			disconnected++
		}
		silence := op.SeenBlocked - op.CutOff
		if op.CutOff != 0 && silence > history.MaxSilence && !h.UnderOldRules(op) {
			h.Report("silent client kept", "%s was still blocked %s after it was cut off",
				op, silence.Round(time.Millisecond))
		}
	}
	return disconnected
}
