package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cluster/datadir"
)

const (
	devNodes = 3
	// A dev node's peer, HTTP and Sentinel ports are this far above its client port.
	devPeerOffset     = 100
	devHTTPOffset     = 200
	devSentinelOffset = 300

	devPollInterval = 50 * time.Millisecond
	devStartTimeout = time.Minute
)

// A devCluster runs three nodes as child processes of `quorill dev`. One goroutine owns it.
type devCluster struct {
	// These come from the flags. The port is the first node's client port.
	dir, passwordFile string
	port              int

	// out receives the messages for the user, and logs the nodes' own output.
	out, logs io.Writer

	program string
	nodes   []*devNode
	// exits receives each node whose process has ended.
	exits chan *devNode
}

type devNode struct {
	name, addr string
	args       []string
	// process is nil while the node is down.
	process *exec.Cmd
}

func devCommand() *cobra.Command {
	var d devCluster
	cmd := &cobra.Command{
		Use: "dev", Short: "Run a three-node cluster on this machine", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d.out = cmd.OutOrStdout()
			d.logs = cmd.ErrOrStderr()
			return d.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&d.dir, "dir", defaultDir, "`directory` for the nodes' data")
	cmd.Flags().IntVar(&d.port, "port", 7001,
		"the first of three client ports; peers use those 100 higher, HTTP those 200 higher, and Sentinel those 300 higher")
	cmd.Flags().StringVar(&d.passwordFile, "password-file", "", "`file` with a password for clients")
	return cmd
}

// configureNodes checks the flags, and works out each node's command line.
func (d *devCluster) configureNodes() (err error) {
	if last := 65535 - devSentinelOffset - devNodes + 1; d.port < 1 || d.port > last {
		return fmt.Errorf("--port must be from 1 to %d", last)
	}
	if _, err := os.Stat(filepath.Join(d.dir, datadir.IdentityFile)); err == nil {
		return fmt.Errorf("%s is the data directory of a single node: choose another --dir", d.dir)
	}
	if _, err := readSecret("--password-file", d.passwordFile, 1); err != nil {
		return err
	}
	var peers []string
	peerAddr := func(i int) string { return fmt.Sprint("127.0.0.1:", d.port+devPeerOffset+i) }
	for i := range devNodes {
		peers = append(peers, fmt.Sprintf("n%d=%s", i+1, peerAddr(i)))
	}
	for i := range devNodes {
		n := &devNode{name: fmt.Sprint("n", i+1), addr: fmt.Sprint("127.0.0.1:", d.port+i)}
		n.args = []string{
			"serve", "--id", n.name, "--dir", filepath.Join(d.dir, n.name),
			"--listen", n.addr, "--peer-listen", peerAddr(i), "--peers", strings.Join(peers, ","),
			"--http", fmt.Sprint("127.0.0.1:", d.port+devHTTPOffset+i),
			"--sentinel-listen", fmt.Sprint("127.0.0.1:", d.port+devSentinelOffset+i),
		}
		if d.passwordFile != "" {
			n.args = append(n.args, "--password-file", d.passwordFile)
		}
		d.nodes = append(d.nodes, n)
	}
	d.exits = make(chan *devNode, devNodes)
	d.program, err = os.Executable()
	return err
}

func (d *devCluster) printf(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format, args...) }

