package main

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// starve keeps a process stopped for nine tenths of the time, until ctx ends.
func starve(ctx context.Context, pid int) {
	for ctx.Err() == nil {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // if the process has gone, the test fails anyway
		time.Sleep(135 * time.Millisecond)
		_ = syscall.Kill(pid, syscall.SIGCONT)
		time.Sleep(15 * time.Millisecond)
	}
}

func TestALeaderStarvedOfCPUGivesWay(t *testing.T) {
	d := startDev(t)
	leader := d.leader()
	pid, err := strconv.Atoi(d.info(leader, "Server", "process_id"))
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var starving sync.WaitGroup
	defer starving.Wait()
	defer stop()
	starving.Go(func() { starve(ctx, pid) })

	follower, name := (leader+1)%devNodes, fmt.Sprint("n", leader+1)
	client := d.client(follower)
	eventually(t, "another node leads, and knows why", func() bool {
		must(t, client.LPush(t.Context(), "q", "job").Err())
		info := client.InfoMap(t.Context(), "raft")
		now := info.Item("Raft", "raft_leader_id")
		return now != "" && now != name && info.Item("Raft", "raft_slow_nodes") == name
	})
	run(t, true, "starved of CPU", "status", "--addr", d.addr(follower))
}
