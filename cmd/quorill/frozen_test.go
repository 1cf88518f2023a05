package main

import (
	"strconv"
	"sync"
	"syscall"
	"testing"
)

func TestClientsOfAFrozenNodeTakeNoJob(t *testing.T) {
	d := startDev(t)
	leader := d.leader()
	frozen := (leader + 1) % 3
	var waiters sync.WaitGroup
	for range 20 {
		worker := d.client(frozen)
		waiters.Go(func() { worker.BRPop(t.Context(), 0, "q") })
	}
	eventually(t, "the workers are blocked", func() bool { return d.info(frozen, "Clients", "blocked_clients") == "20" })
	pid, err := strconv.Atoi(d.info(frozen, "Server", "process_id"))
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	producer := d.client((leader + 2) % 3)
	for i := range 30 {
		must(t, producer.LPush(t.Context(), "q", i).Err())
	}
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	waiters.Wait()
	if left, err := producer.LLen(t.Context(), "q").Result(); left != 30 {
		t.Fatalf("%d of 30 jobs are left; error %v", left, err)
	}
}
