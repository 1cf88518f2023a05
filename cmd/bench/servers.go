package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"quorill/internal/ports"
)

const configFile = "server.conf"

// A serverCommand returns the command line and the configuration of server i.
type serverCommand func(i int, dir string, ports []int) (args []string, config string)

// withServers runs n processes of another server until use returns. Each gets a directory with its configFile, a port,
// and the port above that.
func withServers(ctx context.Context, n int, command serverCommand, use func(ports []int) error) error {
	scratch, err := os.MkdirTemp("", "quorill-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	var pool ports.Pool
	defer pool.Close()
	reserved := make([]int, n)
	for i := range reserved {
		reserved[i], err = pool.Reserve(1)
		if err != nil {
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
		defer func() {
			_ = process.Process.Kill()
			_ = process.Wait()
		}()
	}
	return use(reserved)
}
