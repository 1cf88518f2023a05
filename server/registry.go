package server

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

// A clientRegistry holds this node's open connections, by client ID. Any goroutine may use it.
type clientRegistry struct {
	maxClients int

	mu     sync.Mutex
	conns  map[int64]*conn
	lastID int64
}

func newClientRegistry(maxClients int) *clientRegistry {
	// Each process starts its IDs at a random place, so that a CLIENT KILL that is sent to the
	// wrong node finds nobody. They stay small enough to be exact in a double.
	return &clientRegistry{maxClients: maxClients, conns: map[int64]*conn{}, lastID: rand.Int64N(1<<20) * 1e9}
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

// find returns the connection with this ID, or nil.
func (r *clientRegistry) find(id int64) *conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.conns[id]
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
