package stream

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/wire"
)

const (
	errBadID command.Error = "ERR Invalid stream ID specified as stream command argument"

	idBytes = 16
	// maxIDText is the longest ID, with leading zeros, that Redis reads.
	maxIDText = 127
)

// An entryID names a stream entry. No entry has the zero ID.
type entryID struct{ ms, seq uint64 }

func maxID() entryID { return entryID{math.MaxUint64, math.MaxUint64} }

func (id entryID) compare(other entryID) int {
	return cmp.Or(cmp.Compare(id.ms, other.ms), cmp.Compare(id.seq, other.seq))
}

func (id entryID) less(other entryID) bool { return id.compare(other) < 0 }

func (id entryID) isZero() bool { return id == entryID{} }

// next wraps round from maxID to zero.
func (id entryID) next() entryID {
	seq, carry := bits.Add64(id.seq, 1, 0)
	return entryID{id.ms + carry, seq}
}

// previous wraps round from zero to maxID.
func (id entryID) previous() entryID {
	seq, borrow := bits.Sub64(id.seq, 1, 0)
	return entryID{id.ms - borrow, seq}
}

// midpoint returns the ID half way between a and b, rounded down.
func midpoint(a, b entryID) entryID {
	seq, carry := bits.Add64(a.seq, b.seq, 0)
	ms, top := bits.Add64(a.ms, b.ms, carry)
	return entryID{top<<63 | ms>>1, ms<<63 | seq>>1}
}

func (id entryID) appendText(b []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(b, id.ms, 10), '-'), id.seq, 10)
}

func (id entryID) write(out *resp.Writer) {
	var text [41]byte
	out.ShortBulk(id.appendText(text[:0]))
}

func (id entryID) appendVarints(b []byte) []byte {
	return wire.AppendUint(wire.AppendUint(b, id.ms), id.seq)
}

func readID(r *wire.Reader) entryID { return entryID{r.Uint(), r.Uint()} }

// fixedID decodes the sortable form that store.Key.WithNumbers writes.
func fixedID(b []byte) entryID {
	return entryID{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])}
}

func (id entryID) putFixed(b []byte) {
	binary.BigEndian.PutUint64(b, id.ms)
	binary.BigEndian.PutUint64(b[8:], id.seq)
}

func lower(a, b entryID) entryID {
	if b.less(a) {
		return b
	}
	return a
}

func higher(a, b entryID) entryID {
	if a.less(b) {
		return b
	}
	return a
}

// parseID reads "ms-seq", or "ms" with the given sequence number.
func parseID(arg []byte, missingSeq uint64) (entryID, error) {
	msText, seqText, hasSeq := bytes.Cut(arg, []byte("-"))
	ms, ok := command.Uint(msText)
	seq := missingSeq
	if ok && hasSeq {
		seq, ok = command.Uint(seqText)
	}
	if !ok || len(arg) > maxIDText {
		return entryID{}, errBadID
	}
	return entryID{ms, seq}, nil
}

func parseIDs(args [][]byte) ([]entryID, error) {
	ids := make([]entryID, len(args))
	for i, arg := range args {
		var err error
		if ids[i], err = parseID(arg, 0); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// parsePosition is parseID that also takes - and +.
func parsePosition(arg []byte, missingSeq uint64) (entryID, error) {
	switch string(arg) {
	case "-":
		return entryID{}, nil
	case "+":
		return maxID(), nil
	}
	return parseID(arg, missingSeq)
}

// parseStart reads a range's lower end, which a leading ( excludes.
func parseStart(arg []byte) (entryID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parsePosition(arg, 0)
	}
	id, err := parseID(arg[1:], 0)
	if err == nil && id == maxID() {
		err = command.Error("ERR invalid start ID for the interval")
	}
	return id.next(), err
}

// parseEnd reads a range's upper end, which a leading ( excludes.
func parseEnd(arg []byte) (entryID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parsePosition(arg, math.MaxUint64)
	}
	id, err := parseID(arg[1:], math.MaxUint64)
	if err == nil && id.isZero() {
		err = command.Error("ERR invalid end ID for the interval")
	}
	return id.previous(), err
}

// A span is the IDs from first to last, with both.
type span struct{ first, last entryID }

func everything() span { return span{last: maxID()} }

// after returns the IDs above id.
func after(id entryID) span {
	if id == maxID() {
		return span{first: id}
	}
	return span{id.next(), maxID()}
}

func (s span) empty() bool { return s.last.less(s.first) }

func (s span) contains(id entryID) bool { return !id.less(s.first) && !s.last.less(id) }

func parseSpan(start, end []byte) (s span, err error) {
	if s.first, err = parseStart(start); err == nil {
		s.last, err = parseEnd(end)
	}
	return s, err
}
