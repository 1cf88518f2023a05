package stream

import "quorill/fsm/command"

// A batch is the entries of one reply. A worker that dies of one entry fails all that came
// with it, so a suspect entry is delivered alone, and only its own failures condemn it.
type batch struct {
	started, closed bool
}

// admits reports whether an entry may join the batch, and counts it if so.
func (b *batch) admits(alone bool) bool {
	if b.closed || alone && b.started {
		return false
	}
	b.started, b.closed = true, alone
	return true
}

// limitsDeliveries reports whether every read must keep to MAX-DELIVERIES.
func (g *group) limitsDeliveries() bool {
	return g.policy != nil && g.policy.maxDeliveries > 0 && g.stream.call.Behaviour >= command.SafeDelivery
}

// returnsAlone reports whether an entry that has failed so often goes to its next reader
// alone. With no limit to use up, a batch gets one more try as it is, which is quicker.
func (g *group) returnsAlone(deliveries int64) bool {
	if g.limitsDeliveries() {
		return deliveries >= 1
	}
	return deliveries >= 2 && g.policy != nil && g.stream.call.Behaviour >= command.SafeDelivery
}

// isLastChance reports whether an entry has just one delivery left. A worker that asks for
// pending entries itself expects them in batches, so only that one comes alone.
func (g *group) isLastChance(deliveries int64) bool {
	return g.limitsDeliveries() && deliveries >= 1 && deliveries == g.policy.maxDeliveries-1
}

// withholds reports whether an entry may have no more deliveries. It may still be in a
// worker's hands, so it is given up now only if no timeout will do that.
func (g *group) withholds(d delivery) bool {
	if !g.limitsDeliveries() || !g.policy.usedUp(d.count) {
		return false
	}
	if !d.nacked() && g.policy.ackTimeoutMillis == 0 {
		g.giveBack(d)
	}
	return true
}
