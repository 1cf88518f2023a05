package server

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"quorill/fsm/command"
)

// stats counts what this node's clients do, for INFO, SLOWLOG and /metrics. Any goroutine may use it.
type stats struct {
	acceptedConnections atomic.Int64
	rejectedConnections atomic.Int64
	commandsReceived    atomic.Int64
	commandsFailed      atomic.Int64
	blockedClients      atomic.Int64
	subscribedClients   atomic.Int64
	droppedSubscribers  atomic.Int64
	// dropLogLimit keeps the log short when many subscribers are dropped together.
	dropLogLimit oncePerSecond
	// httpLogLimit does so for HTTP requests to a port for clients, which take no login.
	httpLogLimit oncePerSecond

	commandSeconds *prometheus.HistogramVec
	syncSeconds    prometheus.Histogram
	slowlog        slowlog
}

func newStats(slowlogThreshold time.Duration, commands *command.Table) *stats {
	buckets := []float64{.0002, .0005, .001, .002, .005, .01, .02, .05, .1, .2, .5, 1, 2, 5}
	return &stats{
		commandSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "quorill_command_duration_seconds",
			Help:    "Time from handing a command to the cluster until its outcome, without time in BLOCK.",
			Buckets: buckets,
		}, []string{"command"}),
		syncSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "quorill_log_fsync_duration_seconds",
			Help:    "Time to write and sync a change to the Raft log.",
			Buckets: buckets,
		}),
		slowlog: slowlog{threshold: slowlogThreshold, commands: commands},
	}
}

// observeCommands records that each of the commands took this long.
func (s *stats) observeCommands(specs []*command.Spec, took time.Duration) {
	var histogram prometheus.Observer
	for i, spec := range specs {
		// A pipeline tends to repeat one command, and finding a histogram costs more than using it.
		if i == 0 || spec != specs[i-1] {
			histogram = s.commandSeconds.WithLabelValues(spec.Name)
		}
		histogram.Observe(took.Seconds())
	}
}

// prometheusRegistry returns the metrics of the server and of the process.
func (s *stats) prometheusRegistry(countClients func() int) *prometheus.Registry {
	counter := func(name, help string, n *atomic.Int64) prometheus.Collector {
		options := prometheus.CounterOpts{Name: name, Help: help}
		return prometheus.NewCounterFunc(options, func() float64 { return float64(n.Load()) })
	}
	gauge := func(name, help string, read func() int64) prometheus.Collector {
		options := prometheus.GaugeOpts{Name: name, Help: help}
		return prometheus.NewGaugeFunc(options, func() float64 { return float64(read()) })
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		s.commandSeconds,
		s.syncSeconds,
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		counter("quorill_commands_total", "Commands received.", &s.commandsReceived),
		counter("quorill_commands_failed_total", "Commands answered CLUSTERDOWN or UNKNOWN.", &s.commandsFailed),
		counter("quorill_clients_rejected_total", "Connections refused for the limit on clients.",
			&s.rejectedConnections),
		counter("quorill_subscribers_dropped_total", "Subscribers closed rather than left with a gap.",
			&s.droppedSubscribers),
		gauge("quorill_clients", "Open connections.", func() int64 { return int64(countClients()) }),
		gauge("quorill_clients_blocked", "Clients in BLOCK.", s.blockedClients.Load),
	)
	return registry
}

// A oncePerSecond allows one event in each second of the wall clock.
type oncePerSecond struct{ lastUnixSeconds atomic.Int64 }

func (o *oncePerSecond) allow() bool {
	now := time.Now().Unix()
	return o.lastUnixSeconds.Swap(now) != now
}
