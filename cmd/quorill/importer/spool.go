package importer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"quorill/fsm/wire"
)

// A spool is a sequence of keys in a temporary file, so that memory does not grow with their number. Each record is
//
//	length of the rest (4) | name | type | sizeBytes | expiryMillis | copied
//
// with the fields encoded by package wire.
type spool struct {
	file *os.File
	// mu lets several workers add keys.
	mu        sync.Mutex
	sizeBytes int64
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "quorill-import")
	if err != nil {
		return nil, spoolError(err)
	}
	// Without a name, the file goes when the process does, however that ends.
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, spoolError(err)
	}
	return &spool{file: file}, nil
}

func spoolError(err error) error {
	return fmt.Errorf("cannot keep the list of keys in a temporary file (%w): set TMPDIR to a directory with room", err)
}

func (s *spool) close() { _ = s.file.Close() }

func (s *spool) add(keys ...listedKey) error {
	var records []byte
	for _, key := range keys {
		records = appendRecord(records, key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.file.Write(records); err != nil {
		return spoolError(err)
	}
	s.sizeBytes += int64(len(records))
	return nil
}

// A spoolReader reads consecutive records of a spool.
type spoolReader struct {
	in     *bufio.Reader
	record []byte
}

func (s *spool) readRange(start, end int64) *spoolReader {
	return &spoolReader{in: bufio.NewReader(io.NewSectionReader(s.file, start, end-start))}
}

// next returns the next key, or io.EOF.
func (r *spoolReader) next() (listedKey, error) {
	if _, err := r.in.Peek(1); errors.Is(err, io.EOF) {
		return listedKey{}, io.EOF
	}
	err := r.fill(lengthBytes)
	if err == nil {
		err = r.fill(int(binary.BigEndian.Uint32(r.record)))
	}
	if err != nil {
		return listedKey{}, spoolError(err)
	}
	return parseRecord(r.record)
}

// fill reads the next n bytes into record.
func (r *spoolReader) fill(n int) error {
	r.record = append(r.record[:0], make([]byte, n)...)
	_, err := io.ReadFull(r.in, r.record)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

const lengthBytes = 4

func appendRecord(b []byte, key listedKey) []byte {
	start := len(b)
	b = append(b, make([]byte, lengthBytes)...)
	b = wire.AppendBytes(b, key.name)
	b = wire.AppendBytes(b, key.kind)
	b = wire.AppendInt(b, key.sizeBytes)
	b = wire.AppendInt(b, key.expiryMillis)
	b = wire.AppendBool(b, key.copied)
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-lengthBytes))
	return b
}

func parseRecord(record []byte) (listedKey, error) {
	r := wire.NewReader(record)
	key := newListedKey(string(r.Bytes()))
	key.kind = string(r.Bytes())
	key.sizeBytes = r.Int()
	key.expiryMillis = r.Int()
	key.copied = r.Bool()
	if err := r.Err(); err != nil {
		return key, spoolError(err)
	}
	return key, nil
}
