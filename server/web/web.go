// Package web is a node's HTTP port: probes, metrics, profiles and the console. Nothing
// here changes any data.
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
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"quorill/cluster"
	"quorill/fsm/command"
	"quorill/server/acl"
)

const (
	readyPatience = time.Second
	// At most so many requests read the state at once. The others wait.
	maxReaders = 2
	// Scripts and styles come only from here, so a payload could do nothing even as markup.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)

//go:embed console
var embedded embed.FS

// Config connects the port to its node.
type Config struct {
	Node     *cluster.Node
	Users    func() acl.Users
	Commands *command.Table
	// Metrics has the server's own. Those of the node and its queues are added here.
	Metrics prometheus.Gatherer
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Hosts are the names, beside localhost and addresses, by which a browser may come.
	Hosts []string
	Log   *slog.Logger
}

type site struct {
	Config
	readers chan struct{}
}

// Serve answers on listener until stop is called.
func Serve(listener net.Listener, config Config) (stop func()) {
	s, mux := &site{config, make(chan struct{}, maxReaders)}, http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { probe(w, s.Node.Err() == nil, "it has failed") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyPatience)
		defer cancel()
		err := s.Node.Admin.Ready(ctx)
		probe(w, err == nil, fmt.Sprint(err))
	})
	mux.Handle("GET /metrics", s.forTools("info", s.metrics))
	for path, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		mux.Handle("GET /debug/pprof/"+path, s.forTools("config|get", plain(handler)))
	}
	pages, _ := fs.Sub(embedded, "console") // the name is valid
	mux.Handle("GET /", s.forBrowsers("info", plain(http.FileServerFS(pages))))
	mux.Handle("GET /api/nodes", s.forBrowsers("info", s.nodes))
	mux.Handle("GET /api/streams", s.forBrowsers("q.info", s.streams))
	for list, name := range map[string]string{"entries": "xrange", "pending": "xpending", "delayed": "q.delayed"} {
		mux.Handle("GET /api/"+list, s.forBrowsers(name, func(w http.ResponseWriter, r *http.Request, u *acl.User) { s.rows(w, r, u, list) }))
	}

	server := &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 256 << 10,
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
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

func probe(w http.ResponseWriter, well bool, problem string) {
	if well {
		_, _ = fmt.Fprintln(w, "ok")
	} else {
		http.Error(w, problem, http.StatusServiceUnavailable)
	}
}

type handler func(http.ResponseWriter, *http.Request, *acl.User)

func plain(h http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request, _ *acl.User) { h.ServeHTTP(w, r) }
}

// knowsHost keeps out another site's page whose name has been pointed at this address.
func (s *site) knowsHost(w http.ResponseWriter, r *http.Request) bool {
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	known := net.ParseIP(strings.Trim(host, "[]")) != nil || strings.EqualFold(host, "localhost") ||
		slices.ContainsFunc(s.Hosts, func(name string) bool { return strings.EqualFold(host, name) })
	if !known {
		http.Error(w, "This node does not go by that host name. Use its address, or add the name to --http-hosts.", http.StatusForbidden)
	}
	return known
}

func (s *site) forBrowsers(needs string, next handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Security-Policy", contentPolicy); s.knowsHost(w, r) {
			s.admit(w, r, needs, next)
		}
	}
}

// forTools lets a scraper use any name, if it has to log in. Another site's page cannot.
func (s *site) forTools(needs string, next handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.Users().Guarded() || s.knowsHost(w, r) {
			s.admit(w, r, needs, next)
		}
	}
}

// admit calls next for a user who may run the named command.
func (s *site) admit(w http.ResponseWriter, r *http.Request, needs string, next handler) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	user := s.Users().Anonymous()
	if name, password, given := r.BasicAuth(); given && name == "" {
		user = s.Users().Login(acl.Default, []byte(password))
	} else if given {
		user = s.Users().Login(name, []byte(password))
	}
	switch spec := s.spec(needs); {
	case user == nil:
		w.Header().Set("WWW-Authenticate", `Basic realm="Quorill", charset="UTF-8"`)
		http.Error(w, "Log in as for Redis clients. With only a password, the user is default.", http.StatusUnauthorized)
	case !user.MayRun(spec):
		http.Error(w, "This needs a user who may run "+spec.Title()+".", http.StatusForbidden)
	default:
		next(w, r, user)
	}
}

func (s *site) spec(name string) *command.Spec {
	parent, sub, isSub := strings.Cut(name, "|")
	if isSub {
		return s.Commands.Find([]byte(parent)).Subcommand([]byte(sub))
	}
	return s.Commands.Find([]byte(parent))
}
