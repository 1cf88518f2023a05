package forward

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/leader"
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

	// A link is congested while a ping is overdue, and this much has come in its place.
	congestionBytes = 64 << 10
	pingOverdue     = pingInterval * 3 / 2
)

// A frame is its kind, a number and a body.
type frameKind uint8

const (
	// A ping's number is pingBusy or zero.
	pingFrame frameKind = iota
	// From the origin. The number is its ID, that of a batch, or that of a question. An
	// attachFrame's body is the log index of the last receipt that the origin got from a leader.
	// An older node leaves out that body, and the number of a batch.
	attachFrame
	batchFrame
	readFrame
	changeFrame
	replicasFrame
	cancelFrame
	// From the leader. An attachedFrame's number is that of the last batch which need not be
	// sent again. An older leader gives zero.
	attachedFrame
	receiptFrame
	answerFrame
)

// pingBusy says that commands may be waiting for a slow transfer, and that it is advancing.
// An older node ignores it.
const pingBusy = 1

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
	wake   watch.Signal
	reader pipeReader
	// isBusy decides on pingBusy.
	isBusy func() bool

	mu     sync.Mutex
	unsent []byte
}

// A pipeReader hangs up on silence, and notices congestion. Writes need no timeout of their own,
// which a slow link would exceed: if they do not arrive, the other end hangs up and falls silent.
type pipeReader struct {
	conn *peer.Conn
	// progress is told of bytes that arrive during congestion, and of busy pings.
	progress       *peer.Progress
	pingedAt       time.Time
	sincePingBytes int
}

func (r *pipeReader) Read(b []byte) (int, error) {
	now := time.Now()
	_ = r.conn.SetReadDeadline(now.Add(idleTimeout)) // a closed connection fails the Read too
	n, err := r.conn.Read(b)
	r.sincePingBytes += n
	if n > 0 && r.sincePingBytes > congestionBytes && now.Sub(r.pingedAt) > pingOverdue {
		r.progress.Note()
	}
	return n, err
}

func (r *pipeReader) notePing(ping frame) {
	r.pingedAt, r.sincePingBytes = time.Now(), 0
	if ping.number == pingBusy {
		r.progress.Note()
	}
}

func newPipe(ctx context.Context, conn *peer.Conn, progress *peer.Progress, isBusy func() bool) *pipe {
	p := &pipe{
		conn: conn, wake: watch.NewSignal(), isBusy: isBusy,
		reader: pipeReader{conn: conn, progress: progress, pingedAt: time.Now()},
	}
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
	p.wake.Notify()
}

func (p *pipe) ping() {
	ping := frame{kind: pingFrame}
	if p.isBusy() {
		ping.number = pingBusy
	}
	p.send(ping)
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
		case <-p.wake:
		case <-pings.C:
			p.ping()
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
func (p *pipe) receive() (frame, error) {
	for {
		payload, err := peer.ReadFrame(&p.reader, peer.MaxFrameBytes)
		if err != nil {
			return frame{}, err
		}
		r := wire.NewReader(payload)
		f := frame{kind: frameKind(r.Uint()), number: r.Uint()}
		if err := r.Err(); err != nil {
			return frame{}, err
		}
		if f.kind != pingFrame {
			f.body = r.Rest()
			return f, nil
		}
		p.reader.notePing(f)
	}
}

// encodeReceipt leaves out the replies that refer to stored data. The origin gets
// those from its own state.
func encodeReceipt(receipt *fsm.Receipt) leader.EncodedReceipt {
	var b []byte
	var index uint64
	for _, o := range receipt.Outcomes {
		reply, whole := []byte(nil), true
		if o.Reply != nil {
			reply, whole = o.Reply.Encoded()
		}
		if whole {
			index = o.Index
			b = wire.AppendUint(wire.AppendUint(wire.AppendUint(b, uint64(o.Kind)), o.Request), o.Index)
			b = wire.AppendInt(wire.AppendUint(wire.AppendUint(b, uint64(o.Ran)), o.Seniority), o.TimeoutMillis)
			b = wire.AppendBytes(b, reply)
			if o.Kind.HasOffer() {
				b = wire.AppendUint(b, o.Offer)
			}
		}
	}
	return leader.EncodedReceipt{Sequence: receipt.Sequence, Index: index, Body: b}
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
