// Package peer carries all traffic between nodes, over mutual TLS on one port. It checks who is at
// each end, and knows nothing of what they say.
//
// Each connection is for one Channel, which the dialler names in a handshake. Other packages serve
// their channels with Network.Handle, or with an RPC if they only need requests and responses.
package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

const (
	// format numbers the handshake and everything that the channels carry.
	format = 1

	handshakeTimeout = 2 * time.Second
	// maxHandshakes bounds what strangers on the port can hold open.
	maxHandshakes = 128
	acceptPause   = 50 * time.Millisecond
)

// A Channel names what a connection is for.
type Channel string

// Discovery is the one channel open to a node that has no cluster yet. It is
// addressed by name alone.
const Discovery Channel = "discovery"

// A hello is the dialler's half of the handshake. The answer is a Refusal, which is empty if the
// connection is accepted.
type hello struct {
	Format  int       `json:"format"`
	Cluster string    `json:"cluster"`
	From    member.ID `json:"from"`
	To      member.ID `json:"to"`
	Channel Channel   `json:"channel"`
	// Addr is where the sender can be dialled, if it knows.
	Addr string `json:"addr,omitempty"`
}

// A Refusal is a peer's reason for saying no, as against a failure to reach it.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// IsRefusal reports whether the peer was reached, and one end would not have the other.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[Refusal](err)
	return refused
}

// A Network is one node's end of all its peer connections.
type Network struct {
	*endpoint
	// group keeps the channels of one Raft group apart from those of others in the process.
	group string
}

// An endpoint is what all the Networks of one process share.
type endpoint struct {
	self      member.ID
	addresses map[string]string
	hasSecret bool
	tls       *tls.Config
	log       *slog.Logger

	ownAddr  string
	book     atomic.Pointer[AddressBook]
	saveBook func(AddressBook)
	// bookMu orders the changes to book.
	bookMu sync.Mutex

	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup

	mu       sync.Mutex
	cluster  string
	handlers map[Channel]func(context.Context, *Conn)
	conns    map[*Conn]struct{}
	claims   map[member.ID]claim
}

// New returns a network that can dial. Addresses, by node name, come before
// those that members joined with.
func New(self member.ID, secret string, addresses map[string]string, log *slog.Logger) (*Network, error) {
	config, err := tlsConfig(secret)
	if err != nil {
		return nil, err
	}
	n := &Network{endpoint: &endpoint{
		self: self, addresses: addresses, hasSecret: secret != "", tls: config, log: log,
		handlers: map[Channel]func(context.Context, *Conn){}, conns: map[*Conn]struct{}{}, claims: map[member.ID]claim{},
	}}
	n.UseBook("", nil, func(AddressBook) {})
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n, nil
}

// SetCluster opens the channels other than Discovery, to that cluster's nodes.
func (n *Network) SetCluster(cluster string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cluster = cluster
}

// Cluster returns what SetCluster was given.
func (n *Network) Cluster() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cluster
}

// ForGroup returns the same network with channels of its own, for one Raft group. The group with
// the empty name uses the plain channel names, as release 0.1.0 does.
func (n *Network) ForGroup(name string) *Network { return &Network{endpoint: n.endpoint, group: name} }

// wireName returns the name under which a channel goes in the handshake.
func (n *Network) wireName(channel Channel) Channel {
	if n.group == "" {
		return channel
	}
	return Channel(n.group) + "/" + channel
}

// Handle serves a channel. The handler owns the connection.
func (n *Network) Handle(channel Channel, handler func(context.Context, *Conn)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[n.wireName(channel)] = handler
}

// Listen accepts peers at addr until Close.
func (n *Network) Listen(addr string) error {
	listener, err := ListenTCP(addr, n.hasSecret)
	if errors.Is(err, ErrExposed) {
		return fmt.Errorf("the peer address %s is open to other machines, so it needs a secret: "+
			"give every node the same --secret-file, such as one made by `openssl rand -hex 32`", addr)
	}
	if err != nil {
		return fmt.Errorf("cannot listen for peers (--peer-listen): %w", err)
	}
	context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	n.serving.Go(func() { n.accept(listener) })
	return nil
}

func (n *Network) accept(listener net.Listener) {
	// handshakes is a semaphore. serve gives back each token once its handshake has ended.
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		handshakes <- struct{}{}
		tcp, err := listener.Accept()
		if err == nil {
			n.serving.Go(func() { n.serve(tcp, handshakes) })
			continue
		}
		<-handshakes
		if !watch.Pause(n.ctx, acceptPause) {
			return
		}
	}
}

