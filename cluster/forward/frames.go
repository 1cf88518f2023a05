package forward

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/wire"
)

const (
	channel peer.Channel = "forward"

	// Each end sends something this often, and hangs up on silence. That is how a
	// leader learns that a frozen or cut-off node's waiters must take nothing.
	pingInterval = 500 * time.Millisecond
	idleTimeout  = 1500 * time.Millisecond
)

// A frame is its kind, a number and a body.
type frameKind uint8

const (
	pingFrame frameKind = iota
	// From the origin. The number is its ID, unused, or that of a question.
	attachFrame
	batchFrame
	readFrame
	changeFrame
	replicasFrame
	cancelFrame
	// From the leader.
	attachedFrame
	receiptFrame
	answerFrame
)

type frame struct {
	kind   frameKind
	number uint64
	body   []byte
}

// A pipe sends frames without blocking the sender, many to a write.
type pipe struct {
	conn   *peer.Conn
	ctx    context.Context
	cancel context.CancelFunc
	bell   watch.Bell

	mu     sync.Mutex
	unsent []byte
}

func newPipe(ctx context.Context, conn *peer.Conn) *pipe {
	conn.IdleTimeout = idleTimeout
	p := &pipe{conn: conn, bell: watch.NewBell()}
	p.ctx, p.cancel = context.WithCancel(ctx)
	context.AfterFunc(p.ctx, func() { _ = conn.Close() })
	go p.write()
	return p
}

func (p *pipe) send(f frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var header [11]byte
	p.unsent = peer.AppendFrame(p.unsent, wire.AppendUint(append(header[:0], byte(f.kind)), f.number), f.body)
	p.bell.Ring()
}

func (p *pipe) backlogBytes() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.unsent)
}

func (p *pipe) write() {
	defer p.cancel()
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	var out []byte
	for {
		select {
		case <-p.bell:
		case <-pings.C:
			p.send(frame{kind: pingFrame})
			out = nil // a burst's buffer is not kept for ever
		case <-p.ctx.Done():
			return
		}
		p.mu.Lock()
		out, p.unsent = p.unsent, out[:0]
		p.mu.Unlock()
		if _, err := p.conn.Write(out); err != nil {
			return
		}
	}
}

// receive returns the next frame that is not a ping.
func (p *pipe) receive() (f frame, err error) {
	for f.kind == pingFrame && err == nil {
		var payload []byte
		if payload, err = p.conn.ReadFrame(peer.MaxFrameBytes); err == nil {
			r := wire.NewReader(payload)
			f, err = frame{kind: frameKind(r.Uint()), number: r.Uint()}, r.Err()
			f.body = r.Rest()
		}
	}
	return f, err
}

// encodeReceipt leaves out the replies that refer to stored data. The origin gets
// those from its own state.
func encodeReceipt(receipt *fsm.Receipt) frame {
	var b []byte
	for _, o := range receipt.Outcomes {
		reply, whole := []byte(nil), true
		if o.Reply != nil {
			reply, whole = o.Reply.Encoded()
		}
		if whole {
			b = wire.AppendUint(wire.AppendUint(wire.AppendUint(b, uint64(o.Kind)), o.Request), o.Index)
			b = wire.AppendInt(wire.AppendUint(wire.AppendUint(b, uint64(o.Ran)), o.Seniority), o.TimeoutMillis)
			b = wire.AppendBytes(b, reply)
			if o.Kind.HasOffer() {
				b = wire.AppendUint(b, o.Offer)
			}
		}
	}
	return frame{receiptFrame, receipt.Sequence, b}
}

func decodeReceipt(f frame) (*fsm.Receipt, error) {
	receipt, r := &fsm.Receipt{Sequence: f.number}, wire.NewReader(f.body)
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

func (a answer) encode() []byte {
	b := wire.AppendBool(wire.AppendInt(wire.AppendUint(nil, a.index), a.nowMicros), a.hasReply)
	b = wire.AppendInt(a.Again.AppendTo(wire.AppendUint(wire.AppendBool(b, a.Blocked), uint64(a.Ran))), a.TimeoutMillis)
	return wire.AppendBytes(b, a.reply)
}

func decodeAnswer(body []byte) (answer, error) {
	r := wire.NewReader(body)
	a := answer{index: r.Uint(), nowMicros: r.Int(), hasReply: r.Bool()}
	a.Read = Read{r.Bool(), int(r.Uint()), fsm.ReadCommands(r), r.Int()}
	a.reply = r.Bytes()
	return a, r.Err()
}
