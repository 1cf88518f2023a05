package admin

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm/store"
)

const (
	// On digestChannel the caller sends the ID of a mark. It then gets empty Digests as keep-alives,
	// the first of which says that the mark is expected, and at last the real one.
	digestChannel peer.Channel = "digest"

	// markTimeout lets a follower that is somewhat behind reach the mark.
	markTimeout = 10 * time.Second
	// Hashing a large state takes long, so a member sends a keep-alive this often.
	keepAliveInterval = time.Second
	digestIdleTimeout = 3 * keepAliveInterval
)

// A Digest is one member's hash of its state.
type Digest struct {
	Name   string `json:"name"`
	Index  uint64 `json:"index"`
	Digest string `json:"digest,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Verify has every member hash its state at one log index, while writes go on. It tells them all
// to expect a mark, and then puts that mark in the log.
func (a *Admin) Verify(ctx context.Context) ([]Digest, error) {
	waiting, cancel := context.WithTimeout(ctx, markTimeout/2)
	defer cancel()
	if _, err := a.config.Replica.AwaitLeader(waiting); err != nil {
		return nil, err
	}
	mark := rand.Uint64()
	members := a.config.Replica.Members().ByName()
	var ready sync.WaitGroup
	ready.Add(len(members))
	go func() {
		ready.Wait()
		a.config.Replica.Origin.Mark(mark)
	}()
	digests, errs := peer.AskAll(members, func(m member.Member) (Digest, error) {
		if m.ID == a.config.Self {
			return a.digestAt(ctx, mark, ready.Done)
		}
		return a.askDigest(ctx, m, mark, sync.OnceFunc(ready.Done))
	})
	for i, m := range members {
		digests[i].Name = m.ID.Name()
		if errs[i] != nil {
			digests[i].Error = peer.Explain(errs[i], a.config.Network.Address(m), digestIdleTimeout)
		}
	}
	return digests, nil
}

// digestAt hashes this node's state at a mark. It calls ready once the mark may be proposed.
func (a *Admin) digestAt(ctx context.Context, mark uint64, ready func()) (Digest, error) {
	marks := a.config.Replica.Marks
	views := marks.Expect(mark)
	ready()
	waiting, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	context.AfterFunc(waiting, func() { marks.Cancel(mark) })
	view, reached := <-views
	if !reached {
		return Digest{}, errors.New("it did not reach the log entry in time")
	}
	defer view.Close()
	digest, err := view.Digest(ctx)
	if _, isFault := errors.AsType[*store.Fault](err); isFault {
		a.config.Fail(err)
	}
	return Digest{Index: view.Index, Digest: digest}, err
}

// askDigest is digestAt on another member. It calls ready, perhaps more than once, when that member
// expects the mark or has failed.
func (a *Admin) askDigest(ctx context.Context, m member.Member, mark uint64, ready func()) (Digest, error) {
	defer ready()
	conn, err := a.config.Network.Dial(ctx, m, digestChannel)
	if err != nil {
		return Digest{}, err
	}
	defer func() { _ = conn.Close() }()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	conn.IdleTimeout = digestIdleTimeout
	if err := peer.Send(conn, mark); err != nil {
		return Digest{}, err
	}
	for {
		digest, err := peer.Receive[Digest](conn)
		ready()
		if err != nil || digest != (Digest{}) {
			return digest, err
		}
	}
}

// serveDigest is the other end of askDigest.
func (a *Admin) serveDigest(ctx context.Context, conn *peer.Conn) {
	defer func() { _ = conn.Close() }()
	conn.IdleTimeout = digestIdleTimeout
	mark, err := peer.Receive[uint64](conn)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var keepingAlive sync.WaitGroup
	digest, err := a.digestAt(ctx, mark, func() {
		keepingAlive.Go(func() {
			defer cancel() // if the caller has gone, the hashing stops
			sendKeepAlives(ctx, conn)
		})
	})
	cancel()
	keepingAlive.Wait()
	if err != nil {
		digest = Digest{Error: err.Error()}
	}
	_ = peer.Send(conn, digest) // the caller reports a member that did not answer
}

func sendKeepAlives(ctx context.Context, conn *peer.Conn) {
	for {
		if err := peer.Send(conn, Digest{}); err != nil {
			return
		}
		if !watch.Pause(ctx, keepAliveInterval) {
			return
		}
	}
}
