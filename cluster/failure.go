package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"quorill/cluster/datadir"
	"quorill/cluster/raftlog"
	"quorill/fsm"
	"quorill/fsm/store"
)

// Fail stops the node from taking any further part: it is at once cut off from its
// peers, so it can neither vote nor replicate. It may be called from any goroutine.
func (n *Node) Fail(err error) {
	n.failure.Update(func(first error) error { return cmp.Or(first, explain(err, n.config.Dir)) })
	n.stop()
	n.network.Disconnect()
}

// Stopped is closed when the node has failed or is closing.
func (n *Node) Stopped() <-chan struct{} { return n.ctx.Done() }

// Err returns why the node failed, or nil. After a failure the process should exit.
func (n *Node) Err() error { return n.failure.Get() }

// failureGrace is how long a failed node is given to release what it holds.
const failureGrace = time.Second

// unlessStuck runs step, and gives up on it soon after the node has failed. A call into
// broken storage may never return: Pebble cannot go on after a failed write of its manifest.
func (n *Node) unlessStuck(step func() error) error {
	done := make(chan error, 1)
	go func() { done <- step() }()
	var graceOver <-chan time.Time
	for {
		failure, changed := n.failure.Watch()
		if failure != nil && graceOver == nil {
			graceOver = time.After(failureGrace)
		}
		select {
		case err := <-done:
			return err
		case <-graceOver:
			return failure
		case <-changed:
		}
	}
}

// A termStore is the log as Raft's raft.StableStore. Raft panics if it cannot store its
// term, which would bury the reason for the node's failure under a stack trace.
type termStore struct {
	*raftlog.Log
	fail func(error)
}

// SetUint64 hides a failure from Raft. That is safe because the node is by then cut off,
// so no peer hears of the term.
func (s termStore) SetUint64(key []byte, value uint64) error {
	if err := s.Log.SetUint64(key, value); err != nil {
		s.fail(err)
	}
	return nil
}

type explained struct {
	cause error
	cure  string
}

func (e *explained) Error() string { return e.cause.Error() + "\n" + e.cure }

// explain adds the cure to a storage error. No cure destroys the last copy.
func explain(err error, dir string) error {
	if _, done := errors.AsType[*explained](err); done {
		return err
	}
	_, damage := errors.AsType[*datadir.Damage](err)
	_, fault := errors.AsType[*store.Fault](err)
	crash, crashed := errors.AsType[*fsm.Crash](err)
	mismatch, mismatched := errors.AsType[*fsm.SkipMismatch](err)
	switch {
	case crashed && crash.Step.Number == 0:
		return &explained{err, fmt.Sprintf("This is a bug in Quorill, outside any command, so there is none to skip. If `quorill status` on another node shows a healthy majority, "+
			"move %s aside and start this node again. Otherwise keep it for a release that mends the bug, or restore a backup", dir)}
	case crashed:
		return &explained{err, fmt.Sprintf("This is a bug in Quorill. If `quorill status` on another node shows a healthy majority, move %s aside and start this node again. "+
			"Otherwise start every node with --skip-command %s, which loses only %s", dir, crash.Step, crash.What)}
	case mismatched:
		return &explained{err, fmt.Sprintf("Start this node with %s. If it stops again, move %s aside: it will copy the data from the others", skipFlags(mismatch.Leaders), dir)}
	case causedBy(err, syscall.ENOSPC), causedBy(err, syscall.EDQUOT):
		return &explained{err, fmt.Sprintf("The disk is full. Free some space on the file system of %s and start the node again; its data is intact", dir)}
	case causedBy(err, syscall.EMFILE), causedBy(err, syscall.ENFILE):
		return &explained{err, "Raise the limit on open files and start the node again; its data is intact"}
	case damage || fault:
		return &explained{err, fmt.Sprintf("If `quorill status` on another node shows a healthy majority, move %s aside and start this node again: it will copy the data from the others. Otherwise keep the directory: it may hold the last copy", dir)}
	}
	return err
}

func skipFlags(steps []fsm.StepID) string {
	var flags []string
	for _, step := range steps {
		flags = append(flags, "--skip-command "+step.String())
	}
	return cmp.Or(strings.Join(flags, " "), "no --skip-command")
}

// causedBy goes by the text, as Pebble, bbolt and Raft each pass some errors on as text only.
func causedBy(err error, cause syscall.Errno) bool {
	return err != nil && strings.Contains(err.Error(), cause.Error())
}
