package frameworks

import (
	"flag"
	"regexp"
	"slices"
	"testing"
	"time"
)

var (
	only    = flag.String("only", "", "a regular expression for the names of the frameworks to run")
	onRedis = flag.Bool("on-redis", false, "also run the programs against Redis, to tell their faults from Quorill's")
)

// chooseWorkloads starts the clients of the chosen frameworks.
func chooseWorkloads(t *testing.T, addrs ...string) (workloads []*workload) {
	chosen, err := regexp.Compile(*only)
	must(t, err)
	for _, f := range frameworks {
		if chosen.MatchString(f.name) && (f.sentinel || len(addrs) == 1) {
			workloads = append(workloads, newWorkload(t, f, addrs...))
		}
	}
	return workloads
}

// startWorkloads starts the chosen frameworks, and returns once all are at work. It checks their priorities on the
// way, with jobs that wait before there is a worker.
func startWorkloads(t *testing.T, addrs ...string) []*workload {
	workloads := chooseWorkloads(t, addrs...)
	forEach(t, "enqueue", workloads, func(t *testing.T, w *workload) {
		for _, k := range []kind{low, low, low, high, high, high} {
			must(t, w.enqueue(k))
		}
	})
	for _, w := range workloads {
		w.startWorker(t, addrs...)
	}
	forEach(t, "priorities", workloads, func(t *testing.T, w *workload) {
		w.awaitJobs(t)
		if first, _ := w.ledger.summary(); first != high {
			t.Errorf("the worker began with a job of %s priority", first)
		}
	})
	for _, w := range workloads {
		w.startProducing(t)
	}
	awaitProgress(t, workloads)
	return workloads
}

// finishUndisturbed ends workloads whose node has lived, and then tries their admin APIs through the given node.
func finishUndisturbed(t *testing.T, workloads []*workload, adminAddr string) {
	forEach(t, "jobs", workloads, func(t *testing.T, w *workload) {
		w.stopProducing()
		w.awaitJobs(t)
		w.checkUndisturbed(t)
	})
	forEach(t, "admin", workloads, func(t *testing.T, w *workload) {
		w.run(t, timeout, []string{adminAddr}, "admin")
	})
}

// The frameworks know one node. The leader is another, and is first killed, and then frozen.
func TestLosingTheLeader(t *testing.T) {
	needTools(t)
	c := startCluster(t)
	own := c.Nodes[0]
	workloads := startWorkloads(t, own.Addr)

	c.makeLeader(c.Nodes[1])
	c.kill(c.Nodes[1])
	awaitProgress(t, workloads)
	c.heal()

	c.makeLeader(c.Nodes[2])
	c.freeze(c.Nodes[2])
	awaitProgress(t, workloads)
	c.heal()

	// The admin programs must find workers that are connected to another node than their own.
	finishUndisturbed(t, workloads, c.Nodes[1].Addr)
	c.verify()
}

// The frameworks use Sentinel mode. Their node is killed once as the leader, and the next one as a follower.
func TestLosingTheirOwnNode(t *testing.T) {
	needTools(t)
	c := startCluster(t)
	// The node that dies first is also the first Sentinel that the frameworks ask.
	first := slices.Index(c.Nodes, c.master())
	workloads := startWorkloads(t, slices.Concat(c.Addrs()[first:], c.Addrs()[:first])...)

	var losses []time.Time
	for _, asLeader := range []bool{true, false} {
		own := c.master()
		if asLeader {
			c.makeLeader(own)
		} else {
			c.makeLeader(c.Others(own)[0])
		}
		c.kill(own)
		losses = append(losses, time.Now())
		awaitProgress(t, workloads)
		c.heal()
	}

	forEach(t, "jobs", workloads, func(t *testing.T, w *workload) {
		w.stopProducing()
		w.awaitJobs(t, losses...)
	})
	c.verify()
}

func TestTheProgramsOnRedis(t *testing.T) {
	needTools(t)
	if !*onRedis {
		t.Skip("needs -on-redis")
	}
	addr := startRedis(t)
	finishUndisturbed(t, startWorkloads(t, addr), addr)
}
