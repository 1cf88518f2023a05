package stream

import (
	"iter"

	"quorill/fsm/keyspace"
	"quorill/fsm/store"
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

// row describes an entry that lookUp may find.
func (s *stream) row(id entryID, lookUp func(entryID) (entry, bool)) Row {
	r := Row{ID: string(id.appendText(nil)), Millis: id.ms}
	if e, live := lookUp(id); live {
		r.Fields = wire.NewReader(s.body(e)).List(nil)
	}
	return r
}

// Entries yields a stream's entries, newest first, from an end as XREVRANGE takes it.
func Entries(tx *store.Tx, v keyspace.Value, from string) (iter.Seq[Row], error) {
	s := loadStream(tx, v)
	last, err := parseEnd([]byte(from))
	return func(yield func(Row) bool) {
		for e := range s.descending(span{last: last}) {
			if !yield(s.row(e.id, s.entry)) {
				return
			}
		}
	}, err
}

// Pending yields a group's pending entries, oldest first, from a start as XPENDING takes it.
func Pending(tx *store.Tx, v keyspace.Value, group []byte, from string, nowMillis int64) (iter.Seq[Row], error) {
	s := loadStream(tx, v)
	first, err := parseStart([]byte(from))
	return func(yield func(Row) bool) {
		g := s.group(group)
		if g == nil {
			return
		}
		nameOf := g.consumerNames()
		for d := range g.deliveries(span{first, maxID()}, nil) {
			r := s.row(d.id, g.entry)
			if r.Consumer, r.IdleMillis, r.Deliveries = nameOf(d.consumer), -1, d.count; !d.nacked() {
				r.IdleMillis = idleMillis(d.timeMillis, nowMillis)
			}
			if !yield(r) {
				return
			}
		}
	}, err
}

// Delayed yields a stream's delayed entries, soonest first, from a token unless that is empty.
func Delayed(tx *store.Tx, v keyspace.Value, from string) (rows iter.Seq[Row], err error) {
	s, tickets := loadStream(tx, v), everything()
	if from != "" {
		tickets.first, err = parseToken([]byte(from))
	}
	return func(yield func(Row) bool) {
		for ticket := range s.serviceOrNone().delayed.ascending(tickets) {
			if !yield(Row{ID: token(ticket), Millis: ticket.ms, Fields: wire.NewReader(tx.Fetch(s.delayedKey(ticket))).List(nil)}) {
				return
			}
		}
	}, err
}
