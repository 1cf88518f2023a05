package nemesis

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"quorill/internal/client"
	"quorill/internal/rig"
)

// Recover does what an operator would, until the cluster is healthy and takes writes. It starts the nodes that are
// down. It wipes a node that has reported damage, as that node's message advises, once the others are healthy.
func (n *Nemesis) Recover(ctx context.Context) (err error) {
	needsWipe := map[*rig.Node]bool{}
	gaveUp := false
	healthy := rig.Await(ctx, RecoveryTimeout, func() bool {
		for _, node := range n.Nodes {
			damage, unexplained := n.checkExits(node)
			needsWipe[node] = needsWipe[node] || damage
			gaveUp = gaveUp || unexplained
			if needsWipe[node] && n.healthyWithout(ctx, node) {
				delete(needsWipe, node)
				err = n.wipe(node)
			}
			if !needsWipe[node] && err == nil {
				err = node.Start()
			}
		}
		return err != nil || gaveUp || n.AllVoting(ctx) && n.takesWrites(ctx)
	})
	clear(n.expectedExits)
	if !healthy && ctx.Err() == nil {
		n.History.Report("no recovery",
			"the cluster was not whole and taking writes %s after a fault had healed, at %s",
			RecoveryTimeout, n.History.Now())
	}
	if err == nil && (gaveUp || !healthy) {
		return errGaveUp
	}
	return err
}

// checkExits looks at each exit that a node has made by itself since the last call. It says whether one was for damage
// that the nemesis had done, and whether one had no good reason, which is an anomaly.
func (n *Nemesis) checkExits(node *rig.Node) (damage, unexplained bool) {
	for _, output := range node.UnexpectedExits() {
		file := n.damaged[node]
		expected := n.expectedExits[node]
		switch {
		case expected != "" && strings.Contains(output, expected):
		case file != "" && namesDamage(output, file):
			damage = true
		default:
			n.History.Report("node died", "%s, by %s:\n%s", node.Name, n.History.Now(), lastLines(output))
			unexplained = true
		}
	}
	return damage, unexplained
}

func (n *Nemesis) takesWrites(ctx context.Context) bool {
	return !slices.ContainsFunc(n.Nodes, func(node *rig.Node) bool { return !takesWrite(ctx, node, 5*time.Second) })
}

func takesWrite(ctx context.Context, node *rig.Node, timeout time.Duration) bool {
	reply, _ := node.Ask(ctx, timeout, "XADD", "pulse", "MAXLEN", "1", "*", "f", "v")
	return reply.Kind == client.Bulk
}

// namesDamage reports whether a node exited with a message that names the damaged file, and says what to do.
func namesDamage(output, file string) bool {
	_, message, _ := strings.Cut(output, "quorill: ")
	return strings.Contains(message, file) && strings.Contains(message, "healthy majority") &&
		strings.HasSuffix(output, "(exit status 1)")
}

// lastLines returns the part of a node's output that shows why it exited: the start of a panic, or else the end.
func lastLines(output string) string {
	const most = 25
	if at := strings.Index(output, "panic: "); at >= 0 {
		lines := strings.Split(output[at:], "\n")
		return strings.Join(lines[:min(most, len(lines))], "\n")
	}
	lines := strings.Split(output, "\n")
	return strings.Join(lines[max(0, len(lines)-most/3):], "\n")
}

func (n *Nemesis) healthyWithout(ctx context.Context, node *rig.Node) bool {
	return slices.ContainsFunc(n.Others(node), func(other *rig.Node) bool { return other.Status(ctx).Healthy })
}

// wipe removes a node's directory. It kills the node first, as one that exited for damage may have been started again
// by another fault.
func (n *Nemesis) wipe(node *rig.Node) error {
	rig.Stop(syscall.SIGKILL, node)
	n.checkExits(node)
	delete(n.damaged, node)
	return os.RemoveAll(node.Dir)
}

// CompareReplicas reports replicas that differ. Reading all their data can bring
// damage to light, and that node is then replaced and compared too.
func (n *Nemesis) CompareReplicas(ctx context.Context) {
	const attempts = 3
	for i := range attempts {
		answered := n.compareDigests(ctx, n.Nodes[i], RecoveryTimeout)
		err := n.Recover(ctx)
		if err != nil || answered == len(n.Nodes) {
			return
		}
	}
	n.History.Report("unchecked", "not every replica gave its digest, in %d attempts", attempts)
}

func (n *Nemesis) compareDigests(ctx context.Context, via *rig.Node, timeout time.Duration) (answered int) {
	distinct, answered := via.Digests(ctx, timeout)
	if len(distinct) > 1 {
		n.History.Report("replicas differ", "at %s the digests are %s", n.History.Now(), distinct)
	}
	return answered
}
