package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"quorill/cmd/quorill/load"
	"quorill/internal/client"
	"quorill/internal/ports"
	"quorill/internal/rig"
)

const configFile = "server.conf"

// withPeers runs three processes of another server until use returns. Each has a
// directory with its configFile, and a port with the next one.
func withPeers(ctx context.Context, command func(i int, dir string, ports []int) (args []string, config string), use func(ports []int) error) error {
	scratch, err := os.MkdirTemp("", "quorill-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	var pool ports.Pool
	defer pool.Close()
	reserved := make([]int, 3)
	for i := range reserved {
		if reserved[i], err = pool.Reserve(1); err != nil {
			return err
		}
	}
	for i := range reserved {
		dir := filepath.Join(scratch, fmt.Sprint(i))
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		args, config := command(i, dir, reserved)
		if err := os.WriteFile(filepath.Join(dir, configFile), []byte(config), 0o600); err != nil {
			return err
		}
		process := exec.CommandContext(ctx, args[0], args[1:]...)
		if err := process.Start(); err != nil {
			return err
		}
		defer func() { _, _ = process.Process.Kill(), process.Wait() }()
	}
	return use(reserved)
}

// redis is a master with two replicas. Unless durable, it writes nothing to disk.
func redis(name, server string, durable bool) contender {
	command := func(i int, dir string, reserved []int) (args []string, config string) {
		config = fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nsave \"\"\nrepl-diskless-sync-delay 0\n", reserved[i], dir)
		if durable {
			config += "appendonly yes\nappendfsync always\n"
		}
		if i > 0 {
			config += fmt.Sprintln("replicaof 127.0.0.1", reserved[0])
		}
		return []string{server, filepath.Join(dir, configFile)}, config
	}
	return contender{name, func(ctx context.Context, use func(measure) error) error {
		return withPeers(ctx, command, func(reserved []int) error {
			target := load.Target{Addr: ports.Addr(reserved[0]), WaitAOF: durable}
			settled := func(port int, want string) bool {
				info, _ := client.Ask(ctx, ports.Addr(port), time.Second, "INFO")
				return strings.Contains(info.Text, want) && info.InfoField("aof_rewrite_in_progress") == "0" && info.InfoField("aof_rewrite_scheduled") == "0"
			}
			if !rig.Await(ctx, patience, func() bool {
				return settled(reserved[1], "master_link_status:up") && settled(reserved[2], "master_link_status:up") && settled(reserved[0], "connected_slaves:2")
			}) {
				return errors.New("its replicas did not connect")
			}
			rig.Sleep(ctx, 2*time.Second) // a master sends a new replica nothing until its first periodic answer
			return use(func(p load.Plan) (load.Result, error) { return target.Run(ctx, p) })
		})
	}}
}
