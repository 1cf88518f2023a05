package workload

import (
	"context"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

const (
	// ackDelay is longer than TCP may delay an acknowledgement. If the client were cut off before its command had been
	// acknowledged, its kernel would keep resending the command, and it would not be silent.
	ackDelay = 250 * time.Millisecond
	// cutOffWatchTime is well beyond the bound, so that a node that keeps a silent client too long is caught.
	cutOffWatchTime = history.MaxSilence + 3*time.Second
)

// cutOff is a round in which a client blocks and then falls silent. Another client adds a job once the node has
// disconnected the first, or should have.
func (r round) cutOff(ctx context.Context, node int) {
	r.withClient(ctx, node, func(waiter *session) {
		if !r.prepare(waiter) {
			return
		}
		probe, ok := waiter.newWaiterProbe(ctx, replyTimeout)
		if !ok {
			return
		}
		defer probe.close()
		take := r.take(waiter)
		take.Block = 2 * cutOffWatchTime
		err := waiter.send(r.key, take)
		if err != nil || waiter.conn.AwaitReply(ackDelay) {
			waiter.collect(r.key, err, take)
			return
		}
		take.Outcome = history.Unknown
		take.Cause = history.HungUp
		defer r.History.Add(take)
		if probe.state() != blocked || waiter.conn.CutOff() != nil {
			waiter.close()
			take.End = r.History.Now()
			return
		}
		take.CutOff = r.History.Now()
		watched := r.watchCutOff(ctx, probe, take, history.MaxSilence)
		// The call is recorded as ending here, so that it cannot excuse the loss of the job that is added next. Its
		// socket stays open, as closing it would tell the node that the client has gone.
		take.End = r.History.Now()
		if watched {
			r.withClient(ctx, waiter.IntN(len(r.Addrs)), func(producer *session) {
				producer.call(r.key, r.add(producer))
			})
			r.watchCutOff(ctx, probe, take, cutOffWatchTime)
		}
	})
}

// watchCutOff notes what the node does with a silent client's call, until it disconnects the client or the silence has
// lasted so long. It returns false if the run ended or the node stopped answering first.
func (r round) watchCutOff(ctx context.Context, probe waiterProbe, op *history.Op, silence time.Duration) bool {
	for !op.Disconnected && r.History.Now() < op.CutOff+silence {
		if !rig.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
		asked := r.History.Now()
		switch probe.state() {
		case blocked:
			op.SeenBlocked = asked
		case disconnected:
			op.Disconnected = true
		case nodeSilent:
			return false
		case notBlocked:
		}
	}
	return true
}
