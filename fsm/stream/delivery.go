package stream

import (
	"encoding/binary"
	"iter"
	"math"

	"quorill/fsm/command"
)

// A pending entry's value is its place and consumer in one number, its time, and its count.
const (
	pendingValueBytes = 24
	pendingBytes      = idBytes + pendingValueBytes
	consumerBits      = 40

	// nobody is the consumer of an entry that XNACK gave back.
	nobody = 0
	// never is a time that does not come.
	never = math.MaxInt64
)

// A delivery is the record of a pending entry.
type delivery struct {
	id                entryID
	consumer          uint64
	timeMillis, count int64
	// place orders the deliveries of one millisecond. It orders all of nobody's, which
	// have no time and keep their place in its stead.
	place uint64
}

func decodeDelivery(id entryID, value []byte) delivery {
	be := binary.BigEndian
	owner, time := be.Uint64(value), be.Uint64(value[8:])
	d := delivery{id, owner % (1 << consumerBits), int64(time), int64(be.Uint64(value[16:])), owner >> consumerBits}
	if d.nacked() {
		d.timeMillis, d.place = 0, time
	}
	return d
}

func (d delivery) encode() (value [pendingValueBytes]byte) {
	owner, time := d.place<<consumerBits|d.consumer, uint64(d.timeMillis)
	if d.nacked() {
		owner, time = nobody, d.place
	}
	binary.BigEndian.PutUint64(value[:], owner)
	binary.BigEndian.PutUint64(value[8:], time)
	binary.BigEndian.PutUint64(value[16:], uint64(d.count))
	return value
}

func (d delivery) nacked() bool { return d.consumer == nobody }

// idleMillis is never negative, though the cluster's time can step back.
func idleMillis(sinceMillis, nowMillis int64) int64 { return max(0, nowMillis-sinceMillis) }

func (d delivery) idleFor(minMillis, nowMillis int64) bool {
	return d.nacked() || idleMillis(d.timeMillis, nowMillis) >= minMillis
}

// idleKey is d's key in byIdle.
func (d delivery) idleKey() entryID {
	if d.nacked() {
		return entryID{0, d.place}
	}
	return entryID{uint64(max(0, d.timeMillis)) + 1, d.place % (1 << (64 - consumerBits))}
}

// oneMore counts a delivery. The highest count marks an entry as fatal, and stays.
func (g *group) oneMore(count int64) int64 {
	if count == fatalCount && g.stream.call.Behaviour >= command.FirstRelease {
		return count
	}
	return count + 1
}

func (g *group) nextPlace() uint64 {
	if g.stream.call.Behaviour >= command.FirstRelease {
		g.places++
	}
	return g.places
}

func (g *group) delivery(id entryID) (d delivery, found bool) {
	if value, found := g.pending.get(id); found {
		return decodeDelivery(id, value), true
	}
	return delivery{}, false
}

// deliveries yields the pending entries in ids, of one consumer unless c is nil.
func (g *group) deliveries(ids span, c *consumer) iter.Seq[delivery] {
	return func(yield func(delivery) bool) {
		set := &g.pending
		if c != nil {
			set = &c.pending
		}
		for id, value := range set.ascending(ids) {
			if c != nil {
				value, _ = g.pending.get(id)
			}
			if !yield(decodeDelivery(id, value)) {
				return
			}
		}
	}
}

// deliver makes an entry pending for c, whoever had it before.
func (g *group) deliver(id entryID, c *consumer, timeMillis, count int64) {
	old, wasPending := g.delivery(id)
	if wasPending {
		if g.unindex(old); g.policy != nil && count > old.count {
			g.policy.redeliveries++
		}
	}
	if !wasPending || old.consumer != c.number {
		if wasPending {
			g.disown(old)
		}
		c.pending.put(id, nil)
	}
	g.record(delivery{id, c.number, timeMillis, count, g.nextPlace()})
}

