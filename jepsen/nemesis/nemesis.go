// Package nemesis applies faults to a cluster, heals them, and judges how the nodes
// took them: a node may die only where it should, and must then say why.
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

// Patience is how long a cluster gets to do what it should, beside other faults.
const Patience = 60 * time.Second

// A Fault is applied and healed by one call.
type Fault struct {
	Name, Summary string
	// Outside faults touch no process or disk, so one can run beside any that does.
	Outside bool
	// These say what the cluster must have.
	NeedsHooks, NeedsDisks, NeedsSyncGates, NeedsNamespaces bool

	// bounded marks a fault that the nodes it spares must get over quickly, if it comes alone.
	bounded bool
	// setsLinks marks one that must come alone, as it and an outside fault would heal each other.
	setsLinks    bool
	replacesData bool
	apply        func(*turn) error
}

// All returns the faults.
func All() []Fault {
	return slices.Concat(processFaults(), partialFaults(), outsideFaults(), storageFaults(), memberFaults(), diskFaults())
}

// A Nemesis works on one running cluster.
type Nemesis struct {
	*rig.Cluster
	History *history.History
	Seed    uint64
	// Thorough runs past the end, for up to three rounds, until every fault has been applied.
	Thorough bool
	// Progress is told of each fault once it has healed.
	Progress func(history.Fault)

	// damaged names the file that was harmed on each node, until that node is
	// replaced. The harm may show at any time, so these are always a minority.
	damaged map[*rig.Node]string
	// excused is what the output of a node must hold, if it dies in the present fault.
	excused map[*rig.Node]string
	// mixed is set if outside faults run beside the others. Each holds outside while it lasts.
	mixed   bool
	outside sync.Mutex
}

// A turn is one application of a fault.
type turn struct {
	*Nemesis
	*rand.Rand
	ctx    context.Context
	record history.Fault
}

// errGaveUp ends the run. The anomaly has been reported.
var errGaveUp = errors.New("the cluster did not recover")

// Run applies faults until the history's clock passes end, and leaves the cluster
// whole. If mixed, outside faults run beside the others. An error is the harness's own.
func (n *Nemesis) Run(ctx context.Context, faults []Fault, mixed bool, end time.Duration) error {
	n.damaged, n.excused = map[*rig.Node]string{}, map[*rig.Node]string{}
	n.mixed = mixed
	var lanes [2][]Fault
	for _, f := range faults {
		if f.Outside && mixed {
			lanes[1] = append(lanes[1], f)
		} else {
			lanes[0] = append(lanes[0], f)
		}
	}
	var errs [3]error
	var running sync.WaitGroup
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	for i, lane := range lanes {
		running.Go(func() {
			if errs[i] = n.runLane(ctx, lane, rand.New(rand.NewPCG(n.Seed, 1<<32+uint64(i))), end); errs[i] != nil {
				giveUp()
			}
		})
	}
	running.Wait()
	if errors.Join(errs[:]...) == nil && rig.Sleep(ctx, end-n.History.Now()) {
		errs[2] = n.Settle(ctx)
	}
	if err := errors.Join(errs[:]...); !errors.Is(err, errGaveUp) {
		return err
	}
	return nil
}

// runLane deals the faults like cards, so that each comes up once before any twice.
func (n *Nemesis) runLane(ctx context.Context, faults []Fault, random *rand.Rand, end time.Duration) error {
	untried, rounds := map[string]bool{}, 0
	for _, f := range faults {
		untried[f.Name] = true
	}
	for deck := []int(nil); len(faults) > 0; deck = deck[1:] {
		if len(deck) == 0 {
			deck, rounds = random.Perm(len(faults)), rounds+1
		}
		// A turn has its own source, so what it draws cannot change the order of faults.
		f, t := faults[deck[0]], &turn{Nemesis: n, Rand: rand.New(rand.NewPCG(random.Uint64(), 0)), ctx: ctx}
		calm := t.between(500*time.Millisecond, 1500*time.Millisecond)
		if f.Outside {
			calm *= 2
		}
		late := n.History.Now()+calm >= end
		if late && (!n.Thorough || len(untried) == 0 || rounds > 3) {
			break
		}
		if late && !untried[f.Name] {
			continue
		} else if !rig.Sleep(ctx, calm) {
			break
		}
		if err := t.schedule(f); err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		} else if !t.record.Missed {
			delete(untried, f.Name)
		}
	}
	return nil
}

