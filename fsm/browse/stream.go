package browse

import (
	"errors"
	"iter"
	"math"
	"strings"

	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/queue"
	"quorill/fsm/store"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// entries are those of a stream, newest first. Their positions are their IDs.
type entries struct{ stream *stream.Stream }

func (entries) Order() Direction { return Descending }

func (entries) Locate(text string) (paged.ID, error) { return parseID(text, math.MaxUint64) }

func (s entries) Rows(from paged.ID, d Direction) iter.Seq[Row] {
	all := &s.stream.Entries
	found := all.Ascending(paged.From(from))
	if d == Descending {
		found = all.Descending(paged.Span{Last: from})
	}
	return func(yield func(Row) bool) {
		for e := range found {
			if !yield(entryRow(s.stream, e.ID, all.Get)) {
				return
			}
		}
	}
}

// entryRow describes an entry that lookUp may find.
func entryRow(s *stream.Stream, id paged.ID, lookUp func(paged.ID) (paged.Entry, bool)) Row {
	load := func() Contents {
		e, isLive := lookUp(id)
		if !isLive {
			return Contents{}
		}
		return entryContents(s.Entries.Body(e))
	}
	return Row{Position: id, Label: string(stream.AppendID(nil, id)), Millis: id.Major, Load: load}
}

func entryContents(body []byte) Contents {
	fields, failure := queue.SplitDeadLetter(wire.NewReader(body).List(nil))
	return Contents{values: fields, Failure: failure, SizeBytes: int64(len(body))}
}

func parseID(text string, missingSeq uint64) (paged.ID, error) {
	id, err := stream.ParseID([]byte(text), missingSeq)
	if err != nil {
		return id, errors.New("an ID or a time")
	}
	return id, nil
}

// Pending returns the pending entries of a stream's group, oldest first.
func Pending(tx *store.Tx, v keyspace.Value, groupName []byte, nowMillis int64) Source {
	if v.Type != keyspace.Stream {
		return noRows{}
	}
	g := queue.Open(tx, v).Group(groupName)
	if g == nil {
		return noRows{}
	}
	nameOf := g.Consumers.Names()
	return mapRows{ids: &g.Pending, rowOf: func(id paged.ID) Row {
		d, _ := g.Delivery(id)
		r := entryRow(g.Stream, id, g.Entry)
		r.Delivery = &Delivery{IsHeld: !d.Nacked(), IsFatal: d.Count == stream.FatalCount, Count: d.TrueCount()}
		if r.Delivery.IsHeld {
			r.Delivery.Consumer = nameOf(d.Consumer)
			r.Delivery.IdleMillis = stream.IdleMillis(d.TimeMillis, nowMillis)
		}
		return r
	}}
}

// Delayed returns the entries of a stream that are not yet due, soonest first.
func Delayed(tx *store.Tx, v keyspace.Value) Source {
	if v.Type != keyspace.Stream {
		return noRows{}
	}
	delayed := queue.DelayedOf(queue.Open(tx, v))
	return mapRows{ids: delayed.Tickets(), rowOf: func(ticket paged.ID) Row {
		load := func() Contents { return entryContents(delayed.Body(ticket)) }
		return Row{Position: ticket, Label: delayed.Token(ticket), Millis: ticket.Major, Load: load}
	}}
}

// mapRows has a row for each ID in a map.
type mapRows struct {
	ids   *paged.Map
	rowOf func(paged.ID) Row
}

func (mapRows) Order() Direction { return Ascending }

// Locate also takes a delayed entry's token, which has a colon where an ID has a dash.
func (mapRows) Locate(text string) (paged.ID, error) {
	return parseID(strings.Replace(text, ":", "-", 1), 0)
}

func (m mapRows) Rows(from paged.ID, d Direction) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		if d == Ascending {
			for id := range m.ids.Ascending(paged.From(from)) {
				if !yield(m.rowOf(id)) {
					return
				}
			}
			return
		}
		for id, found := m.ids.Floor(from); found; id, found = m.ids.Floor(id.Previous()) {
			if !yield(m.rowOf(id)) || id.IsZero() {
				return
			}
		}
	}
}