// nack makes an entry pending for nobody.
func (g *group) nack(id entryID, count int64) {
	old, wasPending := g.delivery(id)
	if wasPending {
		g.unindex(old)
		g.disown(old)
	}
	g.nacked++
	d := delivery{id: id, consumer: nobody, count: count, place: g.releasePlace(count)}
	if g.policy != nil && count == fatalCount {
		d.place = countedPlace | uint64(old.deliveries())
	}
	g.record(d)
}

// release ends a delivery.
func (g *group) release(d delivery) {
	g.pending.remove(d.id)
	g.unindex(d)
	g.disown(d)
	g.letGo(d.id)
}

// ack ends an entry's delivery, and reports whether it was pending.
func (g *group) ack(id entryID) bool {
	d, pending := g.delivery(id)
	if pending {
		g.hearOwner(d)
		g.release(d)
	}
	return pending
}

func (g *group) disown(d delivery) {
	if d.nacked() {
		g.nacked--
	} else {
		g.changeConsumer(d.consumer).pending.remove(d.id)
	}
}

func (g *group) record(d delivery) {
	if !g.indexedTo.less(d.id) {
		g.index(&d)
	}
	value := d.encode()
	g.pending.put(d.id, value[:])
}

// index changes the place of d if another entry has it.
func (g *group) index(d *delivery) {
	set, released := &g.byIdle, g.policy != nil && d.nacked()
	if released && g.dooms(*d) {
		g.policy.doomed.put(d.id, nil)
		return
	} else if released {
		set, g.hasReleased = &g.policy.released, true
		if readyMillis(d.place) > g.stream.call.NowMillis()+g.policy.backoffMillis(d.count)+1 {
			d.place = g.releasePlace(d.count) // the backoff has been shortened
		}
	}
	for _, taken := set.get(d.idleKey()); taken; _, taken = set.get(d.idleKey()) {
		if d.place++; !released {
			d.place = g.nextPlace()
		}
	}
	var id [idBytes]byte
	d.id.putFixed(id[:])
	set.put(d.idleKey(), id[:])
}

// unindex allows for an entry that is in no index.
func (g *group) unindex(d delivery) {
	set := &g.byIdle
	if p := g.policy; p != nil && d.nacked() {
		if _, doomed := p.doomed.get(d.id); doomed {
			p.doomed.remove(d.id)
		}
		set = &p.released
	}
	if id, found := set.get(d.idleKey()); found && fixedID(id) == d.id {
		set.remove(d.idleKey())
	}
}

// extendIndex indexes the pending entries, as far as room goes.
func (g *group) extendIndex(room int64) (work int64) {
	for d := range g.deliveries(after(g.indexedTo), nil) {
		if work >= room {
			return work
		}
		work++
		g.indexedTo = d.id
		g.record(d)
	}
	g.indexedTo = maxID()
	return work
}

// idlest returns up to count pending entries that are live and idle enough, and when
// it is next worth asking.
func (g *group) idlest(c *command.Call, minIdleMillis, count int64) (idle []delivery, dueMillis int64) {
	if c.Work += g.extendIndex(command.WorkBudget - c.Work); g.indexedTo == maxID() {
		dueMillis = never
	} else {
		dueMillis = c.NowMillis()
	}
	for key, id := range g.byIdle.ascending(everything()) {
		d, _ := g.delivery(fixedID(id))
		if !d.idleFor(minIdleMillis, c.NowMillis()) {
			return idle, min(dueMillis, d.timeMillis+min(minIdleMillis, never-d.timeMillis))
		}
		switch _, live := g.entry(d.id); {
		case live && !g.policy.usedUp(d.count):
			idle = append(idle, d)
		case g.policy != nil:
			g.giveBack(d)
			c.Work++
		default:
			// As in Redis it stays pending, but it can never be claimed.
			g.byIdle.remove(key)
			c.Work++
		}
		if int64(len(idle)) == count || c.Work >= command.WorkBudget {
			return idle, c.NowMillis()
		}
	}
	return idle, dueMillis
}

// signalClaimers wakes the blocked reads for which a command "key ..." may have left
// something idle.
func (g *group) signalClaimers(c *command.Call) {
	if !g.indexedTo.isZero() {
		c.Signal(c.Args[1])
	}
}