// schedule applies a fault beside whatever else goes on or, for half of the bounded ones, alone.
func (t *turn) schedule(f Fault) error {
	switch {
	case f.Outside:
		t.outside.Lock()
		defer t.outside.Unlock()
	case f.bounded && (!t.mixed || f.setsLinks || t.IntN(2) == 0):
		return t.takeBounded(f)
	}
	return t.take(f)
}

func (t *turn) take(f Fault) (err error) {
	if f.replacesData {
		// A replica that had gone astray would be put right unseen.
		t.compare(t.ctx, t.oneOf(t.Nodes), 2*time.Second)
		if err := t.Settle(t.ctx); err != nil {
			return err
		}
	}
	t.record.Name, t.record.Start = f.Name, t.History.Now()
	damagedBefore := 0
	if t.record.Bounded {
		damagedBefore = len(t.damaged)
	}
	if err = f.apply(t); err == nil && !f.Outside {
		err = t.Settle(t.ctx)
	}
	if t.record.Bounded && len(t.damaged) < damagedBefore {
		t.record.Bounded = false // earlier damage came to light, which is a second fault
	}
	t.record.End = t.History.Now()
	t.History.AddFault(t.record)
	t.Progress(t.record)
	return err
}

// reach allows errors on these nodes, and on all if they are a majority.
func (t *turn) reach(nodes ...*rig.Node) {
	for _, n := range nodes {
		t.record.Nodes |= 1 << n.Index
	}
}

func (t *turn) miss(why string) {
	t.record.Missed = true
	t.note("MISSED: %s", why)
}

func (t *turn) note(format string, args ...any) {
	if t.record.Detail != "" {
		t.record.Detail += "; "
	}
	t.record.Detail += fmt.Sprintf(format, args...)
}

func (t *turn) between(least, most time.Duration) time.Duration {
	return least + time.Duration(t.Int64N(int64(most-least)))
}

// hold outlasts an election, and sometimes the 4 s for which nodes hold commands.
func (t *turn) hold() {
	if t.IntN(4) == 0 {
		rig.Sleep(t.ctx, t.between(4500*time.Millisecond, 6*time.Second))
	} else {
		rig.Sleep(t.ctx, t.between(1200*time.Millisecond, 2500*time.Millisecond))
	}
}

func (t *turn) oneOf(nodes []*rig.Node) *rig.Node { return nodes[t.IntN(len(nodes))] }

// leader returns any node if there is no leader for a while.
func (t *turn) leader() (leader *rig.Node) {
	fallback := t.oneOf(t.Nodes)
	if rig.Await(t.ctx, 3*time.Second, func() bool { leader = t.Leader(t.ctx); return leader != nil }) {
		return leader
	}
	return fallback
}

// target returns the leader half of the time, and otherwise any node.
func (t *turn) target() *rig.Node {
	if t.IntN(2) == 0 {
		return t.leader()
	}
	return t.oneOf(t.Nodes)
}

func (t *turn) shuffled(nodes []*rig.Node) []*rig.Node {
	nodes = slices.Clone(nodes)
	t.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

// minority returns as many nodes as may fail, starting with first.
func (t *turn) minority(first *rig.Node) []*rig.Node {
	return append([]*rig.Node{first}, t.shuffled(t.Others(first))...)[:len(t.Nodes)/2]
}

func names(nodes ...*rig.Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.Name)
	}
	return list
}
