package cluster_test

import (
	"testing"

	"quorill/cluster/clustertest"
)

func TestTheRecordsOfEndedProcessesAreDeleted(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	_, restarted, _ := c.Roles()
	for range 3 {
		write(t, c.Nodes[restarted], "XADD s * f v")
		c.Stop(restarted)
		c.Start(restarted)
	}
	for _, n := range c.Nodes {
		write(t, n, "XADD s * f v")
	}
	for _, n := range c.Nodes {
		clustertest.Eventually(t, "only the running nodes have a record", func() bool {
			view, err := n.Machine().View()
			must(t, err)
			defer view.Close()
			records := 0
			for range view.Read().Scan([]byte("o"), []byte("p")) {
				records++
			}
			return records == len(c.Nodes)
		})
		write(t, n, "XADD s * f v")
	}
	expectLength(t, c.Nodes[restarted], 9)
}
