package nemesis

import (
	"crypto/rand"
	"errors"
	"slices"
	"syscall"
	"time"

	"quorill/internal/client"
	"quorill/internal/failpoint"
	"quorill/internal/rig"
)

// fillerBytes is the size of the appends that lengthen the log.
const fillerBytes = 512 << 10

func storageFaults() []Fault {
	faults := []Fault{
		{Name: "far-behind", Summary: "a follower is away until it needs a snapshot", apply: farBehind},
		{
			Name:            "crash-snapshot",
			Summary:         "a node dies while it takes a snapshot",
			NeedsFailpoints: true,
			apply:           crashInSnapshot,
		},
		{
			Name:            "crash-transfer",
			Summary:         "either end dies in the middle of a snapshot's transfer",
			NeedsFailpoints: true,
			apply:           crashInCatchUp(failpoint.WhileSendingSnapshot, failpoint.WhileReceivingSnapshot),
		},
		{
			Name:            "crash-install",
			Summary:         "a follower dies while it installs a snapshot",
			NeedsFailpoints: true,
			apply: crashInCatchUp(failpoint.BeforeLogIsCompacted, failpoint.BeforeLogIsReset,
				failpoint.BeforeStateIsSwitched),
		},
		{
			Name:            "crash-segment",
			Summary:         "a node that was wiped dies while it adds a file to its log, or makes one longer",
			NeedsFailpoints: true,
			apply:           crashInNewSegment,
		},
		{
			Name:            "torn-one",
			Summary:         "a node dies in an append to its log, of which only some sectors reach the disk",
			NeedsFailpoints: true,
			apply:           tearOne,
		},
		{
			Name:            "torn-all",
			Summary:         "the same on all nodes at once; any that is not appending is killed",
			NeedsFailpoints: true,
			apply:           tearAll,
		},
		{Name: "wipe",
			Summary: "a minority lose their directories",
			apply:   wipeNodes},
		{
			Name:    "damage-log",
			Summary: "flipped bits, truncation or a zeroed end in a segment of a stopped node's log",
			apply:   damage(false, "log/*"),
		},
		{
			Name:    "damage-vote",
			Summary: "the same in the file with its term and vote",
			apply:   damage(false, "raft.db"),
		},
		{
			Name:    "damage-snapshot",
			Summary: "the same in a file of its snapshot",
			apply:   damage(false, "snapshots/0*/*"),
		},
		{
			Name:    "damage-state",
			Summary: "the same in a table or blob file of a running node's state",
			apply:   damage(true, "work/*/*.sst", "work/*/*.blob"),
		},
	}
	for i := range faults {
		faults[i].replacesData = true
	}
	return faults
}

// appendFiller appends bytes that do not compress, through any node, to a key that no workload uses. It returns the
// zero Value if the node does not answer.
func (in *injection) appendFiller(sizeBytes int, trim ...string) client.Value {
	value := make([]byte, sizeBytes)
	_, _ = rand.Read(value) // It never fails.
	args := slices.Concat([]string{"XADD", "ballast"}, trim, []string{"*", "f", string(value)})
	reply, _ := in.oneOf(in.Nodes).Ask(in.ctx, 5*time.Second, args...)
	return reply
}

// growLogUntil lengthens the Raft log until something happens, and reports whether it did.
func (in *injection) growLogUntil(happened func() bool) bool {
	return in.appendUntil(fillerBytes, happened)
}

func (in *injection) appendUntil(sizeBytes int, happened func() bool) bool {
	return rig.Await(in.ctx, RecoveryTimeout/3, func() bool {
		in.appendFiller(sizeBytes, "MAXLEN", "8")
		return happened()
	})
}

// leaveBehind kills a follower, and returns it once the others have compacted the log entries that it needs.
func (in *injection) leaveBehind() *rig.Node {
	n := in.oneOf(in.Others(in.leader()))
	in.affect(n)
	rig.Stop(syscall.SIGKILL, n)
	const entriesInFlight = 10
	needed := in.leader().Raft(in.ctx).LastIndex + entriesInFlight
	in.addDetail("%s away", n.Name)
	compacted := in.growLogUntil(func() bool {
		return !slices.ContainsFunc(in.Others(n), func(other *rig.Node) bool {
			return other.Running() && other.Raft(in.ctx).FirstIndex <= needed
		})
	})
	if !compacted {
		in.markMissed("the log was not compacted")
	}
	return n
}

