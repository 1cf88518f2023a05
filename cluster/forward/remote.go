package forward

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/fsm"
	"quorill/fsm/wire"
)

// A remoteLink is the origin's end of a connection to another node's reign.
type remoteLink struct {
	*pipe
	lastProposed uint64

	mu        sync.Mutex
	questions map[uint64]chan []byte
	asked     uint64
}

// dial returns only once the other node has said that it leads, so that nothing
// is sent, and put in doubt, before then.
func (o *Origin) dial(ctx context.Context, to member.Member) (*remoteLink, error) {
	conn, err := o.Network.Dial(ctx, to, channel)
	if err != nil {
		return nil, err
	}
	neverBusy := func() bool { return false }
	l := &remoteLink{pipe: newPipe(ctx, conn, &o.linkProgress, neverBusy), questions: map[uint64]chan []byte{}}
	l.send(frame{attachFrame, uint64(o.id), wire.AppendUint(nil, o.lastReceiptIndex.Load())})
	attached, err := l.receive()
	if err != nil {
		l.Close()
		return nil, err
	}
	l.lastProposed = attached.number
	go l.listen(o)
	return l, nil
}

func (l *remoteLink) listen(o *Origin) {
	defer l.Close()
	for {
		f, err := l.receive()
		if err != nil {
			return
		}
		if f.kind == receiptFrame {
			receipt, err := decodeReceipt(f)
			if err != nil {
				return
			}
			if len(receipt.Outcomes) > 0 {
				o.lastReceiptIndex.Store(receipt.Outcomes[0].Index)
			}
			o.Receive(receipt)
		} else if asker := l.forget(f.number); asker != nil {
			asker <- f.body
		}
	}
}

func (l *remoteLink) Context() context.Context { return l.ctx }

func (l *remoteLink) Close() { l.cancel() }

func (l *remoteLink) LastProposed() uint64 { return l.lastProposed }

func (l *remoteLink) Propose(sequence uint64, batch []byte) {
	l.send(frame{batchFrame, sequence, batch})
}

func (l *remoteLink) ask(ctx context.Context, kind frameKind, body []byte) ([]byte, error) {
	answered := make(chan []byte, 1)
	l.mu.Lock()
	l.asked++
	number := l.asked
	l.questions[number] = answered
	l.mu.Unlock()
	l.send(frame{kind, number, body})
	select {
	case body := <-answered:
		return body, nil
	case <-l.ctx.Done():
		return nil, l.ctx.Err()
	case <-ctx.Done():
		l.forget(number)
		l.send(frame{kind: cancelFrame, number: number})
		return nil, ctx.Err()
	}
}

func (l *remoteLink) forget(number uint64) chan []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	asker := l.questions[number]
	delete(l.questions, number)
	return asker
}

func (l *remoteLink) read(ctx context.Context, commands fsm.Commands) (answer, error) {
	body, err := l.ask(ctx, readFrame, commands.AppendTo(nil))
	if err != nil {
		return answer{}, err
	}
	return decodeAnswer(body)
}

func (l *remoteLink) awaitChange(ctx context.Context, again fsm.Commands) {
	_, _ = l.ask(ctx, changeFrame, again.AppendTo(nil)) // whatever ended it, the read is repeated
}

func (l *remoteLink) awaitReplicas(ctx context.Context, index uint64, want int, timeout time.Duration) (int, error) {
	body, err := l.ask(ctx, replicasFrame, wire.AppendInt(wire.AppendInt(wire.AppendUint(nil, index), int64(want)), int64(timeout)))
	return int(wire.NewReader(body).Int()), err
}
