package forward

import (
	"bytes"
	"time"

	"quorill/fsm"
)

// maxHorizons bounds the keys that are looked up for one command. To take from its other keys,
// the command needs an offer.
const maxHorizons = 64

// A client that has only shut its sending side, as nc does, looks the same as one that has gone.
// So a request is withdrawn for that only after hangUpGrace, which a healthy cluster never takes.
const (
	hangUpGrace         = time.Second
	hangUpCheckInterval = 100 * time.Millisecond
)

// A Taker is a client whose commands take an item, such as a job. An item that goes to a client
// which has already gone is lost. So a request that is kept waiting on this node, by overload or
// for lack of a leader, is withdrawn if its client leaves.
//
// A command that blocks can wait much longer, and in the replicated state. It is given only what
// was there when its connection was last seen open. There are two ways to show that:
//
//   - The state machine offers an item, and the origin accepts if the connection is still open.
//   - The origin reads each key's horizon, which says how many items have been added to it, and
//     then checks the connection. The command may take at once what those horizons cover.
type Taker struct {
	keys      [][]byte
	connected func() bool
}

// NewTaker returns a taker. keys are those of a command that may block, or nil, and their memory
// is not kept. connected reports whether the connection is open at that moment, and must not block.
func NewTaker(keys [][]byte, connected func() bool) *Taker {
	t := &Taker{connected: connected}
	for _, key := range keys[:min(len(keys), maxHorizons)] {
		t.keys = append(t.keys, bytes.Clone(key))
	}
	return t
}

// hasLeft reports whether a request that was first submitted at began should be withdrawn.
func (t *Taker) hasLeft(began time.Time) bool {
	return t != nil && time.Since(began) >= hangUpGrace && !t.connected()
}

// nextCheck returns how long a request with so much time left may wait before hasLeft is asked again.
func (t *Taker) nextCheck(left time.Duration) time.Duration {
	if t == nil {
		return left
	}
	return min(left, hangUpCheckInterval)
}

// checkClient keeps a request from taking anything if its client has gone. It is called at the
// last moment, each time that the request is sent. t is nil for a request that takes nothing.
func (t *Taker) checkClient(r *fsm.Request) {
	mayTake := r.Kind == fsm.Accept || len(r.Seen) > 0
	if !mayTake || t == nil || t.connected() {
		return
	}
	r.Seen = nil
	if r.Kind == fsm.Accept {
		r.Kind = fsm.Release
	}
}
