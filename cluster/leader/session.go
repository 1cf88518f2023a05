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

// attachTime lets a node that has just been removed find a new leader, and finish its
// clients' commands.
const attachTime = 2 * time.Second

// returnTime is how long an origin's history is kept after its link has broken.
const returnTime = 10 * time.Second

// A Session is one origin's attachment to a Reign.
type Session struct {
	*Reign
	member  member.ID
	origin  fsm.Origin
	history *originHistory

	ctx    context.Context
	cancel context.CancelFunc
	// These are guarded by sessions.mu. refused is set if a batch was kept from the log.
	proposed, refused, closed bool
}

// An originHistory lets an origin's next session in this reign go on where the last one ended.
// It is guarded by sessions.mu.
type originHistory struct {
	// lastProposed is a batch that will be applied, with all before it, unless the reign ends.
	lastProposed uint64
	// receipts is nil for the leader's own origin, which sees every entry applied.
	receipts *receiptLog
	// detachedAt is zero while the origin has a session.
	detachedAt time.Time
}

func (h *originHistory) expired() bool {
	return !h.detachedAt.IsZero() && time.Since(h.detachedAt) > returnTime
}

type sessions struct {
	mu        sync.Mutex
	byOrigin  map[fsm.Origin]*Session
	histories map[fsm.Origin]*originHistory
}

// Attach starts a session for a member's origin, in place of any that it has.
func (r *Reign) Attach(from member.ID, origin fsm.Origin) *Session {
	s := &Session{Reign: r, member: from, origin: origin}
	s.ctx, s.cancel = context.WithCancel(r.ctx)
	r.sessions.mu.Lock()
	defer r.sessions.mu.Unlock()
	if old := r.sessions.byOrigin[origin]; old != nil {
		old.closeLocked()
	}
	if r.sessions.byOrigin == nil {
		r.sessions.byOrigin = map[fsm.Origin]*Session{}
		r.sessions.histories = map[fsm.Origin]*originHistory{}
	}
	maps.DeleteFunc(r.sessions.histories, func(_ fsm.Origin, h *originHistory) bool { return h.expired() })
	s.history = cmp.Or(r.sessions.histories[origin], new(originHistory))
	s.history.detachedAt = time.Time{}
	r.sessions.byOrigin[origin], r.sessions.histories[origin] = s, s.history
	return s
}

// FollowReceipts delivers the origin's receipts until the session ends, starting with those of
// log entries after an index, as far as they are still kept. encode and deliver are called from
// the apply loop, so they must not block; encode must not keep the replies.
func (s *Session) FollowReceipts(afterIndex uint64, encode func(*fsm.Receipt) EncodedReceipt, deliver func(EncodedReceipt)) {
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

// LastProposed returns the number of the last batch that the origin need not send again in
// this reign. A second copy would not be applied, but would have to be replicated.
func (s *Session) LastProposed() uint64 {
	if failpoint.On(failpoint.Reapply) {
		return 0 // so that batches are sent again after a reset
	}
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	return s.history.lastProposed
}

// Context ends with the session.
func (s *Session) Context() context.Context { return s.ctx }

// Propose queues an encoded fsm.Batch for the log, and keeps its memory. sequence is the
// batch's number, or zero if the origin has not given it.
func (s *Session) Propose(sequence uint64, batch []byte) {
	isAllowed := true
	if fsm.IsFirstBatch(batch) {
		// The record of a node that was removed may be gone, and then it could start over.
		_, isAllowed = member.Of(s.Raft).Find(s.member)
	}
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	if s.closed || !isAllowed {
		s.refused = true
		return
	}
	s.proposed = true
	s.proposer.add(batch)
	if !s.refused {
		s.history.lastProposed = max(s.history.lastProposed, sequence)
	}
}

// Close ends the session. The origin's waiters are released, since what they
// took might reach nobody; if it is alive, it parks them again.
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
		s.proposer.addNotice(notice{gone: []fsm.Origin{s.origin}})
	}
}

// forgetEndedOrigins has the state drop the records of processes that have ended. A member
// runs as one process at a time, so once all are attached no other origin can come back.
func (r *Reign) forgetEndedOrigins() {
	if time.Since(r.began) < attachTime || r.Machine.Progress().Behaviour < command.SafeDelivery {
		return
	}
	stored, err := r.Machine.Origins()
	if err != nil {
		return // applying the next entry meets the error too
	}
	members := member.Of(r.Raft)
	r.sessions.mu.Lock()
	defer r.sessions.mu.Unlock()
	for _, s := range r.sessions.byOrigin {
		members = slices.DeleteFunc(members, func(m member.Member) bool { return m.ID == s.member })
	}
	ended := slices.DeleteFunc(stored, func(origin fsm.Origin) bool { return r.sessions.byOrigin[origin] != nil })
	if len(members) == 0 && len(ended) > 0 {
		r.proposer.addNotice(notice{ended: ended})
	}
}

// receiptLog returns nil unless the origin is another node's, and is attached or may soon be again.
func (s *sessions) receiptLog(origin fsm.Origin) *receiptLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.histories[origin]; h != nil && !h.expired() {
		return h.receipts
	}
	return nil
}

// Hears reports whether Announce would pass on an origin's receipts.
func (r *Reign) Hears(origin fsm.Origin) bool { return r.sessions.receiptLog(origin) != nil }

// Announce passes what a log entry did to the other nodes' origins, sooner than
// they would learn it from their own state, and wakes the reads that wait for it.
func (r *Reign) Announce(applied fsm.Applied) {
	for origin, receipt := range applied.Receipts {
		if receipts := r.sessions.receiptLog(origin); receipts != nil {
			receipts.add(receipt)
		}
	}
	r.watchers.wake(applied.Changed, applied.Emptied)
}
