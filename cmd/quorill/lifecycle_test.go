package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/internal/ports"
)

var redisServer = flag.String("redis", "", "the path of a redis-server, 6.2 to 8.8")

// A store is a client of Redis or of a node. It fails the test at any error.
type store struct {
	*redis.Client
	t *testing.T
}

func connect(t *testing.T, options redis.Options) store {
	options.Protocol, options.MaxRetries = 2, -1
	s := store{redis.NewClient(&options), t}
	t.Cleanup(func() { _ = s.Close() })
	eventually(t, options.Addr+" answers", func() bool { return s.Ping(t.Context()).Err() == nil })
	return s
}

func (s store) do(lines ...string) (last string) {
	s.t.Helper()
	replies, err := s.Pipelined(s.t.Context(), func(p redis.Pipeliner) error {
		for _, line := range lines {
			var args []any
			for _, word := range strings.Split(line, " ") {
				args = append(args, word)
			}
			p.Do(s.t.Context(), args...)
		}
		return nil
	})
	if !errors.Is(err, redis.Nil) {
		must(s.t, err)
	}
	return fmt.Sprint(replies[len(replies)-1].(*redis.Cmd).Val())
}

func (s store) check(line, want string) {
	s.t.Helper()
	if got := s.do(line); !regexp.MustCompile("^" + want + "$").MatchString(got) {
		s.t.Fatalf("%s\ngot  %.500s\nwant %.500s", line, got, want)
	}
}

// startRedis returns a Redis with the password "sesame", or skips the test.
func startRedis(t *testing.T, flags ...string) store {
	if *redisServer == "" {
		t.Skip("needs Redis: run `make test-redis`")
	}
	port := reservePort(t)
	server := exec.CommandContext(t.Context(), *redisServer, append([]string{"--bind", "127.0.0.1", "--port", fmt.Sprint(port), "--save", "", "--dir", t.TempDir(), "--requirepass", "sesame"}, flags...)...)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	return connect(t, redis.Options{Addr: ports.Addr(port), Password: "sesame"})
}

// A fleet is nodes that are started one by one.
type fleet struct {
	t     *testing.T
	root  string
	ports []int
	nodes []*process
}

func newFleet(t *testing.T, size int) *fleet {
	f := &fleet{t: t, root: t.TempDir(), nodes: make([]*process, size)}
	for range size {
		f.ports = append(f.ports, reservePort(t, 1))
	}
	return f
}

func (f *fleet) name(i int) string { return fmt.Sprint("n", i+1) }

func (f *fleet) addr(i int) string { return ports.Addr(f.ports[i]) }

func (f *fleet) peer(i int) string { return f.name(i) + "=" + ports.Addr(f.ports[i]+1) }

func (f *fleet) dir(i int) string { return filepath.Join(f.root, f.name(i)) }

// start starts a node that knows of the first so many, and of itself.
func (f *fleet) start(i, known int) store {
	var peers []string
	for other := range f.ports {
		if other < known || other == i {
			peers = append(peers, f.peer(other))
		}
	}
	f.nodes[i] = start(f.t, "serve", "--id", f.name(i), "--dir", f.dir(i), "--listen", f.addr(i), "--peers", strings.Join(peers, ","))
	return connect(f.t, redis.Options{Addr: f.addr(i)})
}

func (f *fleet) add(i int) store {
	s := f.start(i, i)
	run(f.t, true, "has caught up, and votes", "member", "add", f.peer(i), "--addr", f.addr(0))
	return s
}

func (f *fleet) digest() string {
	return regexp.MustCompile(`[0-9a-f]{64}`).FindString(run(f.t, true, "All replicas agree", "verify", "--addr", f.addr(0)))
}

// keepBusy raises a counter and lengthens a stream together, until stop is called.
func keepBusy(t *testing.T, s store) (acknowledged *atomic.Int64, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	acknowledged, ended := new(atomic.Int64), make(chan error, 1)
	go func() {
		var err error
		for ctx.Err() == nil && err == nil {
			if _, err = s.TxPipelined(t.Context(), func(p redis.Pipeliner) error {
				p.Incr(ctx, "load:count")
				return p.Do(ctx, "XADD", "load", "*", "f", "v").Err()
			}); err == nil {
				acknowledged.Add(1)
			}
		}
		ended <- err
	}()
	return acknowledged, func() { cancel(); must(t, <-ended) }
}

