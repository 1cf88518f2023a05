package stream

import (
	"bytes"
	"encoding/binary"
	"iter"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// unknownRead is a group's entriesRead when deletions hide its position.
	unknownRead = -1
	// neverActive is the activeMillis of a consumer that has been given nothing.
	neverActive = -1
	// extendedRecord comes before the number, which is never zero, in the record of a group
	// that has a readFrom or copies. Those follow the number.
	extendedRecord = 0
)

// A group is a consumer group, for the length of one command. Changes to it and
// to its consumers last only if save is called.
type group struct {
	stream *stream
	name   []byte
	number uint64
	prefix store.Key

	lastDelivered entryID
	// readFrom is where the cursor was last put. It has been moved on by reading since.
	readFrom     entryID
	entriesRead  int64
	consumers    int64
	nextConsumer uint64
	pending      idSet

	// places counts the deliveries and the releases by XNACK, to keep their order.
	places uint64
	nacked int64
	// byIdle holds the pending entries up to indexedTo, idlest first. Only a group
	// that has a policy or is read with CLAIM pays for it.
	byIdle    idSet
	indexedTo entryID

	policy *policy // nil for none
	// copies has the pending entries that were redriven, whose fields the group stores itself.
	copies      idSet
	copiedBytes int64

	changed map[uint64]*consumer
	// These say that save must tell retention, or the blocked readers.
	hasLetGo, hasReleased bool
}

type consumer struct {
	name                     []byte
	number                   uint64
	seenMillis, activeMillis int64
	pending                  idSet
	// blocked is set if it has been left out of the policy's bySilence.
	blocked bool
}

func (s *stream) groupKey(name []byte) store.Key { return s.prefix.With('g').With(name...) }

func (s *stream) newGroup(name []byte, number uint64) *group {
	prefix := s.prefix.With('G').WithNumbers(number)
	return &group{
		stream: s, name: name, number: number, prefix: prefix,
		pending: newIDSet(s.tx, prefix.With('p'), pendingValueBytes), byIdle: newIDSet(s.tx, prefix.With('t'), idBytes),
		copies: newIDSet(s.tx, prefix.With('b'), copySizeBytes),
	}
}

func (s *stream) decodeGroup(name, record []byte) *group {
	r := wire.NewReader(record)
	number := r.Uint()
	extended := number == extendedRecord
	if extended {
		number = r.Uint()
	}
	g := s.newGroup(name, number)
	if extended {
		g.readFrom, g.copiedBytes = readID(r), r.Int()
		g.copies.read(r)
	}
	g.lastDelivered, g.entriesRead, g.consumers, g.nextConsumer = readID(r), r.Int(), r.Int(), r.Uint()
	if g.pending.read(r); r.More() {
		g.places, g.nacked, g.indexedTo = r.Uint(), r.Int(), readID(r)
		g.byIdle.read(r)
	}
	if r.More() {
		g.policy = g.newPolicy()
		g.policy.read(r)
	}
	store.Check(r.Err())
	return g
}

// group returns the named group, or nil. s may be nil.
func (s *stream) group(name []byte) *group {
	if s == nil || s.groups == 0 {
		return nil
	}
	if record := s.tx.Get(s.groupKey(name)); record != nil {
		return s.decodeGroup(name, record)
	}
	return nil
}

// allGroups yields the groups in name order.
func (s *stream) allGroups() iter.Seq[*group] {
	return func(yield func(*group) bool) {
		prefix := s.groupKey(nil)
		for key, record := range s.tx.Scan(prefix, prefix.End()) {
			if !yield(s.decodeGroup(bytes.Clone(key[len(prefix):]), record)) {
				return
			}
		}
	}
}

func (s *stream) addGroup(name []byte) *group {
	s.groups++
	s.nextGroup++
	return s.newGroup(name, s.nextGroup)
}

func (s *stream) removeGroup(g *group) {
	s.groups--
	g.jumpTo(g.lastDelivered) // which keeps the record of what it has read
	g.setAlarm(never)
	s.rescan()
	s.tx.Delete(s.groupKey(g.name))
	s.clear(g.prefix)
}

func (g *group) appendHeader(b []byte) []byte {
	if g.readFrom.isZero() && g.copies.count == 0 {
		return wire.AppendUint(b, g.number)
	}
	b = wire.AppendUint(b, extendedRecord)
	b = wire.AppendUint(b, g.number)
	b = g.readFrom.appendVarints(b)
	b = wire.AppendInt(b, g.copiedBytes)
	return g.copies.appendTo(b)
}

