package pubsub

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm/wire"
)

const (
	// On this channel a node sends frames of topics with their new counts, starting
	// from an empty table. Each says whether more is waiting, and gets an empty answer.
	channel peer.Channel = "census"

	frameBytes = 256 << 10
	// The subscriptions of a node that is silent for idleTimeout no longer count.
	pingInterval = 700 * time.Millisecond
	idleTimeout  = 2 * time.Second
	redialPause  = 200 * time.Millisecond
	// sharePatience is how long anything waits for a node that does not answer, once.
	sharePatience = time.Second
)

// A listener is another node that is told this one's table.
type listener struct {
	wake watch.Signal
	stop context.CancelFunc
	// untold is nil while there is no connection. The census's lock guards it.
	untold map[Topic]struct{}
	// tried is the number of changes that it has heard, or has failed to.
	tried watch.Value[uint64]
	late  atomic.Bool
}

// A speaker is another node that tells this one its table.
type speaker struct {
	conn  *peer.Conn
	whole bool
}

// Run keeps the other members told, until ctx ends.
func (c *Counts) Run(ctx context.Context) {
	var telling sync.WaitGroup
	defer telling.Wait()
	for len(c.members()) == 0 && watch.Pause(ctx, redialPause/10) {
		// A newcomer has yet to learn who the others are.
	}
	defer time.AfterFunc(sharePatience, func() { c.ready.Set(true) }).Stop()
	for ok := true; ok; ok = watch.Pause(ctx, pingInterval) {
		members := c.members()
		c.mu.Lock()
		for _, m := range members {
			if m.ID != c.self && c.listeners[m.ID] == nil {
				ctx, stop := context.WithCancel(ctx)
				l := &listener{wake: watch.NewSignal(), stop: stop}
				c.listeners[m.ID] = l
				telling.Go(func() { c.tell(ctx, m, l) })
			}
		}
		for id, l := range c.listeners {
			if _, isMember := members.Find(id); !isMember {
				l.stop()
				delete(c.listeners, id)
			}
		}
		c.checkReady(members)
		c.mu.Unlock()
	}
}

func (c *Counts) checkReady(members member.List) {
	unheard := func(m member.Member) bool {
		s := c.speakers[m.ID]
		return m.ID != c.self && (s == nil || !s.whole || c.listeners[m.ID] == nil)
	}
	if len(members) > 0 && !slices.ContainsFunc(members, unheard) {
		c.ready.Set(true)
	}
}

// Share returns once the members that are up count this node's present subscriptions.
func (c *Counts) Share(ctx context.Context) {
	c.Await(ctx)
	c.mu.RLock()
	changes, listeners := c.changes, slices.Collect(maps.Values(c.listeners))
	c.mu.RUnlock()
	patience, cancel := context.WithTimeout(ctx, sharePatience)
	defer cancel()
	for _, l := range listeners {
		if l.late.Load() {
			continue
		}
		if _, err := l.tried.Await(patience, func(tried uint64) bool { return tried >= changes }); err != nil && ctx.Err() == nil {
			l.late.Store(true)
		}
	}
}

func (c *Counts) tell(ctx context.Context, to member.Member, l *listener) {
	for ctx.Err() == nil {
		c.mu.RLock()
		changes := c.changes
		c.mu.RUnlock()
		if conn, err := c.network.Dial(ctx, to, channel); err == nil {
			c.tellOn(ctx, conn, l)
			_ = conn.Close()
		} else {
			l.tried.Set(changes)
		}
		l.pause(ctx, redialPause)
	}
}

func (l *listener) pause(ctx context.Context, d time.Duration) {
	select {
	case <-l.wake:
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func (c *Counts) tellOn(ctx context.Context, conn *peer.Conn, l *listener) {
	conn.IdleTimeout = idleTimeout
	c.mu.Lock()
	l.untold = make(map[Topic]struct{}, len(c.own))
	for t := range c.own {
		l.untold[t] = struct{}{}
	}
	c.mu.Unlock()
	for ctx.Err() == nil {
		body, changes, more := c.takeUntold(l)
		_, err := conn.Write(peer.AppendFrame(nil, wire.AppendBool(nil, more), body))
		if err == nil {
			_, err = conn.ReadFrame(0)
		}
		if err != nil {
			break
		} else if !more {
			l.tried.Set(changes)
			l.late.Store(false)
			l.pause(ctx, pingInterval)
		}
	}
	c.mu.Lock()
	l.untold = nil
	c.mu.Unlock()
	l.wake.Notify() // it may have been restarted, and be waiting to hear
}

func (c *Counts) takeUntold(l *listener) (body []byte, changes uint64, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for t := range l.untold {
		if len(body) > frameBytes {
			break
		}
		body = wire.AppendInt(wire.AppendBool(wire.AppendBytes(body, t.Name), t.Pattern), c.own[t])
		delete(l.untold, t)
	}
	return body, c.changes, len(l.untold) > 0
}

func (c *Counts) hear(_ context.Context, conn *peer.Conn) {
	s, theirs := &speaker{conn: conn}, table{}
	conn.IdleTimeout = idleTimeout
	c.mu.Lock()
	if old := c.speakers[conn.Peer]; old != nil {
		_ = old.conn.Close()
	}
	c.speakers[conn.Peer] = s
	if l := c.listeners[conn.Peer]; l != nil {
		l.wake.Notify() // it has just come up, so it needs this node's table too
	}
	c.mu.Unlock()
	for {
		frame, err := conn.ReadFrame(2 * frameBytes)
		if err == nil {
			c.record(s, theirs, wire.NewReader(frame))
			_, err = conn.Write(peer.AppendFrame(nil, nil, nil))
		}
		if err != nil {
			break
		}
	}
	_ = conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for t := range theirs {
		c.set(theirs, t, 0)
	}
	if c.speakers[conn.Peer] == s {
		delete(c.speakers, conn.Peer)
	}
}

func (c *Counts) record(s *speaker, theirs table, r *wire.Reader) {
	members := c.members()
	c.mu.Lock()
	defer c.mu.Unlock()
	more := r.Bool()
	for r.More() {
		c.set(theirs, Topic{string(r.Bytes()), r.Bool()}, r.Int())
	}
	if !more && !s.whole {
		s.whole = true
		c.checkReady(members)
	}
}
