package cluster

import (
	"cmp"
	"context"
	"time"

	"quorill/cluster/watch"
)

// failureGrace is how long a node that has failed is given to release what it holds.
const failureGrace = time.Second

// A lifecycle knows whether the work on a data directory has been told to stop, and whether that
// was because of a failure.
type lifecycle struct {
	// dir is named in the advice that comes with a failure.
	dir string

	// ctx ends on a failure, or when stop is called.
	ctx     context.Context
	stop    context.CancelFunc
	failure watch.Value[error]
}

func newLifecycle(dir string) *lifecycle {
	l := &lifecycle{dir: dir}
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

// fail records err, unless there has been an earlier failure, and ends the context.
func (l *lifecycle) fail(err error) {
	l.failure.Update(func(first error) error { return cmp.Or(first, withAdvice(err, l.dir)) })
	l.stop()
}

// explain returns the error to report for a step that returned err. A failure comes first, as it
// names the damaged file, which the error that followed from it may not.
func (l *lifecycle) explain(err error) error {
	return cmp.Or(l.failure.Get(), withAdvice(err, l.dir))
}

// unlessStuck runs step, and gives up on it soon after a failure. A call into broken storage may
// never return: Pebble, for one, cannot go on after a failed write of its manifest.
func (l *lifecycle) unlessStuck(step func() error) error {
	done := make(chan error, 1)
	go func() { done <- step() }()
	var graceOver <-chan time.Time
	for {
		failure, changed := l.failure.Watch()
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
