package pubsub

import (
	"context"
	"time"

	"quorill/cluster/watch"
)

const (
	// maxDueBytes is a few milliseconds of writing.
	maxDueBytes = 2 << 20
	// A publisher waits no longer than this, because scripts and other nodes' clients can keep a node behind.
	maxPublisherWait = 250 * time.Millisecond
)

// A pacer keeps this node's publishers from running far ahead of its deliveries. A message costs
// little to publish, but a thousand times as much to write to a thousand subscribers. Unchecked, the
// backlogs would grow until healthy subscribers were dropped.
//
// It counts only the messages of subscribers that are in Await, which lack nothing but processor time.
// One whose client is slow is waiting somewhere else, and so holds up nobody.
type pacer struct {
	// The hub's lock guards dueBytes.
	dueBytes int
	isBehind watch.Value[bool]
}

// add counts more bytes as due, or fewer if n is negative. The caller holds the hub's lock.
func (p *pacer) add(n int) {
	wasBehind := p.dueBytes > maxDueBytes
	p.dueBytes += n
	if isBehind := p.dueBytes > maxDueBytes; isBehind != wasBehind {
		p.isBehind.Set(isBehind)
	}
}

// await returns once the node has caught up, even if it has since fallen behind again.
func (p *pacer) await(ctx context.Context) {
	isBehind, changed := p.isBehind.Watch()
	if !isBehind {
		return
	}
	select {
	case <-changed:
	case <-time.After(maxPublisherWait):
	case <-ctx.Done():
	}
}
