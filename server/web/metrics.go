package web

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"quorill/cluster"
	"quorill/cluster/member"
	"quorill/cluster/vitals"
	"quorill/server/acl"
	"quorill/server/web/catalog"
)

const maxGroupsWithSeries = 1000

// A scrape is the metrics that are read afresh for each request. It is a prometheus.Collector.
type scrape struct {
	metrics []prometheus.Metric
	// descriptions has one for each name, since making it costs more than making a metric.
	descriptions map[string]*prometheus.Desc
}

func (*scrape) Describe(chan<- *prometheus.Desc) {}

func (sc *scrape) Collect(to chan<- prometheus.Metric) {
	for _, m := range sc.metrics {
		to <- m
	}
}

// A label is one label of a metric.
type label struct{ name, value string }

func (sc *scrape) add(kind prometheus.ValueType, name, help string, value float64, labels []label) {
	names, values := make([]string, len(labels)), make([]string, len(labels))
	for i, l := range labels {
		names[i], values[i] = l.name, l.value
	}
	if sc.descriptions[name] == nil {
		sc.descriptions[name] = prometheus.NewDesc("quorill_"+name, help, names, nil)
	}
	sc.metrics = append(sc.metrics, prometheus.MustNewConstMetric(sc.descriptions[name], kind, value, values...))
}

func (sc *scrape) gauge(name, help string, value float64, labels ...label) {
	sc.add(prometheus.GaugeValue, name, help, value, labels)
}

