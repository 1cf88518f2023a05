package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"quorill/cluster/pubsub"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/script"
	"quorill/server/sentinel"
)

// confirmTimeout is how long one INFO waits, in all, for the leader to confirm this node's state.
// After that it leaves out the counts of keys and scripts, because they could be stale.
const confirmTimeout = 500 * time.Millisecond

// A stateReader shows this node's copy of the state.
type stateReader struct {
	// catchUp reports whether the leader has confirmed, by the end of ctx, that the copy is current.
	catchUp func(ctx context.Context) bool
	inspect func(look func(fsm.View) error) error
}

// A field is one line of INFO, or one setting of CONFIG GET.
type field struct{ name, value string }

func number[T ~int | ~int64 | ~uint64](name string, n T) field { return field{name, fmt.Sprint(n)} }

func boolean(name string, set bool) field {
	if set {
		return field{name, "1"}
	}
	return field{name, "0"}
}

// An infoReport gathers the text of INFO. It works with or without a leader.
type infoReport struct {
	ctx       context.Context
	version   string
	runID     string
	startedAt time.Time
	port      *port

	clients       *clientRegistry
	stats         *stats
	sampler       *sampler
	sentinel      *sentinel.Sentinel
	health        health
	keyCounts     keyCounter
	state         stateReader
	subscriptions subscriptionCounts
}

func newInfoReport(s *Server, p *port, sampler *sampler) *infoReport {
	return &infoReport{
		ctx:           s.ctx,
		version:       s.config.Version,
		runID:         s.runID,
		startedAt:     s.startedAt,
		port:          p,
		clients:       s.clients,
		stats:         s.stats,
		sampler:       sampler,
		sentinel:      s.sentinel,
		health:        s.backend.health,
		keyCounts:     s.backend.keyCounts,
		state:         stateReader{catchUp: s.backend.web.Replica.CatchUp, inspect: s.backend.web.Replica.Inspect},
		subscriptions: p.pubsub.counts,
	}
}

type infoSection struct {
	title  string
	fields func() []field
	// onlyByName keeps a section out of a plain INFO, and of INFO ALL.
	onlyByName bool
}

// sections returns all that INFO can show. ctx limits their waits for the leader.
func (r *infoReport) sections(ctx context.Context) []infoSection {
	if r.port.isSentinel() {
		return []infoSection{
			{title: "Server", fields: r.serverFields},
			{title: "Clients", fields: r.clientsFields},
			{title: "Stats", fields: r.statsFields},
			{title: "CPU", fields: cpuFields},
			{title: "Sentinel", fields: r.sentinelFields},
		}
	}
	return []infoSection{
		{title: "Server", fields: r.serverFields},
		{title: "Clients", fields: r.clientsFields},
		{title: "Memory", fields: func() []field { return append(r.memoryFields(), r.scriptFields(ctx)...) }},
		{title: "Persistence", fields: persistenceFields},
		{title: "Stats", fields: r.statsFields},
		{title: "Replication", fields: r.replicationFields},
		{title: "CPU", fields: cpuFields},
		// Tools take a server that shows this section unasked for a Sentinel that holds no data.
		{title: "Sentinel", fields: r.sentinelFields, onlyByName: true},
		{title: "Cluster", fields: clusterFields},
		{title: "Raft", fields: r.raftFields},
		{title: "Keyspace", fields: func() []field { return r.keyspaceFields(ctx) }},
	}
}

// text returns the named sections, or the usual ones if there are no names.
func (r *infoReport) text(names [][]byte) string {
	isNamed := func(title string) bool {
		return slices.ContainsFunc(names, func(name []byte) bool { return command.Is(name, title) })
	}
	wantsAll := len(names) == 0 || isNamed("all") || isNamed("default") || isNamed("everything")
	ctx, cancel := context.WithTimeout(r.ctx, confirmTimeout)
	defer cancel()
	var texts []string
	for _, section := range r.sections(ctx) {
		if isNamed(section.title) || wantsAll && !section.onlyByName {
			texts = append(texts, section.text())
		}
	}
	return strings.Join(texts, "\r\n")
}

func (s infoSection) text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\r\n", s.title)
	for _, f := range s.fields() {
		fmt.Fprintf(&text, "%s:%s\r\n", f.name, f.value)
	}
	return text.String()
}

