package forward

import (
	"testing"
	"time"

	"quorill/cluster/peer"
)

func TestACommandWaitsBehindALongLogEntryThatAdvances(t *testing.T) {
	timeouts := timeouts{replication: new(peer.Progress)}
	since := time.Now().Add(-2 * CommandTimeout)
	if timeouts.timeLeft(since) > 0 {
		t.Fatal("a command outlives its timeout while nothing advances")
	}
	timeouts.applying.Note()
	if timeouts.timeLeft(since) <= 0 {
		t.Fatal("a command is given up while the log entry ahead of it advances")
	}
	if timeouts.timeLeft(time.Now().Add(-longestWait)) > 0 {
		t.Fatal("a command may wait for ever")
	}
}
