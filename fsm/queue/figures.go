package queue

import (
	"fmt"
	"iter"
	"strings"

	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/stream"
)

// Figures describe a stream as a queue.
type Figures struct {
	Length, Bytes, Added, Delayed, Dropped int64
	IsFull                                 bool
	Problem                                string
	// LastID is that of the last entry that was added.
	LastID    string
	Retention Retention
	Groups    iter.Seq[GroupFigures]
}

// Retention is what Q.RETAIN has set. Zero is off.
type Retention struct {
	MaxAgeMillis  int64 `json:"max_age_ms,omitzero"`
	MaxBytes      int64 `json:"max_bytes,omitzero"`
	MaxLength     int64 `json:"max_length,omitzero"`
	RemovesAcked  bool  `json:"acked,omitzero"`
	DropsWhenFull bool  `json:"drop,omitzero"`
}

// Policy is what Q.POLICY has set, but for the pause and the dead-letter key. Zero is off.
type Policy struct {
	AckTimeoutMillis  int64  `json:"ack_timeout_ms,omitzero"`
	MinBackoffMillis  int64  `json:"min_backoff_ms,omitzero"`
	MaxBackoffMillis  int64  `json:"max_backoff_ms,omitzero"`
	MaxDeliveries     int64  `json:"max_deliveries,omitzero"`
	ConsumerTTLMillis int64  `json:"consumer_ttl_ms,omitzero"`
	OrderField        string `json:"order_by,omitzero"`
	PriorityField     string `json:"priority_by,omitzero"`
	RateCount         int64  `json:"rate,omitzero"`
	RateMillis        int64  `json:"rate_ms,omitzero"`
	MaxPending        int64  `json:"max_pending,omitzero"`
}

func (l limits) describe() Retention {
	return Retention{
		MaxAgeMillis: l.maxAgeMillis, MaxBytes: l.maxBytes, MaxLength: l.maxLength,
		RemovesAcked: l.acked, DropsWhenFull: l.drop,
	}
}

func (r *rules) describe() Policy {
	return Policy{
		AckTimeoutMillis: r.ackTimeoutMillis, MinBackoffMillis: r.minBackoffMillis, MaxBackoffMillis: r.maxBackoffMillis,
		MaxDeliveries: r.maxDeliveries, ConsumerTTLMillis: r.consumerTTLMillis,
		OrderField: r.orderField, PriorityField: r.priorityField,
		RateCount: r.rateCount, RateMillis: r.rateMillis, MaxPending: r.maxPending,
	}
}

// GroupFigures describe a group as the consumer of a queue.
type GroupFigures struct {
	Name, DeadLetterKey, Problem string

	Consumers, Lag, Pending, Acked, OldestUnackedMillis, Redeliveries, DeadLetters int64
	// HeldBack is the part of Lag that waits for other entries. DeadLettersWaiting is the length of the dead-letter stream.
	HeldBack, DeadLettersWaiting int64
	IsPaused                     bool
	Policy                       Policy
}

// FiguresOf describes a value that is a stream.
func FiguresOf(tx *store.Tx, db int, v keyspace.Value, nowMillis int64) Figures {
	s := stream.Load(layer{}, tx, v)
	return Figures{
		Length:    s.Entries.Len(),
		Bytes:     s.Entries.Size().Bytes,
		Added:     s.Entries.Appended(),
		Delayed:   policyOrEmpty(s).delays.tickets.Len(),
		Dropped:   policyOrEmpty(s).retention.dropped,
		IsFull:    isFull(s),
		Problem:   problemOf(s, nowMillis),
		LastID:    string(stream.AppendID(nil, s.Entries.Last())),
		Retention: policyOrEmpty(s).retention.describe(),
		Groups: func(yield func(GroupFigures) bool) {
			for g := range s.Groups() {
				if !yield(groupFigures(g, db, nowMillis)) {
					return
				}
			}
		},
	}
}

// problemOf says what keeps a stream's policy from working, or is empty.
func problemOf(s *stream.Stream, nowMillis int64) string {
	p := policyOrEmpty(s)
	var problems []string
	if p.delays.problem != "" {
		problems = append(problems, p.delays.problem)
	}
	future := paged.ID{Major: uint64(max(0, nowMillis) + clockSlackMillis)}
	if p.retention.maxAgeMillis > 0 && !s.Entries.Last().Less(future) {
		id := s.Entries.Last()
		if e, found := s.Entries.Oldest(paged.From(future)); found {
			id = e.ID
		}
		problems = append(problems, fmt.Sprintf("the ID %s is in the future, and new entries get higher ones, "+
			"so MAX-AGE removes none of them until then", stream.AppendID(nil, id)))
	}
	return strings.Join(problems, "; ")
}

func groupFigures(g *stream.Group, db int, nowMillis int64) GroupFigures {
	f := GroupFigures{Name: string(g.Name), Consumers: g.Consumers.Len(), Lag: g.Lag(), Pending: g.Pending.Len(), Acked: g.Acked}
	oldest := paged.MaxID()
	if e, found := g.Stream.Entries.Oldest(paged.After(g.LastDelivered)); found {
		oldest = e.ID
	}
	if g.Pending.Len() > 0 {
		oldest = paged.Lower(oldest, g.Pending.Lowest())
	}
	p := groupPolicyOf(g)
	if p != nil {
		oldest = paged.Lower(oldest, p.OldestHeld())
	}
	f.OldestUnackedMillis = stream.IdleMillis(int64(min(oldest.Major, stream.Never)), max(0, nowMillis))
	if p != nil {
		f.IsPaused = p.paused
		f.Policy = p.describe()
		if p.backlog != nil {
			f.HeldBack = p.backlog.heldBack()
		}
		f.DeadLettersWaiting = lengthOf(g.Stream.Tx, db, p.deadLetterKey, nowMillis)
		f.DeadLetterKey = p.deadLetterKey
		f.Problem = p.dead.problem
		f.Redeliveries = p.redeliveries
		f.DeadLetters = p.dead.total
		if waiting := p.dead.waiting.Len(); waiting > 0 && p.deadLetterKey == "" {
			f.Problem = fmt.Sprintf("%d marked FATAL will stay pending, as there is no dead-letter key", waiting)
		}
	}
	return f
}

// lengthOf returns the length of the stream under a key, or zero if there is none.
func lengthOf(tx *store.Tx, db int, key string, nowMillis int64) int64 {
	if key == "" {
		return 0
	}
	v := keyspace.Open(tx, db).Lookup([]byte(key))
	if v.Type != keyspace.Stream || v.Expired(nowMillis) {
		return 0
	}
	return stream.Load(layer{}, tx, v).Entries.Len()
}

// clockSlackMillis is how far ahead an ID may be and not count as a problem. Producers that
// choose IDs have clocks of their own.
const clockSlackMillis = 10_000
