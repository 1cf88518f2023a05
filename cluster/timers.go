package cluster

import (
	"errors"
	"time"

	"quorill/cluster/leader"
	"quorill/cluster/watch"
	"quorill/fsm"
)

// timerInterval is how late a timer may fire on a healthy cluster.
const timerInterval = 25 * time.Millisecond

// keepTime has the leader put in the log what the passing of time calls for.
func (n *Node) keepTime() {
	var lastIndex uint64
	var exact struct {
		index     uint64
		dueMillis int64
	}
	for watch.Pause(n.ctx, timerInterval) {
		reign, err := n.reign.Await(n.ctx, func(r *leader.Reign) bool { return r != nil })
		if err != nil {
			return
		}
		index, changed := n.applied.Watch()
		dueMillis, _ := n.machine.DueMillis(false) // an error is met again in writeDue
		if dueMillis <= reign.NowMicros()/1000 && index == lastIndex {
			// A busy cluster does not notice a sweep that finds nothing. A quiet one stays quiet.
			if exact.index != index {
				exact.index = index
				exact.dueMillis, _ = n.machine.DueMillis(true)
			}
			dueMillis = exact.dueMillis
		}
		if lastIndex = index; dueMillis > reign.NowMicros()/1000 {
			select { // a second is the longest sleep, as the time can jump
			case <-changed:
			case <-time.After(time.Duration(min(1000, dueMillis-reign.NowMicros()/1000)) * time.Millisecond):
			case <-n.ctx.Done():
			}
			continue
		}
		// It goes on with what a sweep left undone. What falls due later waits, so that a
		// trickle of timers shares log entries.
		for now, until := reign.NowMicros(), time.Now().Add(time.Second); n.writeDue(now) && time.Now().Before(until); {
			now = n.machine.Progress().TimeMicros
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
