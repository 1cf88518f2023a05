package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/wire"
)

// RequestKind says what a Request asks. The numbers are stored.
type RequestKind uint8

// The kinds of request.
const (
	// Run runs Commands in order, until one has to wait, is held or yields.
	Run RequestKind = iota
	// Release ends the wait of the request with the same ID, if it still waits.
	Release
	// Mark changes nothing. It names a place in the log, by its ID.
	Mark
	// PriorityRetry is Run for a request that has yielded. Its first command does not yield
	// again, so an origin may have only one in flight.
	PriorityRetry
	// Accept says that the client of the request with the same ID was still there after Offer.
	Accept
	// TimeOut is Release, unless there may be something to take.
	TimeOut
)

// A Request is a part of one connection's pipeline, or an answer for one that is blocked.
type Request struct {
	Kind RequestKind
	// ID is unique within the origin.
	ID uint64
	// Seniority is the place in the queue of a command that has waited before, or zero.
	Seniority uint64
	// Offer repeats the Outcome.Offer that this request follows: that of Offered for an Accept, of
	// Contested for a TimeOut, and of Held for commands that are sent again.
	Offer uint64
	// Seen is for a last command that may block. Its client was there after these were read,
	// so it needs no offer to take the items that they cover.
	Seen []command.Horizon
	Commands
}

// hasOfferFields is a flag in the stored kind of a request.
const hasOfferFields = 0x40

// appendTo encodes r. The part in brackets is there only if the kind has the flag hasOfferFields.
//
//	Kind | ID | Seniority | Commands [| Offer | horizon count | (Value | Added) ...]
func (r Request) appendTo(b []byte) []byte {
	kind := uint64(r.Kind)
	if r.Offer != 0 || len(r.Seen) > 0 {
		kind |= hasOfferFields
	}
	b = wire.AppendUint(b, kind)
	b = wire.AppendUint(b, r.ID)
	b = wire.AppendUint(b, r.Seniority)
	b = r.AppendTo(b)
	if kind&hasOfferFields == 0 {
		return b
	}
	b = wire.AppendUint(b, r.Offer)
	b = wire.AppendUint(b, uint64(len(r.Seen)))
	for _, h := range r.Seen {
		b = wire.AppendBytes(b, h.Value)
		b = wire.AppendInt(b, h.Added)
	}
	return b
}

func readRequest(from *wire.Reader) Request {
	kind := from.Uint()
	r := Request{
		Kind:      RequestKind(kind &^ hasOfferFields),
		ID:        from.Uint(),
		Seniority: from.Uint(),
		Commands:  ReadCommands(from),
	}
	if kind&hasOfferFields == 0 {
		return r
	}
	r.Offer = from.Uint()
	for range from.Count() {
		r.Seen = append(r.Seen, command.Horizon{Value: string(from.Bytes()), Added: from.Int()})
	}
	return r
}

// Commands is a run of commands from one connection.
type Commands struct {
	DB       int
	Protocol resp.Protocol
	// Encoded holds each command's arguments, by wire.AppendList.
	Encoded []byte
}

// Add appends a command.
func (c *Commands) Add(args [][]byte) { c.Encoded = wire.AppendList(c.Encoded, args) }

// Split returns the first n commands, and the others.
func (c Commands) Split(n int) (head, tail Commands) {
	r := wire.NewReader(c.Encoded)
	var args [][]byte
	for range n {
		args = r.List(args)
	}
	head, tail = c, c
	head.Encoded = c.Encoded[:len(c.Encoded)-len(r.Rest())]
	tail.Encoded = r.Rest()
	return head, tail
}

// AppendTo encodes c.
//
//	DB | Protocol | length | Encoded
func (c Commands) AppendTo(b []byte) []byte {
	b = wire.AppendUint(b, uint64(c.DB))
	b = wire.AppendUint(b, uint64(c.Protocol))
	return wire.AppendBytes(b, c.Encoded)
}

// ReadCommands decodes what Commands.AppendTo wrote.
func ReadCommands(r *wire.Reader) Commands {
	return Commands{DB: int(r.Uint()), Protocol: resp.Protocol(r.Uint()), Encoded: r.Bytes()}
}
