package server

import (
	"errors"
	"os"
	"time"

	"quorill/fsm/command"
	"quorill/server/request"
	"quorill/server/socket"
)

var errOverflow = command.Errorf("ERR too many commands wait behind unread replies or a blocked command: the limit is %d MiB for a client, and %d MiB for all; "+
	"this one had no effect, so send shorter pipelines", socket.MaxAheadBytes>>20, aheadBudgetBytes>>20)

// readAhead takes in the client's input during a wait, until stop is called. It calls
// interrupt with errHungUp or errOverflow if the wait should end.
func (c *conn) readAhead(interrupt func(cause error)) (stop func()) {
	// A blocked read sends its reply while input is still being read ahead.
	if c.readingAhead {
		return func() {}
	}
	c.readingAhead = true
	stopReading := c.in.ReadAhead(socket.AheadEvents{
		HungUp: func() { interrupt(errHungUp) },
		Overflow: func(stopping <-chan struct{}) {
			c.overflowed = true
			c.discardInput(stopping, interrupt)
		},
	})
	return func() {
		stopReading()
		c.readingAhead = false
	}
}

// readAheadOfReplies is readAhead for a client that takes no replies. One that has closed
// its own side may yet take them.
func (c *conn) readAheadOfReplies() (stop func()) { return c.readAhead(func(error) {}) }

// discardInput lets the client finish a pipeline that is too long, since it reads no error
// before then. It counts the commands.
func (c *conn) discardInput(stopping <-chan struct{}, interrupt func(cause error)) {
	defer c.in.Release()
	var scanner request.Scanner
	var stoppedAt time.Time
	for lastInput := time.Now(); c.ctx.Err() == nil; {
		c.discardBuffered(&scanner)
		err := c.in.Fill(c.server.config.MaxRequestBytes, refusalSilence)
		switch {
		case err == nil:
			lastInput = time.Now()
		case errors.Is(err, os.ErrDeadlineExceeded):
			interrupt(errOverflow) // it has sent all
		default:
			interrupt(errHungUp)
			return
		}
		select {
		case <-stopping:
		default:
			continue
		}
		if stoppedAt.IsZero() {
			stoppedAt = time.Now()
		}
		if time.Since(lastInput) >= refusalSilence || time.Since(stoppedAt) >= refusalTime {
			return
		}
	}
}

func (c *conn) discardBuffered(scanner *request.Scanner) {
	var args [][]byte
	for {
		buffered := c.in.Buffered()
		n, err := scanner.Scan(buffered, c.requestLimit())
		if err != nil {
			// Nothing after this can be counted, and the connection is to be closed anyway.
			c.in.Consume(len(buffered))
			*scanner = request.Scanner{}
		}
		if n == 0 {
			return
		}
		c.in.Consume(n)
		if args, _ = request.Parse(buffered[:n], args); len(args) > 0 {
			c.discarded++
		}
	}
}

// refuseOverflow answers each command that was discarded, so that a client library shows
// the error, and does not take the pipeline for one that it should send again.
func (c *conn) refuseOverflow() {
	c.output.WhileStalled = nil
	for ; c.discarded > 0 && !c.out.Failed(); c.discarded-- {
		c.out.Error(errOverflow.Error())
	}
	c.closing = true
}
