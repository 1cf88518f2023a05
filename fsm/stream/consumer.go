package stream

import (
	"bytes"
	"encoding/binary"
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// neverActive is the ActiveMillis of a consumer that has been given nothing.
const neverActive = -1

// A Consumer is a member of a group. Its record is:
//
//	Name | SeenMillis | ActiveMillis | counters of pending | [Blocked, only if set]
type Consumer struct {
	Name []byte
	// Number names the consumer in storage. It is never zero, and never used again within a group.
	Number uint64
	// SeenMillis is the time of its last request, and ActiveMillis that of its last delivery.
	SeenMillis, ActiveMillis int64
	// Blocked belongs to the group's policy, which sets it on finding the consumer in a blocked read.
	Blocked bool

	pending paged.Map
}

// PendingCount returns the number of entries that the consumer holds.
func (c *Consumer) PendingCount() int64 { return c.pending.Len() }

// Consumers stores the consumers of one group.
type Consumers struct {
	tx         *store.Tx
	prefix     store.Key
	count      int64
	lastNumber uint64
	// changed has the consumers to write when the group is saved.
	changed map[uint64]*Consumer
}

// Len returns the number of consumers.
func (cs *Consumers) Len() int64 { return cs.count }

// LastNumber returns the number that the newest consumer was given.
func (cs *Consumers) LastNumber() uint64 { return cs.lastNumber }

func (cs *Consumers) nameKey(name []byte) store.Key { return cs.prefix.With('c').With(name...) }

func (cs *Consumers) key(number uint64) store.Key { return cs.prefix.With('n').WithNumbers(number) }

func (cs *Consumers) empty(number uint64) *Consumer {
	return &Consumer{Number: number, pending: paged.NewMap(cs.tx, cs.prefix.With('q').WithNumbers(number), 0)}
}

// read returns a consumer that exists, and will not be changed.
func (cs *Consumers) read(number uint64) *Consumer {
	c := cs.empty(number)
	r := wire.NewReader(cs.tx.Get(cs.key(number)))
	c.Name = r.Bytes()
	c.SeenMillis = r.Int()
	c.ActiveMillis = r.Int()
	c.pending.ReadCounters(r)
	c.Blocked = r.More() && r.Bool()
	store.Check(r.Err())
	return c
}

func (cs *Consumers) save() {
	for _, c := range cs.changed {
		b := wire.AppendBytes(make([]byte, 0, 64), c.Name)
		b = wire.AppendInt(b, c.SeenMillis)
		b = wire.AppendInt(b, c.ActiveMillis)
		b = c.pending.AppendCounters(b)
		if c.Blocked {
			b = wire.AppendBool(b, true)
		}
		cs.tx.Set(cs.key(c.Number), b)
	}
}

// Change returns a consumer that exists, as the one copy that is saved with the group.
func (cs *Consumers) Change(number uint64) *Consumer {
	if c := cs.changed[number]; c != nil {
		return c
	}
	c := cs.read(number)
	cs.track(c)
	return c
}

func (cs *Consumers) track(c *Consumer) {
	if cs.changed == nil {
		cs.changed = map[uint64]*Consumer{}
	}
	cs.changed[c.Number] = c
}

// Number returns the number of the named consumer.
func (cs *Consumers) Number(name []byte) (number uint64, found bool) {
	if record := cs.tx.Get(cs.nameKey(name)); record != nil {
		return binary.BigEndian.Uint64(record), true
	}
	return 0, false
}

// Exists reports whether a saved consumer has this number.
func (cs *Consumers) Exists(number uint64) bool { return cs.tx.Get(cs.key(number)) != nil }

// changeOrAdd is Change for a named consumer, which it creates if need be.
func (cs *Consumers) changeOrAdd(name []byte) *Consumer {
	if number, found := cs.Number(name); found {
		return cs.Change(number)
	}
	cs.count++
	cs.lastNumber++
	c := cs.empty(cs.lastNumber)
	c.Name = name
	c.ActiveMillis = neverActive
	cs.track(c)
	cs.tx.Set(cs.nameKey(name), binary.BigEndian.AppendUint64(nil, c.Number))
	return c
}

func (cs *Consumers) remove(c *Consumer) {
	cs.count--
	delete(cs.changed, c.Number)
	cs.tx.Delete(cs.nameKey(c.Name))
	cs.tx.Delete(cs.key(c.Number))
	c.pending.Drop()
}

// all yields the consumers in name order, for reading.
func (cs *Consumers) all() iter.Seq[*Consumer] {
	return func(yield func(*Consumer) bool) {
		prefix := cs.nameKey(nil)
		for _, record := range cs.tx.Scan(prefix, prefix.End()) {
			if !yield(cs.read(binary.BigEndian.Uint64(record))) {
				return
			}
		}
	}
}

// NumbersAfter yields, in order, the numbers of the saved consumers that are above after.
func (cs *Consumers) NumbersAfter(after uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for key := range cs.tx.Scan(cs.key(after+1), cs.key(cs.lastNumber+1)) {
			if !yield(binary.BigEndian.Uint64(key[len(key)-8:])) {
				return
			}
		}
	}
}

