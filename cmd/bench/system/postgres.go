package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"quorill/cmd/quorill/load"
	"quorill/internal/ports"
)

// nobody is the user and the group that run PostgreSQL in place of root, which it refuses.
const nobody = 65534

// postgresSettings keep the data in memory and checkpoints rare, as its manual advises for heavy writing. A commit
// waits for the fsyncs of the primary and the standby.
var postgresSettings = []string{
	"listen_addresses=127.0.0.1", "unix_socket_directories=", "shared_buffers=512MB", "max_wal_size=4GB",
	"max_connections=200", "synchronous_commit=on", "synchronous_standby_names=*",
}

// PostgreSQL is a primary with a synchronous standby. It has no queue of its own, and is used only through its URL.
type PostgreSQL struct{}

type postgresPair struct{ *servers }

// With implements System.
func (PostgreSQL) With(ctx context.Context, o Options, use func(Running) error) error {
	if o.Delay > 0 {
		return errNoDelay
	}
	return withServers(ctx, o, "postgres", 2, func(ctx context.Context, s *servers) error {
		p := postgresPair{s}
		if err := p.startNodes(ctx); err != nil {
			return err
		}
		return use(p)
	})
}

func (p postgresPair) startNodes(ctx context.Context) error {
	if os.Geteuid() == 0 {
		if err := os.Chown(p.scratch, nobody, nobody); err != nil {
			return err
		}
	}
	_, err := p.output(ctx, "initdb", "--pgdata", p.dir(0), "--username", "bench", "--auth", "trust",
		"--no-locale", "--encoding", "UTF8", "--no-sync")
	if err != nil {
		return err
	}
	if err := p.startServer(ctx, 0); err != nil {
		return err
	}
	err = retry(ctx, func() error {
		_, err := p.output(ctx, "pg_basebackup", "--dbname", p.URL(), "--pgdata", p.dir(1), "--write-recovery-conf",
			"--checkpoint", "fast", "--no-sync")
		return err
	})
	if err != nil {
		return err
	}
	if err := p.startServer(ctx, 1); err != nil {
		return err
	}
	return retry(ctx, func() error {
		state, err := p.output(ctx, "psql", "--no-psqlrc", "-tAc", "SELECT sync_state FROM pg_stat_replication", p.URL())
		if err == nil && state != "sync" {
			return fmt.Errorf("the standby's state is %q", state)
		}
		return err
	})
}

func (p postgresPair) startServer(ctx context.Context, node int) error {
	args := []string{"-D", p.dir(node), "-p", fmt.Sprint(p.ports[node])}
	for _, setting := range postgresSettings {
		args = append(args, "-c", setting)
	}
	cmd := p.unprivileged(ctx, "postgres", args...)
	// SIGKILL would leave its children and its shared memory behind.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	return p.startNode(cmd)
}

func (p postgresPair) unprivileged(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := p.command(ctx, program, args...)
	cmd.Env = []string{"HOME=" + p.scratch}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// output runs one of PostgreSQL's tools.
func (p postgresPair) output(ctx context.Context, program string, args ...string) (string, error) {
	out, err := p.unprivileged(ctx, program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

func (p postgresPair) URL() string { return "postgres://bench@" + ports.Addr(p.ports[0]) + "/postgres" }

func (postgresPair) Run(context.Context, Job) (load.Result, error) {
	return load.Result{}, errors.ErrUnsupported
}

func (p postgresPair) Clear(ctx context.Context) error {
	_, err := p.output(ctx, "psql", "--no-psqlrc", "-c", "DROP SCHEMA IF EXISTS bullmq CASCADE", p.URL())
	return err
}
