package web

import (
	"bytes"
	"time"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/queue"
	"quorill/server/acl"
)

// These bound the time and memory of a request, and the number of series in /metrics.
const (
	maxKeysScanned    = 200_000
	maxStreams        = 1000
	maxGroups         = 1000
	maxTotalNameBytes = 4 << 20
)

// A streamList describes the streams that one user may see, for the console and for /metrics.
type streamList struct {
	Streams []streamSummary `json:"streams"`
	// Partial is set if a bound was met, and Stale if no leader confirmed the state.
	Partial   bool  `json:"partial"`
	Stale     bool  `json:"stale"`
	NowMillis int64 `json:"now_ms"`

	// These count what has been added, over all streams.
	groups, nameBytes int
}

type streamSummary struct {
	DB      int            `json:"db"`
	Key     name           `json:"key"`
	Length  int64          `json:"length"`
	Bytes   int64          `json:"bytes"`
	Added   int64          `json:"added"`
	Delayed int64          `json:"delayed"`
	Dropped int64          `json:"dropped"`
	IsFull  bool           `json:"full"`
	Problem string         `json:"problem"`
	Groups  []groupSummary `json:"groups"`
}

type groupSummary struct {
	Name          name   `json:"name"`
	DeadLetterKey name   `json:"dead_letter_key"`
	Problem       string `json:"problem"`
	Consumers     int64  `json:"consumers"`
	Lag           int64  `json:"lag"`
	Pending       int64  `json:"pending"`
	OldestMillis  int64  `json:"oldest_ms"`
	Redeliveries  int64  `json:"redeliveries"`
	DeadLetters   int64  `json:"dead_letters"`
	DeadWaiting   int64  `json:"dead_letters_waiting"`
	HeldBack      int64  `json:"held_back"`
	IsPaused      bool   `json:"paused"`
}

func newStreamList() *streamList {
	return &streamList{Streams: []streamSummary{}, NowMillis: time.Now().UnixMilli()}
}

func (l *streamList) isFull() bool {
	return l.Partial || len(l.Streams) >= maxStreams || l.groups >= maxGroups || l.nameBytes > maxTotalNameBytes
}

// addMatching adds the streams whose names contain part. A stream with exactly that name is looked
// up first, so that it is found whatever the bounds.
func (l *streamList) addMatching(view fsm.View, finder *streamFinder, u *acl.User, part []byte) {
	if u.MayUse(part) {
		for db := range command.Databases {
			l.addNamed(view, db, part)
		}
	}
	streams, isComplete := finder.find(view)
	for key := range streams {
		if l.Partial {
			return
		}
		name := []byte(key.Name)
		if len(name) > len(part) && bytes.Contains(name, part) && u.MayUse(name) {
			l.addNamed(view, key.DB, name)
		}
	}
	l.Partial = l.Partial || !isComplete
}

// addNamed adds a key if it is a stream, with as many of its groups as there is room for.
func (l *streamList) addNamed(view fsm.View, db int, key []byte) {
	v := keyspace.Open(view.Read(), db).Lookup(key)
	if v.Type != keyspace.Stream || v.Expired(l.NowMillis) {
		return
	}
	if l.isFull() {
		l.Partial = true
		return
	}
	f := queue.FiguresOf(view.Read(), db, v, l.NowMillis)
	summary := streamSummary{
		DB:      db,
		Key:     newName(key),
		Length:  f.Length,
		Bytes:   f.Bytes,
		Added:   f.Added,
		Delayed: f.Delayed,
		Dropped: f.Dropped,
		IsFull:  f.IsFull,
		Problem: printable([]byte(f.Problem)),
		Groups:  []groupSummary{},
	}
	for g := range f.Groups {
		if l.isFull() {
			l.Partial = true
			break
		}
		summary.Groups = append(summary.Groups, groupSummary{
			Name:          newName([]byte(g.Name)),
			DeadLetterKey: newName([]byte(g.DeadLetterKey)),
			Problem:       printable([]byte(g.Problem)),
			Consumers:     g.Consumers,
			Lag:           g.Lag,
			Pending:       g.Pending,
			OldestMillis:  g.OldestUnackedMillis,
			Redeliveries:  g.Redeliveries,
			DeadLetters:   g.DeadLetters,
			DeadWaiting:   g.DeadLettersWaiting,
			HeldBack:      g.HeldBack,
			IsPaused:      g.IsPaused,
		})
		l.groups++
		l.nameBytes += len(g.Name) + len(g.DeadLetterKey)
	}
	l.Streams = append(l.Streams, summary)
	l.nameBytes += len(key)
}
