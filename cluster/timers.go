package cluster

import (
	"errors"
	"math"
	"time"

	"quorill/cluster/leader"
	"quorill/cluster/watch"
	"quorill/fsm"
)

// timerInterval is how late a timer may fire on a healthy cluster.
const timerInterval = 25 * time.Millisecond

// keepTime has the leader put in the log what the passing of time calls for.
func (n *Node) keepTime() {
	var f forecast
	for watch.Pause(n.ctx, timerInterval) {
		reign, err := n.reign.Await(n.ctx, func(r *leader.Leadership) bool { return r != nil })
		if err != nil {
			return
		}
		index, changed := n.applied.Watch()
		now := reign.Clock.NowMicros() / 1000
		if dueMillis := f.dueMillis(n.machine, index, now); dueMillis <= now {
			n.sweep(reign)
		} else {
			sleep := time.Duration(min(1000, dueMillis-now)) * time.Millisecond // the time can jump
			if reign.Pauses.CheckIn(sleep) && dueMillis != math.MaxInt64 {
				n.Mark(0) // or the outage would last until the next write
			}
			select {
			case <-changed:
			case <-time.After(sleep):
			case <-n.ctx.Done():
			}
		}
		reign.Pauses.CheckIn(timerInterval)
	}
}

// A forecast says when something is due. A busy cluster does not notice a sweep that finds
// nothing, so there it may be early. A quiet one must stay quiet, so there it is exact.
type forecast struct {
	lastIndex, exactIndex uint64
	exactMillis           int64
}

// dueMillis drops errors, which writeDue meets again.
func (f *forecast) dueMillis(m *fsm.Machine, index uint64, nowMillis int64) int64 {
	dueMillis, _ := m.DueMillis(false)
	if quiet := index == f.lastIndex; dueMillis > nowMillis || !quiet {
		f.lastIndex = index
		return dueMillis
	} else if f.exactIndex != index {
		f.exactIndex = index
		f.exactMillis, _ = m.DueMillis(true)
	}
	return f.exactMillis
}

// sweep goes on with what a step left undone. What falls due later waits, so that a
// trickle of timers shares log entries.
func (n *Node) sweep(reign *leader.Leadership) {
	// Without a majority, it would time out workers whose acks cannot be committed.
	reign.Pauses.CheckIn(time.Second)
	_, nowMicros, err := reign.Reads.Confirm(n.ctx)
	for until := time.Now().Add(time.Second); err == nil && time.Now().Before(until); {
		began := time.Now()
		if !n.writeDue(nowMicros) {
			return
		}
		nowMicros = n.machine.Progress().TimeMicros
		reign.Pauses.CheckIn(time.Second)
		watch.Pause(n.ctx, n.pacer.restAfter(time.Since(began)))
	}
}

// writeDue reports whether it wrote something, after which there may be more.
func (n *Node) writeDue(nowMicros int64) bool {
	writes, err := n.machine.Due(nowMicros, n.pacer.nextWork())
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
