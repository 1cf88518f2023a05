package workload

import (
	"context"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/history"
)

const (
	// ackDelay outlasts TCP's delayed acknowledgement. A client that missed the one for its
	// command would send that again and again, and so not be silent.
	ackDelay = 250 * time.Millisecond
	// cutOffWatch goes well beyond the bound, so that a client that is kept is seen to be.
	cutOffWatch = history.MaxSilence + 3*time.Second
)

// cutOff has a client block and fall silent. Another adds a job once the first has been
// given up, or should have been.
func (r round) cutOff(ctx context.Context, node int) {
	r.withClient(ctx, node, func(waiter *session) {
		if !r.prepare(waiter) {
			return
		}
		probe, ok := waiter.newWaiterProbe(ctx, replyPatience)
		if !ok {
			return
		}
		defer probe.close()
		take := r.take(waiter)
		take.Block = 2 * cutOffWatch
		err := waiter.send(r.key, take)
		if err != nil || waiter.conn.AwaitReply(ackDelay) {
			waiter.collect(r.key, err, take)
			return
		}
		take.Outcome, take.Cause = history.Unknown, history.HungUp
		defer r.History.Add(take)
		if probe.state() != blocked || waiter.conn.CutOff() != nil {
			waiter.close()
			take.End = r.History.Now()
			return
		}
		take.CutOff = r.History.Now()
		watched := r.watchCutOff(ctx, probe, take, history.MaxSilence)
		// From here on, the call excuses the loss of no job. Its socket stays open, as
		// closing that would tell the node.
		take.End = r.History.Now()
		if watched {
			r.withClient(ctx, waiter.IntN(len(r.Addrs)), func(producer *session) { producer.call(r.key, r.add(producer)) })
			r.watchCutOff(ctx, probe, take, cutOffWatch)
		}
	})
}

// watchCutOff notes what becomes of a call, until it is given up or its client has been silent
// for so long. It returns false if the run or the node ended first.
func (r round) watchCutOff(ctx context.Context, probe waiterProbe, op *history.Op, silence time.Duration) bool {
	for !op.GivenUp && r.History.Now() < op.CutOff+silence {
		if !rig.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
		asked := r.History.Now()
		switch probe.state() {
		case blocked:
			op.SeenBlocked = asked
		case disconnected:
			op.GivenUp = true
		case nodeSilent:
			return false
		case notBlocked:
		}
	}
	return true
}
