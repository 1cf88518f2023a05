package web

// This file has the JSON API that the console's scripts call.

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"strconv"
	"time"

	"quorill/cluster"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/queue"
	"quorill/server/acl"
)

// These bound a page of stream entries.
const (
	maxPageRows = 25
	// Of an entry's fields and values, only the first and the last so many are shown. The last are
	// kept because a dead letter says there where it came from.
	leadingValues  = 50
	trailingValues = 10
	maxValueBytes  = 2 << 10
)

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // if it fails, nobody is left to tell
}

func (s *site) nodes(w http.ResponseWriter, r *http.Request, _ *acl.User) {
	writeJSON(w, struct {
		cluster.Status
		Self string `json:"self"`
	}{s.Node.Status(r.Context()), s.Node.Name})
}

// A target is the stream, and perhaps the group, that a request names.
type target struct {
	db         int
	key, group []byte
}

// parseTarget answers the request itself, and returns false, if the target is malformed or forbidden.
func parseTarget(w http.ResponseWriter, r *http.Request, u *acl.User) (t target, ok bool) {
	db, dbErr := strconv.Atoi(r.FormValue("db"))
	key, keyErr := base64.StdEncoding.DecodeString(r.FormValue("key"))
	group, groupErr := base64.StdEncoding.DecodeString(r.FormValue("group"))
	if errors.Join(dbErr, keyErr, groupErr) != nil || db < 0 || db >= command.Databases {
		http.Error(w, "The database must be a number from 0 to 15, and the key and the group in base64.",
			http.StatusBadRequest)
		return target{}, false
	}
	if !u.MayUse(key) {
		http.Error(w, "This user may not see that key.", http.StatusForbidden)
		return target{}, false
	}
	return target{db: db, key: key, group: group}, true
}

// streams describes the stream that the request names, or else all whose names contain a text.
func (s *site) streams(w http.ResponseWriter, r *http.Request, u *acl.User) {
	found := newStreamList()
	look := func(view fsm.View) { found.addMatching(view, s.finder, u, []byte(r.FormValue("match"))) }
	if r.URL.Query().Has("key") {
		t, ok := parseTarget(w, r, u)
		if !ok {
			return
		}
		look = func(view fsm.View) { found.addNamed(view, t.db, t.key) }
	}
	stale, err := s.inspect(r.Context(), look)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	found.Stale = stale
	writeJSON(w, found)
}

// A rowKind is one of the lists of entries that a stream has.
type rowKind int

const (
	streamEntries rowKind = iota
	pendingEntries
	delayedEntries
)

// rows returns the handler that gives one page of a list.
func (s *site) rows(kind rowKind) userHandler {
	return func(w http.ResponseWriter, r *http.Request, u *acl.User) {
		t, ok := parseTarget(w, r, u)
		if !ok {
			return
		}
		// XPENDING does not show what is in an entry, so that takes the right to XRANGE as well.
		withFields := kind != pendingEntries || u.MayRun(s.spec("xrange"))
		from := r.FormValue("from")
		nowMillis := time.Now().UnixMilli()
		p := page{Rows: []row{}}
		var badStart error
		_, err := s.inspect(r.Context(), func(view fsm.View) {
			var rows iter.Seq[queue.Row]
			rows, badStart = kind.read(view, t, from, nowMillis)
			if badStart == nil {
				p.fill(rows, withFields)
			}
		})
		switch {
		case badStart != nil:
			http.Error(w, "That is not an ID or a token to start from.", http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			writeJSON(w, p)
		}
	}
}

// read returns the list from a position on, or from its start if that is empty. An error means that
// the position is malformed. A key that is not a stream has no rows.
func (k rowKind) read(view fsm.View, t target, from string, nowMillis int64) (iter.Seq[queue.Row], error) {
	v := keyspace.Open(view.Read(), t.db).Lookup(t.key)
	switch {
	case v.Type != keyspace.Stream || v.Expired(nowMillis):
		return func(func(queue.Row) bool) {}, nil
	case k == streamEntries:
		return queue.Entries(view.Read(), v, cmp.Or(from, "+"))
	case k == pendingEntries:
		return queue.Pending(view.Read(), v, t.group, cmp.Or(from, "-"), nowMillis)
	default:
		return queue.Delayed(view.Read(), v, from)
	}
}

type page struct {
	Rows []row `json:"rows"`
	// Next is the ID at which the next page starts, if there is one.
	Next string `json:"next"`
}

type row struct {
	ID     string `json:"id"`
	Millis uint64 `json:"ms"`
	// Values has each field followed by its value. MoreFields counts the fields that are left out.
	Values     []value `json:"values"`
	MoreFields int     `json:"more_fields"`
	Deleted    bool    `json:"deleted"`
	Consumer   string  `json:"consumer"`
	IdleMillis int64   `json:"idle_ms"`
	Deliveries int64   `json:"deliveries"`
}

// A value is the start of a field or of its value. MoreBytes counts what is left out.
type value struct {
	Text      string `json:"text"`
	MoreBytes int    `json:"more_bytes"`
}

func (p *page) fill(rows iter.Seq[queue.Row], withFields bool) {
	for r := range rows {
		if len(p.Rows) == maxPageRows {
			p.Next = r.ID
			return
		}
		p.Rows = append(p.Rows, newRow(r, withFields))
	}
}

func newRow(r queue.Row, withFields bool) row {
	shown := row{
		ID:         r.ID,
		Millis:     r.Millis,
		Values:     []value{},
		Deleted:    r.Fields == nil,
		Consumer:   newName(r.Consumer).Text,
		IdleMillis: r.IdleMillis,
		Deliveries: r.Deliveries,
	}
	for i, v := range r.Fields {
		inMiddle := i >= leadingValues && i < len(r.Fields)-trailingValues
		if !withFields || inMiddle {
			shown.MoreFields += i % 2 // a field and its value count as one
			continue
		}
		start := v[:min(len(v), maxValueBytes)]
		shown.Values = append(shown.Values, value{Text: printable(start), MoreBytes: len(v) - len(start)})
	}
	return shown
}
