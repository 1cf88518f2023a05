package forward

import (
	"bytes"

	"quorill/fsm"
	"quorill/fsm/command"
)

// maxHorizons bounds what is looked up for one command. For its other keys it needs an offer.
const maxHorizons = 64

// A Taker is a client whose command may block, and then take something. It is given only
// what was there when its connection was last seen open.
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

// makesOffers reports whether every member knows the requests that concern offers.
func (o *Origin) makesOffers() bool { return o.Machine.Progress().Behaviour >= command.SafeDelivery }

// horizons says what the local state has under a taker's keys. A worker with a backlog
// before it then takes its job in one commit, and not two.
func (o *Origin) horizons(db int, taker *Taker) (seen []command.Horizon) {
	if taker == nil || !o.makesOffers() {
		return nil
	}
	// After an error the node is stopping, and without horizons nothing is taken.
	_ = o.withView(func(view fsm.View) (err error) {
		seen, err = view.Horizons(db, taker.keys)
		return err
	})
	return seen
}

// answerOffer accepts an offer once, though news of it may come twice. The caller holds o.mu.
func (o *Origin) answerOffer(c *call, offer uint64) {
	if offer > c.lastOffer && !c.gotLast {
		c.lastOffer = offer
		o.enqueue(fsm.Request{Kind: fsm.Accept, ID: c.id, Offer: offer})
	}
}

// repeatTimeOut is answerOffer for a TimeOut that was contested.
func (o *Origin) repeatTimeOut(c *call, contested fsm.Outcome) {
	if contested.Index > c.contestedAt && !c.gotLast {
		c.contestedAt = contested.Index
		o.enqueue(fsm.Request{Kind: fsm.TimeOut, ID: c.id, Offer: contested.Offer})
	}
}

// checkClient keeps a request from taking anything if its client has gone. It is called at
// the last moment, each time that the request is sent.
func (c *call) checkClient(r *fsm.Request) {
	vouches := r.Kind == fsm.Accept || len(r.Seen) > 0
	if !vouches || c.taker == nil || c.taker.connected() {
		return
	}
	r.Seen = nil
	if r.Kind == fsm.Accept {
		r.Kind = fsm.Release
	}
}
