package socket

import (
	"errors"
	"os"
	"time"
)

const (
	// MaxAheadBytes of a client's input are kept while its commands cannot be run.
	MaxAheadBytes = 64 << 20

	// Reading ahead starts only after aheadDelay. Most waits are shorter, and then need no goroutine.
	aheadDelay = 20 * time.Millisecond
	// When there is no more room, the client is first only made to wait, in case it is merely busy
	// and will take its replies. After overflowDelay its input overflows.
	overflowDelay     = 2 * time.Second
	roomRetryInterval = 20 * time.Millisecond
)

// AheadEvents are called on the goroutine that reads ahead.
type AheadEvents struct {
	// HungUp says that the client has closed its side, or that the connection has failed.
	HungUp func()
	// Overflow says that there is no room for more. It may use the Input, and must return
	// soon after stopping is closed.
	Overflow func(stopping <-chan struct{})
}

// ReadAhead takes in what the client sends while its commands cannot be run. That shows
// when it leaves, and lets it finish a pipeline that it sends before it reads any reply.
// Until stop has returned the Input must not be used, but what Buffered gave stays in place.
func (in *Input) ReadAhead(events AheadEvents) (stop func()) {
	stopping := make(chan struct{})
	done := make(chan struct{})
	in.setDeadline(time.Time{})
	startTimer := time.AfterFunc(aheadDelay, func() {
		defer close(done)
		in.readAhead(events, stopping)
	})
	return func() {
		neverStarted := startTimer.Stop()
		if neverStarted {
			return
		}
		close(stopping)
		in.setDeadline(longAgo) // this interrupts the Read
		<-done
		in.setDeadline(time.Time{})
	}
}

func (in *Input) readAhead(events AheadEvents, stopping <-chan struct{}) {
	lastReadAt := time.Now()
	for time.Since(lastReadAt) < overflowDelay {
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
		}
		if err != nil {
			events.HungUp()
			return
		}
		lastReadAt = time.Now()
	}
	// Overflow will read into the buffer, and the command that is running may still point into it.
	// So the Input moves to a copy.
	in.buf = append(make([]byte, 0, cap(in.buf)), in.Buffered()...)
	in.start = 0
	events.Overflow(stopping)
}
