package forward

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/fsm"
	"quorill/fsm/wire"
)

// A remoteLink is the origin's end of a connection to a leader on another node.
type remoteLink struct {
	*pipe
	lastProposed uint64
	// term gives this node's Raft term.
	term func() uint64

	mu sync.Mutex
	// pending has a channel for each question that awaits its answer, by number.
	pending    map[uint64]chan []byte
	lastNumber uint64
}

// dial returns a link only once the other node has said that it leads. Anything sent before then
// would be in doubt for no reason, and could end as ErrUnknown in place of ErrClusterDown.
func (o *Origin) dial(ctx context.Context, to member.Member) (*remoteLink, error) {
	conn, err := o.config.Network.Dial(ctx, to, channel)
	if err != nil {
		return nil, err
	}
	neverBusy := func() bool { return false }
	l := &remoteLink{pipe: newPipe(ctx, conn, &o.timeouts.link, neverBusy), pending: map[uint64]chan []byte{}}
	l.send(frame{attachFrame, uint64(o.id), wire.AppendUint(nil, o.lastReceiptIndex.Load())})
	attached, err := l.receive()
	if err != nil {
		l.Close()
		return nil, err
	}
	l.lastProposed = attached.number
	l.term = o.config.Term
	go l.listen(o.receiveFromLeader)
	return l, nil
}

func (o *Origin) receiveFromLeader(receipt *fsm.Receipt) {
	if len(receipt.Outcomes) > 0 {
		o.lastReceiptIndex.Store(receipt.Outcomes[0].Index)
	}
	o.calls.receive(receipt)
}

// listen passes on the leader's receipts and answers, until the link breaks.
func (l *remoteLink) listen(onReceipt func(*fsm.Receipt)) {
	defer l.Close()
	for {
		f, err := l.receive()
		if err != nil {
			return
		}
		if f.kind != receiptFrame {
			if answered := l.takePending(f.number); answered != nil {
				answered <- f.body
			}
			continue
		}
		receipt, err := decodeReceipt(f)
		if err != nil {
			return
		}
		onReceipt(receipt)
	}
}

func (l *remoteLink) Context() context.Context { return l.ctx }

func (l *remoteLink) Close() { l.cancel() }

func (l *remoteLink) LastProposed() uint64 { return l.lastProposed }

func (l *remoteLink) Propose(sequence uint64, batch []byte) {
	l.send(frame{batchFrame, sequence, batch})
}

// ask sends a question, and returns the body of its answer.
func (l *remoteLink) ask(ctx context.Context, kind frameKind, body []byte) ([]byte, error) {
	answered := make(chan []byte, 1)
	l.mu.Lock()
	l.lastNumber++
	number := l.lastNumber
	l.pending[number] = answered
	l.mu.Unlock()
	l.send(frame{kind, number, body})
	select {
	case body := <-answered:
		return body, nil
	case <-l.ctx.Done():
		return nil, l.ctx.Err()
	case <-ctx.Done():
		l.takePending(number)
		l.send(frame{kind: cancelFrame, number: number})
		return nil, ctx.Err()
	}
}

// takePending removes a question, and returns the channel for its answer, or nil if it has none.
func (l *remoteLink) takePending(number uint64) chan []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	answered := l.pending[number]
	delete(l.pending, number)
	return answered
}

// read sends this node's term with the question, which among three voters is all that the leader
// needs to confirm it. The term must be looked up now, after the reads began; see leader.ReadConfirmer.
func (l *remoteLink) read(ctx context.Context, commands fsm.Commands) (readAnswer, error) {
	body, err := l.ask(ctx, readFrame, wire.AppendUint(commands.AppendTo(nil), l.term()))
	if err != nil {
		return readAnswer{}, err
	}
	return decodeReadAnswer(body)
}

func (l *remoteLink) awaitChange(ctx context.Context, again fsm.Commands) {
	_, _ = l.ask(ctx, changeFrame, again.AppendTo(nil)) // whatever ended it, the read is repeated
}

func (l *remoteLink) awaitReplicas(ctx context.Context, index uint64, want int, timeout time.Duration) (int, error) {
	question := wire.AppendUint(nil, index)
	question = wire.AppendInt(question, int64(want))
	question = wire.AppendInt(question, int64(timeout))
	body, err := l.ask(ctx, replicasFrame, question)
	return int(wire.NewReader(body).Int()), err
}
