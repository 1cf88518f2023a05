package forward

import (
	"bytes"

	"quorill/fsm"
)

// maxHorizons bounds the keys that are looked up for one command. To take from its other keys,
// the command needs an offer.
const maxHorizons = 64

// A Taker is a client whose command may block, and then take an item such as a job. An item that
// goes to a client which has already gone is lost, so a taker is given only what was there
// when its connection was last seen open. There are two ways to show that:
//
//   - The state machine offers an item, and the origin accepts if the connection is still open.
//   - The origin reads each key's horizon, which says how many items have been added to it, and
//     then checks the connection. The command may take at once what those horizons cover.
type Taker struct {
	keys      [][]byte
	connected func() bool
}

// NewTaker returns a taker from the keys, whose memory it does not keep. connected reports
// whether the connection is open at that moment, and must not block.
func NewTaker(keys [][]byte, connected func() bool) *Taker {
	t := &Taker{connected: connected}
	for _, key := range keys[:min(len(keys), maxHorizons)] {
		t.keys = append(t.keys, bytes.Clone(key))
	}
	return t
}

// checkClient keeps a request from taking anything if its client has gone. It is called at the
// last moment, each time that the request is sent. t is nil for a request that cannot block.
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
