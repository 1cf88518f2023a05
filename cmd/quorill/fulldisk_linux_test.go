package main

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"quorill/internal/ports"
)

// A smallDisk is a tmpfs that can really fill up, with one node's directory on it.
type smallDisk struct {
	t          *testing.T
	root, addr string
}

// newSmallDisk mounts it in namespaces of its own, which need no privilege and end with
// the test. Other processes reach it through /proc.
func newSmallDisk(t *testing.T) smallDisk {
	dir := t.TempDir()
	holder := exec.CommandContext(context.Background(), "sh", "-c", `mount -t tmpfs -o size=256m tmpfs "$0" && echo mounted && read -r _`, dir)
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	input, err := holder.StdinPipe()
	must(t, err)
	output, err := holder.StdoutPipe()
	must(t, err)
	if err := holder.Start(); err != nil {
		t.Skip("this system allows no user namespace:", err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = holder.Wait()
	})
	if !bufio.NewScanner(output).Scan() {
		t.Skip("this system allows no mount in a user namespace")
	}
	return smallDisk{t, fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir), ports.Addr(reservePort(t))}
}

func (d smallDisk) dir() string { return filepath.Join(d.root, "data") }

// fill leaves so many bytes free.
func (d smallDisk) fill(leaveBytes int64) {
	d.free()
	filler, err := os.Create(filepath.Join(d.root, "filler"))
	must(d.t, err)
	defer func() { must(d.t, filler.Close()) }()
	eventually(d.t, "the disk is filled", func() bool {
		var stat syscall.Statfs_t
		must(d.t, syscall.Statfs(d.root, &stat))
		// It fails if the node takes some of the space first.
		return syscall.Fallocate(int(filler.Fd()), 0, 0, int64(stat.Bavail)*int64(os.Getpagesize())-leaveBytes) == nil
	})
}

func (d smallDisk) free() { must(d.t, os.RemoveAll(filepath.Join(d.root, "filler"))) }

// A diskNode is a node on a smallDisk.
type diskNode struct {
	*process
	client *redis.Client
}

func (d smallDisk) start() diskNode {
	p := start(d.t, "serve", "--dir", d.dir(), "--listen", d.addr)
	client := redis.NewClient(&redis.Options{Addr: d.addr, MaxRetries: -1, ReadTimeout: time.Minute})
	d.t.Cleanup(func() { _ = client.Close() })
	return diskNode{p, client}
}

func (n diskNode) printed(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Contains(n.output.String(), text)
}

func (n diskNode) push(elementBytes int) error {
	element := make([]byte, elementBytes)
	_, _ = rand.NewChaCha8([32]byte{byte(rand.Uint()), byte(rand.Uint())}).Read(element)
	return n.client.RPush(n.t.Context(), "jobs", element).Err()
}

func (n diskNode) expectJobs(want int64) {
	n.t.Helper()
	got, err := n.client.LLen(n.t.Context(), "jobs").Result()
	if got != want || err != nil {
		n.t.Fatalf("got %d jobs and %v, want %d", got, err, want)
	}
}

// status returns the fields of /proc/PID/stat from the third on.
func (n diskNode) status() []string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.Process.Pid))
	must(n.t, err)
	_, fields, _ := strings.Cut(string(stat), ") ")
	return strings.Fields(fields)
}

func (n diskNode) cpuTime() time.Duration {
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	status := n.status()
	user, userErr := strconv.Atoi(status[userField])
	system, systemErr := strconv.Atoi(status[systemField])
	must(n.t, errors.Join(userErr, systemErr))
	return time.Duration(user+system) * tick
}

// exit waits for the process to end, and returns its outcome.
func (n diskNode) exit() error {
	n.t.Helper()
	eventually(n.t, "the node exits", func() bool { return n.status()[0] == "Z" })
	return n.Wait()
}

func (n diskNode) kill() {
	must(n.t, n.Process.Kill())
	_ = n.exit()
}

func (n diskNode) expectExitForFullDisk(dir string) {
	n.t.Helper()
	err := n.exit()
	if err == nil || !n.printed("The disk is full") || !n.printed(dir) || n.printed("panic") {
		n.t.Fatalf("it ended with %v, and should name the full disk", err)
	}
}