// ErrExposed means that other machines could reach a port that asks for no credentials.
var ErrExposed = errors.New("the address is not on loopback")

// ListenTCP binds addr, which must be on loopback unless the port is guarded.
func ListenTCP(addr string, guarded bool) (*net.TCPListener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	if !guarded && !resolved.IP.IsLoopback() {
		return nil, ErrExposed
	}
	return net.ListenTCP("tcp", resolved)
}

func (n *Network) serve(tcp net.Conn, handshakes <-chan struct{}) {
	c := n.track(tcp, tls.Server)
	handler, err := n.acceptHandshake(c)
	<-handshakes
	if err != nil {
		n.log.Debug("refused a peer connection", "from", tcp.RemoteAddr(), "reason", err)
		_ = c.Close()
		return
	}
	handler(n.ctx, c)
}

func (n *Network) acceptHandshake(c *Conn) (func(context.Context, *Conn), error) {
	_ = c.SetDeadline(time.Now().Add(handshakeTimeout))
	h, err := Receive[hello](c)
	if err != nil {
		return nil, err
	}
	c.Peer = h.From
	handler, refusal := n.admit(h)
	if err := Send(c, refusal); err != nil || refusal != "" {
		return nil, cmp.Or(err, error(refusal))
	}
	n.noteAddress(h)
	return handler, c.SetDeadline(time.Time{})
}

// admit returns the handler for a caller, or the reason to refuse it.
func (n *Network) admit(h hello) (func(context.Context, *Conn), Refusal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if h.Channel != Discovery && h.To != n.self && h.To.Name() == n.self.Name() {
		n.noteClaim(h)
	}
	var reason string
	switch name := n.self.Name(); {
	case h.Format != format:
		reason = fmt.Sprintf("%s speaks peer format %d, not %d", name, format, h.Format)
	case h.To.Name() != name:
		reason = fmt.Sprintf("that address is %s's, not %s's: check --peers", name, h.To.Name())
	case n.handlers[h.Channel] == nil:
		reason = name + " has not joined the cluster yet"
	case h.Channel == Discovery:
	case h.To != n.self:
		reason = name + " has lost or changed its data directory"
	case n.cluster == "":
		reason = name + " has not joined the cluster yet"
	case h.Cluster != n.cluster:
		reason = fmt.Sprintf("%s is in cluster %s, not %s", name, n.cluster, h.Cluster)
	}
	return n.handlers[h.Channel], Refusal(reason)
}

// Dial connects to a member. A host name is resolved anew each time.
func (n *Network) Dial(ctx context.Context, to member.Member, channel Channel) (c *Conn, err error) {
	ctx, cancel := watch.Both(ctx, n.ctx)
	defer cancel()
	for _, addr := range n.candidates(to) {
		c, failure := n.dialAt(ctx, addr, to, channel)
		if failure == nil {
			return c, nil
		}
		err = cmp.Or(err, failure)
	}
	return nil, err
}

func (n *Network) dialAt(ctx context.Context, addr string, to member.Member, channel Channel) (*Conn, error) {
	tcp, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := n.track(tcp, tls.Client)
	c.Peer = to.ID
	timed, stop := context.WithTimeout(ctx, handshakeTimeout)
	defer stop()
	h := hello{Format: format, Cluster: n.Cluster(), From: n.self, To: to.ID, Channel: n.wireName(channel), Addr: n.ownAddr}
	refusal, err := exchange[hello, Refusal](timed, c, h)
	if _, isNotTLS := errors.AsType[tls.RecordHeaderError](err); isNotTLS {
		err = errNotPeerPort
	}
	if err != nil || refusal != "" {
		_ = c.Close()
		return nil, cmp.Or(err, error(refusal))
	}
	return c, nil
}

// track secures a new connection, and records it so that Disconnect can close it.
func (n *Network) track(tcp net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn) *Conn {
	socket := &gatheringSocket{Conn: tcp}
	c := &Conn{Conn: secure(socket, n.tls), socket: socket, network: n}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.conns[c] = struct{}{}
	if n.ctx.Err() != nil {
		_ = tcp.Close()
	}
	return c
}

func (n *Network) forget(c *Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.conns, c)
}

// Disconnect closes every connection at once, and allows no more.
func (n *Network) Disconnect() {
	n.cancel()
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		_ = c.socket.Close()
	}
}

// Close disconnects, and waits for the handlers.
func (n *Network) Close() {
	n.Disconnect()
	n.serving.Wait()
}
