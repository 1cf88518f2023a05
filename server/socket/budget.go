// Package socket buffers a client's input and output within bounds, for each
// client and for all together. It knows nothing of commands.
package socket

import (
	"context"

	"quorill/cluster/watch"
)

// A Budget is memory that all connections share.
type Budget struct {
	limitBytes int
	usedBytes  watch.Value[int]
	// overdraft lets one connection at a time go past the limit. Without it, many
	// half-read requests could each wait for ever on memory that the others hold.
	overdraft chan struct{}
}

// NewBudget returns an unused budget.
func NewBudget(limitBytes int) *Budget {
	return &Budget{limitBytes: limitBytes, overdraft: make(chan struct{}, 1)}
}

// TryTake takes n bytes if they are there.
func (b *Budget) TryTake(n int) (taken bool) {
	b.usedBytes.Update(func(used int) int {
		if taken = used+n <= b.limitBytes; taken {
			return used + n
		}
		return used
	})
	return taken
}

// take waits for n bytes, or for the overdraft in their place.
func (b *Budget) take(ctx context.Context, n int) (overdrawn bool, err error) {
	for {
		_, changed := b.usedBytes.Watch()
		if b.TryTake(n) {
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

// Give returns bytes that were taken.
func (b *Budget) Give(n int) {
	if n > 0 {
		b.usedBytes.Update(func(used int) int { return used - n })
	}
}