func (g *group) save() {
	b := g.lastDelivered.appendVarints(g.appendHeader(make([]byte, 0, 64)))
	b = wire.AppendUint(wire.AppendInt(wire.AppendInt(b, g.entriesRead), g.consumers), g.nextConsumer)
	if b = g.pending.appendTo(b); g.places > 0 || !g.indexedTo.isZero() || g.policy != nil {
		b = g.byIdle.appendTo(g.indexedTo.appendVarints(wire.AppendInt(wire.AppendUint(b, g.places), g.nacked)))
	}
	if g.policy != nil {
		g.arm()
		b = g.policy.appendTo(b)
	}
	if g.stream.tx.Set(g.stream.groupKey(g.name), b); g.stream.retains() {
		g.informRetention()
	}
	if g.hasReleased {
		g.hasReleased = false
		g.stream.call.Signal(g.stream.name)
	}
	for _, c := range g.changed {
		b := wire.AppendBytes(make([]byte, 0, 64), c.name)
		if b = c.pending.appendTo(wire.AppendInt(wire.AppendInt(b, c.seenMillis), c.activeMillis)); c.blocked {
			b = wire.AppendBool(b, true)
		}
		g.stream.tx.Set(g.consumerKey(c.number), b)
	}
}

// lag returns the exact number of entries still to be delivered.
func (g *group) lag() int64 { return g.stream.count(after(g.lastDelivered)) }

// neededFrom returns the lowest ID that the group has yet to read or to ack.
func (g *group) neededFrom() entryID {
	if g.pending.count > 0 {
		return lower(g.pending.lowest, after(g.lastDelivered).first)
	}
	return after(g.lastDelivered).first
}

// advance moves the cursor to the next entry, id. It keeps entriesRead by
// Redis's rules, which give up where deletions may have been passed.
func (g *group) advance(id entryID) {
	s := g.stream
	deletedAhead := !s.maxDeleted.isZero() && !s.maxDeleted.less(g.lastDelivered)
	switch {
	case g.entriesRead != unknownRead && !g.lastDelivered.less(s.first) && !deletedAhead:
		g.entriesRead++
	case s.entriesAdded == 0:
	case id.less(s.maxDeleted):
		g.entriesRead = unknownRead
	case id == s.lastGenerated:
		g.entriesRead = s.entriesAdded
	case id == s.first && s.maxDeleted.less(s.first):
		g.entriesRead = s.entriesAdded - s.live.entries + 1
	default:
		g.entriesRead = unknownRead
	}
	g.lastDelivered = id
}

func (g *group) consumerNameKey(name []byte) store.Key { return g.prefix.With('c').With(name...) }

func (g *group) consumerKey(number uint64) store.Key { return g.prefix.With('n').WithNumbers(number) }

func (g *group) newConsumer(number uint64) *consumer {
	return &consumer{number: number, pending: newIDSet(g.stream.tx, g.prefix.With('q').WithNumbers(number), 0)}
}

// readConsumer returns a consumer that will not be changed.
func (g *group) readConsumer(number uint64) *consumer {
	c := g.newConsumer(number)
	r := wire.NewReader(g.stream.tx.Get(g.consumerKey(number)))
	c.name, c.seenMillis, c.activeMillis = r.Bytes(), r.Int(), r.Int()
	c.pending.read(r)
	c.blocked = r.More() && r.Bool()
	store.Check(r.Err())
	return c
}

// changeConsumer returns the one copy of a consumer that save will store.
func (g *group) changeConsumer(number uint64) *consumer {
	if c := g.changed[number]; c != nil {
		return c
	}
	return g.track(g.readConsumer(number))
}

func (g *group) track(c *consumer) *consumer {
	if g.changed == nil {
		g.changed = map[uint64]*consumer{}
	}
	g.changed[c.number] = c
	return c
}

func (g *group) consumerNumber(name []byte) (number uint64, found bool) {
	if record := g.stream.tx.Get(g.consumerNameKey(name)); record != nil {
		return binary.BigEndian.Uint64(record), true
	}
	return 0, false
}

// seeConsumer returns the named consumer, made if need be, and marks it as seen.
func (g *group) seeConsumer(name []byte, nowMillis int64) *consumer {
	var c *consumer
	if number, found := g.consumerNumber(name); found {
		c = g.changeConsumer(number)
	} else {
		g.consumers++
		g.nextConsumer++
		c = g.track(g.newConsumer(g.nextConsumer))
		c.name, c.activeMillis = name, neverActive
		g.stream.tx.Set(g.consumerNameKey(name), binary.BigEndian.AppendUint64(nil, c.number))
	}
	g.hear(c, nowMillis)
	return c
}

// allConsumers yields the consumers in name order, for reading.
func (g *group) allConsumers() iter.Seq[*consumer] {
	return func(yield func(*consumer) bool) {
		prefix := g.consumerNameKey(nil)
		for _, record := range g.stream.tx.Scan(prefix, prefix.End()) {
			if !yield(g.readConsumer(binary.BigEndian.Uint64(record))) {
				return
			}
		}
	}
}

// removeConsumer takes away a consumer, with its pending entries.
func (g *group) removeConsumer(c *consumer) {
	for id := range c.pending.ascending(everything()) {
		d, _ := g.delivery(id)
		g.unindex(d)
		g.pending.remove(id)
		g.letGo(id)
	}
	g.consumers--
	delete(g.changed, c.number)
	g.stream.tx.Delete(g.consumerNameKey(c.name))
	g.stream.tx.Delete(g.consumerKey(c.number))
	if c.pending.count > 0 {
		g.stream.tx.Clear(c.pending.pages.key(c.pending.lowest), c.pending.pages.prefix.End())
	}
}
