package cluster_test

import (
	"os"
	"regexp"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/fsm"
	"quorill/fsm/resp"
)

func TestOnceACommandIsSkippedANewNodeNeedsNoFlag(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader := c.Nodes[c.Leader()]
	write(t, leader, "XADD s * f v")
	crash := fsm.Commands{Protocol: resp.RESP2}
	crash.Add([][]byte{[]byte("q.say")}) // no client can send it, and it stands in for a bug
	leader.Origin.Post(crash)
	eventually(t, "the leader has stopped", func() bool { return leader.Err() != nil })
	step, err := fsm.ParseStepID(regexp.MustCompile(`--skip-command (\S+),`).FindStringSubmatch(leader.Err().Error())[1])
	must(t, err)
	for i, n := range c.Nodes {
		_ = n.Close() // it may have failed
		c.Nodes[i], c.Configs[i].Skip = nil, []fsm.StepID{step}
	}
	for i := range c.Nodes {
		c.Start(i)
	}
	write(t, c.Nodes[c.Leader()], "XADD s * f v")
	for _, n := range c.Nodes {
		eventually(t, "the log has dropped the command", func() bool { return n.Report().FirstIndex >= step.Index })
	}

	_, replaced, _ := c.Roles()
	c.Stop(replaced)
	must(t, os.RemoveAll(c.Configs[replaced].Dir))
	c.Configs[replaced].Skip = nil
	c.Start(replaced)
	eventually(t, "the new node has caught up", func() bool { return c.Nodes[replaced].Report().AppliedIndex > step.Index })
	must(t, c.Nodes[replaced].Err())
}
