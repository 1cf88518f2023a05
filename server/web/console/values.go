package console

import (
	"bytes"
	"io"
	"unicode"
	"unicode/utf8"

	"quorill/fsm/browse"
	"quorill/fsm/keyspace"
	"quorill/fsm/queue"
	"quorill/server/web/catalog"
)

// rowLimits bound what is sent of one row.
type rowLimits struct {
	skippedValues, values  int
	valueBytes, totalBytes int
}

var (
	previewLimits = rowLimits{values: 24, valueBytes: 1 << 10, totalBytes: 8 << 10}
	fullLimits    = rowLimits{values: 1000, valueBytes: 1 << 20, totalBytes: 4 << 20}
)

// maxInvisibleCharacters can be marked one by one in a text. With more, it is shown as binary.
const maxInvisibleCharacters = 2000

type row struct {
	Position    string `json:"row"`
	Fingerprint string `json:"fingerprint"`
	Label       string `json:"label"`
	Millis      uint64 `json:"ms"`
	Score       string `json:"score"`
	// HasFields is set if every second value is the name of the one after it.
	HasFields bool    `json:"has_fields"`
	Values    []value `json:"values"`
	// ValueCount includes those that are left out.
	ValueCount  int       `json:"value_count"`
	IsForbidden bool      `json:"forbidden"`
	Delivery    *delivery `json:"delivery"`
	Failure     *failure  `json:"failure"`
	Job         *job      `json:"job"`
}

// A job is what a row stands for, in a framework that lists only the IDs of its jobs.
type job struct {
	Key catalog.Name `json:"key"`
	// Values are fields, each followed by its value.
	Values []value `json:"values"`
}

type delivery struct {
	IsHeld     bool   `json:"held"`
	IsFatal    bool   `json:"fatal"`
	Consumer   string `json:"consumer"`
	IdleMillis int64  `json:"idle_ms"`
	Count      int64  `json:"count"`
}

// A failure describes a dead letter.
type failure struct {
	Stream     catalog.Name `json:"stream"`
	Group      string       `json:"group"`
	ID         string       `json:"id"`
	Deliveries string       `json:"deliveries"`
	Reason     string       `json:"reason"`
	Consumer   string       `json:"consumer"`
	Error      value        `json:"error"`
}

// A value is the start of a stored value.
type value struct {
	// Text is the stored bytes themselves, unless IsBinary is set. Then it has escapes.
	Text      string `json:"text"`
	IsBinary  bool   `json:"binary"`
	SizeBytes int64  `json:"size"`
	IsCut     bool   `json:"cut"`
}

func (l listing) newRow(source browse.Row, limits rowLimits) row {
	r := row{
		Position: formatPosition(&source.Position), Label: source.Label, Millis: source.Millis, Score: source.Score,
		HasFields: l.valueType == keyspace.Stream || l.valueType == keyspace.Hash, Values: []value{},
		IsForbidden: l.forbidsContents != nil,
	}
	if d := source.Delivery; d != nil {
		r.Delivery = &delivery{
			IsHeld: d.IsHeld, IsFatal: d.IsFatal, Consumer: shorten(d.Consumer), IdleMillis: d.IdleMillis, Count: d.Count,
		}
	}
	if r.IsForbidden {
		return r
	}
	contents := source.Load()
	r.Fingerprint = l.fingerprint(contents)
	r.ValueCount = contents.Len()
	r.Failure = newFailure(contents.Failure, limits.valueBytes)
	sentBytes := 0
	for i := limits.skippedValues; i < contents.Len(); i++ {
		isWholeField := len(r.Values)%2 == 0
		if isWholeField && (len(r.Values) >= limits.values || sentBytes >= limits.totalBytes) {
			break
		}
		v := newValue(contents.At(i), limits.valueBytes)
		r.Values = append(r.Values, v)
		sentBytes += len(v.Text)
	}
	return r
}

// jobOf returns nil unless the row is a job's ID.
func (l listing) jobOf(reader catalog.Reader, r row) *job {
	if l.jobQueue == nil || len(r.Values) != 1 || r.Values[0].IsCut || r.Values[0].IsBinary {
		return nil
	}
	found := reader.Job(l.jobQueue, []byte(r.Values[0].Text))
	if found == nil {
		return nil
	}
	j := &job{Key: found.Key, Values: []value{}}
	for _, stored := range found.Summary {
		j.Values = append(j.Values, newValue(readerOf(stored), previewLimits.valueBytes))
	}
	return j
}

func readerOf(b []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b)))
}

func shorten(name []byte) string { return catalog.NewName(name).Text }

func newFailure(f *queue.Failure, maxErrorBytes int) *failure {
	if f == nil {
		return nil
	}
	// Anyone can add an entry that looks like a dead letter, so each of these can be any bytes.
	const maxKeyBytes = 64 << 10
	return &failure{
		Stream: catalog.NewName(f.Stream[:min(len(f.Stream), maxKeyBytes)]), Group: shorten(f.Group), ID: shorten(f.ID),
		Deliveries: shorten(f.Deliveries), Reason: shorten(f.Reason), Consumer: shorten(f.Consumer),
		Error: newValue(readerOf(f.Error), maxErrorBytes),
	}
}

func newValue(stored *io.SectionReader, maxBytes int) value {
	v := value{SizeBytes: stored.Size(), IsCut: stored.Size() > int64(maxBytes)}
	start := make([]byte, min(stored.Size(), int64(maxBytes)))
	_, _ = io.ReadFull(stored, start) // a storage error is a panic, which stops the node
	if v.IsCut {
		start = catalog.WholeCharacters(start)
	}
	v.IsBinary = isBinary(start)
	if v.IsBinary {
		v.Text = catalog.Printable(start)
	} else {
		v.Text = string(start)
	}
	return v
}

func isBinary(b []byte) bool {
	if !utf8.Valid(b) || bytes.IndexByte(b, 0) >= 0 {
		return true
	}
	invisible := 0
	for _, r := range string(b) {
		if !unicode.IsGraphic(r) && r != '\n' && r != '\r' && r != '\t' {
			invisible++
		}
	}
	return invisible > maxInvisibleCharacters
}