func (sc *scrape) counter(name, help string, value float64, labels ...label) {
	sc.add(prometheus.CounterValue, name, help, value, labels)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// metrics serves /metrics. It has the queues that the user may ask about.
func (s *site) metrics(w http.ResponseWriter, r *http.Request, u *acl.User) {
	sc := &scrape{descriptions: map[string]*prometheus.Desc{}}
	health := s.Node.Health
	sc.addNode(health.Report(), health.Health())
	nodes := health.Vitals()
	sc.addVitals(nodes, health.Service())
	// If this node's disk hangs, reading the queues could hang too, and the scrape would then say nothing.
	queues := catalog.Survey{IsPartial: true}
	if !nodes[0].Vitals.Hung() {
		_, err := s.state.Read(r.Context(), u, func(reader catalog.Reader) error {
			queues = reader.Survey(catalog.Filter{MaxGroups: maxGroupsWithSeries})
			return nil
		})
		if err != nil {
			http.Error(w, "The node is stopping.", http.StatusServiceUnavailable)
			return
		}
	}
	sc.gauge("stream_metrics_partial", "1 if some streams, groups, lists or job queues are left out, to bound the series.",
		oneIf(queues.IsPartial))
	sc.addStreams(queues.Streams)
	sc.addLists(queues.Lists)
	sc.addJobQueues(queues.JobQueues)
	own := prometheus.NewRegistry()
	own.MustRegister(sc)
	promhttp.HandlerFor(prometheus.Gatherers{s.Metrics, own}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (sc *scrape) addNode(r member.Report, h cluster.Health) {
	sc.gauge("raft_leader", "1 if this node leads.", oneIf(r.Role == "leader"))
	sc.gauge("raft_has_leader", "1 if this node knows a leader.", oneIf(r.Leader != ""))
	sc.gauge("raft_term", "The Raft term, which each election raises.", float64(r.Term))
	sc.gauge("raft_voters", "Members that vote.", float64(h.Voters))
	sc.gauge("raft_last_index", "The end of this node's log.", float64(r.LastIndex))
	sc.gauge("raft_commit_index", "The last log entry known to be committed.", float64(r.CommitIndex))
	sc.gauge("raft_applied_index", "The last log entry applied.", float64(r.AppliedIndex))
	sc.gauge("raft_snapshot_index", "The last log entry in the snapshot.", float64(r.SnapshotIndex))
	sc.gauge("behaviour_version", "The behaviour version in force.", float64(h.Behaviour))
	for peer, behind := range h.Behind {
		sc.gauge("raft_follower_lag_entries", "Log entries that a follower has yet to store. Only the leader has it.",
			float64(behind), label{"peer", peer})
	}
	sc.gauge("log_bytes", "The size of the Raft log's entries.", float64(h.LogBytes))
	sc.gauge("state_bytes", "The size of the state's files.", float64(h.StateBytes))
	sc.gauge("disk_free_bytes", "Free space on the data directory's disk.", float64(h.FreeBytes))
	sc.gauge("disk_total_bytes", "The size of that disk.", float64(h.TotalBytes))
	sc.gauge("disk_short", "1 if it is so full that the cluster refuses new data.", oneIf(r.DiskShort))
}

func (sc *scrape) addVitals(nodes []vitals.Reading, service vitals.Service) {
	sc.gauge("serving", "1 if this node knows a leader, and that leader is not stuck.", oneIf(service.Stopped == ""))
	sc.gauge("raft_commit_stalled_seconds", "How long writes have waited on the leader while none completed.",
		service.Stalled.Seconds())
	listed := map[string]bool{} // a member and its replacement share a name
	for _, node := range nodes {
		name, v := node.ID.Name(), node.Vitals
		if v.Measured && !listed[name] {
			listed[name] = true
			sc.gauge("log_fsync_pending_seconds", "The age of a sync of a member's log that has not returned.",
				v.PendingSync.Seconds(), label{"member", name})
			sc.gauge("member_slow", "1 if a member's disk hangs, or it is much slower than another.",
				oneIf(v.Problem() != ""), label{"member", name})
		}
	}
}

func (sc *scrape) addLists(lists []catalog.List) {
	for _, l := range lists {
		sc.gauge("list_length", "Elements in a list. An empty list does not exist, and so has no series.", float64(l.Length),
			label{"db", strconv.Itoa(l.DB)}, label{"list", l.Key.Text})
	}
}

func (sc *scrape) addJobQueues(queues []catalog.JobQueue) {
	for _, q := range queues {
		for _, state := range []catalog.JobState{catalog.Waiting, catalog.Active, catalog.Delayed, catalog.Failed} {
			if count, isKept := q.Count(state); isKept {
				sc.gauge("job_queue_jobs", "Jobs of a framework's queue in one state. With no queue, those of all its queues.",
					float64(count), label{"db", strconv.Itoa(q.DB)}, label{"framework", q.Framework},
					label{"prefix", q.Prefix.Text}, label{"queue", q.Name.Text}, label{"state", string(state)})
			}
		}
	}
}

func (sc *scrape) addStreams(streams []catalog.Stream) {
	for _, q := range streams {
		labels := []label{{"db", strconv.Itoa(q.DB)}, {"stream", q.Key.Text}}
		sc.gauge("stream_entries", "Entries in a stream.", float64(q.Length), labels...)
		sc.gauge("stream_bytes", "Their logical size.", float64(q.Bytes), labels...)
		sc.gauge("stream_delayed_entries", "Entries that are not yet appended.", float64(q.Delayed), labels...)
		sc.counter("stream_added_total", "Entries ever appended.", float64(q.Added), labels...)
		sc.gauge("stream_full", "1 if retention's limits make it refuse entries.", oneIf(q.IsFull), labels...)
		sc.counter("stream_dropped_total", "Entries that WHEN-FULL DROP removed before every group was done with them.",
			float64(q.Dropped), labels...)
		for _, g := range q.Groups {
			labels := []label{{"db", strconv.Itoa(q.DB)}, {"stream", q.Key.Text}, {"group", g.Name.Text}}
			sc.gauge("group_lag", "Entries yet to be delivered.", float64(g.Lag), labels...)
			sc.gauge("group_held_back", "Entries of the lag that wait for another, by ORDER-BY or PRIORITY-BY.",
				float64(g.HeldBack), labels...)
			sc.gauge("group_paused", "1 if the group is paused.", oneIf(g.IsPaused), labels...)
			sc.gauge("group_dead_letters_waiting", "Entries in the group's dead-letter stream.",
				float64(g.DeadWaiting), labels...)
			sc.gauge("group_pending", "Entries delivered and not acked.", float64(g.Pending), labels...)
			sc.gauge("group_consumers", "Consumers in a group.", float64(g.Consumers), labels...)
			sc.gauge("group_oldest_unacked_age_seconds", "The age of the oldest entry not yet acked, by its ID.",
				float64(g.OldestMillis)/1000, labels...)
			sc.gauge("group_stuck", "1 if a dead letter cannot be made; Q.INFO says why.",
				oneIf(g.Problem != ""), labels...)
			sc.counter("group_acked_total", "Entries acked, or read with NOACK.", float64(g.Acked), labels...)
			sc.counter("group_redeliveries_total", "Deliveries after the first, under a policy.",
				float64(g.Redeliveries), labels...)
			sc.counter("group_dead_letters_total", "Dead letters made.", float64(g.DeadLetters), labels...)
		}
	}
}
