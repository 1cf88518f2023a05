package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// A Kind is a reply's type, as its first byte gives it.
type Kind byte

// The kinds of reply.
const (
	Status    Kind = '+'
	Error     Kind = '-'
	Integer   Kind = ':'
	Bulk      Kind = '$'
	Array     Kind = '*'
	Null      Kind = '_'
	Map       Kind = '%'
	Set       Kind = '~'
	Verbatim  Kind = '='
	Push      Kind = '>'
	Double    Kind = ','
	Boolean   Kind = '#'
	BigNumber Kind = '('
)

// A Value is one reply, with its type kept exactly.
type Value struct {
	Kind Kind
	// Absent marks a null: RESP3's, or RESP2's null bulk string or null array.
	Absent bool
	Text   string
	Int    int64
	// Items holds the elements of an aggregate. A map's keys and values alternate.
	Items []Value
}

// Read parses the next reply, and refuses anything that is not strictly RESP.
func Read(r *bufio.Reader) (Value, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return Value{}, err
	}
	text, ended := strings.CutSuffix(line[1:], "\r\n")
	v := Value{Kind: Kind(line[0])}
	n, notNumber := strconv.ParseInt(text, 10, 64)
	// The empty cases are malformed lines.
	switch {
	case !ended:
	case v.Kind == Status, v.Kind == Error, isScalar(v.Kind, text):
		v.Text = text
		return v, nil
	case v.Kind == Null && text == "", (v.Kind == Bulk || v.Kind == Array) && n == -1:
		v.Absent = true
		return v, nil
	case notNumber != nil:
	case v.Kind == Integer:
		v.Int = n
		return v, nil
	case n < 0:
	case v.Kind == Bulk, v.Kind == Verbatim:
		return v, v.readText(r, n)
	case v.Kind == Array, v.Kind == Set, v.Kind == Push:
		return v, v.readItems(r, n)
	case v.Kind == Map:
		return v, v.readItems(r, 2*n)
	}
	return v, &Garbled{line}
}

// isScalar reports whether text is a valid double, boolean or big number. A Value keeps those as text,
// so that tests see how they were written.
func isScalar(kind Kind, text string) bool {
	switch kind {
	case Double:
		_, err := strconv.ParseFloat(text, 64)
		return err == nil || errors.Is(err, strconv.ErrRange)
	case Boolean:
		return text == "t" || text == "f"
	default:
		return kind == BigNumber && text != ""
	}
}

// Garbled is the error for bytes that are not RESP.
type Garbled struct{ Bytes string }

func (g *Garbled) Error() string { return fmt.Sprintf("not a reply: %.80q", g.Bytes) }

func (v *Value) readText(r *bufio.Reader, n int64) error {
	b := make([]byte, n+2)
	if _, err := io.ReadFull(r, b); err != nil {
		return err
	}
	if string(b[n:]) != "\r\n" {
		return &Garbled{string(b)}
	}
	v.Text = string(b[:n])
	return nil
}

func (v *Value) readItems(r *bufio.Reader, n int64) error {
	for range n {
		item, err := Read(r)
		if err != nil {
			return err
		}
		v.Items = append(v.Items, item)
	}
	return nil
}

// String formats a reply, so that two replies that differ in any way, their types included, give different text.
func (v Value) String() string {
	switch {
	case v.Absent:
		return map[Kind]string{Bulk: "nil", Array: "nil-array", Null: "null"}[v.Kind]
	case v.Kind == Status:
		return v.Text
	case v.Kind == Error:
		return "(error) " + v.Text
	case v.Kind == Integer:
		return strconv.FormatInt(v.Int, 10)
	case v.Kind == Bulk:
		return strconv.Quote(v.Text)
	case v.Kind == Double, v.Kind == Boolean, v.Kind == BigNumber:
		return string(v.Kind) + v.Text
	case v.Kind == Verbatim:
		return "=" + strconv.Quote(v.Text)
	}
	var items []string
	for i, item := range v.Items {
		if v.Kind == Map && i%2 == 1 {
			items[i/2] += ": " + item.String()
		} else {
			items = append(items, item.String())
		}
	}
	return fmt.Sprintf(map[Kind]string{Array: "[%s]", Set: "~[%s]", Push: ">[%s]", Map: "{%s}"}[v.Kind],
		strings.Join(items, ", "))
}

// Field returns a value of a map, in either protocol. It is the zero Value if missing.
func (v Value) Field(name string) Value {
	for pair := range slices.Chunk(v.Items, 2) {
		if len(pair) == 2 && pair[0].Text == name {
			return pair[1]
		}
	}
	return Value{}
}

// HasCode reports whether v is an error with this first word.
func (v Value) HasCode(code string) bool {
	return v.Kind == Error && strings.HasPrefix(v.Text, code+" ")
}

// InfoField returns a field of a reply to INFO, or "".
func (v Value) InfoField(name string) string {
	_, rest, _ := strings.Cut(v.Text, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}
