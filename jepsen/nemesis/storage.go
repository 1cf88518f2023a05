package nemesis

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"quorill/internal/client"
	"quorill/internal/failpoint"
	"quorill/internal/rig"
)

func storageFaults() []Fault {
	faults := []Fault{
		{Name: "far-behind", Summary: "a follower is away until it needs a snapshot", apply: farBehind},
		{Name: "crash-snapshot", Summary: "a node dies while it takes a snapshot", NeedsHooks: true, apply: crashInSnapshot},
		{Name: "crash-transfer", Summary: "either end dies in the middle of a snapshot's transfer", NeedsHooks: true,
			apply: crashInCatchUp(failpoint.WhileSendingSnapshot, failpoint.WhileReceivingSnapshot)},
		{Name: "crash-install", Summary: "a follower dies while it installs a snapshot", NeedsHooks: true,
			apply: crashInCatchUp(failpoint.BeforeLogIsCompacted, failpoint.BeforeLogIsReset, failpoint.BeforeStateIsSwitched)},
		{Name: "wipe", Summary: "a minority lose their directories", apply: wipeNodes},
		{Name: "damage-log", Summary: "flipped bits or truncation in a stopped node's log", apply: damage("raft.db", false)},
		{Name: "damage-snapshot", Summary: "the same in a file of its snapshot", apply: damage("snapshots/0*/*", false)},
		{Name: "damage-state", Summary: "the same in a table of a running node's state", apply: damage("work/*/*.sst", true)},
	}
	for i := range faults {
		faults[i].replacesData = true
	}
	return faults
}

// ballast appends bytes that do not compress, through any node, to a key that no
// workload uses. It returns the zero Value if the node does not answer.
func (t *turn) ballast(sizeBytes int, trim ...string) client.Value {
	value := make([]byte, sizeBytes)
	_, _ = rand.Read(value) // it never fails
	reply, _ := t.oneOf(t.Nodes).Ask(t.ctx, 5*time.Second, slices.Concat([]string{"XADD", "ballast"}, trim, []string{"*", "f", string(value)})...)
	return reply
}

// pushLog lengthens the log until something happens, and reports whether it did.
func (t *turn) pushLog(happened func() bool) bool {
	return rig.Await(t.ctx, Patience/3, func() bool {
		t.ballast(512<<10, "MAXLEN", "8")
		return happened()
	})
}

// leaveBehind kills a follower, and returns once no other node's log reaches back to its own.
func (t *turn) leaveBehind() *rig.Node {
	n := t.oneOf(t.Others(t.leader()))
	t.reach(n)
	rig.Stop(syscall.SIGKILL, n)
	const entriesInFlight = 10
	needed := t.leader().Raft(t.ctx).LastIndex + entriesInFlight
	if t.note("%s away", n.Name); !t.pushLog(func() bool {
		return !slices.ContainsFunc(t.Others(n), func(other *rig.Node) bool {
			return other.Running() && other.Raft(t.ctx).FirstIndex <= needed
		})
	}) {
		t.miss("the log was not compacted")
	}
	return n
}

func farBehind(t *turn) error { return t.leaveBehind().Start() }

// crashAt arms the nodes, and pushes the log until one of them dies. With disks, it
// then also loses what it had not synced.
func (t *turn) crashAt(point failpoint.CrashPoint, nodes []*rig.Node, prepare func() error) error {
	var disarm []func() bool
	for _, n := range nodes {
		undo, err := n.Arm(point)
		if err != nil {
			return err
		}
		t.excused[n], disarm = "dying at the crash point "+string(point), append(disarm, undo)
	}
	err := prepare()
	t.pushLog(func() bool { return slices.ContainsFunc(nodes, func(n *rig.Node) bool { return !n.Running() }) })
	missed := true
	for i, n := range nodes {
		if disarm[i]() {
			missed = false
			t.reach(n)
			t.note("%s died at %s", n.Name, point)
			if rig.Stop(syscall.SIGKILL, n); n.Disk != nil {
				err = errors.Join(err, rig.CutPower(n))
			}
		}
	}
	if missed {
		t.miss("nobody reached " + string(point))
	}
	return err
}