// Names returns a function that finds the name for a delivery's Consumer, and caches a few.
func (cs *Consumers) Names() func(number uint64) []byte {
	var recent [256]*Consumer
	return func(number uint64) []byte {
		if number == nobody {
			return nil
		}
		slot := number % uint64(len(recent))
		if recent[slot] == nil || recent[slot].Number != number {
			recent[slot] = cs.read(number)
		}
		return recent[slot].Name
	}
}

// SeeConsumer returns the named consumer, which it creates if need be, and marks it as seen.
func (g *Group) SeeConsumer(name []byte, nowMillis int64) *Consumer {
	c := g.Consumers.changeOrAdd(name)
	g.markSeen(c, nowMillis)
	return c
}

func (g *Group) markSeen(c *Consumer, nowMillis int64) {
	c.SeenMillis = nowMillis
	if g.Policy != nil {
		g.Policy.ConsumerSeen(c)
	}
}

// markOwnerSeen takes an XACK or an XNACK, which name no consumer, as a sign of life from the
// consumer that holds the entry. Redis does not, so this happens only if the policy asks for it.
func (g *Group) markOwnerSeen(d Delivery) {
	if g.rules().TracksConsumers() && !d.Nacked() {
		g.markSeen(g.Consumers.Change(d.Consumer), g.Stream.Call.NowMillis())
	}
}

// RemoveConsumer deletes a consumer, and forgets the entries that it still holds.
func (g *Group) RemoveConsumer(c *Consumer) {
	for id := range c.pending.Ascending(paged.All()) {
		d, _ := g.Delivery(id)
		g.unindex(d)
		g.Pending.Remove(id)
		g.noteFinished(id)
	}
	g.Consumers.remove(c)
}

// BlockedConsumers returns the names of the consumers that wait in an XREADGROUP, and the work that
// it took to find them.
func (g *Group) BlockedConsumers() (names map[string]bool, work int64) {
	names = map[string]bool{}
	read := *g.Stream.Call
	for args := range read.Host.Waiting(read.Key(g.Stream.Name)) {
		work++
		if !command.Is(args[0], "xreadgroup") {
			continue
		}
		read.Args = args
		r, _ := parseRead(&read, true)
		if bytes.Equal(r.group, g.Name) {
			names[string(r.consumer)] = true
		}
	}
	return names, work
}

// leaveRead is the command.Spec.OnUnblock of XREADGROUP. A consumer was alive for as long as it was
// blocked, so it is marked as seen when it stops waiting.
func leaveRead(l Layer, c *command.Call) {
	r, _ := parseRead(c, true)
	for _, key := range r.keys {
		s, _ := Find(l, c, key)
		g := s.Group(r.group)
		if g == nil || !g.rules().TracksConsumers() {
			continue
		}
		if number, found := g.Consumers.Number(r.consumer); found {
			g.markSeen(g.Consumers.Change(number), c.NowMillis())
			g.Save()
		}
	}
}
