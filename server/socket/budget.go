// Package socket buffers a client's input and output within bounds, for each client and for all
// together, and tells whether a client is still there. It moves bytes, and knows nothing of
// commands or of the cluster.
package socket

import (
	"context"

	"quorill/cluster/watch"
)

// A Budget is an amount of memory that all connections share.
type Budget struct {
	limitBytes int
	usedBytes  watch.Value[int]
	// overdraft is a lock whose holder may go past the limit. Without it, many half-read requests
	// could each wait for ever on memory that the others hold.
	overdraft chan struct{}
}

// NewBudget returns an unused budget.
func NewBudget(limitBytes int) *Budget {
	return &Budget{limitBytes: limitBytes, overdraft: make(chan struct{}, 1)}
}

// TryAcquire takes n bytes from the budget if it has so many left, and reports whether it had.
func (b *Budget) TryAcquire(n int) (acquired bool) {
	b.usedBytes.Update(func(used int) int {
		if used+n > b.limitBytes {
			return used
		}
		acquired = true
		return used + n
	})
	return acquired
}

// acquire waits for n bytes or for the overdraft, whichever is free first. If it gets the overdraft
// it takes no bytes, and the caller must call releaseOverdraft.
func (b *Budget) acquire(ctx context.Context, n int) (overdrawn bool, err error) {
	for {
		_, changed := b.usedBytes.Watch()
		if b.TryAcquire(n) {
			return false, nil
		}
		select {
		case <-changed:
		case b.overdraft <- struct{}{}:
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// Release returns n bytes that were acquired.
func (b *Budget) Release(n int) {
	if n > 0 {
		b.usedBytes.Update(func(used int) int { return used - n })
	}
}

func (b *Budget) releaseOverdraft() { <-b.overdraft }
