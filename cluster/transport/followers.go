package transport

import (
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

// liveWithin is how lately a follower must have answered to count as live. It spans many heartbeats.
const liveWithin = time.Second

// A Position is what the leader knows of a follower.
type Position struct {
	term uint64
	// Stored is the highest index that it is known to have on disk.
	Stored uint64
	// Receiving is the index of a snapshot on its way there, or zero.
	Receiving uint64
	// LastContact is when it last answered.
	LastContact time.Time
	// isStalled is set once it has left a request unanswered for too long.
	isStalled bool
}

// Live reports whether the follower has answered lately.
func (p Position) Live() bool { return time.Since(p.LastContact) < liveWithin }

// Followers records how far each follower has come. Raft knows that too, but does not expose it.
type Followers struct {
	// Advances changes whenever a follower stores more, or becomes live again.
	Advances watch.Value[uint64]

	mu        sync.Mutex
	positions map[member.ID]Position
}

// Position returns what was learnt of a follower in a term.
func (f *Followers) Position(id member.ID, term uint64) Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.positions[id]; p.term == term {
		return p
	}
	return Position{}
}

func (f *Followers) update(id member.ID, term uint64, change func(*Position)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.positions[id]
	if term < p.term {
		return
	}
	if term > p.term {
		p = Position{term: term}
	}
	change(&p)
	if f.positions == nil {
		f.positions = map[member.ID]Position{}
	}
	f.positions[id] = p
}

// noteContact records an answer which shows that the follower has the log up to stored.
func (f *Followers) noteContact(id member.ID, term, stored uint64) {
	advanced := false
	f.update(id, term, func(p *Position) {
		advanced = stored > p.Stored || !p.Live()
		p.Stored = max(p.Stored, stored)
		p.LastContact = time.Now()
	})
	if advanced {
		f.Advances.Update(func(n uint64) uint64 { return n + 1 })
	}
}

func (f *Followers) noteSnapshot(id member.ID, term, index uint64) {
	f.update(id, term, func(p *Position) { p.Receiving = index })
}

func (f *Followers) noteStalled(id member.ID, term uint64) {
	f.update(id, term, func(p *Position) { p.isStalled = true })
}

// takeStalled reports whether noteStalled has been called since the last time.
func (f *Followers) takeStalled(id member.ID, term uint64) (isStalled bool) {
	f.update(id, term, func(p *Position) { isStalled, p.isStalled = p.isStalled, false })
	return isStalled
}
