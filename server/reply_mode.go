package server

import "quorill/server/socket"

// A replyMode is what a client has chosen with CLIENT REPLY.
//
// Commands run in the same way in every mode, and only their replies are discarded. So a client
// that has gone still takes nothing. A write that gets no outcome still fails all later commands and
// ends the connection, so the OK of CLIENT REPLY ON shows that the cluster ran all that came before.
type replyMode int

const (
	repliesOn replyMode = iota
	repliesOff
	// skipNextReply lasts from CLIENT REPLY SKIP until the next command begins, and skippingReply
	// until that command has been answered.
	skipNextReply
	skippingReply
)

// A replySink passes encoded replies to the client, unless it is discarding them.
type replySink struct {
	output     *socket.Output
	discarding bool
}

func (s *replySink) Write(b []byte) (int, error) {
	if s.discarding {
		return len(b), nil
	}
	return s.output.Write(b)
}

// setMode applies to what is written from now on. The pipeline must have been submitted.
func (w *replyWriter) setMode(mode replyMode) {
	w.mode = mode
	w.setDiscarding(mode != repliesOn)
}

func (w *replyWriter) setDiscarding(discarding bool) {
	if w.sink.discarding != discarding {
		_ = w.Flush() // the Writer keeps the error, and the next Flush returns it again
		w.sink.discarding = discarding
	}
}

// push sends what write writes, in any mode. It is for the confirmations of subscribing.
func (w *replyWriter) push(write func()) {
	w.setDiscarding(false)
	write()
	w.setDiscarding(w.mode != repliesOn)
}
