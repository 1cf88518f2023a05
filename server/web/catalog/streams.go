package catalog

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/queue"
)

// maxGroups are described of a single stream.
const maxGroups = 1000

// A Stream has what Q.INFO gives.
type Stream struct {
	DB        int             `json:"db"`
	Key       Name            `json:"key"`
	Length    int64           `json:"length"`
	Bytes     int64           `json:"bytes"`
	Added     int64           `json:"added"`
	LastID    string          `json:"last_id"`
	Delayed   int64           `json:"delayed"`
	Dropped   int64           `json:"dropped"`
	IsFull    bool            `json:"full"`
	Problem   string          `json:"problem"`
	Retention queue.Retention `json:"retention"`
	Groups    []Group         `json:"groups"`
	// CountsAcks is false during an upgrade from release 0.1.0.
	CountsAcks bool `json:"counts_acks"`
	// HasMoreGroups is set if some are left out.
	HasMoreGroups bool `json:"more_groups"`
}

// A Group is a consumer group.
type Group struct {
	Name          Name         `json:"name"`
	DeadLetterKey Name         `json:"dead_letter_key"`
	Problem       string       `json:"problem"`
	Consumers     int64        `json:"consumers"`
	Lag           int64        `json:"lag"`
	Pending       int64        `json:"pending"`
	Acked         int64        `json:"acked"`
	OldestMillis  int64        `json:"oldest_ms"`
	Redeliveries  int64        `json:"redeliveries"`
	DeadLetters   int64        `json:"dead_letters"`
	DeadWaiting   int64        `json:"dead_letters_waiting"`
	HeldBack      int64        `json:"held_back"`
	IsPaused      bool         `json:"paused"`
	Policy        queue.Policy `json:"policy"`
}

// Stream describes the value v of a key. It returns nil unless that is a stream that the user may ask about.
func (r Reader) Stream(db int, key []byte, v keyspace.Value) *Stream {
	return r.streamWithin(db, key, v, &allowance{groups: maxGroups, nameBytes: maxNameBytes})
}

func (r Reader) streamWithin(db int, key []byte, v keyspace.Value, left *allowance) *Stream {
	if v.Type != keyspace.Stream || !r.May("q.info", key) {
		return nil
	}
	f := queue.FiguresOf(r.Tx, db, v, r.NowMillis)
	s := &Stream{
		DB:         db,
		Key:        NewName(key),
		Length:     f.Length,
		Bytes:      f.Bytes,
		Added:      f.Added,
		LastID:     f.LastID,
		Delayed:    f.Delayed,
		Dropped:    f.Dropped,
		IsFull:     f.IsFull,
		Problem:    Printable([]byte(f.Problem)),
		Retention:  f.Retention,
		Groups:     []Group{},
		CountsAcks: r.behaviour >= command.SafeDelivery,
	}
	for g := range f.Groups {
		if left.groups == 0 || left.nameBytes <= 0 {
			s.HasMoreGroups = true
			break
		}
		s.Groups = append(s.Groups, newGroup(g))
		left.groups--
		left.nameBytes -= len(g.Name) + len(g.DeadLetterKey)
	}
	return s
}

func newGroup(g queue.GroupFigures) Group {
	g.Policy.OrderField = NewName([]byte(g.Policy.OrderField)).Text
	g.Policy.PriorityField = NewName([]byte(g.Policy.PriorityField)).Text
	return Group{
		Name:          NewName([]byte(g.Name)),
		DeadLetterKey: NewName([]byte(g.DeadLetterKey)),
		Problem:       Printable([]byte(g.Problem)),
		Consumers:     g.Consumers,
		Lag:           g.Lag,
		Pending:       g.Pending,
		Acked:         g.Acked,
		OldestMillis:  g.OldestUnackedMillis,
		Redeliveries:  g.Redeliveries,
		DeadLetters:   g.DeadLetters,
		DeadWaiting:   g.DeadLettersWaiting,
		HeldBack:      g.HeldBack,
		IsPaused:      g.IsPaused,
		Policy:        g.Policy,
	}
}
