package stream

import (
	"bytes"
	"math"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
)

const (
	// ErrBadID is Redis's error for a malformed ID.
	ErrBadID command.Error = "ERR Invalid stream ID specified as stream command argument"

	// maxIDText is the longest ID, with leading zeros, that Redis reads.
	maxIDText = 127
)

// A stream entry's ID is a paged.ID, whose Major is Unix milliseconds and Minor a sequence number.

// AppendID appends an ID as text.
func AppendID(b []byte, id paged.ID) []byte {
	b = strconv.AppendUint(b, id.Major, 10)
	b = append(b, '-')
	return strconv.AppendUint(b, id.Minor, 10)
}

func writeID(out *resp.Writer, id paged.ID) {
	var text [41]byte
	out.ShortBulk(AppendID(text[:0], id))
}

// ParseID reads "ms-seq", or "ms" with the given sequence number.
func ParseID(arg []byte, missingSeq uint64) (paged.ID, error) {
	msText, seqText, hasSeq := bytes.Cut(arg, []byte("-"))
	ms, ok := command.Uint(msText)
	seq := missingSeq
	if ok && hasSeq {
		seq, ok = command.Uint(seqText)
	}
	if !ok || len(arg) > maxIDText {
		return paged.ID{}, ErrBadID
	}
	return paged.ID{Major: ms, Minor: seq}, nil
}

func parseIDs(args [][]byte) ([]paged.ID, error) {
	ids := make([]paged.ID, len(args))
	for i, arg := range args {
		id, err := ParseID(arg, 0)
		if err != nil {
			return nil, err
		}
		ids[i] = id
	}
	return ids, nil
}

// parsePosition is ParseID that also takes - and +.
func parsePosition(arg []byte, missingSeq uint64) (paged.ID, error) {
	switch string(arg) {
	case "-":
		return paged.ID{}, nil
	case "+":
		return paged.MaxID(), nil
	}
	return ParseID(arg, missingSeq)
}

// ParseStart reads a range's lower end, which a leading ( excludes.
func ParseStart(arg []byte) (paged.ID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parsePosition(arg, 0)
	}
	id, err := ParseID(arg[1:], 0)
	if err == nil && id == paged.MaxID() {
		err = command.Error("ERR invalid start ID for the interval")
	}
	return id.Next(), err
}

// ParseEnd reads a range's upper end, which a leading ( excludes.
func ParseEnd(arg []byte) (paged.ID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parsePosition(arg, math.MaxUint64)
	}
	id, err := ParseID(arg[1:], math.MaxUint64)
	if err == nil && id.IsZero() {
		err = command.Error("ERR invalid end ID for the interval")
	}
	return id.Previous(), err
}

func parseSpan(start, end []byte) (ids paged.Span, err error) {
	ids.First, err = ParseStart(start)
	if err != nil {
		return ids, err
	}
	ids.Last, err = ParseEnd(end)
	return ids, err
}
