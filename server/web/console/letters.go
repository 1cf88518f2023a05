package console

import (
	"bytes"
	"errors"

	"quorill/fsm/browse"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/server/web/catalog"
)

// One batch looks at so much of a stream. One Q.REDRIVE or XDEL can then take all that it found.
const (
	batchEntries = 1000
	batchBytes   = 8 << 20
)

// A letterBatch has the IDs of some dead letters, oldest first.
type letterBatch struct {
	IDs []string `json:"ids"`
	// Others counts the entries that were passed over.
	Others int `json:"others"`
	// Next is where the next batch starts, or empty.
	Next string `json:"next"`
}

// letters finds the dead letters for an action on all of them, between the IDs from and to. A stream can also hold
// ordinary jobs, and the letters of several streams. If the request names an origin, only that stream's are found.
func (c *Console) letters(r request) (reading[letterBatch], error) {
	return read(c, r, func(reader catalog.Reader) (letterBatch, error) {
		t, err := r.target()
		if err != nil {
			return letterBatch{}, err
		}
		if err := require(reader, t.key, "xrange"); err != nil {
			return letterBatch{}, err
		}
		origin, originErr := r.name("origin")
		from, fromErr := parsePosition(r.FormValue("from"))
		to, toErr := parsePosition(r.FormValue("to"))
		if errors.Join(originErr, fromErr, toErr) != nil {
			return letterBatch{}, errBadAddress
		}
		v := reader.Lookup(t.db, t.key)
		if v.Type != keyspace.Stream {
			return letterBatch{}, errRowGone
		}
		return findLetters(browse.Open(reader.Tx, v), from, to, origin), nil
	})
}

func findLetters(entries browse.Source, from, to paged.ID, origin []byte) letterBatch {
	batch := letterBatch{IDs: []string{}}
	var readBytes int64
	for entry := range entries.Rows(from, browse.Ascending) {
		if to.Less(entry.Position) {
			break
		}
		if len(batch.IDs)+batch.Others == batchEntries || readBytes >= batchBytes {
			batch.Next = entry.Label
			break
		}
		contents := entry.Load()
		readBytes += contents.SizeBytes
		if failure := contents.Failure; failure != nil && (len(origin) == 0 || bytes.Equal(failure.Stream, origin)) {
			batch.IDs = append(batch.IDs, entry.Label)
		} else {
			batch.Others++
		}
	}
	return batch
}
