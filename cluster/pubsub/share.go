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
	// On this channel a node sends the changes to its table, starting from an empty one on each new
	// connection. Each frame gets an empty one as its answer, and holds
	//
	//	whether more is waiting | for each topic: name | kind | new count
	//
	// Release 0.1.0 knows only the first two kinds. It is never sent the third, because SSUBSCRIBE is
	// refused until every node has been upgraded.
	countsChannel peer.Channel = "census" // the name that release 0.1.0 uses

	frameBytes = 256 << 10
	// The subscriptions of a node that is silent for idleTimeout no longer count.
	pingInterval = 700 * time.Millisecond
	idleTimeout  = 2 * time.Second
	redialPause  = 200 * time.Millisecond
	// shareTimeout is how long anything waits for a node that does not answer, once.
	shareTimeout = time.Second
)

// An outboundShare sends this node's table to one other member.
type outboundShare struct {
	wake watch.Signal
	stop context.CancelFunc
	// unsent has the topics whose counts the member lacks. It is nil while there is no connection.
	// Counts.mu guards it.
	unsent map[Topic]struct{}
	// attempted is the value of Counts.changes up to which the member has the table, or could not
	// be reached.
	attempted watch.Value[uint64]
	// late is set once Share has waited for the member in vain, so that it does not wait again.
	late atomic.Bool
}

// An inboundShare is a connection on which another node sends its table.
type inboundShare struct {
	conn *peer.Conn
	// complete is set once the whole table has come.
	complete bool
}

// Run keeps the other members up to date with this node's table, until ctx ends.
func (c *Counts) Run(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	// A newcomer has yet to learn who the others are.
	for len(c.members()) == 0 {
		if !watch.Pause(ctx, redialPause/10) {
			break
		}
	}
	readyAnyway := time.AfterFunc(shareTimeout, func() { c.ready.Set(true) })
	defer readyAnyway.Stop()
	for {
		c.followMembers(ctx, &sending)
		if !watch.Pause(ctx, pingInterval) {
			return
		}
	}
}

// followMembers keeps one goroutine sending to each other member.
func (c *Counts) followMembers(ctx context.Context, sending *sync.WaitGroup) {
	members := c.members()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range members {
		if m.ID != c.self && c.outbound[m.ID] == nil {
			ctx, stop := context.WithCancel(ctx)
			out := &outboundShare{wake: watch.NewSignal(), stop: stop}
			c.outbound[m.ID] = out
			sending.Go(func() { c.sendTo(ctx, m, out) })
		}
	}
	for id, out := range c.outbound {
		if _, isMember := members.Find(id); !isMember {
			out.stop()
			delete(c.outbound, id)
		}
	}
	c.checkReady(members)
}

// checkReady sets ready if tables are being exchanged with every other member. The caller holds c.mu.
func (c *Counts) checkReady(members member.List) {
	isMissing := func(m member.Member) bool {
		s := c.inbound[m.ID]
		return m.ID != c.self && (s == nil || !s.complete || c.outbound[m.ID] == nil)
	}
	if len(members) > 0 && !slices.ContainsFunc(members, isMissing) {
		c.ready.Set(true)
	}
}

// Share returns once the members that are up count this node's present subscriptions.
func (c *Counts) Share(ctx context.Context) {
	c.Await(ctx)
	c.mu.RLock()
	changes := c.changes
	outbound := slices.Collect(maps.Values(c.outbound))
	c.mu.RUnlock()
	waiting, cancel := context.WithTimeout(ctx, shareTimeout)
	defer cancel()
	for _, out := range outbound {
		if out.late.Load() {
			continue
		}
		_, err := out.attempted.Await(waiting, func(attempted uint64) bool { return attempted >= changes })
		if err != nil && ctx.Err() == nil {
			out.late.Store(true)
		}
	}
}

// sendTo keeps a connection to one member, and sends on it, until ctx ends.
func (c *Counts) sendTo(ctx context.Context, to member.Member, out *outboundShare) {
	for ctx.Err() == nil {
		c.mu.RLock()
		changes := c.changes
		c.mu.RUnlock()
		if conn, err := c.network.Dial(ctx, to, countsChannel); err == nil {
			c.sendOn(ctx, conn, out)
			_ = conn.Close()
		} else {
			out.attempted.Set(changes)
		}
		out.pause(ctx, redialPause)
	}
}

func (out *outboundShare) pause(ctx context.Context, d time.Duration) {
	select {
	case <-out.wake:
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// sendOn sends the whole table and then each change, until the connection breaks.
func (c *Counts) sendOn(ctx context.Context, conn *peer.Conn, out *outboundShare) {
	conn.IdleTimeout = idleTimeout
	c.mu.Lock()
	out.unsent = make(map[Topic]struct{}, len(c.own))
	for t := range c.own {
		out.unsent[t] = struct{}{}
	}
	c.mu.Unlock()
	for ctx.Err() == nil {
		body, changes, more := c.takeUnsent(out)
		_, err := conn.Write(peer.AppendFrame(nil, wire.AppendBool(nil, more), body))
		if err == nil {
			_, err = conn.ReadFrame(0)
		}
		if err != nil {
			break
		}
		if !more {
			out.attempted.Set(changes)
			out.late.Store(false)
			out.pause(ctx, pingInterval)
		}
	}
	c.mu.Lock()
	out.unsent = nil
	c.mu.Unlock()
	out.wake.Notify() // to redial at once: the member may have restarted, and be waiting for this table
}

func (c *Counts) takeUnsent(out *outboundShare) (body []byte, changes uint64, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for t := range out.unsent {
		if len(body) > frameBytes {
			break
		}
		body = wire.AppendBytes(body, t.Name)
		body = wire.AppendUint(body, uint64(t.Kind))
		body = wire.AppendInt(body, c.own[t])
		delete(out.unsent, t)
	}
	return body, c.changes, len(out.unsent) > 0
}

// receive counts another node's subscriptions for as long as its connection lasts.
func (c *Counts) receive(_ context.Context, conn *peer.Conn) {
	s := &inboundShare{conn: conn}
	theirs := table{}
	conn.IdleTimeout = idleTimeout
	c.mu.Lock()
	if old := c.inbound[conn.Peer]; old != nil {
		_ = old.conn.Close()
	}
	c.inbound[conn.Peer] = s
	if out := c.outbound[conn.Peer]; out != nil {
		out.wake.Notify() // it has just come up, so it needs this node's table too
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
	if c.inbound[conn.Peer] == s {
		delete(c.inbound, conn.Peer)
	}
}

func (c *Counts) record(s *inboundShare, theirs table, r *wire.Reader) {
	members := c.members()
	c.mu.Lock()
	defer c.mu.Unlock()
	more := r.Bool()
	for r.More() {
		name, kind, count := r.Bytes(), r.Uint(), r.Int()
		if kind < uint64(kinds) {
			c.set(theirs, Topic{string(name), Kind(kind)}, count)
		}
	}
	if !more && !s.complete {
		s.complete = true
		c.checkReady(members)
	}
}
