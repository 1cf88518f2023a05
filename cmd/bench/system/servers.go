package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"quorill/internal/ports"
	"quorill/internal/proxy"
)

// servers holds the processes, files and ports of a system other than Quorill.
type servers struct {
	Options
	// name starts the names of the log files.
	name    string
	scratch string
	// ports holds a port for each node. The port above each is reserved too.
	ports []int
	nodes Processes

	pool    ports.Pool
	network *proxy.Network
	running sync.WaitGroup
	// abort ends the context of the processes, which stops them.
	abort context.CancelCauseFunc
}

// withServers prepares for so many nodes, and calls use, which starts them. The context that use gets ends early if a
// process exits, so that nothing waits for a server that has failed.
func withServers(ctx context.Context, o Options, name string, nodes int, use func(context.Context, *servers) error) error {
	if err := os.MkdirAll(o.Logs, 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "quorill-bench")
	if err != nil {
		return err
	}
	s := &servers{Options: o, name: name, scratch: scratch, network: proxy.New()}
	defer s.pool.Close()
	ctx, s.abort = context.WithCancelCause(ctx)
	err = s.reserve(nodes)
	if err == nil {
		err = use(ctx, s)
	}
	s.abort(nil)
	s.running.Wait()
	return errors.Join(err, s.network.Close(), os.RemoveAll(scratch))
}

func (s *servers) reserve(nodes int) error {
	for range nodes {
		port, err := s.pool.Reserve(1)
		if err != nil {
			return err
		}
		s.ports = append(s.ports, port)
	}
	return nil
}

// Processes implements Running.
func (s *servers) Processes() Processes { return s.nodes }

// dir returns the path of a node's directory.
func (s *servers) dir(node int) string { return filepath.Join(s.scratch, fmt.Sprint(node)) }

// writeConfig creates a node's directory with a configuration file, and returns the file's path.
func (s *servers) writeConfig(node int, config string) (string, error) {
	if err := os.Mkdir(s.dir(node), 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(s.dir(node), "server.conf")
	return path, os.WriteFile(path, []byte(config), 0o600)
}

// link returns the port at which other nodes are to reach a node's port: that of a proxy, if there is a delay.
func (s *servers) link(port int) (int, error) {
	if s.Delay == 0 {
		return port, nil
	}
	// All links are alike, so the network needs to tell apart only the two ends of a connection.
	const caller, callee = 0, 1
	s.network.Set(caller, callee, proxy.Fault{Delay: s.Delay})
	s.network.Set(callee, caller, proxy.Fault{Delay: s.Delay})
	proxyPort, err := s.pool.Reserve()
	if err != nil {
		return 0, err
	}
	return proxyPort, s.network.Route(caller, callee, ports.Addr(proxyPort), ports.Addr(port))
}

// command prepares an installed program, which will be killed when ctx ends.
func (s *servers) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.Program(program), args...)
	cmd.Dir = s.scratch
	// In a group of its own, the process does not get the terminal's interrupt, and its children can be killed with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// startNode starts the next node.
func (s *servers) startNode(cmd *exec.Cmd) error {
	if err := s.start(cmd, fmt.Sprint(s.name, len(s.nodes)+1)); err != nil {
		return err
	}
	s.nodes = append(s.nodes, cmd.Process.Pid)
	return nil
}

// start starts a process that is to run until the system stops.
func (s *servers) start(cmd *exec.Cmd, logName string) error {
	log, err := os.Create(filepath.Join(s.Logs, logName+".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w; `make bench-tools` installs it", err)
	}
	s.running.Go(func() {
		_ = cmd.Wait() // ProcessState says how it ended.
		s.abort(fmt.Errorf("%s ended with %s; see %s", logName, cmd.ProcessState, log.Name()))
	})
	return nil
}
