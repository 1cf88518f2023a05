package transport

import (
	"context"
	"errors"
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
	inbound  *Inbound
	// progress is told when a slow request advances, in either direction, so that commands that
	// wait behind it do not time out. It leaves out snapshots, which can take longer than any
	// client would wait.
	progress *peer.Progress
}

func newStreams(ctx context.Context, config Config, inbound *Inbound, progress *peer.Progress) *streams {
	s := &streams{
		ctx: ctx, self: config.Self, network: config.Network, accepted: make(chan net.Conn),
		inbound: inbound, progress: progress,
	}
	s.network.Handle(raftChannel, func(ctx context.Context, c *peer.Conn) {
		s.offer(ctx, s.inbound.track(c, s.progress))
	})
	s.network.Handle(snapshotChannel, func(ctx context.Context, c *peer.Conn) {
		c.IdleTimeout = snapshotReceiveIdle
		s.offer(ctx, s.inbound.track(c, new(peer.Progress)))
	})
	receivingRPC.Serve(s.network, inbound.answerReceiving)
	return s
}

func (s *streams) offer(ctx context.Context, c net.Conn) {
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
	channel := raftChannel
	idleTimeout := rpcIdleTimeout
	progress := s.progress
	if rest, marked := strings.CutPrefix(string(address), snapshotMark); marked {
		address = raft.ServerAddress(rest)
		channel = snapshotChannel
		idleTimeout = snapshotSendIdle
		progress = new(peer.Progress)
	}
	to := member.FromRaftAddress(address)
	c, err := s.network.Dial(s.ctx, to, channel)
	if err != nil {
		return nil, dialError{err}
	}
	stillArriving := func() bool { return isReceiving(s.ctx, s.network, s.self, to) }
	return &outboundConn{Conn: c, idleTimeout: idleTimeout, stillArriving: stillArriving, progress: progress}, nil
}

// A dialError is the failure of a new connection, as against a pooled one.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func isDialError(err error) bool { return errors.As(err, new(dialError)) }

func (s *streams) Close() error { return nil }

// Addr is the node's ID. Raft records votes by it, so it must not change when the
// node moves.
func (s *streams) Addr() net.Addr { return idAddr(s.self) }

type idAddr member.ID

func (idAddr) Network() string { return "quorill" }

func (a idAddr) String() string { return string(a) }
