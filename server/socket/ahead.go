package socket

import (
	"errors"
	"os"
	"time"
)

const (
	// MaxAheadBytes of a client's input are kept while its commands cannot be run.
	MaxAheadBytes = 64 << 20

	// Most waits are shorter than aheadDelay, and then nothing is read ahead.
	aheadDelay = 20 * time.Millisecond
	// A client that has no more room is slowed for overflowDelay, in case it is only busy.
	overflowDelay     = 2 * time.Second
	roomRetryInterval = 20 * time.Millisecond

	minAheadPieceBytes = 64
)

// A spool holds input in pieces, so that growing copies nothing.
type spool struct {
	budget *Budget
	pieces [][]byte
	// used is how much of the first piece has been taken out.
	used                  int
	heldBytes, takenBytes int
}

// room returns the unused end of the last piece, or nil if the spool may not grow.
func (s *spool) room() []byte {
	if n := len(s.pieces); n > 0 && len(s.pieces[n-1]) < cap(s.pieces[n-1]) {
		last := s.pieces[n-1]
		return last[len(last):cap(last)]
	}
	size := min(max(minAheadPieceBytes, s.heldBytes), pieceBytes)
	extra := max(0, s.heldBytes+size-freeBytes-s.takenBytes)
	if s.heldBytes+size > MaxAheadBytes || extra > 0 && !s.budget.TryTake(extra) {
		return nil
	}
	piece := make([]byte, size)
	s.pieces = append(s.pieces, piece[:0])
	s.heldBytes += size
	s.takenBytes += extra
	return piece
}

// extend keeps the first n bytes of the room.
func (s *spool) extend(n int) {
	last := &s.pieces[len(s.pieces)-1]
	*last = (*last)[:len(*last)+n]
}

// read moves the oldest bytes into b.
func (s *spool) read(b []byte) (n int) {
	for n < len(b) && len(s.pieces) > 0 {
		copied := copy(b[n:], s.pieces[0][s.used:])
		n += copied
		s.used += copied
		if s.used == len(s.pieces[0]) {
			s.dropFirst()
		}
	}
	return n
}

func (s *spool) dropFirst() {
	s.heldBytes -= cap(s.pieces[0])
	s.pieces[0] = nil
	s.pieces, s.used = s.pieces[1:], 0
	needed := max(0, s.heldBytes-freeBytes)
	s.budget.Give(s.takenBytes - needed)
	s.takenBytes = needed
}

func (s *spool) clear() {
	for len(s.pieces) > 0 {
		s.dropFirst()
	}
}

// AheadEvents are called on the goroutine that reads ahead.
type AheadEvents struct {
	// Gone says that the client has hung up.
	Gone func()
	// Overflow says that there is no room for more. It may use the Input, and must return
	// soon after stopping is closed.
	Overflow func(stopping <-chan struct{})
}

// ReadAhead takes in what the client sends while its commands cannot be run. That shows
// when it leaves, and lets it finish a pipeline that it sends before it reads any reply.
// Until stop has returned the Input must not be used, but what Buffered gave stays in place.
func (in *Input) ReadAhead(events AheadEvents) (stop func()) {
	stopping, done := make(chan struct{}), make(chan struct{})
	in.setDeadline(time.Time{})
	start := time.AfterFunc(aheadDelay, func() {
		defer close(done)
		in.readAhead(events, stopping)
	})
	return func() {
		if start.Stop() {
			return
		}
		close(stopping)
		in.setDeadline(time.Unix(1, 0))
		<-done
		in.setDeadline(time.Time{})
	}
}

func (in *Input) readAhead(events AheadEvents, stopping <-chan struct{}) {
	for lastRead := time.Now(); time.Since(lastRead) < overflowDelay; {
		room := in.ahead.room()
		if room == nil {
			select {
			case <-time.After(roomRetryInterval):
				continue
			case <-stopping:
				return
			}
		}
		n, err := in.conn.Read(room)
		in.ahead.extend(n)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		} else if err != nil {
			events.Gone()
			return
		}
		lastRead = time.Now()
	}
	// The command that is running may still point into the buffer.
	in.buf, in.start = append(make([]byte, 0, cap(in.buf)), in.Buffered()...), 0
	events.Overflow(stopping)
}