func crashInSnapshot(t *turn) error {
	point := []failpoint.CrashPoint{failpoint.BeforeSnapshotIsPublished, failpoint.BeforeLogIsCompacted}[t.IntN(2)]
	return t.crashAt(point, []*rig.Node{t.target()}, func() error { return nil })
}

func crashInCatchUp(points ...failpoint.CrashPoint) func(*turn) error {
	return func(t *turn) error {
		point, away := points[t.IntN(len(points))], t.leaveBehind()
		if point == failpoint.WhileSendingSnapshot {
			return t.crashAt(point, t.Others(away), away.Start)
		}
		return t.crashAt(point, []*rig.Node{away}, away.Start)
	}
}

// victims returns a minority that includes all whose storage has been harmed.
func (t *turn) victims() []*rig.Node {
	first := t.target()
	nodes := append([]*rig.Node{first}, t.shuffled(t.Others(first))...)
	harmed := slices.DeleteFunc(slices.Clone(nodes), func(n *rig.Node) bool { return t.damaged[n] == "" })
	nodes = slices.Concat(harmed, slices.DeleteFunc(nodes, func(n *rig.Node) bool { return t.damaged[n] != "" }))
	nodes = nodes[:1+t.IntN(len(nodes)/2)]
	t.reach(nodes...)
	return nodes
}

func wipeNodes(t *turn) error {
	nodes := t.victims()
	t.note("%s", names(nodes...))
	rig.Stop(syscall.SIGKILL, nodes...)
	for _, n := range nodes {
		if err := t.wipe(n); err != nil {
			return err
		}
	}
	return t.restart(nodes)
}

func damage(pattern string, live bool) func(*turn) error {
	return func(t *turn) error {
		t.record.Lingers = true
		for _, n := range t.victims() {
			// Earlier harm may yet be found, and the message would name another file.
			if t.damaged[n] != "" {
				if err := errors.Join(t.wipe(n), t.Settle(t.ctx)); err != nil {
					return err
				}
			}
			files := func() []string { paths, _ := filepath.Glob(filepath.Join(n.Dir, pattern)); return paths }
			t.pushLog(func() bool { return len(files()) > 0 })
			if !live {
				rig.Stop(syscall.SIGKILL, n)
			}
			if err := errors.Join(t.harm(n, files()), n.Start()); err != nil {
				return err
			}
		}
		t.hold()
		for _, n := range t.Nodes {
			if t.damaged[n] != "" && !n.Running() {
				t.note("%s stopped", n.Name)
			}
		}
		return nil
	}
}

// harm flips bits in one of the files, or cuts it short.
func (t *turn) harm(n *rig.Node, paths []string) error {
	for _, i := range t.Perm(len(paths)) {
		content, _ := os.ReadFile(paths[i])
		used := int64(len(bytes.TrimRight(content, "\x00")))
		file, err := os.OpenFile(paths[i], os.O_WRONLY, 0)
		if err != nil {
			continue // a running node has just removed it
		} else if used == 0 {
			_ = file.Close()
			continue
		}
		t.damaged[n] = filepath.Base(paths[i])
		if t.IntN(3) == 0 {
			t.note("%s: %s cut short", n.Name, t.damaged[n])
			return errors.Join(file.Truncate(t.Int64N(used)), file.Sync(), file.Close())
		}
		flips := []int{1, 1, 30}[t.IntN(3)]
		t.note("%s: %d flipped in %s", n.Name, flips, t.damaged[n])
		for ; flips > 0 && err == nil; flips-- {
			at := t.Int64N(used)
			_, err = file.WriteAt([]byte{content[at] ^ 1<<t.IntN(8)}, at)
		}
		return errors.Join(err, file.Sync(), file.Close())
	}
	t.miss(n.Name + " had no such file")
	return nil
}
