package leader

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/internal/failpoint"
)

const (
	// attachGrace is how long a new leader waits before it forgets any origin. That lets a node
	// which has just been removed find this leader, and finish its clients' commands.
	attachGrace = 2 * time.Second
	// historyLife is how long an origin's history is kept after its session has ended.
	historyLife = 10 * time.Second
)

// Sessions knows which origins are attached to this leader. An origin is one run of a node's
// process, as the source of its clients' commands; see package forward.
type Sessions struct {
	scope   *scope
	queue   *proposalQueue
	machine *fsm.Machine

	// mu also guards each Session and each originHistory.
	mu        sync.Mutex
	byOrigin  map[fsm.Origin]*Session
	histories map[fsm.Origin]*originHistory
}

// An originHistory lets an origin's next session with this leader go on where the last one ended.
type originHistory struct {
	// lastProposed is the number of a batch that will be applied, with all before it, unless the
	// leadership ends.
	lastProposed uint64
	// receipts is nil for the leader's own origin, which sees every log entry applied.
	receipts *receiptLog
	// detachedAt is zero while the origin has a session.
	detachedAt time.Time
}

func (h *originHistory) expired() bool {
	return !h.detachedAt.IsZero() && time.Since(h.detachedAt) > historyLife
}

func newSessions(s *scope, queue *proposalQueue, machine *fsm.Machine) *Sessions {
	return &Sessions{
		scope: s, queue: queue, machine: machine,
		byOrigin: map[fsm.Origin]*Session{}, histories: map[fsm.Origin]*originHistory{},
	}
}

// Attach starts a session for a member's origin, in place of any that it has.
func (ss *Sessions) Attach(from member.ID, origin fsm.Origin) *Session {
	s := &Session{sessions: ss, member: from, origin: origin}
	s.ctx, s.cancel = context.WithCancel(ss.scope.ctx)
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if old := ss.byOrigin[origin]; old != nil {
		old.closeLocked()
	}
	maps.DeleteFunc(ss.histories, func(_ fsm.Origin, h *originHistory) bool { return h.expired() })
	s.history = cmp.Or(ss.histories[origin], new(originHistory))
	s.history.detachedAt = time.Time{}
	ss.byOrigin[origin] = s
	ss.histories[origin] = s.history
	return s
}

// forgetEndedOrigins has the state machine drop its records of processes that have ended. A
// member runs as one process at a time, so once all members are attached, no other origin can
// come back.
func (ss *Sessions) forgetEndedOrigins() {
	if time.Since(ss.scope.began) < attachGrace || ss.machine.Progress().Behaviour < command.SafeDelivery {
		return
	}
	stored, err := ss.machine.Origins()
	if err != nil {
		return // applying the next log entry meets the error too, and stops the node
	}
	unattached := ss.scope.members()
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.byOrigin {
		unattached = slices.DeleteFunc(unattached, func(m member.Member) bool { return m.ID == s.member })
	}
	ended := slices.DeleteFunc(stored, func(origin fsm.Origin) bool { return ss.byOrigin[origin] != nil })
	if len(unattached) == 0 && len(ended) > 0 {
		ss.queue.addNotice(originNotice{ended: ended})
	}
}

// receiptLog returns nil unless the origin is another node's, and is attached or may soon be again.
func (ss *Sessions) receiptLog(origin fsm.Origin) *receiptLog {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if h := ss.histories[origin]; h != nil && !h.expired() {
		return h.receipts
	}
	return nil
}

// WantsReceipts reports whether an origin's receipts would be sent on from here. If not, the
// state machine need not build their replies.
func (ss *Sessions) WantsReceipts(origin fsm.Origin) bool { return ss.receiptLog(origin) != nil }

func (ss *Sessions) deliver(receipts map[fsm.Origin]*fsm.Receipt) {
	for origin, receipt := range receipts {
		if log := ss.receiptLog(origin); log != nil {
			log.add(receipt)
		}
	}
}

// A Session is one origin's attachment to this leader. It lasts as long as the origin's link.
type Session struct {
	sessions *Sessions
	member   member.ID
	origin   fsm.Origin
	history  *originHistory

	ctx    context.Context
	cancel context.CancelFunc

	// proposed is set once a batch has been queued for the log, and refused once one has not.
	proposed, refused bool
	closed            bool
}

// Context ends with the session.
func (s *Session) Context() context.Context { return s.ctx }

// FollowReceipts delivers the origin's receipts until the session ends. It starts with those of
// log entries after afterIndex, as far as they are still kept. encode and deliver are called from
// the apply loop, so they must not block, and encode must not keep the replies.
func (s *Session) FollowReceipts(afterIndex uint64, encode func(*fsm.Receipt) EncodedReceipt,
	deliver func(EncodedReceipt),
) {
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	if s.closed {
		return
	}
	if s.history.receipts == nil {
		s.history.receipts = &receiptLog{encode: encode}
	}
	s.history.receipts.follow(afterIndex, deliver)
}

// LastProposed returns the number of the last batch that the origin need not send this leader
// again. A second copy would not be applied, but it would have to be replicated.
func (s *Session) LastProposed() uint64 {
	if failpoint.On(failpoint.Reapply) {
		return 0 // so that batches are sent again after a reset
	}
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	return s.history.lastProposed
}

// Propose queues an encoded fsm.Batch for the log, and keeps its memory. sequence is the
// batch's number, or zero if the origin has not given it.
func (s *Session) Propose(sequence uint64, batch []byte) {
	isAllowed := true
	if fsm.IsFirstBatch(batch) {
		// The state may have forgotten the origin of a node that was removed, and would then apply
		// its batches a second time, from the first. So only a member may send a first batch.
		_, isAllowed = s.sessions.scope.members().Find(s.member)
	}
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	if s.closed || !isAllowed {
		s.refused = true
		return
	}
	s.proposed = true
	s.sessions.queue.add(batch)
	if !s.refused {
		s.history.lastProposed = max(s.history.lastProposed, sequence)
	}
}

// ProposeOnDemand is for the leader's own origin, which can keep its requests until a log entry is
// due, and then make them one batch. The origin announces them with Expect. The leader calls collect
// before it packs each entry, and collect calls Propose.
func (s *Session) ProposeOnDemand(collect func()) { s.sessions.queue.setCollect(collect) }

// Expect announces a request that the origin has ready; see ProposeOnDemand. It does not block.
func (s *Session) Expect(sizeBytes int) { s.sessions.queue.expect(backlog{1, sizeBytes}) }

// Close ends the session. The origin's waiters are released, since what they took might reach
// nobody. If the origin is alive, it parks them again.
func (s *Session) Close() {
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	s.closeLocked()
}

func (s *Session) closeLocked() {
	if s.closed {
		return
	}
	s.closed = true
	s.cancel()
	delete(s.sessions.byOrigin, s.origin)
	s.history.detachedAt = time.Now()
	if s.history.receipts != nil {
		s.history.receipts.unfollow()
	}
	if s.proposed {
		s.sessions.queue.addNotice(originNotice{gone: []fsm.Origin{s.origin}})
	}
}
