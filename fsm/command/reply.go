package command

import (
	"quorill/fsm/meter"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// A Reply holds the output of commands that ran in the log, until the client takes it.
//
// A reply may be far larger than memory allows, and the apply loop cannot wait for a client. So a
// handler that replies with stored data follows one pattern, as WriteStored does:
//
//  1. It wraps that part of its work in Call.IfSending.
//  2. It writes the data to Out for as long as that Fits.
//  3. For the rest it takes store.Refs, and gives Defer a function that loads and writes them.
type Reply struct {
	// Discard is set if nobody on this node will send the reply.
	Discard bool
	// AllowanceBytes is how much output may be held before data is deferred.
	AllowanceBytes int

	out   resp.Writer
	parts []part
	view  *store.View
	// onlyPart is the memory of parts in the usual reply, which defers nothing.
	onlyPart [1]part
}

// A part is some encoded output, followed by deferred output unless write is nil.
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

// Defer adds output that write will produce when the reply is sent, from Refs of tx. The reply keeps
// the state from before the log entry readable until it is closed.
func (r *Reply) Defer(tx *store.Tx, write func(*resp.Writer)) {
	if r.view == nil {
		r.view = tx.Base().Hold()
	}
	r.parts = append(r.parts, part{r.out.Take(), write})
}

// HasDeferred reports whether some of the output is not in Out. The reply must not be sealed.
func (r *Reply) HasDeferred() bool { return len(r.parts) > 0 }

// A ReplyMark is a place in a reply.
type ReplyMark struct{ parts, outBytes int }

// Mark returns the place that the reply has come to.
func (r *Reply) Mark() ReplyMark { return ReplyMark{parts: len(r.parts), outBytes: r.out.Len()} }

// Rewind drops all that was added after a mark.
func (r *Reply) Rewind(to ReplyMark) {
	if r.Discard {
		return
	}
	kept := r.out.Take()
	if len(r.parts) > to.parts {
		kept = r.parts[to.parts].before
		r.parts = r.parts[:to.parts]
	}
	r.out.Meter.Without(func() { r.out.Raw(kept[:to.outBytes]) })
}

// Seal ends the writing, and returns the number of bytes held.
func (r *Reply) Seal() (sizeBytes int) {
	if r.parts == nil {
		r.parts = r.onlyPart[:0]
	}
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

// IfSending runs write only on a replica that will send the reply. write loads so many stored items,
// within the Reply's allowance. The meter is charged a flat price for each, on every replica, so that
// all count the same work.
func (c *Call) IfSending(items int64, write func()) {
	const itemWork = 2 * meter.Step
	c.Tx.Meter.Charge(int(items) * itemWork)
	if !c.Reply.Discard {
		c.Tx.Meter.Without(write)
	}
}

// WriteStored writes the record under key, of sizeBytes, as a string. In the log it is loaded only as
// the client reads, unless it fits the reply's allowance.
func (c *Call) WriteStored(key []byte, sizeBytes int) {
	if c.Reply == nil {
		c.Out.Bulk(c.Tx.Fetch(key))
		return
	}
	c.IfSending(1, func() {
		if c.Reply.Fits(sizeBytes) {
			c.Out.Bulk(c.Tx.Fetch(key))
			return
		}
		ref := c.Tx.Ref(key)
		c.Reply.Defer(c.Tx, func(out *resp.Writer) { out.Bulk(ref.Load()) })
	})
}
