package importer

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"sync"
)

// A spool is a sequence of keys in a temporary file, so that memory does not grow with their number.
type spool struct {
	file *os.File
	// mu lets several workers add keys.
	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

// A spooled key is one to compare.
type spooledKey struct {
	Name string
	// Copied is false if the cluster already had the key.
	Copied bool
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "quorill-import")
	if err != nil {
		return nil, err
	}
	// Without a name, the file goes when the process does, however that ends.
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	buffer := bufio.NewWriter(file)
	return &spool{file: file, buffer: buffer, encoder: gob.NewEncoder(buffer)}, nil
}

func (s *spool) close() { _ = s.file.Close() }

func (s *spool) add(key spooledKey) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.encoder.Encode(key)
}

// keys yields the keys in the order in which they were added. None may be added meanwhile.
func (s *spool) keys(yield func(spooledKey, error) bool) {
	if err := s.buffer.Flush(); err != nil {
		yield(spooledKey{}, err)
		return
	}
	decoder := gob.NewDecoder(io.NewSectionReader(s.file, 0, 1<<62))
	for {
		var key spooledKey
		err := decoder.Decode(&key)
		if errors.Is(err, io.EOF) || !yield(key, err) {
			return
		}
	}
}
