package forward

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm/wire"
)

const (
	// Each end pings this often, and hangs up after idleTimeout of silence. That is how a leader
	// learns that the waiters of a frozen or cut-off node must take nothing.
	pingInterval = 500 * time.Millisecond
	idleTimeout  = 1500 * time.Millisecond

	// A link counts as congested while a ping is overdue, and congestionBytes of other data have
	// come since the last one. The ping is then stuck behind that data, and the link is not dead.
	congestionBytes = 64 << 10
	pingOverdue     = pingInterval * 3 / 2
)

// A pipe is either end of a connection that carries frames. Sending never blocks: frames are
// queued, and one goroutine writes many of them at a time.
type pipe struct {
	conn   *peer.Conn
	ctx    context.Context
	cancel context.CancelFunc
	wake   watch.Signal
	reader pipeReader
	// isBusy reports whether the next ping is to say pingBusy.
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
	r.pingedAt = time.Now()
	r.sincePingBytes = 0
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
	var buffer [maxFrameHeaderBytes]byte
	header := append(buffer[:0], byte(f.kind))
	header = wire.AppendUint(header, f.number)
	p.unsent = peer.AppendFrame(p.unsent, header, f.body)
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

// write sends what is queued, until the pipe ends. It swaps two buffers, so that senders fill one
// while the other is being written.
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
			out = nil // so that a buffer which grew in a burst is not kept for ever
		case <-p.ctx.Done():
			return
		}
		p.mu.Lock()
		out, p.unsent = p.unsent, out[:0]
		p.mu.Unlock()
		if err := p.conn.WriteParts(out); err != nil {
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