func TestANodeStartedOnAFullDiskServesOrNamesTheDisk(t *testing.T) {
	t.Parallel()
	const jobs = 24
	disk := newSmallDisk(t)
	node := disk.start()
	node.await("new leader", 1)
	for range jobs {
		must(t, node.push(256<<10))
	}
	node.kill()

	// With each page more, a later step of the start is the first to find no room.
	for pages := int64(0); ; pages++ {
		must(t, os.RemoveAll(filepath.Join(disk.dir(), "work"))) // or the node would begin by freeing it
		disk.fill(pages * int64(os.Getpagesize()))
		node = disk.start()
		eventually(t, "the node serves or gives up", func() bool { return node.printed("msg=serving") || node.status()[0] == "Z" })
		if node.printed("msg=serving") {
			break
		}
		node.expectExitForFullDisk(disk.dir())
	}
	node.kill()

	disk.free()
	node = disk.start()
	node.await("new leader", 1)
	node.expectJobs(jobs)
}

func TestAnOldLogOnAFullDiskIsConvertedOrLeftAsItWas(t *testing.T) {
	t.Parallel()
	disk := newSmallDisk(t)
	release, err := zip.OpenReader("../../cluster/testdata/release-0.1.0.zip")
	must(t, err)
	must(t, errors.Join(os.CopyFS(disk.dir(), release), release.Close()))
	logPath := filepath.Join(disk.dir(), "raft.db")
	old, err := os.ReadFile(logPath)
	must(t, err)

	failures := 0
	for leaveBytes := int64(0); ; leaveBytes = 2*leaveBytes + int64(os.Getpagesize()) {
		disk.fill(leaveBytes)
		node := disk.start()
		eventually(t, "the node serves or gives up", func() bool { return node.printed("msg=serving") || node.status()[0] == "Z" })
		if now, err := os.ReadFile(logPath); err != nil || !bytes.Equal(now, old) {
			node.kill()
			break
		}
		node.expectExitForFullDisk(disk.dir())
		failures++
	}

	disk.free()
	node := disk.start()
	node.await("new leader", 1)
	if count, err := node.client.Get(t.Context(), "count").Result(); count != "8400" || failures == 0 {
		t.Fatalf("got %q and %v, after %d failures", count, err, failures)
	}
}

func TestANodeWaitsQuietlyOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := newSmallDisk(t)
	node := disk.start()
	node.await("new leader", 1)
	// A short disk brings a snapshot, whose flush has no room for the job. The log has.
	must(t, node.push(2<<20))
	disk.fill(512 << 10)
	node.await("storing the state failed", 1)

	const window = time.Second
	before := node.cpuTime()
	time.Sleep(window)
	if used := node.cpuTime() - before; used > window/5 {
		t.Errorf("it used %v of CPU in %v", used, window)
	}
	node.expectJobs(1)

	disk.free()
	// This is more log than starts a snapshot. Pushing on until it is taken could fill the disk again.
	for range 40 {
		eventually(t, "a push is accepted", func() bool { return node.push(1<<20) == nil })
	}
	eventually(t, "a snapshot is taken", func() bool {
		snapshots, err := filepath.Glob(filepath.Join(disk.dir(), "snapshots", "0*"))
		must(t, err)
		return len(snapshots) > 0
	})
}

func TestANodeOnAFullDiskStopsWhenAsked(t *testing.T) {
	t.Parallel()
	disk := newSmallDisk(t)
	node := disk.start()
	node.await("new leader", 1)
	must(t, node.push(2<<20))
	disk.fill(512 << 10)
	node.await("storing the state failed", 1)
	must(t, node.Process.Signal(syscall.SIGTERM))
	must(t, node.exit())
}

func TestANodeThatIsStuckInItsStartStopsWhenAsked(t *testing.T) {
	t.Parallel()
	// Reading a pipe that nobody writes to is like reading from a disk that hangs.
	dir := t.TempDir()
	identity := filepath.Join(dir, "identity")
	must(t, syscall.Mkfifo(identity, 0o600))
	node := diskNode{process: start(t, "serve", "--dir", dir, "--listen", ports.Addr(reservePort(t)))}
	eventually(t, "the node reads its identity", func() bool {
		pipe, err := os.OpenFile(identity, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return false
		}
		t.Cleanup(func() { _ = pipe.Close() })
		return true
	})
	must(t, node.Process.Signal(syscall.SIGTERM))
	must(t, node.exit())
}
