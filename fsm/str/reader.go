package str

import (
	"iter"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// A reader gives parts of a string in any layout, and holds one record at a time.
type reader struct {
	// chunk returns the start of a chunk. The rest of it is zeros. The result must not be changed.
	chunk func(number int) []byte
	meter *meter.Meter
}

// reader returns a reader that is valid until the string changes.
func (s value) reader() reader {
	if s.chunked() {
		return reader{chunk: rememberLast(s.fetchChunk), meter: s.tx.Meter}
	}
	text := s.bytes()
	chunk := func(number int) []byte {
		rest := text[min(len(text), number*chunkBytes):]
		return rest[:min(len(rest), chunkBytes)]
	}
	return reader{chunk: chunk, meter: s.tx.Meter}
}

func rememberLast(fetch func(number int) []byte) func(number int) []byte {
	lastNumber := -1
	var last []byte
	return func(number int) []byte {
		if number != lastNumber {
			lastNumber, last = number, fetch(number)
		}
		return last
	}
}

// A piece is a stretch of a string within one chunk: some stored bytes, and then some zeros.
type piece struct {
	offset int
	stored []byte
	zeros  int
}

// pieces yields the bytes in [from, to). It charges for the stored ones.
func (r reader) pieces(from, to int) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for from < to {
			length := min(to-from, chunkBytes-from%chunkBytes)
			stored := r.chunk(from / chunkBytes)
			stored = stored[min(len(stored), from%chunkBytes):]
			stored = stored[:min(len(stored), length)]
			r.meter.Charge(meter.Step + len(stored)/copiedBytesPerUnit)
			if !yield(piece{offset: from, stored: stored, zeros: length - len(stored)}) {
				return
			}
			from += length
		}
	}
}

// readAt copies bytes from an offset into a buffer of zeros. It may read past the string's end.
func (r reader) readAt(zeroed []byte, offset int) {
	for p := range r.pieces(offset, offset+len(zeroed)) {
		copy(zeroed[p.offset-offset:], p.stored)
	}
}

// bytes is pieces for those who need the zeros too.
func (r reader) bytes(from, to int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var zeros []byte
		for p := range r.pieces(from, to) {
			if len(zeros) < p.zeros {
				zeros = make([]byte, chunkBytes)
			}
			r.meter.Charge(p.zeros / copiedBytesPerUnit)
			if !yield(p.stored) || !yield(zeros[:p.zeros]) {
				return
			}
		}
	}
}

// writeRange answers with the bytes in [from, to) as one string, which it passes on piece by piece.
func (r reader) writeRange(out *resp.Writer, from, to int) {
	header := strconv.AppendInt([]byte("$"), int64(to-from), 10)
	out.Raw(append(header, "\r\n"...))
	for b := range r.bytes(from, to) {
		out.Raw(b)
		if out.Failed() {
			return
		}
	}
	out.Raw([]byte("\r\n"))
}

// writeChunks answers with a chunked string. In the log it is loaded only as the client reads, unless it
// fits the reply's allowance.
func (s value) writeChunks(c *command.Call) {
	if c.Reply == nil {
		s.reader().writeRange(c.Out, 0, s.sizeBytes)
		return
	}
	// Loading a chunk costs about as much as this many small items.
	const itemsPerChunk = 32
	c.IfSending(int64(itemsPerChunk*s.chunks.len()+len(s.chunks)/copiedBytesPerUnit), func() {
		if c.Reply.Fits(s.sizeBytes) {
			s.reader().writeRange(c.Out, 0, s.sizeBytes)
			return
		}
		refs := make(map[int]*store.Ref, s.chunks.len())
		for number := range s.chunks.all() {
			refs[number] = c.Tx.Ref(chunkKey(s.Value, number))
		}
		later := reader{chunk: func(number int) []byte {
			if refs[number] == nil {
				return nil
			}
			return refs[number].Load()
		}}
		sizeBytes := s.sizeBytes // the reply must not keep s, and with it the whole Tx
		c.Reply.Defer(c.Tx, func(out *resp.Writer) { later.writeRange(out, 0, sizeBytes) })
	})
}
