package transport

import (
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

// liveWithin is many heartbeats.
const liveWithin = time.Second

// A Position is what the leader knows of a follower.
type Position struct {
	term uint64
	// Stored is the highest index that it is known to have on disk.
	Stored uint64
	// Receiving is the index of a snapshot on its way there, or zero.
	Receiving uint64
	HeardAt   time.Time
}

// Live reports whether the follower has answered lately.
func (p Position) Live() bool { return time.Since(p.HeardAt) < liveWithin }

// Followers records the positions that Raft keeps to itself.
type Followers struct {
	// Advances counts the times that any Stored has risen.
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
	} else if term > p.term {
		p = Position{term: term}
	}
	if change(&p); f.positions == nil {
		f.positions = map[member.ID]Position{}
	}
	f.positions[id] = p
}

func (f *Followers) heard(id member.ID, term, stored uint64) {
	advanced := false
	f.update(id, term, func(p *Position) {
		advanced = stored > p.Stored || !p.Live()
		p.Stored, p.HeardAt = max(p.Stored, stored), time.Now()
	})
	if advanced {
		f.Advances.Update(func(n uint64) uint64 { return n + 1 })
	}
}

func (f *Followers) sendingSnapshot(id member.ID, term, index uint64) {
	f.update(id, term, func(p *Position) { p.Receiving = index })
}
