// Package resp writes replies in RESP2 and RESP3. It touches no socket: a
// Writer keeps what it is given, or passes it to an io.Writer.
package resp

import (
	"io"
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"quorill/fsm/meter"
)

// Protocol is the version that a connection chose with HELLO.
type Protocol uint8

// The protocols.
const (
	RESP2 Protocol = 2
	RESP3 Protocol = 3
)

// spillBytes is how much a streaming Writer gathers before it writes.
const spillBytes = 64 << 10

// A Writer encodes replies. The zero value keeps them, in RESP2.
type Writer struct {
	Protocol Protocol
	// Meter, unless nil, is charged for all that is written.
	Meter *meter.Meter

	buf  []byte
	sink io.Writer
	err  error
}

// NewStream returns a Writer that passes its output to sink piece by piece, so
// that a reply of any size takes little memory. The caller must Flush it.
func NewStream(protocol Protocol, sink io.Writer) *Writer {
	return &Writer{Protocol: protocol, sink: sink}
}

// Len returns the number of bytes held.
func (w *Writer) Len() int { return len(w.buf) }

// Take returns the bytes held and gives up their memory.
func (w *Writer) Take() []byte {
	b := w.buf
	w.buf = nil
	return b
}

// Grow makes room for sizeBytes more. While the output is small it takes large steps, as more usually follows.
func (w *Writer) Grow(sizeBytes int) {
	const factor, maxSpareBytes = 4, 4 << 10
	if cap(w.buf)-len(w.buf) < sizeBytes {
		w.buf = slices.Grow(w.buf, sizeBytes+min(maxSpareBytes, factor*(len(w.buf)+sizeBytes)))
	}
}

// Reset forgets the bytes held and keeps their memory.
func (w *Writer) Reset() { w.buf = w.buf[:0] }

// Failed reports whether the sink refused output. Long loops stop on it.
func (w *Writer) Failed() bool { return w.err != nil }

// Flush passes what is held to the sink, and returns the sink's first error.
func (w *Writer) Flush() error {
	w.send(w.buf)
	w.Reset()
	if cap(w.buf) > spillBytes/4 {
		w.buf = nil // an idle connection keeps only a small buffer
	}
	return w.err
}

func (w *Writer) send(b []byte) {
	if w.err == nil && len(b) > 0 {
		_, w.err = w.sink.Write(b)
	}
}

func (w *Writer) charge(sizeBytes int) {
	w.Meter.Charge(sizeBytes/meter.ReplyBytesPerUnit + meter.Step)
}

// extendTo takes w.buf with more output appended. It charges for that, and spills if there is enough.
func (w *Writer) extendTo(buf []byte) {
	w.charge(len(buf) - len(w.buf))
	w.buf = buf
	if w.sink != nil && len(buf) >= spillBytes {
		w.send(buf)
		w.Reset()
	}
}

func (w *Writer) header(kind byte, n int) {
	buf := w.buf
	buf = append(buf, kind)
	buf = strconv.AppendInt(buf, int64(n), 10)
	w.extendTo(append(buf, '\r', '\n'))
}

// Raw writes bytes that are already encoded.
func (w *Writer) Raw(b []byte) {
	if w.sink == nil || len(b) < spillBytes {
		w.extendTo(append(w.buf, b...))
		return
	}
	w.charge(len(b))
	w.send(w.buf)
	w.Reset()
	w.send(b)
}

// OK writes +OK.
func (w *Writer) OK() { w.extendTo(redcon.AppendOK(w.buf)) }

// Status writes a simple string.
func (w *Writer) Status(s string) { w.extendTo(redcon.AppendString(w.buf, s)) }

// Error writes an error, whose text starts with its code. Line breaks in it
// become spaces, so quoted input cannot forge a reply.
func (w *Writer) Error(text string) { w.extendTo(redcon.AppendError(w.buf, text)) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.extendTo(redcon.AppendInt(w.buf, n)) }

// Bool writes 1 or 0.
func (w *Writer) Bool(v bool) {
	if v {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bulk writes a binary string.
func (w *Writer) Bulk(b []byte) {
	if len(b) < spillBytes {
		w.extendTo(redcon.AppendBulk(w.buf, b))
		return
	}
	w.header('$', len(b))
	w.Raw(b)
	w.extendTo(append(w.buf, '\r', '\n'))
}

// ShortBulk is Bulk for a few bytes. It never passes b to the sink, so b can stay on the caller's stack.
func (w *Writer) ShortBulk(b []byte) { w.extendTo(redcon.AppendBulk(w.buf, b)) }

// String writes a binary string.
func (w *Writer) String(s string) { w.extendTo(redcon.AppendBulkString(w.buf, s)) }

// Strings writes an array of binary strings.
func (w *Writer) Strings(items ...string) {
	w.Array(len(items))
	for _, s := range items {
		w.String(s)
	}
}

// Text writes text that a client should print as it is.
func (w *Writer) Text(s string) {
	if w.Protocol != RESP3 {
		w.String(s)
		return
	}
	w.header('=', len("txt:")+len(s))
	w.Raw([]byte("txt:" + s + "\r\n"))
}

// Array starts an array of n items.
func (w *Writer) Array(n int) { w.extendTo(redcon.AppendArray(w.buf, n)) }

// Set starts a set of n items, which RESP2 sends as an array.
func (w *Writer) Set(n int) {
	if w.Protocol == RESP3 {
		w.header('~', n)
	} else {
		w.Array(n)
	}
}

// Push starts a message of n items that answers no command. RESP2 sends an array.
func (w *Writer) Push(n int) {
	if w.Protocol == RESP3 {
		w.header('>', n)
	} else {
		w.Array(n)
	}
}

// Map starts a map of n pairs, which RESP2 sends as a flat array.
func (w *Writer) Map(n int) {
	if w.Protocol == RESP3 {
		w.header('%', n)
	} else {
		w.Array(2 * n)
	}
}

// Field writes a map's key, and returns w for the value.
func (w *Writer) Field(name string) *Writer {
	w.String(name)
	return w
}

// Null writes the absence of a string.
func (w *Writer) Null() { w.null("$-1\r\n") }

// NullArray writes the absence of an array.
func (w *Writer) NullArray() { w.null("*-1\r\n") }

func (w *Writer) null(resp2 string) {
	if w.Protocol == RESP3 {
		w.extendTo(append(w.buf, "_\r\n"...))
	} else {
		w.extendTo(append(w.buf, resp2...))
	}
}
