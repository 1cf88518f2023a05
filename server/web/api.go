package web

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
	"quorill/fsm/stream"
	"quorill/server/acl"
)

// A page shows so many entries, and so much of each.
const pageRows, shownValues, shownValueBytes = 25, 60, 2 << 10

func respond[T any](w http.ResponseWriter, value T, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // if it fails, nobody is left to tell
}

func (s *site) nodes(w http.ResponseWriter, r *http.Request, _ *acl.User) {
	respond(w, struct {
		cluster.Status
		Self string `json:"self"`
	}{s.Node.Admin.Status(r.Context()), s.Node.Name()}, nil)
}

// A subject is the stream that a request names.
type subject struct {
	db         int
	key, group []byte
}

func subjectOf(w http.ResponseWriter, r *http.Request, u *acl.User) (sub subject, ok bool) {
	var errs [3]error
	sub.db, errs[0] = strconv.Atoi(r.FormValue("db"))
	sub.key, errs[1] = base64.StdEncoding.DecodeString(r.FormValue("key"))
	sub.group, errs[2] = base64.StdEncoding.DecodeString(r.FormValue("group"))
	switch {
	case errors.Join(errs[:]...) != nil || sub.db < 0 || sub.db >= command.Databases:
		http.Error(w, "The database must be a number from 0 to 15, and the key and the group in base64.", http.StatusBadRequest)
	case !u.MayUse(sub.key):
		http.Error(w, "This user may not see that key.", http.StatusForbidden)
	default:
		return sub, true
	}
	return sub, false
}

func (s *site) streams(w http.ResponseWriter, r *http.Request, u *acl.User) {
	found := newSurvey()
	look := func(view fsm.View) { found.addAll(view, u, []byte(r.FormValue("match"))) }
	if r.URL.Query().Has("key") {
		sub, ok := subjectOf(w, r, u)
		if !ok {
			return
		}
		look = func(view fsm.View) {
			found.add(view, sub.db, sub.key, keyspace.Open(view.Read(), sub.db).Lookup(sub.key))
		}
	}
	var err error
	found.Stale, err = s.inspect(r.Context(), look)
	respond(w, found, err)
}

type value struct {
	Text      string `json:"text"`
	MoreBytes int    `json:"more_bytes"`
}

type row struct {
	ID     string `json:"id"`
	Millis uint64 `json:"ms"`
	// Values has fields and values in turn.
	Values     []value `json:"values"`
	MoreFields int     `json:"more_fields"`
	Deleted    bool    `json:"deleted"`
	Consumer   string  `json:"consumer"`
	IdleMillis int64   `json:"idle_ms"`
	Deliveries int64   `json:"deliveries"`
}

type page struct {
	Rows []row `json:"rows"`
	// Next is the ID at which the next page starts, if there is one.
	Next string `json:"next"`
}

func (p *page) fill(rows iter.Seq[stream.Row], withFields bool) {
	for r := range rows {
		if len(p.Rows) == pageRows {
			p.Next = r.ID
			return
		}
		shown := row{ID: r.ID, Millis: r.Millis, Values: []value{}, Deleted: r.Fields == nil, Consumer: nameOf(r.Consumer).Text, IdleMillis: r.IdleMillis, Deliveries: r.Deliveries}
		for i, v := range r.Fields {
			// The last are kept too, as a dead letter's origin is there.
			if !withFields || i >= shownValues-10 && i < len(r.Fields)-10 {
				shown.MoreFields += i % 2
			} else {
				shown.Values = append(shown.Values, value{readable(v[:min(len(v), shownValueBytes)]), max(0, len(v)-shownValueBytes)})
			}
		}
		p.Rows = append(p.Rows, shown)
	}
}

func (s *site) rows(w http.ResponseWriter, r *http.Request, u *acl.User, list string) {
	sub, ok := subjectOf(w, r, u)
	if !ok {
		return
	}
	p, from, nowMillis := page{Rows: []row{}}, r.FormValue("from"), time.Now().UnixMilli()
	var badStart error
	_, err := s.inspect(r.Context(), func(view fsm.View) {
		v := keyspace.Open(view.Read(), sub.db).Lookup(sub.key)
		var rows iter.Seq[stream.Row]
		switch {
		case v.Type != keyspace.Stream || v.Expired(nowMillis):
			return
		case list == "entries":
			rows, badStart = stream.Entries(view.Read(), v, cmp.Or(from, "+"))
		case list == "pending":
			rows, badStart = stream.Pending(view.Read(), v, sub.group, cmp.Or(from, "-"), nowMillis)
		default:
			rows, badStart = stream.Delayed(view.Read(), v, from)
		}
		if badStart == nil {
			p.fill(rows, list != "pending" || u.MayRun(s.spec("xrange")))
		}
	})
	if badStart != nil {
		http.Error(w, "That is not an ID or a token to start from.", http.StatusBadRequest)
		return
	}
	respond(w, p, err)
}
