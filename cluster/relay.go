package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/vitals"
)

const (
	// Each connection on relayChannel carries one frame each way. Release 0.1.0 refuses the channel.
	relayChannel peer.Channel = "relay"

	// A member has relayDialTimeout to accept a connection. One that has stopped answering the
	// monitor has only silentDialTimeout, so that a frozen node does not slow down every request.
	// It is still tried, because it may just have come back.
	relayDialTimeout  = time.Second
	silentDialTimeout = 200 * time.Millisecond
)

// A Relay carries requests from the server of one node to that of another, and does not look into
// them. They bypass the log, so they need no leader.
type Relay struct {
	self    member.ID
	network *peer.Network
	monitor *vitals.Monitor
	members func() member.List
	// handler is nil until Serve.
	handler atomic.Pointer[RelayHandler]
}

// A RelayHandler answers another node's request. After an error that node gets no answer.
type RelayHandler func(request []byte) (answer []byte, err error)

func newRelay(self member.ID, network *peer.Network, monitor *vitals.Monitor, members func() member.List) *Relay {
	r := &Relay{self: self, network: network, monitor: monitor, members: members}
	network.Handle(relayChannel, r.answer)
	return r
}

// Serve has handler answer the other nodes' requests from now on.
func (r *Relay) Serve(handler RelayHandler) { r.handler.Store(&handler) }

// Others returns the members other than this node.
func (r *Relay) Others() member.List {
	return slices.DeleteFunc(r.members(), func(m member.Member) bool { return m.ID == r.self })
}

// Ask returns a member's answer to a request. After an error the member may still act on it.
func (r *Relay) Ask(ctx context.Context, to member.Member, request []byte) ([]byte, error) {
	conn, err := r.dial(ctx, to)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	cancelClose := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer cancelClose()
	if _, err := conn.Write(peer.AppendFrame(nil, nil, request)); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conn.ReadFrame(peer.MaxFrameBytes)
}

func (r *Relay) dial(ctx context.Context, to member.Member) (*peer.Conn, error) {
	timeout := silentDialTimeout
	if r.monitor.Of(to.ID).Measured {
		timeout = relayDialTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return r.network.Dial(ctx, to, relayChannel)
}

func (r *Relay) answer(_ context.Context, conn *peer.Conn) {
	defer func() { _ = conn.Close() }()
	conn.IdleTimeout = relayDialTimeout
	request, err := conn.ReadFrame(peer.MaxFrameBytes)
	handler := r.handler.Load()
	if err != nil || handler == nil {
		return
	}
	answer, err := (*handler)(request)
	if err == nil {
		_, _ = conn.Write(peer.AppendFrame(nil, nil, answer)) // if this fails, the other node has stopped waiting
	}
}
