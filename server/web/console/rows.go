package console

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"quorill/fsm/browse"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
	"quorill/server/web/catalog"
)

const rowsPerPage = 25

var errRowGone = refusal{http.StatusNotFound, "This is no longer there. It has been taken, changed or deleted."}

// A listing is the rows that a request is about.
type listing struct {
	browse.Source
	valueType keyspace.Type
	// jobQueue is the one of which the key is a part, or nil.
	jobQueue *catalog.JobQueue
	// forbidsContents is why the user may see the rows and not what is in them, or nil.
	forbidsContents error
}

// readCommand returns the command that gives the contents of a type.
func readCommand(t keyspace.Type) string {
	return [...]string{
		keyspace.None: "", keyspace.Stream: "xrange", keyspace.List: "lrange", keyspace.String: "get",
		keyspace.Hash: "hgetall", keyspace.Set: "smembers", keyspace.SortedSet: "zrange",
	}[t]
}

func openListing(reader catalog.Reader, r request) (l listing, err error) {
	t, err := r.target()
	if err != nil {
		return l, err
	}
	if l.jobQueue, err = r.jobQueue(reader, t.db); err != nil {
		return l, err
	}
	v := reader.Lookup(t.db, t.key)
	l.valueType = v.Type
	switch kind := r.FormValue("list"); {
	case v.Type == keyspace.None:
		l.Source = browse.Open(reader.Tx, v)
	case kind == "pending":
		l.Source = browse.Pending(reader.Tx, v, t.group, reader.NowMillis)
		l.forbidsContents = require(reader, t.key, "xrange") // XPENDING does not show what is in an entry
		err = require(reader, t.key, "xpending")
	case kind == "delayed":
		l.Source = browse.Delayed(reader.Tx, v)
		err = require(reader, t.key, "q.delayed")
	default:
		l.Source = browse.Open(reader.Tx, v)
		err = require(reader, t.key, readCommand(v.Type))
	}
	return l, err
}

type page struct {
	// Type is that of the key.
	Type string `json:"type"`
	Rows []row  `json:"rows"`
	// Previous is where the page before ends, and Next where the page after starts. They are empty if there is none.
	Previous string `json:"previous"`
	Next     string `json:"next"`
}

// rows gives one page.
func (c *Console) rows(r request) (reading[page], error) {
	return read(c, r, func(reader catalog.Reader) (page, error) {
		l, err := openListing(reader, r)
		if err != nil {
			return page{}, err
		}
		found, err := l.findPage(r)
		p := page{Type: l.valueType.String(), Rows: []row{}, Previous: formatPosition(found.Previous), Next: formatPosition(found.Next)}
		for _, source := range found.Rows {
			shown := l.newRow(source, previewLimits)
			shown.Job = l.jobOf(reader, shown)
			p.Rows = append(p.Rows, shown)
		}
		return p, err
	})
}

// findPage goes by one of three parameters: at is what a person has typed, from is the position where the page
// starts, and to is the position where it ends, or "end".
func (l listing) findPage(r request) (browse.Page, error) {
	at, from, to := r.FormValue("at"), r.FormValue("from"), r.FormValue("to")
	switch {
	case at != "":
		position, err := l.Locate(at)
		if err != nil {
			return browse.Page{}, badRequest(fmt.Sprintf("That is not %s.", err))
		}
		return browse.PageFrom(l, position, rowsPerPage), nil
	case from != "":
		position, err := parsePosition(from)
		return browse.PageFrom(l, position, rowsPerPage), err
	case to == "end":
		return browse.PageTo(l, (!l.Order()).Start(), rowsPerPage), nil
	case to != "":
		position, err := parsePosition(to)
		return browse.PageTo(l, position, rowsPerPage), err
	default:
		return browse.PageFrom(l, l.Order().Start(), rowsPerPage), nil
	}
}

func formatPosition(position *paged.ID) string {
	if position == nil {
		return ""
	}
	return string(stream.AppendID(nil, *position))
}

func parsePosition(text string) (paged.ID, error) {
	position, err := stream.ParseID([]byte(text), 0)
	if err != nil {
		return position, errBadAddress
	}
	return position, nil
}

// fingerprint tells a row from another that has come to its position since. Entries need none, because their
// IDs are never used again.
func (l listing) fingerprint(contents browse.Contents) string {
	if l.valueType == keyspace.Stream || l.valueType == keyspace.String {
		return ""
	}
	hash := xxhash.New()
	_, _ = io.Copy(hash, contents.At(0)) // it reads from memory
	return strconv.FormatUint(hash.Sum64(), 36)
}

// findRow returns the row that a request names by its position and fingerprint.
func findRow(reader catalog.Reader, r request) (listing, browse.Row, error) {
	l, err := openListing(reader, r)
	if err != nil {
		return l, browse.Row{}, err
	}
	position, err := parsePosition(r.FormValue("row"))
	if err != nil {
		return l, browse.Row{}, err
	}
	found, isThere := browse.RowAt(l, position)
	if !isThere {
		return l, found, errRowGone
	}
	contents := found.Load()
	found.Load = func() browse.Contents { return contents }
	if l.fingerprint(contents) != r.FormValue("fingerprint") {
		return l, found, errRowGone
	}
	return l, found, nil
}

// row gives one row, with much more of its values than a page has.
func (c *Console) row(r request) (reading[row], error) {
	return read(c, r, func(reader catalog.Reader) (row, error) {
		limits := fullLimits
		skipped, err := strconv.ParseUint(cmp.Or(r.FormValue("skip"), "0"), 10, 31)
		if err != nil {
			return row{}, errBadAddress
		}
		limits.skippedValues = int(skipped)
		l, found, err := findRow(reader, r)
		if err != nil {
			return row{}, err
		}
		return l.newRow(found, limits), nil
	})
}

// download sends the exact bytes of one value of a row.
func (c *Console) download(w http.ResponseWriter, r request) error {
	return c.config.State.ReadSlowly(r.Context(), r.user, func(reader catalog.Reader) error {
		l, found, err := findRow(reader, r)
		if err := cmp.Or(err, l.forbidsContents); err != nil {
			return err
		}
		contents := found.Load()
		index, err := strconv.Atoi(r.FormValue("value"))
		if err != nil || index < 0 || index >= contents.Len() {
			return errBadAddress
		}
		value := contents.At(index)
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="value-%s-%d"`, formatPosition(&found.Position), index))
		w.Header().Set("Content-Length", strconv.FormatInt(value.Size(), 10))
		_, _ = io.Copy(w, value) // it fails only if the browser has left
		return nil
	})
}
