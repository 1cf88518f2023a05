package queue

// This file has what package browse needs, to show a stream outside any command.

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/stream"
)

// Open returns a stream with its policies, for reading only.
func Open(tx *store.Tx, v keyspace.Value) *stream.Stream { return stream.Load(layer{}, tx, v) }

// Delayed reads the entries of a stream that are not yet due.
type Delayed struct{ delays *delays }

// DelayedOf returns the delayed entries of a stream from Open.
func DelayedOf(s *stream.Stream) Delayed { return Delayed{&policyOrEmpty(s).delays} }

// Tickets returns an ID for each entry, whose Major is the due time in Unix milliseconds.
func (d Delayed) Tickets() *paged.Map { return &d.delays.tickets }

// Token returns what Q.ADD gave for an entry.
func (Delayed) Token(ticket paged.ID) string { return token(ticket) }

// Body returns an entry's fields, as a wire list.
func (d Delayed) Body(ticket paged.ID) []byte { return d.delays.body(ticket) }

// A Failure says where a dead letter came from, and why. Consumer and Error may be empty.
type Failure struct{ Stream, Group, ID, Deliveries, Reason, Consumer, Error []byte }

// SplitDeadLetter returns the job's own fields and its failure, if an entry is a dead letter.
func SplitDeadLetter(fields [][]byte) (own [][]byte, failure *Failure) {
	l, isLetter := parseDeadLetter(command.SafeDelivery, fields)
	if !isLetter {
		return fields, nil
	}
	return l.fields, &Failure{
		Stream: l.stream, Group: l.group, ID: l.id, Deliveries: l.deliveries,
		Reason: l.reason, Consumer: l.consumer, Error: l.lastReason,
	}
}