func farBehind(in *injection) error { return in.leaveBehind().Start() }

// crashAt arms a crash point on the nodes, calls prepare, and lengthens the log until one of them dies. A node with a
// disk of its own then also loses what it had not synced.
func (in *injection) crashAt(point failpoint.CrashPoint, nodes []*rig.Node, prepare func() error) error {
	var disarm []func() bool
	for _, n := range nodes {
		undo, err := n.Arm(point)
		if err != nil {
			return err
		}
		in.expectedExits[n] = "dying at the crash point " + string(point)
		disarm = append(disarm, undo)
	}
	err := prepare()
	sizeBytes := fillerBytes
	if point == failpoint.WhileLogIsWritten {
		// A large append often makes its file longer. Only a smaller one is torn over older sectors.
		sizeBytes = []int{1 << 10, 4 << 10, 24 << 10, fillerBytes}[in.IntN(4)]
	}
	in.appendUntil(sizeBytes, func() bool {
		return slices.ContainsFunc(nodes, func(n *rig.Node) bool { return !n.Running() })
	})
	missed := true
	for i, n := range nodes {
		fired := disarm[i]()
		if fired {
			missed = false
			in.affect(n)
			in.addDetail("%s died at %s", n.Name, point)
			rig.Stop(syscall.SIGKILL, n)
			if n.Disk != nil {
				err = errors.Join(err, rig.CutPower(n))
			}
		}
	}
	if missed {
		in.markMissed("nobody reached " + string(point))
	}
	return err
}

func crashInSnapshot(in *injection) error {
	points := []failpoint.CrashPoint{failpoint.BeforeSnapshotIsPublished, failpoint.BeforeLogIsCompacted}
	point := points[in.IntN(2)]
	return in.crashAt(point, []*rig.Node{in.leaderOrAny()}, func() error { return nil })
}

// crashInNewSegment wipes the node first, because a log that has reached its working size only recycles its segments.
func crashInNewSegment(in *injection) error {
	points := []failpoint.CrashPoint{failpoint.BeforeSegmentIsListed, failpoint.BeforeSegmentIsLonger}
	n := in.chooseStorageMinority()[0]
	if err := in.wipe(n); err != nil {
		return err
	}
	return in.crashAt(points[in.IntN(2)], []*rig.Node{n}, n.Start)
}

func tearOne(in *injection) error {
	return in.crashAt(failpoint.WhileLogIsWritten, []*rig.Node{in.leaderOrAny()}, func() error { return nil })
}

func tearAll(in *injection) error {
	in.affect(in.Nodes...)
	err := in.crashAt(failpoint.WhileLogIsWritten, in.Nodes, func() error { return nil })
	rig.Stop(syscall.SIGKILL, in.Nodes...)
	return err
}

// crashInCatchUp returns a fault in which a follower needs a snapshot, and a node dies at one of these points.
func crashInCatchUp(points ...failpoint.CrashPoint) func(*injection) error {
	return func(in *injection) error {
		point := points[in.IntN(len(points))]
		away := in.leaveBehind()
		if point == failpoint.WhileSendingSnapshot {
			return in.crashAt(point, in.Others(away), away.Start)
		}
		return in.crashAt(point, []*rig.Node{away}, away.Start)
	}
}

// chooseStorageMinority returns at most a minority of nodes whose storage may be harmed. Those with earlier damage come
// first, so that the damaged nodes never add up to a majority.
func (in *injection) chooseStorageMinority() []*rig.Node {
	first := in.leaderOrAny()
	nodes := append([]*rig.Node{first}, in.shuffled(in.Others(first))...)
	harmed := slices.DeleteFunc(slices.Clone(nodes), func(n *rig.Node) bool { return in.damaged[n] == "" })
	nodes = slices.Concat(harmed, slices.DeleteFunc(nodes, func(n *rig.Node) bool { return in.damaged[n] != "" }))
	nodes = nodes[:1+in.IntN(len(nodes)/2)]
	in.affect(nodes...)
	return nodes
}

func wipeNodes(in *injection) error {
	nodes := in.chooseStorageMinority()
	in.addDetail("%s", names(nodes...))
	rig.Stop(syscall.SIGKILL, nodes...)
	for _, n := range nodes {
		if err := in.wipe(n); err != nil {
			return err
		}
	}
	return in.restart(nodes)
}
