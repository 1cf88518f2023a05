package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/cluster/clustertest"
	"quorill/internal/ports"
)

var (
	must       = clustertest.Must
	eventually = clustertest.Eventually

	// program is the binary as users build it.
	program string
)

// These are what `quorill dev --help` promises: three nodes, with peer, HTTP and Sentinel ports at fixed offsets.
const (
	devNodes          = 3
	devPeerOffset     = 100
	devHTTPOffset     = 200
	devSentinelOffset = 300
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "quorill")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program = filepath.Join(dir, "quorill")
	build := exec.CommandContext(context.Background(), "go", "build", "-o", program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(string(out))
	}
	m.Run()
}

func reservePort(t *testing.T, offsets ...int) int {
	var pool ports.Pool
	t.Cleanup(pool.Close)
	port, err := pool.Reserve(offsets...)
	must(t, err)
	return port
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A process is the program, running until the test ends.
type process struct {
	*exec.Cmd
	t *testing.T

	mu     sync.Mutex
	output strings.Builder
}

func start(t *testing.T, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), program, args...), t: t}
	p.Dir, p.Stdout, p.WaitDelay = t.TempDir(), io.MultiWriter(p, t.Output()), clustertest.Timeout
	p.Stderr, p.Cancel = p.Stdout, func() error { return p.Process.Signal(os.Interrupt) }
	must(t, p.Start())
	t.Cleanup(func() { _ = p.Wait() })
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

// await waits until the program has printed text so many times.
func (p *process) await(text string, times int) {
	p.t.Helper()
	eventually(p.t, "the program prints "+text, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return strings.Count(p.output.String(), text) >= times
	})
}

// run runs the program to its end, and checks its outcome and what it prints.
func run(t *testing.T, succeeds bool, want string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = t.TempDir()
	out, err := cmd.CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(out), want) {
		t.Fatalf("quorill %s: %v, and it should print %q:\n%s", strings.Join(args, " "), err, want, out)
	}
	return string(out)
}

// runApart runs the program to its end, and returns its two outputs.
func runApart(t *testing.T, args ...string) (stdout, stderr []byte, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Timeout)
	defer cancel()
	var errorOutput bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &errorOutput
	stdout, err = cmd.Output()
	return stdout, errorOutput.Bytes(), err
}

// A dev is a running `quorill dev`.
type dev struct {
	*process
	port     int
	password string
}

func startDev(t *testing.T) dev { return startDevWith(t, "") }

func startDevWith(t *testing.T, password string) dev {
	offsets := []int{1, 2}
	for _, first := range []int{devPeerOffset, devHTTPOffset, devSentinelOffset} {
		offsets = append(offsets, first, first+1, first+2)
	}
	port := reservePort(t, offsets...)
	args := []string{"dev", "--port", strconv.Itoa(port)}
	if password != "" {
		args = append(args, "--password-file", writeFile(t, password))
	}
	d := dev{start(t, args...), port, password}
	d.await("The cluster is ready", 1)
	return d
}

func (d dev) addr(node int) string { return ports.Addr(d.port + node) }

func (d dev) sentinelAddr(node int) string { return ports.Addr(d.port + devSentinelOffset + node) }

// client hides no error: it neither retries nor reconnects unseen.
func (d dev) client(node int) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: d.addr(node), Password: d.password, MaxRetries: -1, ContextTimeoutEnabled: true})
	d.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (d dev) info(node int, section, field string) string {
	return d.client(node).InfoMap(d.t.Context()).Item(section, field)
}

func (d dev) leader() (node int) {
	_, err := fmt.Sscanf(d.info(0, "Raft", "raft_leader_id"), "n%d", &node)
	must(d.t, err)
	return node - 1
}

// advertisedMaster returns the node to which another sends Sentinel clients.
func (d dev) advertisedMaster(asked int) int {
	addr, err := d.client(asked).Do(d.t.Context(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "quorill").StringSlice()
	must(d.t, err)
	port, err := strconv.Atoi(addr[1])
	must(d.t, err)
	return port - d.port
}

func (d dev) signal(node int, s syscall.Signal) {
	pid, err := strconv.Atoi(d.info(node, "Server", "process_id"))
	must(d.t, err)
	must(d.t, syscall.Kill(pid, s))
}
