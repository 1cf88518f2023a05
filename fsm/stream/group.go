package stream

import (
	"bytes"
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// unknownRead is a group's entriesRead when deletions hide its position.
	unknownRead = -1
	// extendedRecord marks a group record that has the extension. No group has the number zero.
	extendedRecord = 0
)

// A Group is a consumer group, for the length of one command unless that calls Keep. Changes to it and
// to its consumers last only if Save is called. Its record has these parts, in order:
//
//	header:   Number, or else: 0 | Number | Acked | readFrom | bytes of copies | counters of copies
//	cursor:   LastDelivered | entriesRead
//	members:  count of consumers | last consumer number | counters of Pending
//	order:    lastSerial | nacked | Idle's bound | Idle's counters
//	Policy
//
// The long header and the last two parts are left out while they hold nothing, so that the records
// of older behaviour versions keep their bytes.
type Group struct {
	Stream *Stream
	Name   []byte
	// Number names the group in storage keys. It is never used again within a stream.
	Number uint64
	Prefix store.Key

	// LastDelivered is the cursor: XREADGROUP > goes on after it, once the policy's Backlog is empty.
	LastDelivered paged.ID
	Consumers     Consumers
	// Pending maps IDs to encoded deliveries. Only the methods of Group may change it.
	Pending paged.Map
	Idle    IdleIndex
	// Policy is nil for none.
	Policy GroupPolicy
	// Acked counts the entries that consumers have acked, or read with NOACK. Release 0.1.0 did not count.
	Acked int64

	// readFrom is where the cursor last jumped to. Since then only reading has moved it.
	readFrom    paged.ID
	entriesRead int64
	// lastSerial counts deliveries and nacks, to keep their order.
	lastSerial uint64
	// nacked counts the pending entries that no consumer has.
	nacked int64
	copies copies

	// progressed is set if the group has stopped needing some entry since it was last saved.
	progressed bool
}

func (s *Stream) groupKey(name []byte) store.Key { return s.Prefix.With('g').With(name...) }

func (s *Stream) newGroup(name []byte, number uint64) *Group {
	prefix := s.Prefix.With('G').WithNumbers(number)
	return &Group{
		Stream: s, Name: name, Number: number, Prefix: prefix,
		Consumers: Consumers{tx: s.Tx, prefix: prefix},
		Pending:   paged.NewMap(s.Tx, prefix.With('p'), deliveryBytes),
		Idle:      IdleIndex{ids: paged.NewMap(s.Tx, prefix.With('t'), paged.IDBytes)},
		copies:    copies{sizes: paged.NewMap(s.Tx, prefix.With('b'), copySizeBytes)},
	}
}

func (s *Stream) decodeGroup(name, record []byte) *Group {
	r := wire.NewReader(record)
	number := r.Uint()
	extended := number == extendedRecord
	if extended {
		number = r.Uint()
	}
	g := s.newGroup(name, number)
	if extended {
		g.Acked = r.Int()
		g.readFrom = paged.ReadID(r)
		g.copies.totalBytes = r.Int()
		g.copies.sizes.ReadCounters(r)
	}
	g.LastDelivered = paged.ReadID(r)
	g.entriesRead = r.Int()
	g.Consumers.count = r.Int()
	g.Consumers.lastNumber = r.Uint()
	g.Pending.ReadCounters(r)
	if r.More() {
		g.lastSerial = r.Uint()
		g.nacked = r.Int()
		g.Idle.upTo = paged.ReadID(r)
		g.Idle.ids.ReadCounters(r)
	}
	store.Check(r.Err())
	if r.More() {
		g.Policy = s.layer.DecodeGroupPolicy(g, r.Rest())
	}
	return g
}

func (g *Group) encode() []byte {
	b := make([]byte, 0, 64)
	if g.Acked == 0 && g.readFrom.IsZero() && g.copies.sizes.Len() == 0 {
		b = wire.AppendUint(b, g.Number)
	} else {
		b = wire.AppendUint(b, extendedRecord)
		b = wire.AppendUint(b, g.Number)
		b = wire.AppendInt(b, g.Acked)
		b = g.readFrom.AppendVarints(b)
		b = wire.AppendInt(b, g.copies.totalBytes)
		b = g.copies.sizes.AppendCounters(b)
	}
	b = g.LastDelivered.AppendVarints(b)
	b = wire.AppendInt(b, g.entriesRead)
	b = wire.AppendInt(b, g.Consumers.count)
	b = wire.AppendUint(b, g.Consumers.lastNumber)
	b = g.Pending.AppendCounters(b)
	if g.lastSerial > 0 || !g.Idle.upTo.IsZero() || g.Policy != nil {
		b = wire.AppendUint(b, g.lastSerial)
		b = wire.AppendInt(b, g.nacked)
		b = g.Idle.upTo.AppendVarints(b)
		b = g.Idle.ids.AppendCounters(b)
	}
	if g.Policy != nil {
		b = g.Policy.AppendTo(b)
	}
	return b
}

