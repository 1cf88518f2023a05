// Package nemesis applies faults to a cluster, heals them, and records them in the history. It also checks how the
// nodes behave: one may exit only where it should, must then say why, and the cluster must recover. What clients saw
// is judged by package check.
//
// The faults are listed by kind in process.go, partial.go, external.go, storage.go, members.go and disk.go. Each is a
// function of an injection, which gives it the cluster, its random numbers and its record.
//
// A seed must keep giving the same faults, so that a failed run can be repeated. Take care not to change the order in
// which random numbers are drawn.
package nemesis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

// RecoveryTimeout is how long a cluster gets to do what it should, even while other faults go on.
const RecoveryTimeout = 60 * time.Second

// A Fault is one way to harm a cluster. Its apply function both causes it and heals it.
type Fault struct {
	Name, Summary string
	// External marks a fault of the network, a clock or the leadership. It touches no process or disk, so it can run
	// at the same time as a fault that does.
	External bool
	// These say what the cluster must have.
	NeedsFailpoints, NeedsDisks, NeedsSyncGates, NeedsNamespaces bool

	// bounded marks a fault under which the unaffected nodes must soon serve again, if it is the only fault.
	bounded bool
	// setsLinks marks a bounded fault that must always run alone. It and an external fault would heal each other.
	setsLinks bool
	// replacesData marks a fault that may replace a node's data with another's.
	replacesData bool
	apply        func(*injection) error
}

// All returns the faults.
func All() []Fault {
	return slices.Concat(processFaults(), partialFaults(), externalFaults(), storageFaults(), memberFaults(),
		diskFaults())
}

// A Nemesis works on one running cluster.
type Nemesis struct {
	*rig.Cluster
	History *history.History
	Seed    uint64
	// Thorough goes on past the end until every fault has been applied, for up to three rounds of all faults.
	Thorough bool
	// Progress is told of each fault once it has healed.
	Progress func(history.Fault)

	// damaged names the file that was harmed on each node, until that node is
	// replaced. The harm may show at any time, so these are always a minority.
	damaged map[*rig.Node]string
	// expectedExits has the nodes that may exit in the present fault, and the text that each must then have printed.
	expectedExits map[*rig.Node]string
	// mixed is set if external faults run at the same time as the others.
	mixed bool
	// externalFault is held during each external fault, and by any other fault that must run without one.
	externalFault sync.Mutex
}

// errGaveUp ends the run. The anomaly has been reported.
var errGaveUp = errors.New("the cluster did not recover")

// Run applies faults until the history's clock passes end, and leaves the cluster healthy. If mixed is set, external
// faults run at the same time as the others. An error means that the test itself failed, not the cluster.
func (n *Nemesis) Run(ctx context.Context, faults []Fault, mixed bool, end time.Duration) error {
	n.damaged = map[*rig.Node]string{}
	n.expectedExits = map[*rig.Node]string{}
	n.mixed = mixed
	// The faults of one sequence run one after another, and the two sequences run at the same time.
	var sequences [2][]Fault
	for _, f := range faults {
		if f.External && mixed {
			sequences[1] = append(sequences[1], f)
		} else {
			sequences[0] = append(sequences[0], f)
		}
	}
	var errs [2]error
	var running sync.WaitGroup
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	for i, sequence := range sequences {
		running.Go(func() {
			random := rand.New(rand.NewPCG(n.Seed, 1<<32+uint64(i)))
			errs[i] = n.runSequence(ctx, sequence, random, end)
			if errs[i] != nil {
				giveUp()
			}
		})
	}
	running.Wait()
	err := errors.Join(errs[:]...)
	if err == nil && rig.Sleep(ctx, end-n.History.Now()) {
		err = n.Recover(ctx)
	}
	if errors.Is(err, errGaveUp) {
		return nil
	}
	return err
}

// runSequence applies faults one after another, with a pause before each. It goes through them in rounds, each in a new
// random order, so that every fault is applied once before any is applied twice.
func (n *Nemesis) runSequence(ctx context.Context, faults []Fault, random *rand.Rand, end time.Duration) error {
	if len(faults) == 0 {
		return nil
	}
	untried := map[string]bool{}
	for _, f := range faults {
		untried[f.Name] = true
	}
	for round := 1; ; round++ {
		for _, index := range random.Perm(len(faults)) {
			f := faults[index]
			in := n.newInjection(ctx, random.Uint64())
			pause := in.between(500*time.Millisecond, 1500*time.Millisecond)
			if f.External {
				pause *= 2
			}
			late := n.History.Now()+pause >= end
			if late && (!n.Thorough || len(untried) == 0 || round > 3) {
				return nil
			}
			if late && !untried[f.Name] {
				continue
			}
			if !rig.Sleep(ctx, pause) {
				return nil
			}
			if err := in.schedule(f); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
			if !in.record.Missed {
				delete(untried, f.Name)
			}
		}
	}
}
