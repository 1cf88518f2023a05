package forward

import (
	"encoding/binary"

	"quorill/cluster/leader"
	"quorill/cluster/peer"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// channel is the peer channel on which an origin reaches the leader.
const channel peer.Channel = "forward"

// A frame is one message on a link. Numbers are varints, as package wire writes them.
//
//	length (4 bytes) | kind (1 byte) | number | body
//
//	kind            from     number                       body
//	pingFrame       either   pingBusy or zero             none
//	attachFrame     origin   the origin's ID              the log index of its last receipt
//	batchFrame      origin   the batch's number           an fsm.Batch
//	readFrame       origin   a new question's number      fsm.Commands | the origin's Raft term
//	changeFrame     origin   a new question's number      the fsm.Commands of a blocked read
//	replicasFrame   origin   a new question's number      log index | replicas wanted | timeout in ns
//	cancelFrame     origin   a question's number          none
//	attachedFrame   leader   Session.LastProposed         none
//	receiptFrame    leader   the last batch applied       see encodeReceipt
//	answerFrame     leader   a question's number          a readAnswer, none, or a count of replicas
//
// A readFrame with no commands asks only for the index and the time at which reads may run.
//
// Release 0.1.0 leaves out the body of an attachFrame, gives zero as the number of a batchFrame
// and of an attachedFrame, and ignores pingBusy. It neither sends nor reads the term of a readFrame.
type frame struct {
	kind   frameKind
	number uint64
	body   []byte
}

const maxFrameHeaderBytes = 1 + binary.MaxVarintLen64

type frameKind uint8

const (
	pingFrame frameKind = iota
	attachFrame
	batchFrame
	readFrame
	changeFrame
	replicasFrame
	cancelFrame
	attachedFrame
	receiptFrame
	answerFrame
)

// pingBusy says that commands may be waiting for a slow transfer, and that it is advancing.
const pingBusy = 1

// encodeReceipt writes a receipt's outcomes one after another, each as
//
//	kind | request | log index | commands run | seniority | timeout in ms | reply | offer
//
// where only some kinds have the offer. It leaves out an outcome whose reply refers to stored
// data, which may be large. The origin gets that one from its own state.
func encodeReceipt(receipt *fsm.Receipt) leader.EncodedReceipt {
	var b []byte
	var index uint64
	for _, o := range receipt.Outcomes {
		var reply []byte
		if o.Reply != nil {
			var whole bool
			reply, whole = o.Reply.Encoded()
			if !whole {
				continue
			}
		}
		index = o.Index
		b = wire.AppendUint(b, uint64(o.Kind))
		b = wire.AppendUint(b, o.Request)
		b = wire.AppendUint(b, o.Index)
		b = wire.AppendUint(b, uint64(o.Ran))
		b = wire.AppendUint(b, o.Seniority)
		b = wire.AppendInt(b, o.TimeoutMillis)
		b = wire.AppendBytes(b, reply)
		if o.Kind.HasOffer() {
			b = wire.AppendUint(b, o.Offer)
		}
	}
	return leader.EncodedReceipt{Sequence: receipt.Sequence, Index: index, Body: b}
}

func decodeReceipt(f frame) (*fsm.Receipt, error) {
	receipt := &fsm.Receipt{Sequence: f.number}
	r := wire.NewReader(f.body)
	for r.More() {
		o := fsm.Outcome{
			Kind: fsm.OutcomeKind(r.Uint()), Request: r.Uint(), Index: r.Uint(),
			Ran: int(r.Uint()), Seniority: r.Uint(), TimeoutMillis: r.Int(),
		}
		reply := r.Bytes()
		if o.Kind.HasReply() {
			o.Reply = command.EncodedReply(reply)
		}
		if o.Kind.HasOffer() {
			o.Offer = r.Uint()
		}
		receipt.Outcomes = append(receipt.Outcomes, o)
	}
	return receipt, r.Err()
}

// encode writes the answer as
//
//	log index | time in µs | has reply | blocked | commands run | again | timeout in ms | reply
func (a readAnswer) encode() []byte {
	b := wire.AppendUint(nil, a.index)
	b = wire.AppendInt(b, a.nowMicros)
	b = wire.AppendBool(b, a.hasReply)
	b = wire.AppendBool(b, a.Blocked)
	b = wire.AppendUint(b, uint64(a.Ran))
	b = a.Again.AppendTo(b)
	b = wire.AppendInt(b, a.TimeoutMillis)
	return wire.AppendBytes(b, a.reply)
}

func decodeReadAnswer(body []byte) (readAnswer, error) {
	r := wire.NewReader(body)
	a := readAnswer{index: r.Uint(), nowMicros: r.Int(), hasReply: r.Bool()}
	a.Read = Read{Blocked: r.Bool(), Ran: int(r.Uint()), Again: fsm.ReadCommands(r), TimeoutMillis: r.Int()}
	a.reply = r.Bytes()
	return a, r.Err()
}
