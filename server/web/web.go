// Package web is a node's HTTP port: probes, metrics, profiles and the console. It reaches the
// cluster only through Node, and nothing here changes any data.
package web

import (
	"context"
	"crypto/tls"
	"embed"
	"fmt"
	"io/fs"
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
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/server/acl"
)

const (
	readyTimeout = time.Second
	// catchUpTimeout is how long a request waits for the leader, before it shows what this node has.
	catchUpTimeout = 500 * time.Millisecond
	// At most so many requests read the state at once. The others wait.
	maxReaders = 2
)

//go:embed console
var embedded embed.FS

// Node is what the HTTP port needs of its node.
type Node struct {
	Name   string
	Health Health
	// Err returns why the node has failed, or nil.
	Err func() error
	// Ready returns why clients should not be sent to this node yet, or nil.
	Ready func(ctx context.Context) error
	// Status asks every member about itself.
	Status func(ctx context.Context) cluster.Status
	// CatchUp brings this node's state up to the leader's, and reports whether it could.
	CatchUp func(ctx context.Context) bool
	// Inspect calls look with this node's own state.
	Inspect func(look func(fsm.View) error) error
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
	// readers is a semaphore for reading the state.
	readers chan struct{}
	finder  *streamFinder
}

// Serve answers on listener until stop is called.
func Serve(listener net.Listener, config Config) (stop func()) {
	s := &site{Config: config, readers: make(chan struct{}, maxReaders), finder: &streamFinder{scanLimit: maxKeysScanned}}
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

// routes lists the paths. All but the probes are for users who may run the command that is named.
func (s *site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.healthz)
	mux.HandleFunc("GET /readyz", s.readyz)

	mux.Handle("GET /metrics", s.forTools("info", s.metrics))
	mux.Handle("GET /debug/pprof/", s.forTools("config|get", ignoringUser(pprof.Index)))
	mux.Handle("GET /debug/pprof/profile", s.forTools("config|get", ignoringUser(pprof.Profile)))
	mux.Handle("GET /debug/pprof/trace", s.forTools("config|get", ignoringUser(pprof.Trace)))

	console, _ := fs.Sub(embedded, "console") // the name is valid
	mux.Handle("GET /", s.forBrowsers("info", ignoringUser(http.FileServerFS(console).ServeHTTP)))
	mux.Handle("GET /api/nodes", s.forBrowsers("info", s.nodes))
	mux.Handle("GET /api/streams", s.forBrowsers("q.info", s.streams))
	mux.Handle("GET /api/entries", s.forBrowsers("xrange", s.rows(streamEntries)))
	mux.Handle("GET /api/pending", s.forBrowsers("xpending", s.rows(pendingEntries)))
	mux.Handle("GET /api/delayed", s.forBrowsers("q.delayed", s.rows(delayedEntries)))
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

// inspect calls look with this node's state, once fewer than maxReaders are reading it. The state is
// stale if no leader confirmed it.
func (s *site) inspect(ctx context.Context, look func(fsm.View)) (stale bool, err error) {
	catchUpCtx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	stale = !s.Node.CatchUp(catchUpCtx)
	select {
	case s.readers <- struct{}{}:
		defer func() { <-s.readers }()
	case <-ctx.Done():
		return stale, ctx.Err()
	}
	err = s.Node.Inspect(func(view fsm.View) error {
		look(view)
		return nil
	})
	return stale, err
}
