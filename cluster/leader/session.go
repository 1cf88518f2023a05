package leader

import (
	"context"
	"slices"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/fsm"
	"quorill/fsm/command"
)

// attachTime lets a node that has just been removed find a new leader, and finish its
// clients' commands.
const attachTime = 2 * time.Second

// A Session is one origin's attachment to a Reign.
type Session struct {
	*Reign
	member member.ID
	origin fsm.Origin
	// deliver is nil for the leader's own origin, which sees every entry applied.
	deliver func(*fsm.Receipt)

	ctx    context.Context
	cancel context.CancelFunc
	// proposed and closed are guarded by sessions.mu.
	proposed, closed bool
}

type sessions struct {
	mu       sync.Mutex
	byOrigin map[fsm.Origin]*Session
}

// Attach starts a session for a member's origin, in place of any that it has. deliver is
// called from the apply loop, so it must not block; it must not keep the replies.
func (r *Reign) Attach(from member.ID, origin fsm.Origin, deliver func(*fsm.Receipt)) *Session {
	s := &Session{Reign: r, member: from, origin: origin, deliver: deliver}
	s.ctx, s.cancel = context.WithCancel(r.ctx)
	r.sessions.mu.Lock()
	defer r.sessions.mu.Unlock()
	if old := r.sessions.byOrigin[origin]; old != nil {
		old.closeLocked()
	}
	if r.sessions.byOrigin == nil {
		r.sessions.byOrigin = map[fsm.Origin]*Session{}
	}
	r.sessions.byOrigin[origin] = s
	return s
}

// Context ends with the session.
func (s *Session) Context() context.Context { return s.ctx }

// Propose queues an encoded fsm.Batch for the log, and keeps its memory.
func (s *Session) Propose(batch []byte) {
	if fsm.IsFirstBatch(batch) {
		// The record of a node that was removed may be gone, and then it could start over.
		if _, isMember := member.Of(s.Raft).Find(s.member); !isMember {
			return
		}
	}
	s.sessions.mu.Lock()
	defer s.sessions.mu.Unlock()
	if !s.closed {
		s.proposed = true
		s.proposer.add(batch)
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

func (r *Reign) remoteSession(origin fsm.Origin) *Session {
	r.sessions.mu.Lock()
	defer r.sessions.mu.Unlock()
	if s := r.sessions.byOrigin[origin]; s != nil && s.deliver != nil {
		return s
	}
	return nil
}

// Hears reports whether Announce would pass on an origin's receipts.
func (r *Reign) Hears(origin fsm.Origin) bool { return r.remoteSession(origin) != nil }

// Announce passes what a log entry did to the other nodes' origins, sooner than
// they would learn it from their own state, and wakes the reads that wait for it.
func (r *Reign) Announce(applied fsm.Applied) {
	for origin, receipt := range applied.Receipts {
		if s := r.remoteSession(origin); s != nil {
			s.deliver(receipt)
		}
	}
	r.watchers.wake(applied.Changed, applied.Emptied)
}
