package server

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"quorill/server/web"
)

type timings struct {
	commands *prometheus.HistogramVec
	syncs    prometheus.Histogram
}

func newTimings() timings {
	buckets := []float64{.0002, .0005, .001, .002, .005, .01, .02, .05, .1, .2, .5, 1, 2, 5}
	return timings{
		prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "quorill_command_duration_seconds", Buckets: buckets,
			Help: "Time from handing a command to the cluster until its outcome, without time in BLOCK."}, []string{"command"}),
		prometheus.NewHistogram(prometheus.HistogramOpts{Name: "quorill_log_fsync_duration_seconds", Buckets: buckets,
			Help: "Time to write and sync a change to the Raft log."}),
	}
}

// ObserveSync is for cluster.Config.OnSync.
func (s *Server) ObserveSync(took time.Duration) { s.timings.syncs.Observe(took.Seconds()) }

// observe notes the time that the first n commands of a run took together.
func (c *conn) observe(r *run, n int, began time.Time) {
	took := time.Since(began)
	var histogram prometheus.Observer
	for i, spec := range r.specs[:n] {
		if i == 0 || spec != r.specs[i-1] {
			histogram = c.server.timings.commands.WithLabelValues(spec.Name)
		}
		histogram.Observe(took.Seconds())
	}
	if n > 0 && took >= c.server.config.SlowlogThreshold {
		c.noteSlow(r, took)
	}
}

func (s *Server) registry() *prometheus.Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(s.timings.commands, s.timings.syncs, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, n *atomic.Int64) {
		r.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(n.Load()) }))
	}
	counter("quorill_commands_total", "Commands received.", &s.commandsRun)
	counter("quorill_commands_failed_total", "Commands answered CLUSTERDOWN or UNKNOWN.", &s.failed)
	counter("quorill_clients_rejected_total", "Connections refused for the limit on clients.", &s.rejected)
	counter("quorill_subscribers_dropped_total", "Subscribers closed rather than left with a gap.", &s.dropped)
	r.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "quorill_clients", Help: "Open connections."}, func() float64 { return float64(len(s.clients())) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "quorill_clients_blocked", Help: "Clients in BLOCK."}, func() float64 { return float64(s.blocked.Load()) }))
	return r
}

func (s *Server) serveHTTP() (stop func()) {
	return web.Serve(s.httpListener, web.Config{
		Node: s.node, Users: s.users, Commands: s.commands.Table, Metrics: s.registry(), TLS: s.tlsConfig(), Hosts: s.config.HTTPHosts, Log: s.config.Log,
	})
}
