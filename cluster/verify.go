package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/store"
)

const (
	// On this channel the caller sends a mark's ID, is told that it is awaited, and
	// later gets a Digest.
	digestChannel peer.Channel = "digest"

	// markTimeout lets a follower that is somewhat behind reach the mark.
	markTimeout = 10 * time.Second
	// A member that is reading a large state says so this often.
	digestPulse = time.Second
)

// A Digest is one member's hash of its state.
type Digest struct {
	Name   string `json:"name"`
	Index  uint64 `json:"index"`
	Digest string `json:"digest,omitempty"`
	Error  string `json:"error,omitempty"`
}

type markedView struct {
	fsm.View
	index uint64
}

// marks hands out views at the marks that somebody awaits. Others, such as those
// replayed after a restart, cost nothing.
type marks struct {
	mu      sync.Mutex
	awaited map[uint64]chan markedView
}

func (m *marks) expect(id uint64) chan markedView {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.awaited == nil {
		m.awaited = map[uint64]chan markedView{}
	}
	m.awaited[id] = make(chan markedView, 1)
	return m.awaited[id]
}

// reached is called from the apply loop, or with a nil machine to stop waiting.
func (m *marks) reached(id, index uint64, machine *fsm.Machine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	views := m.awaited[id]
	if delete(m.awaited, id); views == nil {
		return
	}
	if machine != nil {
		if view, err := machine.View(); err == nil {
			views <- markedView{view, index}
		}
	}
	close(views)
}

// Verify has every member hash its state at one log index, while writes go on.
func (n *Node) Verify(ctx context.Context) ([]Digest, error) {
	waiting, cancel := context.WithTimeout(ctx, markTimeout/2)
	defer cancel()
	if _, err := n.awaitLeader(waiting); err != nil {
		return nil, err
	}
	id, members := rand.Uint64(), n.membersByName()
	var ready sync.WaitGroup
	ready.Add(len(members))
	go func() {
		ready.Wait()
		n.Mark(id)
	}()
	digests, errs := askAll(members, func(m member.Member) (Digest, error) {
		if m.ID == n.id {
			return n.digestAt(ctx, id, ready.Done)
		}
		return n.askDigest(ctx, m, id, sync.OnceFunc(ready.Done))
	})
	for i, m := range members {
		if digests[i].Name = m.ID.Name(); errs[i] != nil {
			digests[i].Error = errs[i].Error()
		}
	}
	return digests, nil
}

// digestAt calls ready once the mark may be proposed.
func (n *Node) digestAt(ctx context.Context, id uint64, ready func()) (Digest, error) {
	views := n.marks.expect(id)
	ready()
	waiting, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	context.AfterFunc(waiting, func() { n.marks.reached(id, 0, nil) })
	view, reached := <-views
	if !reached {
		return Digest{}, errors.New("it did not reach the log entry in time")
	}
	defer view.Close()
	digest, err := view.Digest(ctx)
	if _, fault := errors.AsType[*store.Fault](err); fault {
		n.Fail(err)
	}
	return Digest{Index: view.index, Digest: digest}, err
}

// askDigest takes an empty Digest as a sign of life.
func (n *Node) askDigest(ctx context.Context, m member.Member, id uint64, ready func()) (d Digest, err error) {
	defer ready()
	c, err := n.network.Dial(ctx, m, digestChannel)
	if err != nil {
		return d, err
	}
	defer func() { _ = c.Close() }()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	c.IdleTimeout = 3 * digestPulse
	for err = peer.Send(c, id); err == nil && d == (Digest{}); ready() {
		d, err = peer.Receive[Digest](c)
	}
	return d, err
}

func (n *Node) serveDigest(ctx context.Context, c *peer.Conn) {
	defer func() { _ = c.Close() }()
	c.IdleTimeout = 3 * digestPulse
	id, err := peer.Receive[uint64](c)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var pulsing sync.WaitGroup
	d, err := n.digestAt(ctx, id, func() {
		pulsing.Go(func() {
			defer cancel()
			for peer.Send(c, Digest{}) == nil && watch.Pause(ctx, digestPulse) {
			}
		})
	})
	cancel()
	if pulsing.Wait(); err != nil {
		d = Digest{Error: err.Error()}
	}
	_ = peer.Send(c, d) // the caller reports a member that did not answer
}
