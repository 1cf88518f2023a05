package rig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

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
	namespace             string
	httpAddr              string
	failpointDir, logPath string
	args                  []string
	// process is nil until the first start, and once an exit has been accounted for.
	process         *process
	unexpectedExits []string
	downtimes       downtimeLog
	// startsAndExits counts both, so it is odd while the node runs.
	startsAndExits atomic.Int64
	pid            atomic.Int64
}

type process struct {
	*exec.Cmd
	// logOffset is where this process's output starts in the node's log file.
	logOffset int64
	done      chan struct{}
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
	p.Stderr = log
	p.SysProcAttr = childAttributes()
	p.Env = []string{failpoint.ControlVariable + "=" + n.failpointDir}
	p.logOffset, err = log.Seek(0, io.SeekEnd)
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
	n.startsAndExits.Add(1)
	started <- nil
	_ = p.Wait() // ProcessState says how it ended.
	n.network.SetDown(n.Index, true)
	n.downtimes.begin()
	n.startsAndExits.Add(1)
	close(p.done)
}

// PID returns the ID of the latest process. Any goroutine may ask.
func (n *Node) PID() int64 { return n.pid.Load() }

// Running reports whether the process lives. If it finds that the process has ended by itself, it keeps the output for
// UnexpectedExits.
func (n *Node) Running() bool {
	if n.process == nil {
		return false
	}
	select {
	case <-n.process.done:
		n.unexpectedExits = append(n.unexpectedExits, fmt.Sprintf("%s(%s)", n.Output(), n.process.ProcessState))
		n.process = nil
		return false
	default:
		return true
	}
}

// Output returns what the running process has printed.
func (n *Node) Output() string {
	text, _ := os.ReadFile(n.logPath)
	return string(text[min(int64(len(text)), n.process.logOffset):])
}

// UnexpectedExits returns the output and exit status of each process that has ended by itself since the last call.
func (n *Node) UnexpectedExits() []string {
	n.Running() // This notices an exit that has not been recorded yet.
	unexpectedExits := n.unexpectedExits
	n.unexpectedExits = nil
	return unexpectedExits
}

// Signal signals the node, if it runs.
func (n *Node) Signal(s syscall.Signal) {
	if n.process != nil {
		_ = n.process.Process.Signal(s) // It may have just exited.
	}
}

// stopTimeout is well above the time that a node takes to shut down.
const stopTimeout = 20 * time.Second

// Stop signals the nodes together, and waits for them to exit. An exit counts as unexpected unless it is clean, or is
// due to the SIGKILL that was asked for.
func Stop(s syscall.Signal, nodes ...*Node) {
	for _, n := range nodes {
		if n.Running() {
			n.Signal(s)
		}
	}
	for _, n := range nodes {
		if p := n.process; p != nil {
			// SIGQUIT makes a Go program print its stacks, which shows why it was late.
			late := time.AfterFunc(stopTimeout, func() { _ = p.Process.Signal(syscall.SIGQUIT) })
			<-p.done
			late.Stop()
			killedAsAsked := s == syscall.SIGKILL && p.ProcessState.ExitCode() < 0
			if killedAsAsked || p.ProcessState.Success() {
				n.process = nil
			}
		}
	}
}

// Reap waits for the exit of a node that was sent SIGKILL, so that the exit does not count as unexpected.
func (n *Node) Reap() {
	if n.process != nil {
		<-n.process.done
		n.process = nil
	}
}
