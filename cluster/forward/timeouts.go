package forward

import (
	"context"
	"time"

	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

// longestWait bounds a command's wait behind slow transfers and long log entries. A transfer may start
// over for ever on a link that keeps breaking, or have nothing to do with the command.
const longestWait = 2 * time.Minute

// timeouts decides when a command is given up. A slow link is not a dead one, so a command's
// CommandTimeout starts again whenever a slow transfer or a long log entry that it may be waiting for
// advances.
type timeouts struct {
	// replication is the progress of log entries, to or from this node.
	replication *peer.Progress
	// link is the progress of transfers on the link to the leader, and of those that the leader
	// reports in its pings.
	link peer.Progress
	// applying is the progress of long log entries in this node's state machine. A script may run for
	// longer than CommandTimeout, and so may several commands in a row.
	applying peer.Progress
}

// timeLeft returns how much longer a command may wait, given since when it has.
func (t *timeouts) timeLeft(since time.Time) time.Duration {
	waited := time.Since(since)
	stalled := min(waited, time.Since(t.replication.Last()), time.Since(t.link.Last()), time.Since(t.applying.Last()))
	return min(CommandTimeout-stalled, longestWait-waited)
}

// contextFrom returns a context that ends with ctx, or once timeLeft(since) has run out.
func (t *timeouts) contextFrom(ctx context.Context, since time.Time) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	// Few commands last until this fires, so most need no goroutine.
	overdue := time.AfterFunc(time.Until(since.Add(CommandTimeout)), func() {
		defer cancel()
		for {
			left := t.timeLeft(since)
			if left <= 0 || !watch.Pause(ctx, left) {
				return
			}
		}
	})
	return ctx, func() {
		overdue.Stop()
		cancel()
	}
}
