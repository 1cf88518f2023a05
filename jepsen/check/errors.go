package check

import (
	"math/bits"
	"slices"
	"time"

	"quorill/jepsen/history"
)

// faultEffectTime is how long after a fault a client may still see its effects. A client that was idle finds only at
// its next call that its connection is gone.
const faultEffectTime = 5 * time.Second

// faultsNear returns the faults that can have affected a call.
func faultsNear(h *history.History, op *history.Op) []history.Fault {
	return slices.DeleteFunc(slices.Clone(h.Faults), func(f history.Fault) bool {
		return f.Start > op.End || !f.Lasting && f.End+faultEffectTime < op.Start
	})
}

func diskMayBeShort(h *history.History, op *history.Op) bool {
	return slices.ContainsFunc(faultsNear(h, op), func(f history.Fault) bool { return f.FillsDisk })
}

// checkErrors checks the promise that a client sees no error while its own node and a majority are healthy.
func checkErrors(h *history.History) {
	for _, op := range h.Ops {
		if op.Outcome == history.OK || op.Cause == history.HungUp {
			continue
		}
		affected := uint(0)
		for _, f := range faultsNear(h, op) {
			affected |= f.Nodes
		}
		excused := affected&(1<<op.Node) != 0 || bits.OnesCount(affected) > h.Nodes/2
		if op.Cause == "OOM" {
			excused = diskMayBeShort(h, op)
		}
		if !excused {
			h.Report("needless error", "no fault explains %s", op)
		}
	}
}
