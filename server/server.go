package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"quorill/cluster"
	"quorill/cluster/datadir"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/server/audit"
	"quorill/server/sentinel"
)

// DefaultMasterName is the name that Sentinel clients ask for.
const DefaultMasterName = "quorill"

// acceptRetryDelay is the pause after a failed accept, such as for lack of file descriptors.
const acceptRetryDelay = 50 * time.Millisecond

// Config describes a server. Zero limits take their defaults.
type Config struct {
	Credentials
	// HTTP is the address for the console and metrics, if any. HTTPHosts are the host names by
	// which a browser may reach it.
	HTTP             string
	HTTPHosts        []string
	SlowlogThreshold time.Duration
	MaxRequestBytes  int
	// SentinelListen is the address for a port that is only a Sentinel, if any.
	SentinelListen string
	// MasterName is what Sentinel clients ask for.
	MasterName string
	// Version is Quorill's own, for INFO.
	Version string
	Log     *slog.Logger

	// These are for tests to set.
	MaxClients   int
	StallTimeout time.Duration
}

func (c Config) withDefaults() Config {
	c.SlowlogThreshold = cmp.Or(c.SlowlogThreshold, DefaultSlowlogThreshold)
	c.MaxRequestBytes = cmp.Or(c.MaxRequestBytes, DefaultMaxRequestBytes)
	c.MasterName = cmp.Or(c.MasterName, DefaultMasterName)
	c.MaxClients = cmp.Or(c.MaxClients, clientsWithinFileLimit())
	c.StallTimeout = cmp.Or(c.StallTimeout, defaultStallTimeout)
	return c
}

