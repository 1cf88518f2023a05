package cluster

import (
	"errors"
	"time"

	"quorill/cluster/leader"
	"quorill/cluster/watch"
	"quorill/fsm"
)

// timerInterval is how late a key that nobody asks for is deleted, and a blocked
// read learns that an entry is idle enough.
const timerInterval = 25 * time.Millisecond

// keepTime has the leader put in the log what the passing of time calls for.
func (n *Node) keepTime() {
	for watch.Pause(n.ctx, timerInterval) {
		reign, err := n.reign.Await(n.ctx, func(r *leader.Reign) bool { return r != nil })
		if err != nil {
			return
		}
		_, changed := n.applied.Watch()
		// An error is met again in writeDue. A second is the longest sleep, as the time can jump.
		if dueMillis, _ := n.machine.DueMillis(); dueMillis > reign.NowMicros()/1000 {
			select {
			case <-changed:
			case <-time.After(time.Duration(min(1000, dueMillis-reign.NowMicros()/1000)) * time.Millisecond):
			case <-n.ctx.Done():
			}
			continue
		}
		// What falls due meanwhile waits, so that a trickle of timers shares log entries.
		for now, until := reign.NowMicros(), time.Now().Add(time.Second); n.writeDue(now) && time.Now().Before(until); {
		}
	}
}

// writeDue reports whether it wrote something, after which there may be more.
func (n *Node) writeDue(nowMicros int64) bool {
	writes, err := n.machine.Due(nowMicros)
	if err != nil && !errors.Is(err, fsm.ErrClosed) {
		n.Fail(err)
	}
	for _, commands := range writes {
		written, err := n.Write(commands)
		if written.Reply.Close(); err != nil {
			return false
		}
	}
	return len(writes) > 0
}