func (r *infoReport) serverFields() []field {
	_, tcpPort, _ := net.SplitHostPort(r.port.listener.Addr().String())
	uptimeSeconds := int64(time.Since(r.startedAt) / time.Second)
	return []field{
		{"redis_version", command.RedisVersion},
		{"quorill_version", r.version},
		{"redis_mode", r.port.redisMode()},
		{"os", runtime.GOOS + " " + runtime.GOARCH},
		number("arch_bits", strconv.IntSize),
		number("process_id", os.Getpid()),
		{"run_id", r.runID},
		{"tcp_port", tcpPort},
		number("server_time_usec", time.Now().UnixMicro()),
		number("uptime_in_seconds", uptimeSeconds),
		number("uptime_in_days", uptimeSeconds/(24*60*60)),
	}
}

func (r *infoReport) clientsFields() []field {
	return []field{
		number("connected_clients", r.clients.count()),
		number("maxclients", r.clients.maxClients),
		number("blocked_clients", r.stats.blockedClients.Load()),
		number("pubsub_clients", r.stats.subscribedClients.Load()),
	}
}

func persistenceFields() []field {
	return []field{boolean("loading", false), boolean("async_loading", false), boolean("aof_enabled", true)}
}

func (r *infoReport) statsFields() []field {
	return []field{
		number("total_connections_received", r.stats.acceptedConnections.Load()),
		number("total_commands_processed", r.stats.commandsReceived.Load()),
		number("instantaneous_ops_per_sec", r.sampler.commandsPerSecond.Load()),
		number("rejected_connections", r.stats.rejectedConnections.Load()),
		number("evicted_keys", 0),
		number("pubsub_channels", r.subscriptions.Topics(pubsub.Channel)),
		number("pubsub_patterns", r.subscriptions.Topics(pubsub.Pattern)),
		number("pubsubshard_channels", r.subscriptions.Topics(pubsub.ShardChannel)),
		number("pubsub_dropped_clients", r.stats.droppedSubscribers.Load()),
	}
}

func (r *infoReport) replicationFields() []field {
	return []field{
		{"role", "master"}, // every node takes writes, which is what clients mean by a master
		number("connected_slaves", 0),
		number("master_repl_offset", r.health.Report().AppliedIndex),
	}
}

func (r *infoReport) sentinelFields() []field {
	fields := []field{number("sentinel_masters", 1)}
	if r.port.isSentinel() {
		// These are the values of a real Sentinel that is in good order.
		fields = append(fields,
			number("sentinel_tilt", 0),
			number("sentinel_tilt_since_seconds", -1),
			number("sentinel_total_tilt", 0),
			number("sentinel_running_scripts", 0),
			number("sentinel_scripts_queue_length", 0),
			number("sentinel_simulate_failure_flags", 0))
	}
	return append(fields, field{"master0", r.sentinel.MasterSummary(r.port.kind)})
}

func clusterFields() []field { return []field{boolean("cluster_enabled", false)} }

func (r *infoReport) raftFields() []field {
	nodes := r.health.Vitals()
	service := r.health.Service()
	var hung, slow []string
	for _, node := range nodes {
		switch {
		case node.Vitals.Hung():
			hung = append(hung, node.ID.Name())
		case node.Vitals.Slow != "":
			slow = append(slow, node.ID.Name())
		}
	}
	self := nodes[0]
	return []field{
		{"raft_role", self.Role},
		{"raft_node_id", self.ID.Name()},
		{"raft_leader_id", self.Leader.Name()},
		{"raft_cluster_id", self.Cluster},
		number("raft_term", self.Term),
		number("raft_first_index", self.FirstIndex),
		number("raft_last_index", self.LastIndex),
		number("raft_commit_index", self.CommitIndex),
		number("raft_applied_index", self.AppliedIndex),
		number("raft_snapshot_index", self.SnapshotIndex),
		boolean("raft_disk_short", self.DiskShort),
		boolean("raft_serving", service.Stopped == ""),
		number("raft_commit_stalled_ms", service.Stalled.Milliseconds()),
		number("raft_sync_pending_ms", self.Vitals.PendingSync.Milliseconds()),
		{"raft_hung_nodes", strings.Join(hung, " ")},
		{"raft_slow_nodes", strings.Join(slow, " ")},
	}
}

func (r *infoReport) scriptFields(ctx context.Context) []field {
	if !r.state.catchUp(ctx) {
		return nil
	}
	var scripts int64
	err := r.state.inspect(func(view fsm.View) error {
		scripts, _ = script.Count(view.Read())
		return nil
	})
	if err != nil {
		return nil
	}
	return []field{number("number_of_cached_scripts", scripts)}
}

func (r *infoReport) keyspaceFields(ctx context.Context) (fields []field) {
	for db, counts := range r.keyCounts.KeyCounts(ctx) {
		if counts.Keys > 0 {
			value := fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0,subexpiry=0", counts.Keys, counts.Expiring)
			fields = append(fields, field{fmt.Sprint("db", db), value})
		}
	}
	return fields
}
