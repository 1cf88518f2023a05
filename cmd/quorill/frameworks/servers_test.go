package frameworks

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"quorill/internal/ports"
	"quorill/internal/rig"
)

// password is required by every server, so that the snippets are seen to pass it on, to Sentinels too.
const password = "sesame"

// connect returns a client that hides no error, as it never retries.
func connect(t *testing.T, addr string) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: addr, Password: password, MaxRetries: -1, ReadTimeout: timeout})
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// startRedis runs a real Redis until the test ends, and returns its address.
func startRedis(t *testing.T, flags ...string) string {
	var pool ports.Pool
	t.Cleanup(pool.Close)
	port, err := pool.Reserve()
	must(t, err)
	flags = append(flags, "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--requirepass", password, "--save", "")
	// The test's own context would end Redis before its clients, which would then log errors.
	ctx, stop := context.WithCancel(context.Background())
	server := exec.CommandContext(ctx, filepath.Join(*tools, "redis-server"), flags...)
	server.Dir = t.TempDir()
	t.Cleanup(func() {
		stop()
		_ = server.Wait()
	})
	must(t, server.Start())
	c := connect(t, ports.Addr(port))
	await(t, "Redis answers", func() error { return c.Ping(t.Context()).Err() })
	return ports.Addr(port)
}

// A cluster is some quorill processes, which run until the test ends.
type cluster struct {
	*rig.Cluster
	t            *testing.T
	passwordFile string
}

func startCluster(t *testing.T) cluster { return startNodes(t, rig.Options{Nodes: 3}) }

func startNodes(t *testing.T, options rig.Options) cluster {
	dir := t.TempDir()
	options.Program, options.Logs = quorill, dir
	nodes, err := rig.New(options)
	must(t, err)
	c := cluster{nodes, t, filepath.Join(dir, "password")}
	t.Cleanup(func() {
		for _, n := range c.Nodes {
			for _, exit := range n.UnexpectedExits() {
				t.Errorf("%s has exited: %s", n.Name, exit)
			}
			if log, err := os.ReadFile(filepath.Join(dir, n.Name+".log")); err == nil && t.Failed() {
				t.Logf("%s logged:\n%s", n.Name, log)
			}
		}
		must(t, c.Close())
	})
	must(t, os.WriteFile(c.passwordFile, []byte(password), 0o600))
	for _, n := range c.Nodes {
		n.AddFlags("--password-file", c.passwordFile)
	}
	c.heal()
	return c
}

// operate runs one of the operator's subcommands against a node.
func (c cluster) operate(n *rig.Node, args ...string) error {
	args = append(args, "--addr", n.Addr, "--password-file", c.passwordFile)
	if out, err := exec.CommandContext(c.t.Context(), quorill, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("quorill %s: %w\n%s", args[0], err, out)
	}
	return nil
}

// heal starts or resumes every node, and waits until each one serves.
func (c cluster) heal() {
	for _, n := range c.Nodes {
		must(c.t, n.Start())
		n.Signal(syscall.SIGCONT)
	}
	for _, n := range c.Nodes {
		client := connect(c.t, n.Addr)
		await(c.t, n.Name+" serves", func() error { return client.DBSize(c.t.Context()).Err() })
	}
	await(c.t, "the cluster is healthy", func() error { return c.operate(c.Nodes[0], "status") })
}

func (c cluster) makeLeader(n *rig.Node) {
	client := connect(c.t, n.Addr)
	await(c.t, n.Name+" leads", func() error { return client.Do(c.t.Context(), "Q.TRANSFER", n.Name).Err() })
}

// master returns the node to which Sentinel clients are sent.
func (c cluster) master() (master *rig.Node) {
	client := connect(c.t, c.Nodes[0].Addr)
	await(c.t, "a master is named", func() error {
		addr, err := client.Do(c.t.Context(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "quorill").StringSlice()
		if err != nil {
			return err
		}
		index := slices.Index(c.Addrs(), net.JoinHostPort(addr[0], addr[1]))
		if index < 0 {
			return errors.New("no node has the address " + fmt.Sprint(addr))
		}
		master = c.Nodes[index]
		return nil
	})
	return master
}

func (c cluster) kill(n *rig.Node) {
	c.t.Log(time.Now().Format("15:04:05.000"), "killing", n.Name)
	rig.Stop(syscall.SIGKILL, n)
}

func (c cluster) freeze(n *rig.Node) {
	c.t.Log(time.Now().Format("15:04:05.000"), "freezing", n.Name)
	n.Signal(syscall.SIGSTOP)
}

// verify checks that all replicas hold the same state, which shows that the frameworks' scripts ran alike on each.
func (c cluster) verify() {
	c.t.Helper()
	await(c.t, "the replicas are seen to agree", func() error { return c.operate(c.Nodes[0], "verify") })
}
