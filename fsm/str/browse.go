package str

import (
	"io"

	"quorill/fsm/keyspace"
	"quorill/fsm/store"
)

// NewReader reads a value that is a string, outside any command. It loads only the parts that are read.
func NewReader(tx *store.Tx, v keyspace.Value) *io.SectionReader {
	s := load(tx, v)
	return io.NewSectionReader(readerAt{s}, 0, int64(s.sizeBytes))
}

// A readerAt relies on io.SectionReader to keep within the string.
type readerAt struct{ value value }

func (r readerAt) ReadAt(into []byte, offset int64) (int, error) {
	clear(into)
	r.value.reader().readAt(into, int(offset))
	return len(into), nil
}