// A Server accepts Redis clients for one node, and holds what their connections share.
type Server struct {
	config    Config
	runID     string
	startedAt time.Time

	clientPort *port
	// sentinelPort and httpListener are nil if there is no such port, and tls if clients connect without TLS.
	sentinelPort *port
	httpListener *net.TCPListener
	tls          *tls.Config

	commands *commandTable
	access   *accessControl
	clients  *clientRegistry
	budgets  budgets
	stats    *stats
	audit    *audit.Log

	// These are set by Serve.
	backend   backend
	directory *clientDirectory
	sentinel  *sentinel.Sentinel
	stopHTTP  func()

	// ctx ends when Shutdown begins. Shutdown then waits for the goroutines.
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

// Listen binds addr. Clients queue there until Serve. The two are separate so that a node can be
// told its address for clients before it starts.
func Listen(addr string, config Config) (*Server, error) {
	config = config.withDefaults()
	commands := newCommandTable()
	s := &Server{
		config:    config,
		runID:     datadir.RandomID(),
		startedAt: time.Now(),
		commands:  commands,
		access:    &accessControl{commands: commands.Table},
		clients:   newClientRegistry(config.MaxClients),
		budgets:   newBudgets(),
		stats:     newStats(config.SlowlogThreshold, commands.Table),
		audit:     audit.New(config.Log),
		stopHTTP:  func() {},
	}
	s.audit.IsUser = s.access.hasUser
	if err := s.access.load(config.Credentials); err != nil {
		return nil, err
	}
	if err := s.bindPorts(addr); err != nil {
		s.closePorts()
		return nil, err
	}
	s.tls = s.access.tlsConfig()
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// bindPorts stops at the first port that it cannot bind.
func (s *Server) bindPorts(clientAddr string) error {
	listener, err := s.listen("--listen", clientAddr)
	if err != nil {
		return err
	}
	s.clientPort = &port{kind: sentinel.ClientPort, listener: listener, commands: s.commands}
	if s.config.SentinelListen != "" {
		listener, err := s.listen("--sentinel-listen", s.config.SentinelListen)
		if err != nil {
			return err
		}
		s.sentinelPort = newSentinelPort(listener, s.commands)
	}
	if s.config.HTTP != "" {
		s.httpListener, err = s.listen("--http", s.config.HTTP)
	}
	return err
}

// closePorts stops listening for Redis clients.
func (s *Server) closePorts() {
	for _, p := range []*port{s.clientPort, s.sentinelPort} {
		if p != nil {
			_ = p.listener.Close()
		}
	}
}

// listen binds a port for clients. Anywhere but on loopback, every user must have a password.
// flag names the address in errors.
func (s *Server) listen(flag, addr string) (*net.TCPListener, error) {
	listener, err := peer.ListenTCP(addr, s.access.users().AllNeedPassword())
	if errors.Is(err, peer.ErrExposed) {
		return nil, fmt.Errorf("%s %s is open to other machines, so it needs a password: "+
			"pass --password-file, or --users-file with no `nopass` user, or listen on 127.0.0.1", flag, addr)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for clients (%s): %w", flag, err)
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		s.access.exposed = true
	}
	return listener, nil
}

// Addr returns the bound address.
func (s *Server) Addr() net.Addr { return s.clientPort.listener.Addr() }

// SentinelAddr returns the bound address of the Sentinel port. Config.SentinelListen must have been set.
func (s *Server) SentinelAddr() net.Addr { return s.sentinelPort.listener.Addr() }

// HTTPAddr returns the bound address for HTTP. Config.HTTP must have been set.
func (s *Server) HTTPAddr() net.Addr { return s.httpListener.Addr() }

// Profile returns what the server itself knows of its profile: all but the addresses.
func (s *Server) Profile() member.Profile {
	return member.Profile{MasterName: s.config.MasterName, UsersDigest: s.access.usersDigest()}
}

// ObserveSync records how long a sync of the log took. It is for cluster.Config.OnSync.
func (s *Server) ObserveSync(took time.Duration) { s.stats.syncSeconds.Observe(took.Seconds()) }

// Serve accepts clients in the background, until Shutdown.
func (s *Server) Serve(node *cluster.Node) {
	s.backend = newBackend(node)
	s.directory = newClientDirectory(s.ctx, localClients{name: node.Name(), registry: s.clients}, node.Relay)
	s.sentinel = sentinel.New(s.config.MasterName, s.backend.sentinel, s.config.Log)
	if s.httpListener != nil {
		s.stopHTTP = s.serveHTTP()
	}
	sampler := &sampler{commands: &s.stats.commandsReceived}
	s.goroutines.Go(func() { sampler.run(s.ctx) })
	s.goroutines.Go(func() { s.sentinel.Announce(s.ctx) })
	s.servePort(s.clientPort, s.backend.pubsub, sampler)
	if s.sentinelPort != nil {
		s.servePort(s.sentinelPort, s.backend.sentinelEvents, sampler)
	}
}

func (s *Server) servePort(p *port, pubsub pubsubBackend, sampler *sampler) {
	p.pubsub = pubsub
	p.info = newInfoReport(s, p, sampler)
	s.goroutines.Go(func() { s.acceptClients(p) })
}

func (s *Server) acceptClients(p *port) {
	for {
		tcp, err := p.listener.AcceptTCP()
		if err == nil {
			s.startClient(p, tcp)
			continue
		}
		if !watch.Pause(s.ctx, acceptRetryDelay) {
			return
		}
	}
}

// startClient serves a new connection, or turns it away if there are too many.
func (s *Server) startClient(p *port, tcp *net.TCPConn) {
	c := s.clients.add(func(id int64) *conn { return newConn(s, p, id, tcp) })
	if c == nil {
		s.stats.rejectedConnections.Add(1)
		if s.tls == nil {
			// This cannot block, because a new socket has room for it.
			_, _ = tcp.Write([]byte("-ERR max number of clients reached\r\n"))
		}
		_ = tcp.Close()
		return
	}
	s.stats.acceptedConnections.Add(1)
	s.goroutines.Go(func() {
		defer s.clients.remove(c)
		c.serve()
	})
}

// Reload puts new credentials in force, or else keeps the old ones. It closes the
// connections of each user that has changed.
func (s *Server) Reload(c Credentials) error {
	if err := s.access.load(c); err != nil {
		return err
	}
	for _, client := range s.clients.all() {
		if client.login.isRevoked() {
			client.socket.close()
		}
	}
	return nil
}

// Shutdown answers the commands that have been read, and closes each connection.
// Blocked clients get no reply, so that they go elsewhere. When ctx ends it cuts
// off those that are left.
func (s *Server) Shutdown(ctx context.Context) {
	defer s.audit.Flush()
	defer s.stopHTTP()
	s.cancel()
	s.closePorts()
	cancelCutOff := context.AfterFunc(ctx, func() {
		for _, c := range s.clients.all() {
			c.socket.close()
		}
	})
	defer cancelCutOff()
	s.goroutines.Wait()
}
