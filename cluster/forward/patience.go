package forward

import (
	"context"
	"time"

	"quorill/cluster/watch"
)

// longestWait bounds a command's wait behind slow transfers. They may start over for ever on a
// link that keeps breaking, or have nothing to do with the command.
const longestWait = 2 * time.Minute

// timeLeft returns how much longer a command that has waited since then may wait. Its
// CommandTimeout starts again whenever a slow transfer that it may be waiting for advances.
func (o *Origin) timeLeft(since time.Time) time.Duration {
	waited := time.Since(since)
	stalled := min(waited, time.Since(o.Replication.Last()), time.Since(o.linkProgress.Last()))
	return min(CommandTimeout-stalled, longestWait-waited)
}

// WithCommandTimeout returns a context that ends with ctx, or when a command that begins now
// would be given up.
func (o *Origin) WithCommandTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return o.withPatienceFrom(ctx, time.Now())
}

func (o *Origin) withPatienceFrom(ctx context.Context, since time.Time) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	// Few commands last this long, so most need no goroutine.
	overdue := time.AfterFunc(time.Until(since.Add(CommandTimeout)), func() {
		defer cancel()
		for left := o.timeLeft(since); left > 0 && watch.Pause(ctx, left); {
			left = o.timeLeft(since)
		}
	})
	return ctx, func() {
		overdue.Stop()
		cancel()
	}
}
