package rig

import (
	"context"
	"syscall"
	"time"
)

// A starved node runs in short bursts, as under a container's CPU quota. The gaps are well below an election timeout,
// so that it never looks dead.
const (
	starvedRun = 5 * time.Millisecond
	starvedGap = 95 * time.Millisecond
)

// Starve lets the node run for a twentieth of the time, until heal is called.
func (n *Node) Starve() (heal func()) {
	if !n.Running() {
		return func() {}
	}
	process := n.process.Process
	ctx, cancel := context.WithCancel(context.Background())
	healed := make(chan struct{})
	go func() {
		defer close(healed)
		for Sleep(ctx, starvedRun) {
			// These fail only if the node has exited.
			_ = process.Signal(syscall.SIGSTOP)
			Sleep(ctx, starvedGap)
			_ = process.Signal(syscall.SIGCONT)
		}
	}()
	return func() {
		cancel()
		<-healed
	}
}
