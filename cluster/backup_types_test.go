package cluster_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/fsm/resp"
)

func TestABackupKeepsHashesSetsSortedSetsAndLongStrings(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader, follower, _ := c.Roles()
	// These are enough for trees of several pages, an index, and texts with records of their own.
	pairs := "1 " + strings.Repeat("long", 1000)
	for i := range 500 {
		pairs += fmt.Sprintf(" %d member%d", i+2, i)
	}
	for _, line := range []string{
		"HSET hash " + pairs, "SADD set " + pairs, "ZADD zset " + pairs, "HSET small f v", "SETBIT bits 800000 1",
		"PEXPIREAT zset 99999999999999",
	} {
		write(t, c.Nodes[leader], line)
	}
	contents := func(n *cluster.Node) string {
		var out resp.Writer
		for _, line := range []string{
			"HGETALL hash", "SMEMBERS set", "ZRANGE zset 0 -1 WITHSCORES", "ZRANK zset member400", "PEXPIRETIME zset",
			"HGETALL small", "GET bits",
		} {
			_, err := n.Origin.Read(commands(line), &out)
			must(t, err)
		}
		return string(out.Take())
	}
	var backup bytes.Buffer
	must(t, c.Nodes[follower].Admin.Backup(&backup))

	fresh := clustertest.Plan(t, 1)
	must(t, restore(t, backup.Bytes(), fresh.Configs[0].Dir))
	fresh.Start(0)
	restored := fresh.Nodes[fresh.Leader()]
	digest := fresh.Agree()
	if digest != c.Agree() || contents(restored) != contents(c.Nodes[leader]) {
		t.Fatal("the restored data differs")
	}

	// Each value can still be changed, and the digest covers it.
	for _, line := range []string{"HDEL hash 300", "SREM set 300", "ZREM zset member300", "SETBIT bits 800000 0"} {
		reply := write(t, restored, line)
		next := fresh.Agree()
		if reply != ":1" || next == digest {
			t.Fatalf("%s gave %s, and the digest went from %s to %s", line, reply, digest, next)
		}
		digest = next
	}
}
