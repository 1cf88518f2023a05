package transport

import (
	"context"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

// Inbound records the connections on which other nodes send their RPCs to this one.
type Inbound struct {
	mu      sync.Mutex
	senders map[member.ID]*sender
}

type sender struct {
	openConns watch.Value[int]
	// progress records when a slow request from this sender, or a snapshot, last advanced.
	progress peer.Progress
}

func (in *Inbound) sender(id member.ID) *sender {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.senders == nil {
		in.senders = map[member.ID]*sender{}
	}
	if in.senders[id] == nil {
		in.senders[id] = new(sender)
	}
	return in.senders[id]
}

// Connected reports whether a node has a connection open to this one. A leader keeps
// one for its heartbeats.
func (in *Inbound) Connected(id member.ID) bool { return in.sender(id).openConns.Get() > 0 }

// AwaitDisconnected returns once Connected is false, or else ctx's error.
func (in *Inbound) AwaitDisconnected(ctx context.Context, id member.ID) error {
	_, err := in.sender(id).openConns.Await(ctx, func(open int) bool { return open == 0 })
	return err
}

// answerReceiving serves receivingRPC.
func (in *Inbound) answerReceiving(_ context.Context, from member.ID) (bool, error) {
	return in.sender(from).progress.Within(progressInterval), nil
}

// track counts c as open until it is closed. When a slow request on it advances, that is noted
// both for its sender and in progress.
func (in *Inbound) track(c *peer.Conn, progress *peer.Progress) *inboundConn {
	s := in.sender(c.Peer)
	s.openConns.Update(func(open int) int { return open + 1 })
	return &inboundConn{Conn: c, sender: s, progress: progress}
}

// An inboundConn is used by one goroutine at a time, which reads a request and then
// writes the response.
type inboundConn struct {
	*peer.Conn
	sender   *sender
	progress *peer.Progress
	// requestBegan is zero between requests.
	requestBegan time.Time
	closing      sync.Once
}

func (c *inboundConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	switch {
	case n == 0:
	case c.requestBegan.IsZero():
		c.requestBegan = time.Now()
	case time.Since(c.requestBegan) > slowRequest:
		c.sender.progress.Note()
		c.progress.Note()
	}
	return n, err
}

func (c *inboundConn) Write(b []byte) (int, error) {
	c.requestBegan = time.Time{}
	return c.Conn.Write(b)
}

func (c *inboundConn) Close() error {
	c.closing.Do(func() {
		c.sender.openConns.Update(func(open int) int { return open - 1 })
	})
	return c.Conn.Close()
}
