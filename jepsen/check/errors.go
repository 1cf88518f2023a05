package check

import (
	"math/bits"
	"slices"
	"time"

	"quorill/jepsen/history"
)

// aftermath is how long after a fault a client may still meet its effects. One that
// was idle finds only then that its connection is gone.
const aftermath = 5 * time.Second

func faultsNear(h *history.History, op *history.Op) []history.Fault {
	return slices.DeleteFunc(slices.Clone(h.Faults), func(f history.Fault) bool {
		return f.Start > op.End || !f.Lingers && f.End+aftermath < op.Start
	})
}

func diskMayBeShort(h *history.History, op *history.Op) bool {
	return slices.ContainsFunc(faultsNear(h, op), func(f history.Fault) bool { return f.FillsDisk })
}

// checkErrors holds the cluster to its promise that a client whose own node is well,
// beside a majority, sees no error.
func checkErrors(h *history.History) {
	for _, op := range h.Ops {
		if op.Outcome == history.OK || op.Cause == history.HungUp {
			continue
		}
		reached := uint(0)
		for _, f := range faultsNear(h, op) {
			reached |= f.Nodes
		}
		excused := reached&(1<<op.Node) != 0 || bits.OnesCount(reached) > h.Nodes/2
		if op.Cause == "OOM" {
			excused = diskMayBeShort(h, op)
		}
		if !excused {
			h.Report("needless error", "no fault explains %s", op)
		}
	}
}
