// Package server owns client connections: the protocol, the handshake, pipelines,
// blocking, transactions, subscriptions and discovery.
// It keeps no data; commands on keys go to the cluster.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"quorill/cluster"
	"quorill/cluster/datadir"
	"quorill/cluster/watch"
	"quorill/server/socket"
)

const acceptPause = 50 * time.Millisecond

// Config describes a server. Zero limits take their defaults.
type Config struct {
	Credentials
	// HTTP is the address for the console and metrics, if any. HTTPHosts are its names.
	HTTP             string
	HTTPHosts        []string
	SlowlogThreshold time.Duration
	MaxRequestBytes  int
	// MasterName is what Sentinel clients ask for.
	MasterName string
	// Version is Quorill's own, for INFO.
	Version string
	Log     *slog.Logger

	// These are for tests to set.
	MaxClients   int
	StallTimeout time.Duration
}

// A Server answers Redis clients for one node.
type Server struct {
	config   Config
	listener *net.TCPListener
	node     *cluster.Node
	commands *commandTable
	runID    string
	started  time.Time

	access atomic.Pointer[access]
	tls    *tls.Config
	// exposed is set if other machines can reach a listener.
	exposed bool

	httpListener *net.TCPListener
	stopHTTP     func()
	timings      timings
	slowlog      slowlog

	inputBudget, aheadBudget, outputBudget, blockedBudget, transactionBudget *socket.Budget

	ctx     context.Context
	drain   context.CancelFunc
	serving sync.WaitGroup

	accepted, rejected, commandsRun, blocked, dropped, failed atomic.Int64
	lossLoggedAt                                              atomic.Int64

	mu     sync.Mutex
	conns  map[int64]*conn
	lastID int64
}

// Listen binds addr. Clients queue there until Serve.
func Listen(addr string, config Config) (*Server, error) {
	config.SlowlogThreshold = cmp.Or(config.SlowlogThreshold, DefaultSlowlogThreshold)
	config.MaxRequestBytes = cmp.Or(config.MaxRequestBytes, DefaultMaxRequestBytes)
	config.MasterName = cmp.Or(config.MasterName, DefaultMasterName)
	config.MaxClients = cmp.Or(config.MaxClients, affordableClients())
	config.StallTimeout = cmp.Or(config.StallTimeout, defaultStallTimeout)
	s := &Server{
		config: config, timings: newTimings(), stopHTTP: func() {}, commands: newCommandTable(), runID: datadir.RandomID(), started: time.Now(),
		inputBudget: socket.NewBudget(inputBudgetBytes), aheadBudget: socket.NewBudget(aheadBudgetBytes), outputBudget: socket.NewBudget(outputBudgetBytes),
		blockedBudget: socket.NewBudget(blockedBudgetBytes), transactionBudget: socket.NewBudget(transactionBudgetBytes),
		// Each run starts its IDs elsewhere, so that a CLIENT KILL sent to the wrong
		// node finds nobody. They stay exact as doubles.
		conns: map[int64]*conn{}, lastID: rand.Int64N(1<<20) * 1e9,
	}
	if err := s.Reload(config.Credentials); err != nil {
		return nil, err
	}
	var err error
	if s.listener, err = s.listen("--listen", addr); err != nil {
		return nil, err
	}
	if config.HTTP != "" {
		if s.httpListener, err = s.listen("--http", config.HTTP); err != nil {
			return nil, errors.Join(err, s.listener.Close())
		}
	}
	s.tls = s.tlsConfig()
	s.ctx, s.drain = context.WithCancel(context.Background())
	return s, nil
}

// Addr returns the bound address.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// HTTPAddr returns the bound address for HTTP, which there must be.
func (s *Server) HTTPAddr() net.Addr { return s.httpListener.Addr() }

// Serve accepts clients in the background, until Shutdown.
func (s *Server) Serve(node *cluster.Node) {
	if s.node = node; s.httpListener != nil {
		s.stopHTTP = s.serveHTTP()
	}
	s.serving.Go(s.announceSwitches)
	s.serving.Go(func() {
		for {
			if socket, err := s.listener.AcceptTCP(); err == nil {
				s.admit(socket)
			} else if !watch.Pause(s.ctx, acceptPause) {
				return
			}
		}
	})
}

func (s *Server) admit(socket *net.TCPConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.config.MaxClients {
		s.rejected.Add(1)
		if s.tls == nil {
			_, _ = socket.Write([]byte("-ERR max number of clients reached\r\n")) // a new socket has room for it
		}
		_ = socket.Close()
		return
	}
	s.accepted.Add(1)
	s.lastID++
	c := newConn(s, s.lastID, socket)
	s.conns[c.id] = c
	s.serving.Go(c.serve)
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.id)
}

// clients returns the connections, oldest first.
func (s *Server) clients() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.conns), func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
}

// Shutdown answers the commands that have been read, and closes each connection.
// Blocked clients get no reply, so that they go elsewhere. When ctx ends it cuts
// off those that are left.
func (s *Server) Shutdown(ctx context.Context) {
	defer s.stopHTTP()
	s.drain()
	_ = s.listener.Close()
	defer context.AfterFunc(ctx, func() {
		for _, c := range s.clients() {
			c.kill()
		}
	})()
	s.serving.Wait()
}
