package forward

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/leader"
	"quorill/cluster/peer"
	"quorill/fsm"
	"quorill/fsm/wire"
)

const (
	// A node that has just won an election needs a moment to begin its reign.
	reignWait = time.Second
	// Behind this much unsent, receipts are dropped and answers go without their
	// replies. The origin then uses its own state.
	maxBacklogBytes = 32 << 20
	// busyWithin is how lately a slow transfer must have advanced for a ping to tell of it.
	busyWithin = 2 * pingInterval
)

// Serve lets other nodes forward to this one whenever it leads.
func Serve(config *Config) {
	config.Network.Handle(channel, func(ctx context.Context, conn *peer.Conn) {
		var upload peer.Progress
		isBusy := func() bool { return upload.Within(busyWithin) || config.Replication.Within(busyWithin) }
		p := newPipe(ctx, conn, &upload, isBusy)
		defer p.cancel()
		attach, err := p.receive()
		if err != nil || attach.kind != attachFrame {
			return
		}
		waiting, cancel := context.WithTimeout(ctx, reignWait)
		reign, err := awaitReign(waiting, config.Reign)
		cancel()
		if err != nil {
			return
		}
		session := reign.Attach(conn.Peer, fsm.Origin(attach.number))
		p.send(frame{kind: attachedFrame, number: session.LastProposed()})
		lastReceiptIndex := wire.NewReader(attach.body).Uint() // zero if there is no body
		session.FollowReceipts(lastReceiptIndex, encodeReceipt, func(receipt leader.EncodedReceipt) {
			if p.backlogBytes() < maxBacklogBytes {
				p.send(frame{receiptFrame, receipt.Sequence, receipt.Body})
			}
		})
		context.AfterFunc(session.Context(), p.cancel)
		g := guest{pipe: p, link: localLink{session, config}, questions: map[uint64]context.CancelFunc{}}
		g.serve()
	})
}

// A guest is the leader's end of another node's link.
type guest struct {
	*pipe
	link localLink

	mu        sync.Mutex
	questions map[uint64]context.CancelFunc
}

func (g *guest) serve() {
	var answering sync.WaitGroup
	defer answering.Wait()
	defer g.link.Close()
	for {
		f, err := g.receive()
		switch {
		case err != nil:
			return
		case f.kind == batchFrame:
			g.link.Propose(f.number, f.body)
		case f.kind == cancelFrame:
			g.drop(f.number)
		default:
			ctx, cancel := context.WithCancel(g.link.Context())
			g.mu.Lock()
			g.questions[f.number] = cancel
			g.mu.Unlock()
			answering.Go(func() {
				defer g.drop(f.number)
				if body, err := g.answer(ctx, f); err == nil {
					g.send(frame{answerFrame, f.number, body})
				} else if ctx.Err() == nil {
					g.cancel() // the origin will ask whoever leads next
				}
			})
		}
	}
}

func (g *guest) drop(number uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if cancel := g.questions[number]; cancel != nil {
		cancel()
		delete(g.questions, number)
	}
}

func (g *guest) answer(ctx context.Context, f frame) ([]byte, error) {
	r := wire.NewReader(f.body)
	switch f.kind {
	case readFrame:
		read := g.link.readForPeer
		if g.backlogBytes() >= maxBacklogBytes {
			read = g.link.read
		}
		a, err := read(ctx, fsm.ReadCommands(r))
		return a.encode(), err
	case changeFrame:
		g.link.awaitChange(ctx, fsm.ReadCommands(r))
		return nil, nil
	case replicasFrame:
		have, err := g.link.awaitReplicas(ctx, r.Uint(), int(r.Int()), time.Duration(r.Int()))
		return wire.AppendInt(nil, int64(have)), err
	default:
		return nil, wire.ErrMalformed
	}
}
