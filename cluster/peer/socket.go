package peer

import (
	"bufio"
	"net"
	"sync"
)

const (
	// tlsRecordBytes is the most that TLS puts in one record.
	tlsRecordBytes = 16 << 10
	// maxGatheredBytes of records go to the kernel in one write.
	maxGatheredBytes = 256 << 10
)

// A gatheringSocket lies beneath TLS, which by itself makes one system call for each record.
// Between gather and flush, it joins the records into few writes.
type gatheringSocket struct {
	net.Conn

	// mu is needed because TLS also writes, an alert, from the goroutine that reads.
	mu          sync.Mutex
	isGathering bool
	gathered    []byte
}

func (s *gatheringSocket) Write(record []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isGathering {
		return s.Conn.Write(record)
	}
	s.gathered = append(s.gathered, record...)
	if len(s.gathered) < maxGatheredBytes {
		return len(record), nil
	}
	return len(record), s.writeGathered()
}

func (s *gatheringSocket) gather() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isGathering = true
}

func (s *gatheringSocket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isGathering = false
	if len(s.gathered) == 0 {
		return nil
	}
	return s.writeGathered()
}

func (s *gatheringSocket) writeGathered() error {
	_, err := s.Conn.Write(s.gathered)
	s.gathered = s.gathered[:0]
	return err
}

// WriteParts writes the parts in order, in few TLS records and few system calls. It ignores
// IdleTimeout. Only one goroutine at a time may call it.
func (c *Conn) WriteParts(parts ...[]byte) error {
	if c.records == nil {
		c.records = bufio.NewWriterSize(c.Conn, tlsRecordBytes)
	}
	c.socket.gather()
	for _, part := range parts {
		_, _ = c.records.Write(part) // Flush returns its error
	}
	if err := c.records.Flush(); err != nil {
		return err
	}
	return c.socket.flush()
}