// run starts the nodes and keeps them until ctx ends. It restarts a node that has stopped only on SIGUSR1, so that the
// user can watch the cluster work without it.
func (d *devCluster) run(ctx context.Context) error {
	if err := d.configureNodes(); err != nil {
		return err
	}
	restartSignals := make(chan os.Signal, 1)
	signal.Notify(restartSignals, syscall.SIGUSR1)
	defer d.stopAll()
	if err := d.startMissing(); err != nil {
		return err
	}
	leader, err := d.awaitLeader(ctx)
	if leader == nil {
		return err
	}
	d.printGuide(leader)
	for {
		select {
		case n := <-d.exits:
			d.printf("\n%s has stopped (%s). To start it again: kill -USR1 %d\n\n",
				n.name, n.process.ProcessState, os.Getpid())
			n.process = nil
		case <-restartSignals:
			if err := d.startMissing(); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// startMissing starts each node that is not running.
func (d *devCluster) startMissing() error {
	for _, n := range d.nodes {
		if n.process != nil {
			continue
		}
		process := exec.Command(d.program, n.args...) //nolint:noctx // stopAll lets it drain
		process.Stderr = d.logs
		process.SysProcAttr = childAttributes()
		if err := process.Start(); err != nil {
			return fmt.Errorf("cannot start %s: %w", n.name, err)
		}
		n.process = process
		d.printf("%s: %s, pid %d\n", n.name, n.addr, process.Process.Pid)
		go func() {
			_ = process.Wait() // ProcessState says how it ended.
			d.exits <- n
		}()
	}
	return nil
}

// awaitLeader returns once all three nodes serve. It returns nil, and no error, if ctx ends.
func (d *devCluster) awaitLeader(ctx context.Context) (*devNode, error) {
	deadline := time.Now().Add(devStartTimeout)
	for time.Now().Before(deadline) {
		select {
		case n := <-d.exits:
			n.process = nil
			return nil, fmt.Errorf("%s could not start; its message is above", n.name)
		case <-ctx.Done():
			return nil, nil
		case <-time.After(devPollInterval):
		}
		if leader := d.readyLeader(ctx); leader != nil {
			return leader, nil
		}
	}
	return nil, errors.New("the nodes did not form a cluster; their messages are above")
}

// readyLeader returns the leader if every node reports a healthy cluster, and otherwise nil.
func (d *devCluster) readyLeader(ctx context.Context) (leader *devNode) {
	for _, n := range d.nodes {
		t := &target{addrs: []string{n.addr}, passwordFile: d.passwordFile}
		// Another cluster may hold the port, in which case our own node is about to exit. So check who answers.
		info, err := t.ask(ctx, time.Second, "INFO", "server")
		if err != nil || !strings.Contains(info, fmt.Sprintf("process_id:%d\r", n.process.Process.Pid)) {
			return nil
		}
		status, err := t.status(ctx, adminTimeout)
		if err != nil || !status.Healthy {
			return nil
		}
		if status.Leader == n.name {
			leader = n
		}
	}
	return leader
}

func (d *devCluster) printGuide(leader *devNode) {
	self := os.Args[0]
	cliAuth := ""
	ownAuth := ""
	if strings.Contains(self, "go-build") {
		self = "go run ./cmd/quorill"
	}
	if d.passwordFile != "" {
		cliAuth = " --askpass"
		ownAuth = " --password-file " + d.passwordFile
	}
	follower := 0
	if leader == d.nodes[0] {
		follower = 1
	}
	d.printf(`
The cluster is ready, led by %s, with its data in %s. Any node serves any client.

  Connect          redis-cli -p %d%s
  Open the console http://127.0.0.1:%d
  Ask a Sentinel   redis-cli -p %d%s sentinel masters
  See the members  %s status --addr %s%s
  Kill the leader  kill -9 %d
  Bring it back    kill -USR1 %d
  Stop all three   Ctrl-C

`, leader.name, d.dir, d.port+follower, cliAuth, d.port+devHTTPOffset+follower,
		d.port+devSentinelOffset+follower, cliAuth,
		self, d.nodes[follower].addr, ownAuth, leader.process.Process.Pid, os.Getpid())
}

// stopAll asks the nodes to shut down, and kills those that take too long.
func (d *devCluster) stopAll() {
	running := 0
	for _, n := range d.nodes {
		if n.process != nil {
			running++
		}
	}
	d.signalAll(syscall.SIGTERM)
	d.signalAll(syscall.SIGCONT) // The user may have frozen a node to try a failover.
	timeout := time.After(handoverTimeout + 2*drainTimeout)
	for running > 0 {
		select {
		case <-d.exits:
			running--
		case <-timeout:
			d.signalAll(syscall.SIGKILL)
		}
	}
}

func (d *devCluster) signalAll(s syscall.Signal) {
	for _, n := range d.nodes {
		if n.process != nil {
			_ = n.process.Process.Signal(s) // It may have just exited.
		}
	}
}
