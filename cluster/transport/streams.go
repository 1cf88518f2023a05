package transport

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
)

const (
	raftChannel     peer.Channel = "raft"
	snapshotChannel peer.Channel = "snapshot"

	// snapshotMark, before an address, asks Dial for the snapshot channel.
	snapshotMark = "snapshot:"

	// A follower does nothing else while it receives a snapshot, so it soon gives
	// up on a silent sender. The sender allows for the follower's disk.
	snapshotReceiveIdle = 5 * time.Second
	snapshotSendIdle    = 30 * time.Second
)

// streams is a raft.StreamLayer. Its connections have finished their handshake,
// so Accept never waits on one peer.
type streams struct {
	ctx      context.Context
	self     member.ID
	network  *peer.Network
	accepted chan net.Conn
}

func newStreams(ctx context.Context, self member.ID, network *peer.Network) *streams {
	s := &streams{ctx, self, network, make(chan net.Conn)}
	network.Handle(raftChannel, s.offer)
	network.Handle(snapshotChannel, func(ctx context.Context, c *peer.Conn) {
		c.IdleTimeout = snapshotReceiveIdle
		s.offer(ctx, c)
	})
	return s
}

func (s *streams) offer(ctx context.Context, c *peer.Conn) {
	select {
	case s.accepted <- c:
	case <-ctx.Done():
	}
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case c := <-s.accepted:
		return c, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	channel, idleTimeout := raftChannel, time.Duration(0)
	if rest, marked := strings.CutPrefix(string(address), snapshotMark); marked {
		address, channel, idleTimeout = raft.ServerAddress(rest), snapshotChannel, snapshotSendIdle
	}
	c, err := s.network.Dial(s.ctx, member.FromRaftAddress(address), channel)
	if err != nil {
		return nil, err
	}
	c.IdleTimeout = idleTimeout
	return c, nil
}

func (s *streams) Close() error { return nil }

// Addr is the node's ID. Raft records votes by it, so it must not change when the
// node moves.
func (s *streams) Addr() net.Addr { return idAddr(s.self) }

type idAddr member.ID

func (idAddr) Network() string { return "quorill" }

func (a idAddr) String() string { return string(a) }
