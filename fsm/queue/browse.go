package queue

import (
	"iter"

	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// A Row is an entry, for a person to look at. Its bytes are valid until the next one.
type Row struct {
	// ID is a token for a delayed entry.
	ID string
	// Millis is when it was added, or is due.
	Millis uint64
	// Fields is nil if it has been deleted.
	Fields [][]byte
	// These describe a pending entry. IdleMillis is -1 if no consumer has it.
	Consumer               []byte
	IdleMillis, Deliveries int64
}

// Entries yields a stream's entries, newest first, from an end as XREVRANGE takes it.
func Entries(tx *store.Tx, v keyspace.Value, from string) (iter.Seq[Row], error) {
	s := stream.Load(layer{}, tx, v)
	last, err := stream.ParseEnd([]byte(from))
	return func(yield func(Row) bool) {
		for e := range s.Entries.Descending(paged.Span{Last: last}) {
			if !yield(rowOf(s, e.ID, s.Entries.Get)) {
				return
			}
		}
	}, err
}

// rowOf describes an entry that lookUp may find.
func rowOf(s *stream.Stream, id paged.ID, lookUp func(paged.ID) (paged.Entry, bool)) Row {
	r := Row{ID: string(stream.AppendID(nil, id)), Millis: id.Major}
	if e, live := lookUp(id); live {
		r.Fields = wire.NewReader(s.Entries.Body(e)).List(nil)
	}
	return r
}

// Pending yields a group's pending entries, oldest first, from a start as XPENDING takes it.
func Pending(tx *store.Tx, v keyspace.Value, group []byte, from string, nowMillis int64) (iter.Seq[Row], error) {
	s := stream.Load(layer{}, tx, v)
	first, err := stream.ParseStart([]byte(from))
	return func(yield func(Row) bool) {
		g := s.Group(group)
		if g == nil {
			return
		}
		nameOf := g.Consumers.Names()
		for d := range g.Deliveries(paged.From(first), nil) {
			r := rowOf(s, d.ID, g.Entry)
			r.Consumer = nameOf(d.Consumer)
			r.IdleMillis = -1
			r.Deliveries = d.Count
			if !d.Nacked() {
				r.IdleMillis = stream.IdleMillis(d.TimeMillis, nowMillis)
			}
			if !yield(r) {
				return
			}
		}
	}, err
}

// Delayed yields a stream's delayed entries, soonest first, from a token unless that is empty.
func Delayed(tx *store.Tx, v keyspace.Value, from string) (rows iter.Seq[Row], err error) {
	d := &policyOrEmpty(stream.Load(layer{}, tx, v)).delays
	tickets := paged.All()
	if from != "" {
		tickets.First, err = parseToken([]byte(from))
	}
	return func(yield func(Row) bool) {
		for ticket := range d.tickets.Ascending(tickets) {
			if !yield(Row{ID: token(ticket), Millis: ticket.Major, Fields: wire.NewReader(d.body(ticket)).List(nil)}) {
				return
			}
		}
	}, err
}
