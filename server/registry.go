package server

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

// Client IDs must differ from those of every other node, and of every earlier run of this one, yet a
// node takes clients before it can reach any other. So each process counts up from a random place
// in this range. If two have had a million clients each, the chance that they have shared an ID is
// one in four billion. The range leaves 2^48 IDs below 2^53, up to which a double is exact.
const (
	leastFirstClientID = 1 << 32
	mostFirstClientID  = 1<<53 - 1<<48
)

// A clientRegistry holds this node's open connections, by client ID. Any goroutine may use it.
type clientRegistry struct {
	maxClients int
	firstID    int64

	mu     sync.Mutex
	conns  map[int64]*conn
	lastID int64
}

func newClientRegistry(maxClients int) *clientRegistry {
	firstID := leastFirstClientID + rand.Int64N(mostFirstClientID-leastFirstClientID)
	return &clientRegistry{maxClients: maxClients, conns: map[int64]*conn{}, firstID: firstID, lastID: firstID - 1}
}

// add registers the connection that build returns for a new ID. If there are too many clients it
// returns nil. build runs under the lock, so that a reload of the users cannot miss a connection
// that has just logged in as the old default user.
func (r *clientRegistry) add(build func(id int64) *conn) *conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.conns) >= r.maxClients {
		return nil
	}
	r.lastID++
	c := build(r.lastID)
	r.conns[r.lastID] = c
	return c
}

func (r *clientRegistry) remove(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, c.session.id)
}

// find returns the open connections that have these IDs, each once.
func (r *clientRegistry) find(ids ...int64) (found []*conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := map[int64]bool{}
	for _, id := range ids {
		if c := r.conns[id]; c != nil && !seen[id] {
			seen[id] = true
			found = append(found, c)
		}
	}
	return found
}

// hasIssued reports whether this process gave out all of the IDs, even if their clients have left.
func (r *clientRegistry) hasIssued(ids []int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(ids, func(id int64) bool { return id < r.firstID || id > r.lastID })
}

// all returns the connections, oldest first.
func (r *clientRegistry) all() []*conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.conns), func(a, b *conn) int {
		return cmp.Compare(a.session.id, b.session.id)
	})
}

func (r *clientRegistry) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.conns)
}
