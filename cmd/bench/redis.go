package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"quorill/cmd/quorill/load"
	"quorill/internal/client"
	"quorill/internal/ports"
	"quorill/internal/rig"
)

// A redisSetup says how to run Redis.
type redisSetup struct {
	// server is the path of redis-server.
	server   string
	replicas int
	// durable has each server fsync its writes. Otherwise it writes nothing to disk.
	durable bool
}

// redis is a master with two replicas.
func redis(name, server string, durable bool) contender {
	setup := redisSetup{server: server, replicas: 2, durable: durable}
	return contender{name, func(ctx context.Context, use func(runPlanFunc) error) error {
		return setup.with(ctx, func(target load.Target) error {
			return use(func(p load.Plan) (load.Result, error) { return target.Run(ctx, p) })
		})
	}}
}

// with runs a master and its replicas until use returns.
func (s redisSetup) with(ctx context.Context, use func(master load.Target) error) error {
	return withServers(ctx, 1+s.replicas, s.command, func(reserved []int) error {
		settled := func(port int, want string) bool {
			info, _ := client.Ask(ctx, ports.Addr(port), time.Second, "INFO")
			return strings.Contains(info.Text, want) && info.InfoField("aof_rewrite_in_progress") == "0" &&
				info.InfoField("aof_rewrite_scheduled") == "0"
		}
		isReady := func() bool {
			for _, port := range reserved[1:] {
				if !settled(port, "master_link_status:up") {
					return false
				}
			}
			return settled(reserved[0], fmt.Sprint("connected_slaves:", s.replicas))
		}
		if !rig.Await(ctx, timeout, isReady) {
			return errors.New("it did not start, or its replicas did not connect")
		}
		if s.replicas > 0 {
			rig.Sleep(ctx, 2*time.Second) // A master sends a new replica nothing until its first periodic answer.
		}
		return use(load.Target{Addr: ports.Addr(reserved[0]), WaitAOF: s.durable && s.replicas > 0})
	})
}

func (s redisSetup) command(i int, dir string, reserved []int) (args []string, config string) {
	config = fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nsave \"\"\nrepl-diskless-sync-delay 0\n", reserved[i], dir)
	if s.durable {
		config += "appendonly yes\nappendfsync always\n"
	}
	if i > 0 {
		config += fmt.Sprintln("replicaof 127.0.0.1", reserved[0])
	}
	return []string{s.server, filepath.Join(dir, configFile)}, config
}
