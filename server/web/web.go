// Package web is a node's HTTP port: probes, metrics, profiles and the console. It reaches the
// cluster only through Config.
package web

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"quorill/cluster"
	"quorill/cluster/member"
	"quorill/cluster/vitals"
	"quorill/fsm/command"
	"quorill/server/acl"
	"quorill/server/audit"
	"quorill/server/web/catalog"
	"quorill/server/web/console"
)

const readyTimeout = time.Second

// Node is what the HTTP port needs of its node.
type Node struct {
	Name   string
	Health Health
	// Err returns why the node has failed, or nil.
	Err func() error
	// Ready returns why clients should not be sent to this node yet, or nil.
	Ready func(ctx context.Context) error
	// Status asks every member about itself.
	Status  func(ctx context.Context) cluster.Status
	Replica catalog.Replica
}

// Health has the node's figures for /metrics. It answers without a leader, and while the disk hangs.
type Health interface {
	Report() member.Report
	Health() cluster.Health
	// Vitals returns the readings of this node, and then those of the members that answer it.
	Vitals() []vitals.Reading
	Service() vitals.Service
}

// Config connects the port to its node.
type Config struct {
	Node Node
	// Users returns the users that are in force now.
	Users    func() acl.Users
	Commands *command.Table
	// Write runs one of the console's actions. See console.Config.
	Write func(u *acl.User, db int, args [][]byte) (reply []byte, err error)
	Audit *audit.Log
	// Metrics has the server's own. Those of the node and its streams are added here.
	Metrics prometheus.Gatherer
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Hosts are the names, beside localhost and IP addresses, by which a browser may come.
	Hosts []string
	Log   *slog.Logger
}

// A site answers the requests.
type site struct {
	Config
	state *catalog.State
}

// Serve answers on listener until stop is called.
func Serve(listener net.Listener, config Config) (stop func()) {
	s := &site{Config: config, state: catalog.NewState(config.Node.Replica, config.Commands)}
	server := &http.Server{
		Handler:        s.routes(),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   time.Minute,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 256 << 10,
		ErrorLog:       slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
	}
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends only at Close
	return func() {
		_ = server.Close()
		serving.Wait()
	}
}

// routes lists the paths. All but the probes need a login, and some the right to the command that is named.
func (s *site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.healthz)
	mux.HandleFunc("GET /readyz", s.readyz)

	mux.Handle("GET /metrics", s.forTools("info", s.metrics))
	mux.Handle("GET /debug/pprof/", s.forTools("config|get", ignoringUser(pprof.Index)))
	mux.Handle("GET /debug/pprof/profile", s.forTools("config|get", ignoringUser(pprof.Profile)))
	mux.Handle("GET /debug/pprof/trace", s.forTools("config|get", ignoringUser(pprof.Trace)))

	pages := console.New(console.Config{
		NodeName: s.Node.Name, Status: s.Node.Status, State: s.state, Commands: s.Commands, Write: s.Write, Audit: s.Audit,
	})
	mux.Handle("GET /login", s.forBrowsers(logIn))
	mux.Handle("/", s.forBrowsers(pages.ServeUser))
	return mux
}

func (s *site) healthz(w http.ResponseWriter, _ *http.Request) {
	if s.Node.Err() != nil {
		http.Error(w, "it has failed", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

func (s *site) readyz(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if err := s.Node.Ready(ctx); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
