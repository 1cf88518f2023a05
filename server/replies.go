package server

import (
	"sync"
	"time"

	"quorill/fsm/resp"
	"quorill/server/socket"
)

// A replyWriter encodes a client's replies and sends them.
//
// Two goroutines write here: the connection's own, and the one that pushes messages to a
// subscriber. The connection's goroutine holds mu at all times except while it waits, so a message
// never falls in the middle of a reply.
type replyWriter struct {
	mu sync.Mutex
	*resp.Writer
	output *socket.Output
	// sink lies between the Writer and output.
	sink *replySink
	mode replyMode

	// closing is set once the connection is to end after the replies so far. No further command is
	// run or answered. Only the connection's goroutine uses it.
	closing bool
}

func newReplyWriter(s *clientSocket, budget *socket.Budget, stallTimeout time.Duration) *replyWriter {
	output := socket.NewOutput(s.conn, budget, stallTimeout)
	sink := &replySink{output: output}
	return &replyWriter{Writer: resp.NewStream(resp.RESP2, sink), output: output, sink: sink}
}

// whileUnlocked calls wait, which may take long and must not write, and lets messages be pushed
// meanwhile. Only the connection's goroutine calls it.
func (w *replyWriter) whileUnlocked(wait func()) {
	// The hook starts reading ahead, which the goroutine that pushes messages must not do.
	whileStalled := w.output.WhileStalled
	w.output.WhileStalled = nil
	w.mu.Unlock()
	wait()
	w.mu.Lock()
	w.output.WhileStalled = whileStalled
}

// capture returns what write writes, and sends none of it.
func (w *replyWriter) capture(write func()) []byte {
	toClient := w.Writer
	w.Writer = &resp.Writer{Protocol: toClient.Protocol}
	write()
	captured := w.Take()
	w.Writer = toClient
	return captured
}
