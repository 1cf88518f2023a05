package nemesis

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

// An injection is one application of a fault.
type injection struct {
	*Nemesis
	chooser
	ctx context.Context
	// record is added to the history once the fault has healed.
	record history.Fault
}

// newInjection gives the injection a random source of its own. However many numbers it draws, which can depend on
// timing, the order of the faults stays the same.
func (n *Nemesis) newInjection(ctx context.Context, seed uint64) *injection {
	random := rand.New(rand.NewPCG(seed, 0))
	return &injection{Nemesis: n, chooser: chooser{Rand: random, ctx: ctx, cluster: n.Cluster}, ctx: ctx}
}

// schedule applies a fault, whatever else is going on. The exception is a bounded fault, which runs alone at least half
// of the time.
func (in *injection) schedule(f Fault) error {
	switch {
	case f.External:
		in.externalFault.Lock()
		defer in.externalFault.Unlock()
	case f.bounded && (!in.mixed || f.setsLinks || in.IntN(2) == 0):
		return in.injectBounded(f)
	}
	return in.inject(f)
}

// inject applies a fault, waits for the cluster to recover unless the fault is external, and records it.
func (in *injection) inject(f Fault) (err error) {
	if f.replacesData {
		// Compare first, or replacing the data could hide a replica that differs from the others.
		in.compareDigests(in.ctx, in.oneOf(in.Nodes), 2*time.Second)
		if err := in.Recover(in.ctx); err != nil {
			return err
		}
	}
	in.record.Name = f.Name
	in.record.Start = in.History.Now()
	damagedBefore := 0
	if in.record.Bounded {
		damagedBefore = len(in.damaged)
	}
	err = f.apply(in)
	if err == nil && !f.External {
		err = in.Recover(in.ctx)
	}
	if in.record.Bounded && len(in.damaged) < damagedBefore {
		in.record.Bounded = false // Earlier damage came to light, which is a second fault.
	}
	in.record.End = in.History.Now()
	in.History.AddFault(in.record)
	in.Progress(in.record)
	return err
}

// affect allows errors on these nodes, and on all nodes if these are a majority.
func (in *injection) affect(nodes ...*rig.Node) {
	for _, n := range nodes {
		in.record.Nodes |= 1 << n.Index
	}
}

// markMissed records that the fault did not come about.
func (in *injection) markMissed(why string) {
	in.record.Missed = true
	in.addDetail("MISSED: %s", why)
}

// addDetail adds to the description of the fault in the report.
func (in *injection) addDetail(format string, args ...any) {
	if in.record.Detail != "" {
		in.record.Detail += "; "
	}
	in.record.Detail += fmt.Sprintf(format, args...)
}

// hold lets a fault last. That is always longer than an election, and sometimes longer than the 4 s after which a node
// gives up on a command.
func (in *injection) hold() {
	if in.IntN(4) == 0 {
		rig.Sleep(in.ctx, in.between(4500*time.Millisecond, 6*time.Second))
	} else {
		rig.Sleep(in.ctx, in.between(1200*time.Millisecond, 2500*time.Millisecond))
	}
}

func names(nodes ...*rig.Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.Name)
	}
	return list
}
