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

// Settle does what an operator would until the cluster is whole: it starts dead
// nodes, and follows the cure that a damaged one prints.
func (n *Nemesis) Settle(ctx context.Context) (err error) {
	awaitingCure, gaveUp := map[*rig.Node]bool{}, false
	whole := rig.Await(ctx, Patience, func() bool {
		for _, node := range n.Nodes {
			damage, wrongful := n.judgeDeaths(node)
			awaitingCure[node], gaveUp = awaitingCure[node] || damage, gaveUp || wrongful
			if awaitingCure[node] && n.healthyWithout(ctx, node) {
				delete(awaitingCure, node)
				err = n.wipe(node)
			}
			if !awaitingCure[node] && err == nil {
				err = node.Start()
			}
		}
		return err != nil || gaveUp || n.Whole(ctx) && n.takesWrites(ctx)
	})
	clear(n.excused)
	if !whole && ctx.Err() == nil {
		n.History.Report("no recovery", "the cluster was not whole and taking writes %s after a fault had healed, at %s", Patience, n.History.Now())
	}
	if err == nil && (gaveUp || !whole) {
		return errGaveUp
	}
	return err
}

// judgeDeaths says how a node has died by itself since the last call, if at all.
func (n *Nemesis) judgeDeaths(node *rig.Node) (damage, wrongful bool) {
	for _, output := range node.Deaths() {
		switch file, excuse := n.damaged[node], n.excused[node]; {
		case excuse != "" && strings.Contains(output, excuse):
		case file != "" && namesDamage(output, file):
			damage = true
		default:
			n.History.Report("node died", "%s, by %s:\n%s", node.Name, n.History.Now(), lastLines(output))
			wrongful = true
		}
	}
	return damage, wrongful
}

func (n *Nemesis) takesWrites(ctx context.Context) bool {
	return !slices.ContainsFunc(n.Nodes, func(node *rig.Node) bool { return !takesWrite(ctx, node, 5*time.Second) })
}

func takesWrite(ctx context.Context, node *rig.Node, patience time.Duration) bool {
	reply, _ := node.Ask(ctx, patience, "XADD", "pulse", "MAXLEN", "1", "*", "f", "v")
	return reply.Kind == client.Bulk
}

// namesDamage reports whether a node's last words name the file, and give the cure.
func namesDamage(output, file string) bool {
	_, lastWords, _ := strings.Cut(output, "quorill: ")
	return strings.Contains(lastWords, file) && strings.Contains(lastWords, "healthy majority") && strings.HasSuffix(output, "(exit status 1)")
}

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

// wipe kills the node first: one that died of damage may have been started by another fault.
func (n *Nemesis) wipe(node *rig.Node) error {
	rig.Stop(syscall.SIGKILL, node)
	n.judgeDeaths(node)
	delete(n.damaged, node)
	return os.RemoveAll(node.Dir)
}

// CompareReplicas reports replicas that differ. Reading all their data can bring
// damage to light, and that node is then replaced and compared too.
func (n *Nemesis) CompareReplicas(ctx context.Context) {
	const attempts = 3
	for i := range attempts {
		if answered := n.compare(ctx, n.Nodes[i], Patience); n.Settle(ctx) != nil || answered == len(n.Nodes) {
			return
		}
	}
	n.History.Report("unchecked", "not every replica gave its digest, in %d attempts", attempts)
}

func (n *Nemesis) compare(ctx context.Context, via *rig.Node, patience time.Duration) (answered int) {
	distinct, answered := via.Digests(ctx, patience)
	if len(distinct) > 1 {
		n.History.Report("replicas differ", "at %s the digests are %s", n.History.Now(), distinct)
	}
	return answered
}
