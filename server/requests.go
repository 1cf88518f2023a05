package server

import (
	"context"
	"errors"
	"os"
	"time"

	"quorill/fsm/command"
	"quorill/server/request"
	"quorill/server/socket"
)

// maxReusedArguments is the longest argument list whose memory a connection keeps between reads.
const maxReusedArguments = 256

var errOverflow = command.Errorf("ERR too many commands wait behind unread replies or a blocked command: "+
	"the limit is %d MiB for a client, and %d MiB for all; this one had no effect, so send shorter pipelines",
	socket.MaxAheadBytes>>20, readAheadBudgetBytes>>20)

// A requestReader splits a client's input into commands.
//
// While the connection's goroutine waits, for a blocked command or for the client to take its
// replies, another goroutine reads ahead. That shows when the client hangs up, and lets a client
// finish a pipeline that it sends before it reads any reply. If the client sends more than can be
// kept, the input overflows: the commands that have not begun are discarded and counted, and the
// connection ends with an error for each of them.
type requestReader struct {
	ctx             context.Context
	input           *socket.Input
	login           *login
	maxRequestBytes int

	scanner request.Scanner
	// args is the last command that was parsed. It points into the input buffer.
	args [][]byte

	readingAhead bool
	// The goroutine that reads ahead sets these. They may be read once it has been stopped.
	overflowed        bool
	discardedCommands int
}

func newRequestReader(s *clientSocket, l *login, b budgets, maxRequestBytes int) *requestReader {
	memory := socket.InputMemory{Budget: b.input, AheadBudget: b.readAhead, Pool: b.buffers}
	return &requestReader{
		ctx:             s.ctx,
		input:           socket.NewInput(s.ctx, s.conn, s.tcp, memory),
		login:           l,
		maxRequestBytes: maxRequestBytes,
	}
}

func (r *requestReader) limit() request.Limit {
	if !r.login.isLoggedIn() {
		return request.Limit{Bytes: maxRequestBytesBeforeAuth, Name: "the limit before AUTH"}
	}
	return request.Limit{Bytes: r.maxRequestBytes, Name: "--max-request-bytes"}
}

// fill waits for more input, for at most timeout unless that is zero.
func (r *requestReader) fill(timeout time.Duration) error {
	return r.input.Fill(r.maxRequestBytes, timeout)
}

// next returns the next command, or nil if no whole command is buffered. It skips empty requests.
// The result is valid until the next call of any method. An error is a violation of the protocol.
func (r *requestReader) next() ([][]byte, error) {
	for {
		buffered := r.input.Buffered()
		frameBytes, err := r.scanner.Scan(buffered, r.limit())
		if frameBytes == 0 {
			return nil, err
		}
		r.input.Consume(frameBytes)
		r.args, err = request.Parse(buffered[:frameBytes], r.args)
		if err != nil {
			return nil, err
		}
		if len(r.args) > 0 {
			return r.args, nil
		}
	}
}

// releaseArgs forgets the last command, so that it does not keep a large input buffer alive.
func (r *requestReader) releaseArgs() {
	clear(r.args[:cap(r.args)])
	if cap(r.args) > maxReusedArguments {
		r.args = nil
	}
}

// readAhead takes in the client's input during a wait, until stop is called. It calls
// interrupt with errHungUp or errOverflow if the wait should end.
func (r *requestReader) readAhead(interrupt func(cause error)) (stop func()) {
	// Calls can nest: a blocked read sends its reply, which may stall, while input is still
	// being read ahead.
	if r.readingAhead {
		return func() {}
	}
	r.readingAhead = true
	stopReading := r.input.ReadAhead(socket.AheadEvents{
		HungUp: func() { interrupt(errHungUp) },
		Overflow: func(stopping <-chan struct{}) {
			r.overflowed = true
			r.discardInput(stopping, interrupt)
		},
	})
	return func() {
		stopReading()
		r.readingAhead = false
	}
}

// readAheadWhileStalled is readAhead for a client that is not taking its replies. Nothing
// interrupts that wait, because a client that has closed its sending side may yet take them.
func (r *requestReader) readAheadWhileStalled() (stop func()) {
	return r.readAhead(func(error) {})
}

// discardInput reads and counts the commands after an overflow. The client must be allowed to
// finish its pipeline, because it reads no error before then. Once stopping is closed,
// discardInput returns as soon as the client pauses, and after maxRefusalTime at the latest.
func (r *requestReader) discardInput(stopping <-chan struct{}, interrupt func(cause error)) {
	defer r.input.Release()
	var scanner request.Scanner
	var stoppingSince time.Time
	lastInputAt := time.Now()
	for r.ctx.Err() == nil {
		r.discardBuffered(&scanner)
		// A client that pauses in the middle of a command has more to send, so it gets longer.
		longestPause := refusalIdleTimeout
		if len(r.input.Buffered()) > 0 {
			longestPause = maxRefusalTime
		}
		err := r.fill(refusalIdleTimeout)
		if err == nil {
			lastInputAt = time.Now()
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			interrupt(errHungUp)
			return
		}
		hasSentAll := time.Since(lastInputAt) >= longestPause
		if hasSentAll {
			interrupt(errOverflow)
		}
		if !isClosed(stopping) {
			continue
		}
		if stoppingSince.IsZero() {
			stoppingSince = time.Now()
		}
		if hasSentAll || time.Since(stoppingSince) >= maxRefusalTime {
			return
		}
	}
}

// discardBuffered drops and counts the whole commands in the buffer. It uses neither r.scanner nor
// r.args, which belong to the connection's goroutine.
func (r *requestReader) discardBuffered(scanner *request.Scanner) {
	var args [][]byte
	for {
		buffered := r.input.Buffered()
		frameBytes, err := scanner.Scan(buffered, r.limit())
		if err != nil {
			// Nothing after this can be counted, and the connection is to be closed anyway.
			r.input.Consume(len(buffered))
			*scanner = request.Scanner{}
		}
		if frameBytes == 0 {
			return
		}
		r.input.Consume(frameBytes)
		args, _ = request.Parse(buffered[:frameBytes], args) // a malformed command has no arguments
		if len(args) > 0 {
			r.discardedCommands++
		}
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
