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

// redis is a master with two replicas. Unless durable, it writes nothing to disk.
func redis(name, server string, durable bool) contender {
	command := func(i int, dir string, reserved []int) (args []string, config string) {
		config = fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nsave \"\"\nrepl-diskless-sync-delay 0\n",
			reserved[i], dir)
		if durable {
			config += "appendonly yes\nappendfsync always\n"
		}
		if i > 0 {
			config += fmt.Sprintln("replicaof 127.0.0.1", reserved[0])
		}
		return []string{server, filepath.Join(dir, configFile)}, config
	}
	return contender{name, func(ctx context.Context, use func(runPlanFunc) error) error {
		return withServers(ctx, command, func(reserved []int) error {
			target := load.Target{Addr: ports.Addr(reserved[0]), WaitAOF: durable}
			settled := func(port int, want string) bool {
				info, _ := client.Ask(ctx, ports.Addr(port), time.Second, "INFO")
				return strings.Contains(info.Text, want) && info.InfoField("aof_rewrite_in_progress") == "0" &&
					info.InfoField("aof_rewrite_scheduled") == "0"
			}
			connected := func() bool {
				return settled(reserved[1], "master_link_status:up") &&
					settled(reserved[2], "master_link_status:up") && settled(reserved[0], "connected_slaves:2")
			}
			if !rig.Await(ctx, timeout, connected) {
				return errors.New("its replicas did not connect")
			}
			rig.Sleep(ctx, 2*time.Second) // A master sends a new replica nothing until its first periodic answer.
			return use(func(p load.Plan) (load.Result, error) { return target.Run(ctx, p) })
		})
	}}
}