// Save writes the group's record and those of its changed consumers, and tells the policies.
func (g *Group) Save() {
	s := g.Stream
	s.keptGroup = nil
	if g.Policy != nil {
		g.Policy.Saving()
	}
	s.Tx.Set(s.groupKey(g.Name), g.encode())
	if s.Policy != nil {
		s.Policy.GroupSaved(g, g.progressed)
	}
	g.progressed = false
	if g.Policy != nil {
		g.Policy.Saved()
	}
	g.Consumers.save()
}

// Keep spares the next command on the stream the decoding of a group and its pages. The caller has just
// saved the group, and does not use it again.
func (g *Group) Keep() {
	g.Consumers.changed = nil
	g.Stream.keptGroup = g
}

// Group returns the named group, or nil. s may be nil.
func (s *Stream) Group(name []byte) *Group {
	if s == nil || s.GroupCount == 0 {
		return nil
	}
	if g := s.keptGroup; g != nil && bytes.Equal(g.Name, name) {
		s.keptGroup = nil // the caller may change it, and then not save it
		return g
	}
	if record := s.Tx.Get(s.groupKey(name)); record != nil {
		return s.decodeGroup(name, record)
	}
	return nil
}

// Groups yields the groups in name order.
func (s *Stream) Groups() iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		prefix := s.groupKey(nil)
		for key, record := range s.Tx.Scan(prefix, prefix.End()) {
			if !yield(s.decodeGroup(bytes.Clone(key[len(prefix):]), record)) {
				return
			}
		}
	}
}

func (s *Stream) addGroup(name []byte) *Group {
	s.GroupCount++
	s.lastGroup++
	return s.newGroup(name, s.lastGroup)
}

func (s *Stream) removeGroup(g *Group) {
	s.GroupCount--
	s.keptGroup = nil
	s.layer.CursorJumping(g)
	if g.Policy != nil {
		g.Policy.Destroyed()
	}
	if s.Policy != nil {
		s.Policy.GroupsChanged()
	}
	s.Tx.Delete(s.groupKey(g.Name))
	s.DeletePrefix(g.Prefix)
}

func (g *Group) rules() DeliveryRules {
	if g.Policy == nil {
		return redisRules{}
	}
	return g.Policy
}

// Lag returns the number of entries still to be delivered for the first time.
func (g *Group) Lag() int64 {
	entries := &g.Stream.Entries
	lag := entries.Count(paged.After(g.LastDelivered))
	if held := g.heldCount(); held > 0 {
		return min(lag+held-g.Policy.TrimmedCount(), entries.Len()+g.copies.sizes.Len())
	}
	return lag
}

// ReadRange returns the IDs that the cursor has passed by reading, since it last jumped.
func (g *Group) ReadRange() paged.Span {
	if !g.readFrom.Less(g.LastDelivered) {
		return paged.None()
	}
	return paged.Span{First: g.readFrom.Next(), Last: g.LastDelivered}
}

// jumpTo moves the cursor without delivering anything.
func (g *Group) jumpTo(id paged.ID) {
	g.Stream.layer.CursorJumping(g)
	if g.Stream.Call.Behaviour >= command.SafeDelivery {
		g.readFrom = id
	}
	g.LastDelivered = id
	if g.Policy != nil {
		g.Policy.CursorJumped()
	}
}

// advance moves the cursor to the next entry, id. It keeps entriesRead by Redis's rules, which give
// up where deletions may have been passed.
func (g *Group) advance(id paged.ID) {
	s := g.Stream
	first := s.Entries.First()
	deletedAhead := !s.maxDeleted.IsZero() && !s.maxDeleted.Less(g.LastDelivered)
	switch {
	case g.entriesRead != unknownRead && !g.LastDelivered.Less(first) && !deletedAhead:
		g.entriesRead++
	case s.entriesAdded == 0:
	case id.Less(s.maxDeleted):
		g.entriesRead = unknownRead
	case id == s.Entries.Last():
		g.entriesRead = s.entriesAdded
	case id == first && s.maxDeleted.Less(first):
		g.entriesRead = s.entriesAdded - s.Entries.Len() + 1
	default:
		g.entriesRead = unknownRead
	}
	g.LastDelivered = id
}
