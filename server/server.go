// Package server owns client connections: the protocol, the handshake, pipelines,
// blocking, transactions, subscriptions and discovery.
// It keeps no data; commands on keys go to the cluster.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/server/socket"
)

const acceptPause = 50 * time.Millisecond

// Config describes a server. Zero limits take their defaults.
type Config struct {
	// Password is empty if clients need none.
	Password        string
	MaxRequestBytes int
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
	listener net.Listener
	node     *cluster.Node
	commands *commandTable
	runID    string
	started  time.Time

	inputBudget, outputBudget, blockedBudget, transactionBudget *socket.Budget

	ctx     context.Context
	drain   context.CancelFunc
	serving sync.WaitGroup

	accepted, rejected, commandsRun, blocked, dropped atomic.Int64
	lossLoggedAt                                      atomic.Int64

	mu     sync.Mutex
	conns  map[int64]*conn
	lastID int64
}

// Listen binds addr. Clients queue there until Serve.
func Listen(addr string, config Config) (*Server, error) {
	listener, err := peer.ListenTCP(addr, config.Password != "")
	if errors.Is(err, peer.ErrExposed) {
		return nil, fmt.Errorf("the client address %s is open to other machines, so it needs a password: pass --password-file, or listen on 127.0.0.1", addr)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen for clients (--listen): %w", err)
	}
	config.MaxRequestBytes = cmp.Or(config.MaxRequestBytes, DefaultMaxRequestBytes)
	config.MasterName = cmp.Or(config.MasterName, DefaultMasterName)
	config.MaxClients = cmp.Or(config.MaxClients, affordableClients())
	config.StallTimeout = cmp.Or(config.StallTimeout, defaultStallTimeout)
	s := &Server{
		config: config, listener: listener, commands: newCommandTable(), runID: datadir.RandomID(), started: time.Now(),
		inputBudget: socket.NewBudget(inputBudgetBytes), outputBudget: socket.NewBudget(outputBudgetBytes),
		blockedBudget: socket.NewBudget(blockedBudgetBytes), transactionBudget: socket.NewBudget(transactionBudgetBytes),
		// Each run starts its IDs elsewhere, so that a CLIENT KILL sent to the wrong
		// node finds nobody. They stay exact as doubles.
		conns: map[int64]*conn{}, lastID: rand.Int64N(1<<20) * 1e9,
	}
	s.ctx, s.drain = context.WithCancel(context.Background())
	return s, nil
}

// Addr returns the bound address.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve accepts clients in the background, until Shutdown.
func (s *Server) Serve(node *cluster.Node) {
	s.node = node
	s.serving.Go(s.announceSwitches)
	s.serving.Go(func() {
		for {
			if socket, err := s.listener.Accept(); err == nil {
				s.admit(socket)
			} else if !watch.Pause(s.ctx, acceptPause) {
				return
			}
		}
	})
}

func (s *Server) admit(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.config.MaxClients {
		s.rejected.Add(1)
		_, _ = socket.Write([]byte("-ERR max number of clients reached\r\n")) // a new socket has room for it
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
	s.drain()
	_ = s.listener.Close()
	defer context.AfterFunc(ctx, func() {
		for _, c := range s.clients() {
			c.kill()
		}
	})()
	s.serving.Wait()
}
