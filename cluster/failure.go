package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"

	"quorill/cluster/datadir"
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

// Err returns why the node failed, or nil. After a failure the process should exit
// without Close, which could wait on broken storage.
func (n *Node) Err() error { return n.failure.Get() }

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
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return &explained{err, "The disk is full. Free some space and start the node again; its data is intact"}
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return &explained{err, "Raise the limit on open files and start the node again; its data is intact"}
	case damage || fault:
		return &explained{err, fmt.Sprintf("If `quorill status` on another node shows a healthy majority, move %s aside and start this node again: it will copy the data from the others. Otherwise keep the directory: it may hold the last copy", dir)}
	}
	return err
}
