package cluster_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/fsm"
	"quorill/fsm/resp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	must       = clustertest.Must
	eventually = clustertest.Eventually
)

func oftenSnapshot(c *cluster.Config) { c.SnapshotBytes = 64 << 10 }

func commands(line string) fsm.Commands {
	c := fsm.Commands{Protocol: resp.RESP2}
	c.Add(bytes.Fields([]byte(line)))
	return c
}

// write returns the reply, with spaces for its line ends.
func write(t *testing.T, n *cluster.Node, line string) string {
	t.Helper()
	written, err := n.Origin.Write(commands(line))
	must(t, err)
	defer written.Reply.Close()
	var out resp.Writer
	must(t, written.Reply.Send(&out))
	return strings.Join(strings.Fields(string(out.Take())), " ")
}

func expectLength(t *testing.T, n *cluster.Node, want int) {
	t.Helper()
	var out resp.Writer
	_, err := n.Origin.Read(commands("XLEN s"), &out)
	if got := string(out.Take()); err != nil || got != fmt.Sprintf(":%d\r\n", want) {
		t.Fatalf("%s gave the length %q and %v, want %d", n.Name(), got, err, want)
	}
}

// outrunLog appends until no running node's log reaches back to index, and returns
// how many entries that took.
func outrunLog(t *testing.T, c *clustertest.Cluster, index uint64) (added int) {
	t.Helper()
	leader := c.Nodes[c.Leader()]
	eventually(t, "the log is compacted", func() bool {
		write(t, leader, "XADD s * f "+strings.Repeat("v", 8000))
		added++
		for _, n := range c.Nodes {
			if n != nil && n.Report().FirstIndex <= index+1 {
				return false
			}
		}
		return true
	})
	return added
}

// A journal keeps a node's log messages.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func keepJournal(config *cluster.Config) *journal {
	j := new(journal)
	config.Log = slog.New(slog.NewMultiHandler(config.Log.Handler(), slog.NewTextHandler(j, nil)))
	return j
}

func (j *journal) Write(b []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(b)
}

func (j *journal) await(t *testing.T, message string) {
	t.Helper()
	eventually(t, "the node says "+message, func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return strings.Contains(j.text.String(), message)
	})
}
