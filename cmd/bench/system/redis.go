package system

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"quorill/cmd/quorill/load"
	"quorill/internal/client"
	"quorill/internal/ports"
)

// A replica is never dropped for falling behind, as a full resynchronization would be charged to the load.
// Nor is a subscriber, which would fail the run.
const redisConfig = `bind 127.0.0.1
port %d
dir %q
save ""
repl-diskless-sync-delay 0
client-output-buffer-limit replica 0 0 0
client-output-buffer-limit pubsub 0 0 0
`

// Redis is one server that writes nothing to disk, or a durable master with two replicas.
type Redis struct {
	// Durable has each server fsync its writes, and each client wait for the master and one replica to do so.
	Durable bool
}

// A Master is a running Redis.
type Master struct {
	*servers
	durable bool
}

// With implements System.
func (r Redis) With(ctx context.Context, o Options, use func(Running) error) error {
	return r.WithMaster(ctx, o, func(m *Master) error { return use(m) })
}

// WithMaster is With for callers that send commands of their own.
func (r Redis) WithMaster(ctx context.Context, o Options, use func(*Master) error) error {
	nodes := 1
	if r.Durable {
		nodes = 3
	}
	return withServers(ctx, o, "redis", nodes, func(ctx context.Context, s *servers) error {
		m := &Master{s, r.Durable}
		if err := m.startNodes(ctx); err != nil {
			return err
		}
		return use(m)
	})
}

func (m *Master) startNodes(ctx context.Context) error {
	masterPort, err := m.link(m.ports[0])
	if err != nil {
		return err
	}
	for node, port := range m.ports {
		config := fmt.Sprintf(redisConfig, port, m.dir(node))
		if m.durable {
			config += "appendonly yes\nappendfsync always\n"
		}
		if node > 0 {
			config += fmt.Sprintln("replicaof 127.0.0.1", masterPort)
		}
		path, err := m.writeConfig(node, config)
		if err != nil {
			return err
		}
		if err := m.startNode(m.command(ctx, "redis-server", path)); err != nil {
			return err
		}
		if err := retry(ctx, func() error { return checkRedis(ctx, port) }); err != nil {
			return err
		}
	}
	if !m.durable {
		return nil
	}
	// A master sends a new replica nothing until its first periodic answer.
	conn, err := load.Target{Addr: m.Target().Addr}.Dial(ctx)
	if err != nil {
		return err
	}
	err = conn.Pipeline([][]string{{"SET", "ready", "1"}, {"DEL", "ready"}, {"WAITAOF", "1", "2", "0"}})
	return errors.Join(err, conn.Close())
}

// checkRedis succeeds once a server answers, has its master's data if it is a replica, and is not rewriting its log.
func checkRedis(ctx context.Context, port int) error {
	info, err := client.Ask(ctx, ports.Addr(port), time.Second, "INFO")
	if err != nil {
		return err
	}
	for _, unwanted := range []string{"master_link_status:down", "aof_rewrite_in_progress:1", "aof_rewrite_scheduled:1"} {
		if strings.Contains(info.Text, unwanted) {
			return errors.New("INFO shows " + unwanted)
		}
	}
	return nil
}

// Target returns the master. If it is durable, each batch waits for its writes to be so.
func (m *Master) Target() load.Target {
	return load.Target{Addr: ports.Addr(m.ports[0]), WaitAOF: m.durable}
}

// URL implements Addressable.
func (m *Master) URL() string { return "redis://" + m.Target().Addr }

// Run implements Running.
func (m *Master) Run(ctx context.Context, job Job) (load.Result, error) {
	return runRESP(ctx, m.Target(), job)
}

// Clear implements Running. It also rewrites each log, as Redis by itself would leave the deleted data on disk.
func (m *Master) Clear(ctx context.Context) error {
	if err := clearRESP(ctx, m.Target()); err != nil || !m.durable {
		return err
	}
	for _, port := range m.ports {
		err := retry(ctx, func() error {
			size, err := client.Ask(ctx, ports.Addr(port), Timeout, "DBSIZE")
			if err == nil && size.Int > 0 {
				return errors.New("a replica still has keys")
			}
			return errors.Join(err, checkRedis(ctx, port))
		})
		if err != nil {
			return err
		}
		if _, err := client.Ask(ctx, ports.Addr(port), Timeout, "BGREWRITEAOF"); err != nil {
			return err
		}
	}
	for _, port := range m.ports {
		if err := retry(ctx, func() error { return checkRedis(ctx, port) }); err != nil {
			return err
		}
	}
	return nil
}
