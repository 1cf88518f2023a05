package command

import (
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// A Reply holds the output of commands that ran in the log. Stored data beyond
// its allowance stays on disk, and is loaded as the client takes it.
type Reply struct {
	// Discard is set if nobody on this node will send the reply.
	Discard bool
	// AllowanceBytes is how much output may be held before data is deferred.
	AllowanceBytes int

	out   resp.Writer
	parts []part
	view  *store.View
}

type part struct {
	before []byte
	write  func(*resp.Writer)
}

// NewReply returns an empty reply.
func NewReply(protocol resp.Protocol) *Reply { return &Reply{out: resp.Writer{Protocol: protocol}} }

// EncodedReply returns a reply that holds b.
func EncodedReply(b []byte) *Reply { return &Reply{parts: []part{{before: b}}} }

// Out returns the writer that adds to the reply.
func (r *Reply) Out() *resp.Writer { return &r.out }

// Fits reports whether sizeBytes more may be written to Out.
func (r *Reply) Fits(sizeBytes int) bool {
	return r.view == nil && r.out.Len()+sizeBytes <= r.AllowanceBytes
}

// Defer adds output that write will produce later, from Refs of tx.
func (r *Reply) Defer(tx *store.Tx, write func(*resp.Writer)) {
	if r.view == nil {
		r.view = tx.Base().Hold()
	}
	r.parts = append(r.parts, part{r.out.Take(), write})
}

// Seal ends the writing, and returns the number of bytes held.
func (r *Reply) Seal() (sizeBytes int) {
	r.parts = append(r.parts, part{before: r.out.Take()})
	for _, p := range r.parts {
		sizeBytes += len(p.before)
	}
	return sizeBytes
}

// Encoded returns all of a sealed reply, unless some of it is deferred.
func (r *Reply) Encoded() (b []byte, whole bool) { return r.parts[0].before, len(r.parts) == 1 }

// Send writes a sealed reply. An error is a store.Fault.
func (r *Reply) Send(out *resp.Writer) (err error) {
	defer store.Catch(&err)
	for _, p := range r.parts {
		out.Raw(p.before)
		if p.write != nil {
			p.write(out)
		}
	}
	return nil
}

// Close releases the stored data that a reply refers to. r may be nil.
func (r *Reply) Close() {
	if r != nil && r.view != nil {
		r.view.Close()
		r.view = nil
	}
}
