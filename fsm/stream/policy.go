package stream

import (
	"math"

	"quorill/fsm/wire"
)

const (
	// fatalCount is the delivery count by which XNACK FATAL marks an entry.
	fatalCount = math.MaxInt64
	// Under a policy, the place of an entry that is nobody's has the time when it may be
	// delivered again above so many bits.
	placeBits = 20
	// A fatal entry is never delivered again, so its place has this bit and its earlier count.
	countedPlace = 1 << 63
	// giveBackWork is the cost of taking an entry from its consumer.
	giveBackWork = 4
)

// rules are what Q.POLICY sets. Zero is off.
type rules struct {
	ackTimeoutMillis, minBackoffMillis, maxBackoffMillis int64
	maxDeliveries, consumerTTLMillis                     int64
	deadLetterKey                                        string
}

// A policy is a group's rules, and their state. Under one, each indexed pending entry is in
// just one set: the group's byIdle if a consumer has it, and otherwise released or doomed.
type policy struct {
	rules
	alarmMillis int64
	// released has the entries to deliver again, by place.
	released idSet
	// doomed has the entries that are to be dead letters, by ID.
	doomed idSet
	// holdUp says why they are not yet. The next attempt is at retryMillis.
	holdUp      string
	retryMillis int64
	// bySilence has the consumers up to number filedTo that are not blocked, each under a
	// time at which it was seen.
	bySilence idSet
	filedTo   uint64

	redeliveries, deadLetters int64
}

func (g *group) newPolicy() *policy {
	tx := g.stream.tx
	return &policy{
		released: newIDSet(tx, g.prefix.With('r'), idBytes), doomed: newIDSet(tx, g.prefix.With('x'), 0),
		bySilence: newIDSet(tx, g.prefix.With('s'), 0),
	}
}

func (p *policy) numbers() [9]*int64 {
	return [...]*int64{
		&p.ackTimeoutMillis, &p.minBackoffMillis, &p.maxBackoffMillis, &p.maxDeliveries, &p.consumerTTLMillis,
		&p.alarmMillis, &p.retryMillis, &p.redeliveries, &p.deadLetters,
	}
}

func (p *policy) appendTo(b []byte) []byte {
	for _, n := range p.numbers() {
		b = wire.AppendInt(b, *n)
	}
	b = wire.AppendUint(wire.AppendBytes(wire.AppendBytes(b, p.deadLetterKey), p.holdUp), p.filedTo)
	return p.bySilence.appendTo(p.doomed.appendTo(p.released.appendTo(b)))
}

func (p *policy) read(r *wire.Reader) {
	for _, n := range p.numbers() {
		*n = r.Int()
	}
	p.deadLetterKey, p.holdUp, p.filedTo = string(r.Bytes()), string(r.Bytes()), r.Uint()
	p.released.read(r)
	p.doomed.read(r)
	p.bySilence.read(r)
}

// usedUp reports whether an entry that has had so many deliveries may have no more.
func (p *policy) usedUp(count int64) bool {
	return p != nil && (count == fatalCount || p.maxDeliveries > 0 && count >= p.maxDeliveries)
}

func (p *policy) backoffMillis(count int64) int64 {
	if count <= 0 || p.minBackoffMillis == 0 {
		return 0
	} else if p.minBackoffMillis > p.maxBackoffMillis>>(count-1) {
		return p.maxBackoffMillis
	}
	return p.minBackoffMillis << (count - 1)
}

// releasePlace returns the place of an entry that is given back after so many deliveries.
func (g *group) releasePlace(count int64) uint64 {
	place := g.nextPlace()
	if g.policy != nil {
		if wait := g.policy.backoffMillis(count); wait > 0 {
			return uint64(max(0, g.stream.call.NowMillis())+wait+1)<<placeBits | place%(1<<placeBits)
		}
	}
	return place
}

// dooms reports whether an entry that is nobody's will not be delivered again.
func (g *group) dooms(d delivery) bool {
	if g.policy.usedUp(d.count) {
		return true
	} else if g.policy.deadLetterKey == "" {
		return false
	}
	_, live := g.entry(d.id)
	return !live
}

// deliveries is the count, or for a fatal entry what that was before, if it is known.
func (d delivery) deliveries() int64 {
	if d.count == fatalCount && d.nacked() && d.place&countedPlace != 0 {
		return int64(d.place &^ countedPlace)
	}
	return d.count
}

// readyMillis is when an entry that is nobody's may be delivered again.
func readyMillis(place uint64) int64 { return int64(place >> placeBits) }

// giveBack takes an entry from its consumer, as XNACK FAIL would.
func (g *group) giveBack(d delivery) {
	if _, live := g.entry(d.id); live {
		g.nack(d.id, d.count)
	} else {
		g.dropDeleted(d)
	}
}

// dropDeleted ends the delivery of an entry that is no longer in the stream.
func (g *group) dropDeleted(d delivery) {
	if g.policy != nil && g.policy.deadLetterKey != "" {
		g.nack(d.id, d.count)
	} else {
		g.release(d)
	}
}

// timeoutMillis returns when the idlest entry that a consumer has is taken from it.
func (g *group) timeoutMillis() int64 {
	if g.policy.ackTimeoutMillis == 0 || g.byIdle.count == 0 {
		return never
	}
	// The key's time is the delivery's, rounded up.
	return g.stream.call.Host.Deadline(int64(g.byIdle.lowest.ms), g.policy.ackTimeoutMillis)
}

// arm is part of saving a group. An alarm that is too early stays, which is cheaper than
// moving it at every ack.
func (g *group) arm() {
	p := g.policy
	dueMillis := min(g.timeoutMillis(), g.silenceMillis())
	if p.doomed.count == 0 {
		p.holdUp, p.retryMillis = "", 0
	} else if p.deadLetterKey != "" {
		dueMillis = min(dueMillis, p.retryMillis)
	}
	if g.indexedTo != maxID() {
		dueMillis = 0
	}
	if dueMillis == never || p.alarmMillis == 0 || max(dueMillis, g.stream.call.NowMillis()) < p.alarmMillis {
		g.setAlarm(dueMillis)
	}
}

func (g *group) setAlarm(dueMillis int64) {
	if g.policy != nil && (dueMillis != never || g.policy.alarmMillis != 0) {
		g.stream.moveAlarm(&g.policy.alarmMillis, dueMillis, g.number, g.name)
	}
}

// tend does what is due. Each kind of work has the whole room, so that none starves another.
func (g *group) tend(room int64) (work int64) {
	g.policy.alarmMillis = 0
	work = g.extendIndex(room) + g.timeOut(room) + g.removeSilent(room)
	if g.policy.retryMillis <= g.stream.call.NowMillis() {
		work += g.bury(room)
	}
	g.save()
	return work
}

func (g *group) timeOut(room int64) (work int64) {
	for ; work < room && g.timeoutMillis() <= g.stream.call.NowMillis(); work += giveBackWork {
		id, _ := g.byIdle.get(g.byIdle.lowest)
		d, _ := g.delivery(fixedID(id))
		g.giveBack(d)
	}
	return work
}
