package cluster_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"quorill/cluster/clustertest"
)

func TestDeletedDataIsReclaimedFromASnapshot(t *testing.T) {
	t.Parallel()
	const entries, entryBytes = 96, 128 << 10
	c := clustertest.Start(t, 3, oftenSnapshot)
	leader, restarted, away := c.Roles()
	c.Stop(away)
	random := rand.NewChaCha8([32]byte{})
	add := func(key, id string) {
		value := make([]byte, entryBytes*3/4)
		_, _ = random.Read(value)
		write(t, c.Nodes[leader], fmt.Sprint("XADD ", key, " ", id, " f ", base64.StdEncoding.EncodeToString(value)))
	}
	// An entry of this size is enough to start a snapshot.
	snapshot := func() {
		add("other", "*")
		index := c.Nodes[leader].Report().AppliedIndex
		eventually(t, "the follower takes a snapshot", func() bool { return c.Nodes[restarted].Report().SnapshotIndex >= index })
	}
	var toDelete []string
	for n := range entries {
		id := fmt.Sprint(n+1, "-0")
		add("s", id)
		if n%16 != 0 {
			toDelete = append(toDelete, id)
		}
	}
	snapshot()
	write(t, c.Nodes[leader], "XDEL s "+strings.Join(toDelete, " "))
	snapshot()

	// One follower starts from its own snapshot, and the other from the leader's. The
	// first stops only once the second is back, so that the leader stays and the log is idle.
	c.Start(away)
	eventually(t, "the follower catches up", func() bool {
		return c.Nodes[away].Report().AppliedIndex >= c.Nodes[leader].Report().AppliedIndex
	})
	c.Stop(restarted)
	c.Start(restarted)
	for _, config := range c.Configs {
		eventually(t, config.Name+" gives the space back", func() bool {
			return usedBytes(config.Dir) < usedBytes(filepath.Join(config.Dir, "log"))+entries*entryBytes/3
		})
	}
	c.Agree()
}
