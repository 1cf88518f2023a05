package server_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/server"
)

// healthChecks returns what every health check of a server says.
func healthChecks(t *testing.T, s *server.Server, u user) string {
	t.Helper()
	return strings.Join([]string{
		"readyz " + get(t, s, "/readyz", "", ""), get(t, s, "/metrics", "", ""), get(t, s, "/api/nodes", "", ""),
		u.do("INFO raft sentinel").Text, u.do("SENTINEL CKQUORUM quorill").Text,
	}, "\n")
}

func TestEveryHealthCheckSaysThatWritesHaveStopped(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			t.Parallel()
			c := clustertest.Start(t, size)
			leader := c.Leader()
			if size > 1 {
				c.Stop((leader + 2) % size) // so that the leader has to stay
			}
			name, asked := c.Nodes[leader].Name(), c.Nodes[(leader+1)%size]
			s := serve(t, asked, server.Config{HTTP: "127.0.0.1:0"})
			u := connect(t, s.Addr().String())
			expectHealthy := func() {
				eventually(t, "the node is ready", func() bool { return asked.Admin.Ready(t.Context()) == nil })
				expectText(t, healthChecks(t, s, u), "readyz 200", "quorill_serving 1", `"healthy":true`, "raft_serving:1", "usable Sentinels. Quorum")
			}
			expectHealthy()

			c.Disks[leader].Hang()
			asked.Origin.Mark(0)
			eventually(t, "writes have stopped", func() bool { return asked.Admin.Service().Stopped != "" })
			expectText(t, healthChecks(t, s, u),
				"readyz 503 the commit index of the leader, "+name+", has been stuck", name+": a sync of its log has not returned",
				"quorill_serving 0", "no quorill_raft_commit_stalled_seconds 0\n", `quorill_member_slow{member="`+name+`"} 1`,
				`quorill_log_fsync_pending_seconds{member="`+name+`"}`, `no quorill_log_fsync_pending_seconds{member="`+name+"\"} 0\n",
				`"healthy":false`, "raft_serving:0", "raft_hung_nodes:"+name, "status=sdown", "NOQUORUM")

			c.Disks[leader].Heal()
			expectHealthy()
		})
	}
}
