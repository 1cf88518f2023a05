package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
)

// The replies of one request, and of one log entry, hold stored data up to these sizes. They refer
// to the rest, which is loaded as the client reads.
const (
	requestReplyBytes = 1 << 20
	entryReplyBytes   = 16 << 20
)

// An outbox makes the replies of one attempt, and collects its outcomes by origin.
//
// A replica sends the outcomes of only some origins. For the others, commands write to a reply that
// is discarded. The meter is charged the same either way.
type outbox struct {
	index uint64
	meter *meter.Meter

	wantsOutcomes func(Origin) bool
	// isWantedCache fixes the answer for each origin. The caller's may change at any time, and half
	// a reply is of no use.
	isWantedCache map[Origin]bool

	// discarded has one reply for each protocol, since a transaction's reads are measured in the
	// client's protocol on every replica.
	discarded map[resp.Protocol]*command.Reply
	// replies has all the others, to be closed if the attempt is dropped.
	replies []*command.Reply
	// replyBytes is how much the replies that have been reported hold.
	replyBytes int

	receipts map[Origin]*Receipt
}

func newOutbox(index uint64, m *meter.Meter, wantsOutcomes func(Origin) bool) outbox {
	return outbox{
		index: index, meter: m, wantsOutcomes: wantsOutcomes,
		isWantedCache: map[Origin]bool{}, discarded: map[resp.Protocol]*command.Reply{},
	}
}

func (o *outbox) isWanted(origin Origin) bool {
	wanted, isCached := o.isWantedCache[origin]
	if !isCached {
		wanted = o.wantsOutcomes(origin)
		o.isWantedCache[origin] = wanted
	}
	return wanted
}

func (o *outbox) newReply(origin Origin, protocol resp.Protocol) *command.Reply {
	if !o.isWanted(origin) {
		return o.discardedReply(protocol)
	}
	reply := command.NewReply(protocol)
	reply.AllowanceBytes = min(requestReplyBytes, entryReplyBytes-o.replyBytes)
	reply.Out().Meter = o.meter
	o.replies = append(o.replies, reply)
	return reply
}

func (o *outbox) discardedReply(protocol resp.Protocol) *command.Reply {
	reply := o.discarded[protocol]
	if reply == nil {
		reply = command.NewReply(protocol)
		reply.Discard = true
		reply.Out().Meter = o.meter
		o.discarded[protocol] = reply
	}
	return reply
}

// acknowledge tells an origin that its batch has been applied.
func (o *outbox) acknowledge(origin Origin, sequence uint64) {
	if o.isWanted(origin) {
		o.receipt(origin).Sequence = sequence
	}
}

// report adds an outcome to an origin's receipt. Nothing more may be written to its reply.
func (o *outbox) report(origin Origin, outcome Outcome) {
	if !o.isWanted(origin) {
		return
	}
	outcome.Index = o.index
	if outcome.Reply != nil {
		o.replyBytes += outcome.Reply.Seal()
	}
	receipt := o.receipt(origin)
	receipt.Outcomes = append(receipt.Outcomes, outcome)
}

func (o *outbox) receipt(origin Origin) *Receipt {
	if o.receipts == nil {
		o.receipts = map[Origin]*Receipt{}
	}
	if o.receipts[origin] == nil {
		o.receipts[origin] = &Receipt{}
	}
	return o.receipts[origin]
}

// closeReplies releases the stored data that the replies of a dropped attempt refer to.
func (o *outbox) closeReplies() {
	for _, reply := range o.replies {
		reply.Close()
	}
}
