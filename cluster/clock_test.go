package cluster_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/fsm/resp"
)

const year = 365 * 24 * time.Hour

// skewedCluster returns three nodes, and how far each one's clock is off.
func skewedCluster(t *testing.T) (*clustertest.Cluster, *[3]atomic.Int64) {
	var skews [3]atomic.Int64
	return clustertest.Start(t, 3, func(config *cluster.Config) {
		skew := &skews[config.Name[1]-'1']
		config.Now = func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
	}), &skews
}

func leadWith(t *testing.T, c *clustertest.Cluster, i int) {
	t.Helper()
	eventually(t, "the leadership moves", func() bool { _, err := c.Nodes[i].Admin.Transfer(t.Context(), c.Nodes[i].Name()); return err == nil })
}

// stampError returns how far off the ID of a new entry is.
func stampError(t *testing.T, n *cluster.Node) time.Duration {
	t.Helper()
	var length, ms int64
	write(t, n, "DEL s")
	_, err := fmt.Sscanf(write(t, n, "XADD s * f v"), "$%d %d-0", &length, &ms)
	must(t, err)
	return time.Since(time.UnixMilli(ms)).Abs()
}

func TestOneWrongClockHasNoEffect(t *testing.T) {
	t.Parallel()
	c, skews := skewedCluster(t)
	for _, skew := range []time.Duration{year, -year} {
		skews[1].Store(int64(skew))
		for _, leader := range []int{0, 1, 2, 1} {
			if leadWith(t, c, leader); stampError(t, c.Nodes[1]) > time.Hour {
				t.Fatalf("under node %d an ID is from the wrong year", leader)
			}
		}
	}
}

func TestAWrongClockDoesNotWinAfterARestartOfTwo(t *testing.T) {
	t.Parallel()
	c, skews := skewedCluster(t)
	leadWith(t, c, 0)
	c.Stop(1) // so only node 0 can win the next election
	stampError(t, c.Nodes[0])
	c.Stop(0)
	c.Stop(2)
	skews[0].Store(int64(year))
	c.Start(0)
	c.Start(1)
	if off := stampError(t, c.Nodes[0]); off > time.Hour {
		t.Fatalf("an ID is off by %s", off)
	}
}

func TestTheClockOfADeadNodeStopsCounting(t *testing.T) {
	t.Parallel()
	c, skews := skewedCluster(t)
	skews[1].Store(int64(year))
	leadWith(t, c, 1)
	leadWith(t, c, 0)
	stampError(t, c.Nodes[0])
	c.Stop(1)
	awaitOneFollower(t, c.Nodes[0])
	skews[0].Store(int64(year))
	if off := stampError(t, c.Nodes[0]); off > time.Hour {
		t.Fatalf("an ID is off by %s", off)
	}
}

func TestASlowClockDoesNotWinOnAQuietCluster(t *testing.T) {
	t.Parallel()
	c, skews := skewedCluster(t)
	leadWith(t, c, 0)
	stampError(t, c.Nodes[0])
	// A year passes with no write, except on one clock.
	skews[0].Store(int64(year))
	skews[2].Store(int64(year))
	eventually(t, "the cluster's time moves on", func() bool {
		var out resp.Writer
		var seconds int64
		_, err := c.Nodes[0].Origin.Read(commands("TIME"), &out)
		_, _ = fmt.Sscanf(string(out.Take()), "*2\r\n$10\r\n%d", &seconds)
		return err == nil && time.Until(time.Unix(seconds, 0)) > year/2
	})
	c.Stop(2)
	awaitOneFollower(t, c.Nodes[0])
	if off := stampError(t, c.Nodes[0]); off < year/2 {
		t.Fatal("the slow clock won")
	}
}

func awaitOneFollower(t *testing.T, leader *cluster.Node) {
	eventually(t, "the leader misses a follower", func() bool {
		have, err := leader.Origin.AwaitReplicas(0, 0, 0)
		return err == nil && have == 1
	})
	// The leader measures silence from the newest answer, and this makes the other follower give one.
	_, err := leader.Rosters.Roster(t.Context())
	must(t, err)
}
