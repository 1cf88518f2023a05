package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/stream"
	"quorill/server/acl"
)

// These bound the time of a request, and the number of series in /metrics.
const maxKeysSeen, maxStreams, maxGroups, maxNameBytes = 200_000, 1000, 1000, 200

// A name is a key's or a group's, which may be any bytes.
type name struct {
	// Text is for showing, and is different for different names. Raw is for asking again.
	Text string `json:"text"`
	Raw  []byte `json:"raw"`
}

// readable shows bytes as they are, but for those that do not print and the backslash.
func readable(b []byte) string {
	var text strings.Builder
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		if quoted := strconv.QuoteToGraphic(string(b[:size])); r == '"' {
			text.WriteRune(r)
		} else {
			text.WriteString(quoted[1 : len(quoted)-1])
		}
		b = b[size:]
	}
	return text.String()
}

func nameOf(raw []byte) name {
	n := name{readable(raw[:min(len(raw), maxNameBytes)]), append([]byte{}, raw...)}
	if len(raw) > maxNameBytes {
		n.Text += fmt.Sprintf("…%.8x", sha256.Sum256(raw))
	}
	return n
}

type queue struct {
	DB      int     `json:"db"`
	Key     name    `json:"key"`
	Length  int64   `json:"length"`
	Bytes   int64   `json:"bytes"`
	Added   int64   `json:"added"`
	Delayed int64   `json:"delayed"`
	Problem string  `json:"problem"`
	Groups  []group `json:"groups"`
}

type group struct {
	Name          name   `json:"name"`
	DeadLetterKey name   `json:"dead_letter_key"`
	Problem       string `json:"problem"`
	Consumers     int64  `json:"consumers"`
	Lag           int64  `json:"lag"`
	Pending       int64  `json:"pending"`
	OldestMillis  int64  `json:"oldest_ms"`
	Redeliveries  int64  `json:"redeliveries"`
	DeadLetters   int64  `json:"dead_letters"`
}

// A survey is the streams that one user may see.
type survey struct {
	Queues []queue `json:"streams"`
	// Partial is set if a bound was met, and Stale if no leader confirmed the state.
	Partial bool  `json:"partial"`
	Stale   bool  `json:"stale"`
	Millis  int64 `json:"now_ms"`

	groups, nameBytes int
}

func newSurvey() *survey { return &survey{Queues: []queue{}, Millis: time.Now().UnixMilli()} }

// full also bounds the memory, as a name can be long.
func (s *survey) full() bool {
	const maxAllNameBytes = 4 << 20
	s.Partial = s.Partial || len(s.Queues) >= maxStreams || s.groups >= maxGroups || s.nameBytes > maxAllNameBytes
	return s.Partial
}

func (s *survey) add(view fsm.View, db int, key []byte, v keyspace.Value) {
	if v.Type != keyspace.Stream || v.Expired(s.Millis) || s.full() {
		return
	}
	f := stream.FiguresOf(view.Read(), v, s.Millis)
	q := queue{db, nameOf(key), f.Length, f.Bytes, f.Added, f.Delayed, readable([]byte(f.Problem)), []group{}}
	for g := range f.Groups {
		if s.full() {
			break
		}
		q.Groups = append(q.Groups, group{nameOf([]byte(g.Name)), nameOf([]byte(g.DeadLetterKey)), readable([]byte(g.Problem)),
			g.Consumers, g.Lag, g.Pending, g.OldestUnackedMillis, g.Redeliveries, g.DeadLetters})
		s.groups, s.nameBytes = s.groups+1, s.nameBytes+len(g.Name)+len(g.DeadLetterKey)
	}
	s.Queues, s.nameBytes = append(s.Queues, q), s.nameBytes+len(key)
}

// addAll adds the streams whose names have part in them. One with just that name is
// found whatever the bounds.
func (s *survey) addAll(view fsm.View, u *acl.User, part []byte) {
	for db := range command.Databases {
		if u.MayUse(part) {
			s.add(view, db, part, keyspace.Open(view.Read(), db).Lookup(part))
		}
	}
	seen := 0
	for db := range command.Databases {
		for key := range keyspace.Open(view.Read(), db).Keys(0) {
			if seen++; seen > maxKeysSeen || s.Partial {
				s.Partial = true
				return
			} else if len(key.Name) > len(part) && bytes.Contains(key.Name, part) && u.MayUse(key.Name) {
				s.add(view, db, key.Name, key.Value)
			}
		}
	}
}

// inspect is Node.Inspect, in its turn. It reports whether no leader confirmed the state.
func (s *site) inspect(ctx context.Context, look func(fsm.View)) (stale bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, readyPatience/2)
	defer cancel()
	stale = !s.Node.Origin.CatchUp(waiting)
	select {
	case s.readers <- struct{}{}:
		defer func() { <-s.readers }()
	case <-ctx.Done():
		return stale, ctx.Err()
	}
	return stale, s.Node.Replica.Inspect(func(view fsm.View) error { look(view); return nil })
}
