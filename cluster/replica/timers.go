package replica

import (
	"context"
	"errors"
	"math"
	"time"

	"quorill/cluster/forward"
	"quorill/cluster/leader"
	"quorill/cluster/watch"
	"quorill/fsm"
)

const (
	// timerInterval is how late a timer may fire on a healthy cluster.
	timerInterval = 25 * time.Millisecond
	// maxIdleMillis bounds a sleep until the next timer, because the cluster's time can jump.
	maxIdleMillis = 1000
	// maxSweepTime is how long sweeps go on before the leadership is confirmed again. It is also
	// what the pause detector allows for each of their steps.
	maxSweepTime = time.Second
)

// A timerLoop fires the state machine's timers, such as key expiry and ack timeouts. The state
// machine has no clock, so a timer fires only when a log entry says that its time has come. On the
// leader, this loop asks the state machine what is due, and submits the commands that it gets
// back like any client's. One such step is a sweep.
//
// The loop also checks in with the leader's PauseDetector, each time saying when it will be back.
type timerLoop struct {
	machine    *fsm.Machine
	applied    *watch.Value[uint64]
	leadership *watch.Value[*leader.Leadership]
	origin     *forward.Origin
	fail       func(error)

	pacer    sweepPacer
	forecast dueForecast
}

func (t *timerLoop) run(ctx context.Context) {
	for watch.Pause(ctx, timerInterval) {
		leadership, err := t.leadership.Await(ctx, func(l *leader.Leadership) bool { return l != nil })
		if err != nil {
			return
		}
		t.sweepOrSleep(ctx, leadership)
		leadership.Pauses.CheckIn(timerInterval)
	}
}

// sweepOrSleep sweeps if something is due. Otherwise it sleeps until then, or until a log entry
// is applied, which may set an earlier timer.
func (t *timerLoop) sweepOrSleep(ctx context.Context, leadership *leader.Leadership) {
	index, changed := t.applied.Watch()
	nowMillis := leadership.Clock.NowMicros() / 1000
	dueMillis := t.forecast.dueMillis(t.machine, index, nowMillis)
	if dueMillis <= nowMillis {
		t.sweep(ctx, leadership)
		return
	}
	sleep := time.Duration(min(maxIdleMillis, dueMillis-nowMillis)) * time.Millisecond
	wasPaused := leadership.Pauses.CheckIn(sleep)
	if hasTimers := dueMillis != math.MaxInt64; wasPaused && hasTimers {
		// Only a log entry ends the outage. Without this one it would last until the next write.
		const unusedMark = 0
		t.origin.Mark(unusedMark)
	}
	select {
	case <-changed:
	case <-time.After(sleep):
	case <-ctx.Done():
	}
}

// sweep writes what is due, and goes on while a sweep leaves some of that undone. What falls due
// meanwhile waits for the next call, so that a trickle of timers shares log entries.
func (t *timerLoop) sweep(ctx context.Context, leadership *leader.Leadership) {
	leadership.Pauses.CheckIn(maxSweepTime)
	// A leader without a majority must not sweep. It would time out workers whose acks cannot
	// be committed.
	_, nowMicros, err := leadership.Reads.Confirm(ctx)
	if err != nil {
		return
	}
	deadline := time.Now().Add(maxSweepTime)
	for time.Now().Before(deadline) {
		began := time.Now()
		wrote := t.writeDue(nowMicros)
		if !wrote {
			return
		}
		nowMicros = t.machine.Progress().TimeMicros
		leadership.Pauses.CheckIn(maxSweepTime)
		watch.Pause(ctx, t.pacer.pauseAfter(time.Since(began)))
	}
}

// writeDue reports whether it wrote something, after which there may be more.
func (t *timerLoop) writeDue(nowMicros int64) bool {
	writes, err := t.machine.Due(nowMicros, t.pacer.nextWork())
	if err != nil && !errors.Is(err, fsm.ErrClosed) {
		t.fail(err)
	}
	for _, commands := range writes {
		written, err := t.origin.Write(commands)
		written.Reply.Close()
		if err != nil {
			return false
		}
	}
	return len(writes) > 0
}

// A dueForecast says when the next timer is due. The state machine has a cheap estimate, which may
// be early, and a costly exact answer. A busy cluster does not notice a sweep that finds nothing,
// so there the estimate will do. An idle cluster must stay idle, so there it is exact.
type dueForecast struct {
	// lastIndex is the applied index at the last call.
	lastIndex uint64
	// exactMillis is the exact answer for the state at exactIndex.
	exactIndex  uint64
	exactMillis int64
}

// dueMillis ignores errors, since writeDue meets them again.
func (f *dueForecast) dueMillis(m *fsm.Machine, index uint64, nowMillis int64) int64 {
	estimateMillis, _ := m.DueMillis(false)
	isIdle := index == f.lastIndex
	if estimateMillis > nowMillis || !isIdle {
		f.lastIndex = index
		return estimateMillis
	}
	if f.exactIndex != index {
		f.exactIndex = index
		f.exactMillis, _ = m.DueMillis(true)
	}
	return f.exactMillis
}
