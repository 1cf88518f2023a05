package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"quorill/internal/client"
	"quorill/internal/failpoint"
	"quorill/internal/proxy"
)

// A Node is one member's process. One goroutine starts, stops and signals it; any
// may ask it questions.
type Node struct {
	Index                     int
	Name, Addr, PeerAddr, Dir string
	// Program may be changed while the node is stopped.
	Program string
	// Disk is nil unless the cluster has disks.
	Disk *Disk
	// Syncs is nil unless the cluster has sync gates.
	Syncs *SyncGate

	network *proxy.Network
	// namespace is the file of its network namespace, if it has one.
	namespace        string
	httpAddr         string
	control, logPath string
	args             []string
	process          *process
	deaths           []string
	downtimes        downtimeLog
	// runs counts the starts and the exits, so it is odd while the node runs.
	runs atomic.Int64
	pid  atomic.Int64
}

type process struct {
	*exec.Cmd
	logFrom int64
	done    chan struct{}
}

// Start starts the node, unless it runs.
func (n *Node) Start() error {
	if n.Running() {
		return nil
	}
	log, err := os.OpenFile(n.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	p := &process{Cmd: n.command(), done: make(chan struct{})}
	p.Stderr, p.SysProcAttr, p.Env = log, childAttributes(), []string{failpoint.ControlVariable + "=" + n.control}
	p.logFrom, err = log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	n.downtimes.end()
	n.network.SetDown(n.Index, false)
	started := make(chan error)
	go n.supervise(p, started)
	if err := <-started; err != nil {
		return err
	}
	n.process = p
	return nil
}

func (n *Node) command() *exec.Cmd {
	words := append([]string{n.Program}, n.args...)
	if n.namespace != "" {
		words = append([]string{"nsenter", "--net=" + n.namespace}, words...)
	}
	return exec.Command(words[0], words[1:]...) //nolint:noctx // Close kills it
}

// supervise starts a process and waits for it. It keeps one thread for all that time, as
// a process is killed when the thread that started it ends.
func (n *Node) supervise(p *process, started chan<- error) {
	runtime.LockOSThread()
	if n.Syncs != nil {
		release, err := n.Syncs.attach()
		if err != nil {
			started <- err
			return
		}
		defer release()
	}
	if err := p.Start(); err != nil {
		started <- err
		return
	}
	n.pid.Store(int64(p.Process.Pid))
	n.runs.Add(1)
	started <- nil
	_ = p.Wait() // ProcessState says how it ended
	n.network.SetDown(n.Index, true)
	n.downtimes.begin()
	n.runs.Add(1)
	close(p.done)
}

// PID returns the ID of the latest process. Any goroutine may ask.
func (n *Node) PID() int64 { return n.pid.Load() }

// Running reports whether the process lives, and notes a death that nobody ordered.
func (n *Node) Running() bool {
	if n.process == nil {
		return false
	}
	select {
	case <-n.process.done:
		n.deaths, n.process = append(n.deaths, fmt.Sprintf("%s(%s)", n.Output(), n.process.ProcessState)), nil
		return false
	default:
		return true
	}
}

// Output returns what the running process has printed.
func (n *Node) Output() string {
	text, _ := os.ReadFile(n.logPath)
	return string(text[min(int64(len(text)), n.process.logFrom):])
}

// Deaths returns the output of each run that has ended by itself since the last call.
func (n *Node) Deaths() []string {
	n.Running()
	deaths := n.deaths
	n.deaths = nil
	return deaths
}

// Signal signals the node, if it runs.
func (n *Node) Signal(s syscall.Signal) {
	if n.process != nil {
		_ = n.process.Process.Signal(s) // it may have just exited
	}
}

// stopPatience is well above the time that a node takes to drain.
const stopPatience = 20 * time.Second

// Stop signals the nodes together, and waits for them to exit. After any signal but
// SIGKILL, an unclean or late exit counts as a death.
func Stop(s syscall.Signal, nodes ...*Node) {
	for _, n := range nodes {
		if n.Running() {
			n.Signal(s)
		}
	}
	for _, n := range nodes {
		if p := n.process; p != nil {
			late := time.AfterFunc(stopPatience, func() { _ = p.Process.Signal(syscall.SIGQUIT) })
			<-p.done
			if late.Stop(); s == syscall.SIGKILL && p.ProcessState.ExitCode() < 0 || p.ProcessState.Success() {
				n.process = nil
			}
		}
	}
}

// Reap waits for the exit of a node that was sent SIGKILL, which then counts as no death.
func (n *Node) Reap() {
	if n.process != nil {
		<-n.process.done
		n.process = nil
	}
}

// CutPower stops the nodes, and drops all that they had written but not synced.
func CutPower(nodes ...*Node) (err error) {
	for _, n := range nodes {
		if n.Running() {
			n.Signal(syscall.SIGSTOP)
		}
	}
	for _, n := range nodes {
		err = errors.Join(err, n.Disk.halt())
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.Reap() // it may have seen its disk go, and exited
		err = errors.Join(err, n.Disk.unmount(), n.Disk.mount())
	}
	return err
}

// SkewClock sets how far a hooked node's clock is off.
func (n *Node) SkewClock(d time.Duration) error {
	path := filepath.Join(n.control, failpoint.ClockFile)
	return errors.Join(os.WriteFile(path+".new", []byte(d.String()), 0o600), os.Rename(path+".new", path))
}

// Arm has a hooked node die when it next passes a crash point. disarm reports whether it did.
func (n *Node) Arm(point failpoint.CrashPoint) (disarm func() (fired bool), err error) {
	path := filepath.Join(n.control, point.File())
	return func() bool { return os.Remove(path) != nil }, os.WriteFile(path, nil, 0o600)
}

// Ask runs one command on the node. It dials only a port that the node owns.
func (n *Node) Ask(ctx context.Context, timeout time.Duration, args ...string) (client.Value, error) {
	if n.runs.Load()%2 == 0 {
		return client.Value{}, errors.New(n.Name + " is not running")
	}
	return client.Ask(ctx, n.Addr, timeout, args...)
}

// Raft is a node's INFO raft. Its zero value stands for no answer.
type Raft struct {
	Role, Leader                string
	Term, FirstIndex, LastIndex uint64
}

// Raft asks the node about itself.
func (n *Node) Raft(ctx context.Context) Raft {
	info, _ := n.Ask(ctx, 500*time.Millisecond, "INFO", "raft")
	number := func(name string) uint64 {
		value, _ := strconv.ParseUint(info.InfoField(name), 10, 64)
		return value
	}
	return Raft{info.InfoField("raft_role"), info.InfoField("raft_leader_id"), number("raft_term"), number("raft_first_index"), number("raft_last_index")}
}
