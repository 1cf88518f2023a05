package queue

import (
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

const (
	// moveWork is the work of copying or moving an entry, beside that of its bytes.
	moveWork = 8
	// quotedBytes is how much of a name is repeated in an error or a stored problem.
	quotedBytes = 256
)

// layer implements stream.Layer. It has no state: all of that is in the policies.
type layer struct{}

func (layer) DecodePolicy(s *stream.Stream, record []byte) stream.Policy {
	p := newStreamPolicy(s)
	r := wire.NewReader(record)
	p.read(r)
	store.Check(r.Err())
	return p
}

func (layer) DecodeGroupPolicy(g *stream.Group, record []byte) stream.GroupPolicy {
	p := newGroupPolicy(g)
	r := wire.NewReader(record)
	p.read(r)
	store.Check(r.Err())
	return p
}

func (layer) CursorJumping(g *stream.Group) {
	if !tracksReading(g.Stream) {
		return
	}
	if p := groupPolicyOf(g); p != nil && p.HeldCount() > 0 {
		markReadAround(g.Stream, g.ReadRange(), &p.backlog.tags)
	} else {
		markRead(g.Stream, g.ReadRange())
	}
}

func (layer) DeliveryFinished(g *stream.Group, id paged.ID) {
	markFinishedAsRead(g, id)
	if p := policyOf(g.Stream); p != nil {
		p.retention.deliveryFinished(id)
	}
}

// find returns the stream under the named key, or nil if there is no such key.
func find(c *command.Call, name []byte) (*stream.Stream, error) { return stream.Find(layer{}, c, name) }

// TypeOps returns what the commands on keys need from streams, with their policies.
func TypeOps() keyspace.TypeOps {
	return keyspace.TypeOps{
		Drop: drop, LogicalBytes: logicalBytes, OnTimer: onTimer, Renamed: renamed,
		Horizon: func(tx *store.Tx, v keyspace.Value) command.Horizon { return stream.Load(layer{}, tx, v).Horizon() },
	}
}

func drop(tx *store.Tx, v keyspace.Value) {
	s := stream.Load(layer{}, tx, v)
	cancelTimers(s)
	s.DeletePrefix(v.Prefix)
}

func logicalBytes(tx *store.Tx, v keyspace.Value) int64 {
	s := stream.Load(layer{}, tx, v)
	return s.LogicalBytes() + policyOrEmpty(s).delays.totalBytes
}

func nameKey(prefix store.Key) store.Key { return prefix.With('n') }

// storeName records the stream's key, because a timer knows a value only by its number.
func storeName(s *stream.Stream) { s.Tx.Set(nameKey(s.Prefix), wire.AppendBytes(nil, s.Name)) }

func renamed(c *command.Call, name []byte) {
	s, _ := find(c, name)
	if s.Policy == nil {
		return
	}
	storeName(s)
	for _, g := range s.GroupSet() {
		if p := groupPolicyOf(g); p != nil && p.TracksConsumers() {
			// Blocked consumers will stop waiting under the old name, and so would never be listed again.
			p.lastSeen.listedTo = 0
			g.Save()
		}
	}
}

// push is XADD with an ID of *, for an entry that needs so much room. The caller saves the stream,
// even after an error.
func push(s *stream.Stream, fields [][]byte, size paged.Size) error {
	id, err := s.NextID()
	if err != nil {
		return err
	}
	if s.Policy != nil {
		if err := s.Policy.MakeRoom(size); err != nil {
			return err
		}
	}
	s.Add(id, fields)
	keyspace.Changed(s.Call, s.Name)
	return nil
}

func quoted(name []byte) []byte { return command.Quote(name, quotedBytes) }

// explanation returns an error reply's text without its code.
func explanation(err error) string { return strings.TrimPrefix(err.Error(), "ERR ") }
