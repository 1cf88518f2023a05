package server

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"

	"quorill/fsm/command"
	"quorill/fsm/glob"
)

// keyspacePatience is how long INFO waits for the leader to confirm the key
// counts, which it leaves out rather than give stale.
const keyspacePatience = 500 * time.Millisecond

type field struct{ name, value string }

func number[T ~int | ~int64 | ~uint64](name string, n T) field { return field{name, fmt.Sprint(n)} }

func boolean(name string, set bool) field {
	if set {
		return field{name, "1"}
	}
	return field{name, "0"}
}

func fixed(fields ...field) func(*Server) []field { return func(*Server) []field { return fields } }

func (c *conn) info(args [][]byte) error {
	asked := func(names ...string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool {
			return slices.ContainsFunc(names, func(name string) bool { return command.Is(arg, name) })
		})
	}
	var sections []string
	for _, section := range []struct {
		title  string
		fields func(*Server) []field
	}{
		{"Server", (*Server).serverInfo},
		{"Clients", (*Server).clientsInfo},
		{"Memory", (*Server).memoryInfo},
		{"Persistence", fixed(boolean("loading", false), boolean("async_loading", false), boolean("aof_enabled", true))},
		{"Stats", (*Server).statsInfo},
		{"Replication", (*Server).replicationInfo},
		{"Sentinel", (*Server).sentinelInfo},
		{"Cluster", fixed(boolean("cluster_enabled", false))},
		{"Raft", (*Server).raftInfo},
		{"Keyspace", (*Server).keyspaceInfo},
	} {
		// Tools take a server that volunteers a Sentinel section for one that holds no data.
		if asked(section.title) || section.title != "Sentinel" && (len(args) == 1 || asked("all", "default", "everything")) {
			var text strings.Builder
			fmt.Fprintf(&text, "# %s\r\n", section.title)
			for _, f := range section.fields(c.server) {
				fmt.Fprintf(&text, "%s:%s\r\n", f.name, f.value)
			}
			sections = append(sections, text.String())
		}
	}
	c.out.Text(strings.Join(sections, "\r\n"))
	return nil
}

func (s *Server) hostAndPort() (host, port string) {
	host, port, _ = net.SplitHostPort(s.Addr().String())
	return host, port
}

func (s *Server) serverInfo() []field {
	_, port := s.hostAndPort()
	uptimeSeconds := int64(time.Since(s.started) / time.Second)
	return []field{
		{"redis_version", redisVersion}, {"quorill_version", s.config.Version}, {"redis_mode", "standalone"},
		{"os", runtime.GOOS + " " + runtime.GOARCH}, number("arch_bits", strconv.IntSize),
		number("process_id", os.Getpid()), {"run_id", s.runID}, {"tcp_port", port},
		number("server_time_usec", time.Now().UnixMicro()),
		number("uptime_in_seconds", uptimeSeconds), number("uptime_in_days", uptimeSeconds/(24*60*60)),
	}
}

func (s *Server) clientsInfo() []field {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []field{
		number("connected_clients", len(s.conns)), number("maxclients", s.config.MaxClients),
		number("blocked_clients", s.blocked.Load()),
	}
}

func (s *Server) memoryInfo() []field {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	return []field{number("used_memory", heap[0].Value.Uint64()), number("maxmemory", 0), {"maxmemory_policy", "noeviction"}}
}

func (s *Server) statsInfo() []field {
	channels, patterns := s.node.Subscriptions.Topics()
	return []field{
		number("total_connections_received", s.accepted.Load()), number("total_commands_processed", s.commandsRun.Load()),
		number("rejected_connections", s.rejected.Load()), number("evicted_keys", 0),
		number("pubsub_channels", channels), number("pubsub_patterns", patterns), number("pubsub_dropped_clients", s.dropped.Load()),
	}
}

func (s *Server) raftInfo() []field {
	nodes, service := s.node.Admin.Vitals(), s.node.Admin.Service()
	r := nodes[0]
	var hung, slow []string
	for _, node := range nodes {
		if node.Vitals.Hung() {
			hung = append(hung, node.ID.Name())
		} else if node.Vitals.Slow != "" {
			slow = append(slow, node.ID.Name())
		}
	}
	return []field{
		{"raft_role", r.Role}, {"raft_node_id", r.ID.Name()}, {"raft_leader_id", r.Leader.Name()},
		{"raft_cluster_id", r.Cluster}, number("raft_term", r.Term),
		number("raft_first_index", r.FirstIndex), number("raft_last_index", r.LastIndex),
		number("raft_commit_index", r.CommitIndex), number("raft_applied_index", r.AppliedIndex),
		number("raft_snapshot_index", r.SnapshotIndex), boolean("raft_disk_short", r.DiskShort),
		boolean("raft_serving", service.Stopped == ""), number("raft_commit_stalled_ms", service.Stalled.Milliseconds()),
		number("raft_sync_pending_ms", r.Vitals.PendingSync.Milliseconds()),
		{"raft_hung_nodes", strings.Join(hung, " ")}, {"raft_slow_nodes", strings.Join(slow, " ")},
	}
}

func (s *Server) keyspaceInfo() (fields []field) {
	ctx, cancel := context.WithTimeout(s.ctx, keyspacePatience)
	defer cancel()
	for db, counts := range s.node.Replica.KeyCounts(ctx) {
		if counts.Keys > 0 {
			fields = append(fields, field{fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0,subexpiry=0", counts.Keys, counts.Expiring)})
		}
	}
	return fields
}

func (c *conn) configGet(args [][]byte) error {
	config := c.server.config
	host, port := c.server.hostAndPort()
	settings := slices.DeleteFunc([]field{
		{"appendfsync", "always"}, {"appendonly", "yes"}, {"bind", host}, {"cluster-enabled", "no"},
		number("databases", command.Databases), number("maxclients", config.MaxClients), number("maxmemory", 0),
		{"maxmemory-policy", "noeviction"}, {"notify-keyspace-events", ""}, {"port", port},
		number("proto-max-bulk-len", config.MaxRequestBytes), {"save", ""}, number("timeout", 0),
		number("slowlog-log-slower-than", config.SlowlogThreshold.Microseconds()), number("slowlog-max-len", slowlogEntries),
	}, func(setting field) bool {
		return !slices.ContainsFunc(args[2:], func(pattern []byte) bool { return glob.Match(bytes.ToLower(pattern), []byte(setting.name)) })
	})
	c.out.Map(len(settings))
	for _, setting := range settings {
		// Redis repeats a name that is no pattern as it was typed.
		if at := slices.IndexFunc(args[2:], func(arg []byte) bool { return command.Is(arg, setting.name) }); at >= 0 {
			setting.name = string(args[2+at])
		}
		c.out.Field(setting.name).String(setting.value)
	}
	return nil
}
