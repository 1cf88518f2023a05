package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
)

const driversDir = "testdata/clients"

var clientTools = flag.String("client-tools", "", "the directory with python, node and go-clients")

// A driver is a client library at work; see the README beside its source.
type driver struct {
	*process
	name string
}

func startDrivers(t *testing.T, mode, password string, addrs ...string) (drivers []driver) {
	tool := func(name string) string { return filepath.Join(*clientTools, name) }
	for name, args := range map[string][]string{
		"go-redis": {tool("go-clients"), "go-redis"}, "rueidis": {tool("go-clients"), "rueidis"}, "redis-py": {tool("python"), "redis_py.py"},
		"ioredis": {tool("node"), "ioredis.mjs"}, "node-redis": {tool("node"), "node-redis.mjs"},
	} {
		p := &process{Cmd: exec.CommandContext(t.Context(), args[0], args[1], mode, name, strings.Join(addrs, ",")), t: t}
		p.Dir, p.Env, p.Stdout, p.Stderr = driversDir, append(os.Environ(), "PASSWORD="+password), p, t.Output()
		must(t, p.Start())
		t.Cleanup(func() { _ = p.Wait() })
		drivers = append(drivers, driver{p, name})
	}
	return drivers
}

// said returns what the driver has printed after a word.
func (d driver) said(word string) (values []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for line := range strings.Lines(d.output.String()) {
		if value, found := strings.CutPrefix(line, word+" "); found && strings.HasSuffix(value, "\n") {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func awaitProgress(t *testing.T, drivers []driver) {
	var before []int
	for _, d := range drivers {
		before = append(before, len(d.said("consumed")))
	}
	for i, d := range drivers {
		eventually(t, d.name+" goes on", func() bool { return len(d.said("consumed")) >= before[i]+30 })
	}
}

// finish checks that each acknowledged message was stored once, consumed and acknowledged.
func (d driver) finish(c *redis.Client) {
	t, ctx, jobs := d.t, d.t.Context(), d.name+":jobs"
	must(t, c.Set(ctx, d.name+":stop", 1, 0).Err())
	eventually(t, d.name+" tours again", func() bool { return len(d.said("toured")) == 2 })
	must(t, d.Wait())
	entries, err := c.XRange(ctx, jobs, "-", "+").Result()
	must(t, err)
	var stored []string
	for _, entry := range entries {
		stored = append(stored, fmt.Sprint(entry.Values["n"]))
	}
	acked, consumed := d.said("acked"), d.said("consumed")
	t.Logf("%s: %d messages", d.name, len(acked))
	if !slices.Equal(stored, acked) {
		t.Errorf("%s: the stream holds %d entries, and they are not the %d that were acknowledged", d.name, len(stored), len(acked))
	}
	slices.Sort(acked)
	if slices.Sort(consumed); !slices.Equal(slices.Compact(consumed), acked) {
		t.Errorf("%s did not consume just the %d that were acknowledged", d.name, len(acked))
	}
	if groups, err := c.XInfoGroups(ctx, jobs).Result(); err != nil || groups[0].Pending != 0 || groups[0].Lag != 0 {
		t.Errorf("%s left %+v, %v", d.name, groups, err)
	}
}

func TestClients(t *testing.T) {
	if *clientTools == "" {
		t.Skip("needs the client libraries: run `make test-clients`")
	}
	for name, password := range map[string]string{"open": "", "password": "sesame"} {
		t.Run("standalone/"+name, func(t *testing.T) {
			d := startDevWith(t, password)
			follower := (d.leader() + 1) % devNodes
			drivers := startDrivers(t, "standalone", password, d.addr(follower))
			awaitProgress(t, drivers)
			d.signal(d.leader(), syscall.SIGKILL)
			awaitProgress(t, drivers)
			for _, driver := range drivers {
				driver.finish(d.client(follower))
			}
		})
		t.Run("sentinel/"+name, func(t *testing.T) { testSentinelClients(t, password, dev.addr) })
		t.Run("sentinel-port/"+name, func(t *testing.T) { testSentinelClients(t, password, dev.sentinelAddr) })
	}
}

// testSentinelClients gives the clients one port of each node as their Sentinels, and twice kills the node in use.
func testSentinelClients(t *testing.T, password string, sentinelAddr func(d dev, node int) string) {
	d := startDevWith(t, password)
	drivers := startDrivers(t, "sentinel", password, sentinelAddr(d, 0), sentinelAddr(d, 1), sentinelAddr(d, 2))
	awaitProgress(t, drivers)
	first := d.advertisedMaster(0)
	// Their node is killed once as the leader, and the next one as a follower.
	used := first
	for round := range 2 {
		leader := fmt.Sprint("n", (used+round)%devNodes+1)
		eventually(t, leader+" leads", func() bool { return d.client(used).Do(t.Context(), "Q.TRANSFER", leader).Err() == nil })
		d.signal(used, syscall.SIGKILL)
		d.await("has stopped", round+1)
		awaitProgress(t, drivers)
		must(t, d.Process.Signal(syscall.SIGUSR1))
		eventually(t, "the node is back", func() bool { return d.client(used).DBSize(t.Context()).Err() == nil })
		used = d.advertisedMaster(used)
	}
	for _, driver := range drivers {
		driver.finish(d.client(used))
		if ports := driver.said("toured"); !slices.Equal(ports, []string{fmt.Sprint(d.port + first), fmt.Sprint(d.port + used)}) {
			t.Errorf("%s used the ports %v, not those of n%d and n%d", driver.name, ports, first+1, used+1)
		}
	}
}

func TestTheSnippetsInTheManualAreTheTestedOnes(t *testing.T) {
	manual, err := os.ReadFile("../../docs/clients.md")
	must(t, err)
	paths, _ := filepath.Glob(filepath.Join(driversDir, "*.*"))
	var sources []byte
	for _, path := range paths {
		source, err := os.ReadFile(path)
		must(t, err)
		sources = append(sources, source...)
	}
	snippets := regexp.MustCompile("(?s)```(?:go|python|js)\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(snippets) != 5 {
		t.Fatalf("found %d snippets", len(snippets))
	}
	for _, snippet := range snippets {
		if !bytes.Contains(sources, snippet[1]) {
			t.Errorf("no program in %s has\n%s", driversDir, snippet[1])
		}
	}
}
