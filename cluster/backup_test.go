package cluster_test

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"quorill/cluster"
	"quorill/cluster/clustertest"
)

func restore(t *testing.T, backup []byte, dir string) error {
	_, err := cluster.Restore(bytes.NewReader(backup), dir, func(err error) { t.Error(err) })
	return err
}

func TestOnlyAWholeBackupIsRestoredAndOnlyIntoNothing(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, follower, _ := c.Roles()
	write(t, c.Nodes[leader], "XADD s * f v")
	var backup bytes.Buffer
	must(t, c.Nodes[follower].Admin.Backup(&backup))
	digest, whole := c.Agree(), backup.Bytes()

	fresh := clustertest.Plan(t, 2)
	dir := fresh.Configs[1].Dir
	for i := range whole {
		flipped := slices.Clone(whole)
		if flipped[i] ^= 1; restore(t, flipped, dir) == nil || restore(t, whole[:i], dir) == nil {
			t.Fatalf("a backup that was changed or cut at byte %d was accepted", i)
		}
	}
	expectError(t, restore(t, append(slices.Clone(whole), 0), dir), "altered")
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("a bad backup left a directory")
	}
	expectError(t, restore(t, whole, c.Configs[0].Dir), "is not empty")
	must(t, os.MkdirAll(filepath.Join(dir, "lost+found"), 0o700))
	must(t, restore(t, whole, dir))
	expectError(t, restore(t, whole, dir), "is not empty")

	fresh.Start(1)
	fresh.Leader()
	journal := keepJournal(&fresh.Configs[0])
	must(t, restore(t, whole, fresh.Configs[0].Dir))
	fresh.Start(0)
	journal.await(t, "would be a second cluster")
	expectError(t, fresh.Nodes[1].Members.AddMember("n1", fresh.Configs[0].PeerListen), "holds data")
	fresh.Stop(0)
	must(t, os.RemoveAll(fresh.Configs[0].Dir))
	add(t, fresh, 1, 0)
	if expectLength(t, fresh.Nodes[0], 1); fresh.Agree() != digest || fresh.Nodes[0].Report().Cluster == c.Nodes[0].Report().Cluster {
		t.Fatal("the data differs, or the cluster is the old one")
	}
}

func TestABackupHoldsTheStoredScripts(t *testing.T) {
	t.Parallel()
	node := clustertest.Start(t, 1).Nodes[0]
	const loaded, sent = "return'loaded'", "return'sent'"
	write(t, node, "SCRIPT LOAD "+loaded)
	write(t, node, "EVAL "+sent+" 0")
	var backup bytes.Buffer
	must(t, node.Admin.Backup(&backup))

	fresh := clustertest.Plan(t, 1)
	must(t, restore(t, backup.Bytes(), fresh.Configs[0].Dir))
	fresh.Start(0)
	fresh.Leader()
	for text, want := range map[string]string{loaded: "$6 loaded", sent: "$4 sent"} {
		if got := write(t, fresh.Nodes[0], fmt.Sprintf("EVALSHA %x 0", sha1.Sum([]byte(text)))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
