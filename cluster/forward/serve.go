package forward

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/fsm"
	"quorill/fsm/wire"
)

const (
	// leadershipWait allows a node that has just won an election to begin its leadership.
	leadershipWait = time.Second
	// With maxBacklogBytes unsent on a link, receipts are dropped and answers go without their
	// replies. The origin then gets both from its own state.
	maxBacklogBytes = 32 << 20
	// busyWithin is how lately a slow transfer must have advanced for a ping to report it.
	busyWithin = 2 * pingInterval
)

// Serve lets other nodes forward their commands to this one whenever it leads.
func Serve(config Config) {
	state := newLocalState(config)
	config.Network.Handle(channel, func(ctx context.Context, conn *peer.Conn) {
		var upload peer.Progress
		isBusy := func() bool { return upload.Within(busyWithin) || config.Replication.Within(busyWithin) }
		p := newPipe(ctx, conn, &upload, isBusy)
		defer p.cancel()
		first, err := p.receive()
		if err != nil || first.kind != attachFrame {
			return
		}
		waiting, cancel := context.WithTimeout(ctx, leadershipWait)
		leadership, err := awaitLeadership(waiting, config.Leadership)
		cancel()
		if err != nil {
			return
		}
		s := linkServer{
			peer:    conn.Peer,
			pipe:    p,
			link:    attach(leadership, conn.Peer, fsm.Origin(first.number), state),
			pending: map[uint64]context.CancelFunc{},
		}
		lastReceiptIndex := wire.NewReader(first.body).Uint() // zero if there is no body
		s.serve(lastReceiptIndex)
	})
}

// A linkServer is the leader's end of another node's remoteLink. It turns frames into calls on
// a localLink.
type linkServer struct {
	peer member.ID
	pipe *pipe
	link localLink

	mu sync.Mutex
	// pending cancels each question that is being answered, by number.
	pending map[uint64]context.CancelFunc
}

// serve returns when the connection or the session has ended.
func (s *linkServer) serve(lastReceiptIndex uint64) {
	s.pipe.send(frame{kind: attachedFrame, number: s.link.LastProposed()})
	s.link.FollowReceipts(lastReceiptIndex, encodeReceipt, s.sendReceipt)
	context.AfterFunc(s.link.Context(), s.pipe.cancel)

	var answering sync.WaitGroup
	defer answering.Wait()
	defer s.link.Close()
	for {
		f, err := s.pipe.receive()
		switch {
		case err != nil:
			return
		case f.kind == batchFrame:
			s.link.Propose(f.number, f.body)
		case f.kind == cancelFrame:
			s.endQuestion(f.number)
		case f.kind == readFrame && s.answerAtOnce(f):
			// The question has had its answer.
		default:
			ctx := s.beginQuestion(f.number)
			answering.Go(func() { s.respond(ctx, f) })
		}
	}
}

func (s *linkServer) sendReceipt(receipt leader.EncodedReceipt) {
	if s.pipe.backlogBytes() < maxBacklogBytes {
		s.pipe.send(frame{receiptFrame, receipt.Sequence, receipt.Body})
	}
}

// answerAtOnce answers a readFrame that has no commands, if that takes no waiting, and reports
// whether it did. That is the usual case, and it needs no goroutine.
func (s *linkServer) answerAtOnce(question frame) bool {
	commands, asker := s.decodeRead(question)
	if len(commands.Encoded) > 0 {
		return false
	}
	index, nowMicros, isConfirmed := s.link.leadership.Reads.TryConfirmFor(asker)
	if isConfirmed {
		s.pipe.send(frame{answerFrame, question.number, readAnswer{index: index, nowMicros: nowMicros}.encode()})
	}
	return isConfirmed
}

func (s *linkServer) decodeRead(question frame) (fsm.Commands, leader.Witness) {
	r := wire.NewReader(question.body)
	commands := fsm.ReadCommands(r)
	return commands, leader.Witness{ID: s.peer, Term: r.Uint()} // zero if there is no term
}

// beginQuestion returns a context that lasts until endQuestion, or the end of the session.
func (s *linkServer) beginQuestion(number uint64) context.Context {
	ctx, cancel := context.WithCancel(s.link.Context())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending[number] = cancel
	return ctx
}

func (s *linkServer) endQuestion(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.pending[number]; cancel != nil {
		cancel()
		delete(s.pending, number)
	}
}

// respond sends the answer to a question. If there is none, and the origin still wants one, it
// hangs up, and the origin asks whoever leads next.
func (s *linkServer) respond(ctx context.Context, question frame) {
	defer s.endQuestion(question.number)
	body, err := s.answer(ctx, question)
	if err == nil {
		s.pipe.send(frame{answerFrame, question.number, body})
	} else if ctx.Err() == nil {
		s.pipe.cancel()
	}
}

func (s *linkServer) answer(ctx context.Context, question frame) ([]byte, error) {
	r := wire.NewReader(question.body)
	switch question.kind {
	case readFrame:
		read := s.link.readForPeer
		if s.pipe.backlogBytes() >= maxBacklogBytes {
			read = s.link.confirm
		}
		commands, asker := s.decodeRead(question)
		answer, err := read(ctx, commands, asker)
		return answer.encode(), err
	case changeFrame:
		s.link.awaitChange(ctx, fsm.ReadCommands(r))
		return nil, nil
	case replicasFrame:
		index := r.Uint()
		want := int(r.Int())
		timeout := time.Duration(r.Int())
		have, err := s.link.awaitReplicas(ctx, index, want, timeout)
		return wire.AppendInt(nil, int64(have)), err
	default:
		return nil, wire.ErrMalformed
	}
}
