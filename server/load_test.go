package server_test

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"quorill/fsm/command"
	"quorill/internal/client"
	"quorill/internal/proxy"
	"quorill/server"
)

func TestProducersFasterThanTheClusterAreSlowedNotRefused(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, other := c.Roles()
	// At this rate the appends take longer than a command's timeout.
	for _, to := range []int{follower, other} {
		c.Network.Set(leader, to, proxy.Fault{BytesPerSecond: 2 << 20})
	}
	var producers []user
	for range 60 {
		u := connect(t, c.addrs[leader])
		must(t, u.Send([]string{"XADD", "s", "1-*", "f", strings.Repeat("v", 200<<10)}))
		producers = append(producers, u)
	}
	small := connect(t, c.addrs[leader])
	if id := small.do("XADD s 1-* f v"); id.Kind != client.Bulk || id.Text == "1-60" {
		t.Fatalf("a small append got %s, behind every large one", id)
	}
	for _, u := range producers {
		u.expect(`"1-…`)
	}
	small.check("XLEN s", "61")
}

func TestAPipelineOfHeavyCommandsRunsWhole(t *testing.T) {
	u := connect(t, startOne(t, server.Config{}))
	u.send(slices.Repeat([]string{"XADD s 1 f v", "FLUSHDB"}, 1000)...)
	u.expect(slices.Repeat([]string{`"1-0"`, "OK"}, 1000)...)
}

func heapBytes() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestBlockedClientsHoldLittleMemory(t *testing.T) {
	addr := startOne(t, server.Config{})
	observer, large := connect(t, addr), strings.Repeat("9", 9<<20)
	before := heapBytes()
	for range 10 {
		u := connect(t, addr)
		must(t, u.Send([]string{"SELECT", large}, split(t, "XREAD BLOCK 0 STREAMS s $")))
		u.expect("(error) ERR value…")
	}
	observer.awaitBlocked(10)
	if after := heapBytes(); after > before+uint64(len(large)) {
		t.Fatalf("the heap grew from %d to %d bytes", before, after)
	}

	first, second, wait := connect(t, addr), connect(t, addr), []string{"XREAD", "BLOCK", "0", "STREAMS", large, "$"}
	must(t, first.Send(wait))
	observer.awaitBlocked(11)
	must(t, second.Send(wait))
	second.expect("(error) ERR blocked commands of this size…")
}

func TestAHangUpBehindALongPipelineIsSeen(t *testing.T) {
	addr := startOne(t, server.Config{})
	u, observer := connect(t, addr), connect(t, addr)
	observer.check("XGROUP CREATE s g $ MKSTREAM", "OK")
	block(u, observer, awaitJob)
	u.write(strings.Repeat("PING\r\n", 200_000))
	must(t, u.Close())
	observer.awaitBlocked(0)
}

func TestSendersThatTrickleCannotKeepTheMemory(t *testing.T) {
	t.Parallel()
	addr := startOne(t, server.Config{})
	start := fmt.Sprint("*2\r\n$4\r\nECHO\r\n$16000000\r\n", strings.Repeat("x", 9<<20))
	var tricklers []user
	for range 9 { // eight take the budget, and one the overdraft
		u := connect(t, addr)
		u.write(start)
		tricklers = append(tricklers, u)
	}
	stop := make(chan struct{})
	defer close(stop)
	go func() {
		for {
			select {
			case <-time.After(100 * time.Millisecond):
			case <-stop:
				return
			}
			for _, u := range tricklers {
				_, _ = io.WriteString(u, "x") // it fails once the server has had enough
			}
		}
	}()
	u := connect(t, addr)
	must(t, u.Send([]string{"ECHO", strings.Repeat("y", 1<<20)}))
	u.expect(`"yyy…`)
}

// A waiter that a new leader parks again can meet a log entry with no room for it.
func TestHeavyWaitersAreAnsweredAcrossLeaderChanges(t *testing.T) {
	c := startThree(t)
	admin := connect(t, c.addrs[0])
	admin.check("XGROUP CREATE s g $ MKSTREAM", "OK")
	admin.check("RPUSH big"+strings.Repeat(" x", command.LogEntryWork), fmt.Sprint(command.LogEntryWork))
	var waiters, hogs []user
	for i := range 6 {
		waiters, hogs = append(waiters, connect(t, c.addrs[i%3])), append(hogs, connect(t, c.addrs[i%3]))
		block(waiters[i], connect(t, c.addrs[i%3]), "XREADGROUP GROUP g w BLOCK 0 COUNT 5000 STREAMS s >")
		waiters[i].send("ECHO next")
	}
	const rounds, scan = 3, "LREM big 0 other"
	for round := range rounds {
		for _, hog := range hogs {
			hog.send(scan, scan)
		}
		admin.do(fmt.Sprint("Q.TRANSFER n", round+1))
	}
	for _, hog := range hogs {
		hog.expect(slices.Repeat([]string{"0"}, 2*rounds)...)
	}
	// An entry goes to whoever is parked, so it is fed until nobody is.
	eventually(t, "all waiters are served", func() bool {
		admin.do("XADD s * f v")
		return !slices.ContainsFunc(hogs, func(u user) bool { return u.do("INFO clients").InfoField("blocked_clients") != "0" })
	})
	for _, w := range waiters {
		w.expect(`[["s", …`, `"next"`)
	}
}
