package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// rules are what Q.POLICY sets. Zero is off.
type rules struct {
	ackTimeoutMillis, minBackoffMillis, maxBackoffMillis int64
	maxDeliveries, consumerTTLMillis                     int64
	deadLetterKey                                        string
	flowRules
}

// flowRules decide which entries are delivered when. Release 0.1.0 has none of them.
type flowRules struct {
	orderField, priorityField         string
	paused                            bool
	rateCount, rateMillis, maxPending int64
}

func (r flowRules) arranges() bool { return r.orderField != "" || r.priorityField != "" }

func (r flowRules) throttles() bool { return r.paused || r.rateCount > 0 || r.maxPending > 0 }

func appendFlowRules(b []byte, r flowRules) []byte {
	b = wire.AppendBytes(b, r.orderField)
	b = wire.AppendBytes(b, r.priorityField)
	b = wire.AppendBool(b, r.paused)
	b = wire.AppendInt(b, r.rateCount)
	b = wire.AppendInt(b, r.rateMillis)
	return wire.AppendInt(b, r.maxPending)
}

func readFlowRules(r *wire.Reader) flowRules {
	return flowRules{
		orderField: string(r.Bytes()), priorityField: string(r.Bytes()),
		paused: r.Bool(), rateCount: r.Int(), rateMillis: r.Int(), maxPending: r.Int(),
	}
}

// backoffMillis returns how long an entry waits after so many deliveries. It doubles with each.
func (r *rules) backoffMillis(count int64) int64 {
	if count <= 0 || r.minBackoffMillis == 0 {
		return 0
	}
	if r.minBackoffMillis > r.maxBackoffMillis>>(count-1) {
		return r.maxBackoffMillis
	}
	return r.minBackoffMillis << (count - 1)
}

// The methods below implement stream.DeliveryRules.

func (p *groupPolicy) Exhausted(count int64) bool {
	return count == stream.FatalCount || p.maxDeliveries > 0 && count >= p.maxDeliveries
}

// limitsEveryRead reports whether claims and history reads keep to MAX-DELIVERIES too. In log entries
// of release 0.1.0 they do not.
func (p *groupPolicy) limitsEveryRead() bool {
	return p.maxDeliveries > 0 && p.call().Behaviour >= command.SafeDelivery
}

func (p *groupPolicy) Withholds(count int64) bool { return p.limitsEveryRead() && p.Exhausted(count) }

// RetriesAlone isolates an entry after its first failure if deliveries are limited. With no limit to
// use up, a batch gets one more try as it is, which is quicker.
func (p *groupPolicy) RetriesAlone(count int64) bool {
	if p.limitsEveryRead() {
		return count >= 1
	}
	return count >= 2 && p.call().Behaviour >= command.SafeDelivery
}

// IsLastChance isolates only an entry's last delivery, because a worker that asks for pending entries
// itself expects them in batches.
func (p *groupPolicy) IsLastChance(count int64) bool {
	return p.limitsEveryRead() && count >= 1 && count == p.maxDeliveries-1
}

func (p *groupPolicy) TimesOut() bool { return p.ackTimeoutMillis != 0 }

// KeepsDeleted is true if there is somewhere to report the loss, as a dead letter.
func (p *groupPolicy) KeepsDeleted() bool { return p.deadLetterKey != "" }

func (p *groupPolicy) TracksConsumers() bool { return p.consumerTTLMillis > 0 }

func (p *groupPolicy) Allowance() stream.Allowance {
	a := stream.Unlimited()
	switch {
	case p.paused:
		a.Deliveries = 0
	case p.rateCount > 0:
		a.Deliveries, a.DueMillis = p.rate.left(p.rateCount, p.rateMillis, p.call().NowMillis())
	}
	if p.maxPending > 0 {
		a.Unowned = max(0, p.maxPending-p.group.OwnedCount())
	}
	return a
}