func TestLifecycleFromRedisToARestoredCluster(t *testing.T) {
	const jobs = 3000
	source := startRedis(t)
	lines := []string{"XGROUP CREATE jobs workers 0 MKSTREAM", "RPUSH mail a b c", "SET lease held EX 3600", "HSET profile f v"}
	for i := range jobs {
		lines = append(lines, fmt.Sprint("XADD jobs ", i+1, " job ", i+1))
	}
	source.do(append(lines, "XREADGROUP GROUP workers w1 COUNT 700 STREAMS jobs >", "XACK jobs workers 1 2", "XCLAIM jobs workers w2 0 3")...)

	f := newFleet(t, 6)
	f.start(1, 3)
	f.start(2, 3)
	q := f.start(0, 3)
	eventually(t, "the cluster is up", func() bool { return q.DBSize(t.Context()).Err() == nil })
	want := "Skipped: 0."
	if source.addVectorSet("vectors") > 0 {
		want = `key "vectors": skipped`
	}
	run(t, true, want, "import", "--from", "redis://:sesame@"+source.Options().Addr, "--addr", f.addr(0))
	q.check("XPENDING jobs workers - + 2", `\[\[3-0 w2 \d+ 2\] \[4-0 w1 \d+ 1\]\]`)

	// The old workers are gone, so a policy hands their jobs to a new one.
	delayed := q.do("Q.POLICY jobs workers ACK-TIMEOUT 1", "Q.ADD jobs DELAY 86400000 job tomorrow")
	done := map[string]bool{}
	eventually(t, "the work is done", func() bool {
		streams, _ := q.XReadGroup(t.Context(), &redis.XReadGroupArgs{Group: "workers", Consumer: "new", Streams: []string{"jobs", ">"}, Block: -1}).Result()
		for _, s := range streams {
			ack := "XACK jobs workers"
			for _, m := range s.Messages {
				done[m.ID], ack = true, ack+" "+m.ID
			}
			q.do(ack)
		}
		return len(done) == jobs-2
	})
	q.check("XPENDING jobs workers", `\[0 .*`)

	acknowledged, stop := keepBusy(t, q)
	f.add(3)
	f.add(4)
	must(t, f.nodes[2].Process.Signal(syscall.SIGKILL))
	run(t, true, "no longer a member", "member", "remove", "n3", "--addr", f.addr(1))
	f.add(5)
	if members := run(t, true, `"healthy": true`, "member", "list", "--json", "--addr", f.addr(5)); strings.Count(members, `"voter": true`) != 5 {
		t.Fatal(members)
	}
	busy, quiet := filepath.Join(t.TempDir(), "busy"), filepath.Join(t.TempDir(), "quiet")
	before := acknowledged.Load()
	run(t, true, "Wrote", "backup", "--out", busy, "--addr", f.addr(5))
	run(t, true, "no longer a member", "member", "remove", "n2", "--addr", f.addr(1))
	must(t, f.nodes[1].Wait())
	stop()
	run(t, true, "Wrote", "backup", "--out", quiet, "--addr", f.addr(4))

	restored := newFleet(t, 3)
	run(t, true, "Restored 6 keys", "restore", "--from", busy, "--dir", restored.dir(0))
	restored.start(0, 1)
	restored.add(1)
	r := restored.add(2)
	length := r.XLen(t.Context(), "load").Val()
	if r.check("GET load:count", fmt.Sprint(length)); length < max(1, before) {
		t.Fatalf("the backup has %d of the %d writes before it", length, before)
	}
	for _, line := range []string{"XRANGE jobs - +", "XINFO GROUPS jobs", "Q.DELAYED jobs", "LRANGE mail 0 -1", "HGETALL profile", "PEXPIRETIME lease", fmt.Sprint("XRANGE load - + COUNT ", length)} {
		if r.do(line) != q.do(line) {
			t.Fatalf("%s differs", line)
		}
	}
	run(t, false, "a backup of another cluster", "backup", "--out", quiet, "--addr", restored.addr(0))
	if id := regexp.MustCompile(`raft_cluster_id:\w+`); id.FindString(r.do("INFO raft")) == id.FindString(q.do("INFO raft")) {
		t.Fatal("the restored cluster has the old one's ID")
	}

	// While a database has timers, each cluster's sweeps note in the state how far they have looked.
	// Only without any can two clusters have the same digest.
	q.do("PERSIST lease", "Q.CANCEL jobs "+delayed)
	run(t, true, "Wrote", "backup", "--out", quiet, "--addr", f.addr(4))
	exact := newFleet(t, 1)
	run(t, true, "Restored", "restore", "--from", quiet, "--dir", exact.dir(0))
	exact.start(0, 1).check("XLEN load", fmt.Sprint(acknowledged.Load()))
	if exact.digest() != f.digest() {
		t.Fatal("the restored state differs")
	}
}

func TestRecoverAsksFirst(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2)
	f.start(0, 1).do("SET k v")
	f.add(1)
	for _, n := range f.nodes {
		must(t, n.Process.Kill())
		_ = n.Wait()
	}
	must(t, os.RemoveAll(f.dir(0)))
	run(t, false, "are LOST", "recover", "--dir", f.dir(1))
	run(t, true, "--id n2", "recover", "--dir", f.dir(1), "--yes")
	f.start(1, 2).check("GET k", "v")
}
