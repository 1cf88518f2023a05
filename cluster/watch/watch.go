// Package watch has the small tools with which goroutines in cluster wait for each other: a
// value whose changes can be awaited, a wake-up signal, and helpers for contexts. It knows
// nothing of Quorill, and imports none of it.
package watch

import (
	"context"
	"sync"
	"time"
)

// A Value holds a T that one goroutine sets and others follow. Its zero value
// holds T's.
type Value[T comparable] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Get returns the value.
func (v *Value[T]) Get() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value
}

// Watch returns the value, and a channel that is closed when it changes.
func (v *Value[T]) Watch() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Set replaces the value.
func (v *Value[T]) Set(value T) { v.Update(func(T) T { return value }) }

// Update replaces the value with a function of it, atomically.
func (v *Value[T]) Update(next func(T) T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	value := next(v.value)
	if value != v.value && v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
	v.value = value
}

// Await returns the first value that it sees satisfy ok, or ctx's error.
func (v *Value[T]) Await(ctx context.Context, ok func(T) bool) (T, error) {
	for {
		// Watch costs a channel, so it is left until there is something to wait for.
		value := v.Get()
		if ok(value) {
			return value, nil
		}
		latest, changed := v.Watch()
		if latest != value {
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
}

// While returns a context that ends with ctx, or once v is seen not to hold value.
func (v *Value[T]) While(ctx context.Context, value T) (context.Context, context.CancelFunc) {
	return v.Until(ctx, func(now T) bool { return now != value })
}

// Until returns a context that ends with ctx, or once the value satisfies isOver.
func (v *Value[T]) Until(ctx context.Context, isOver func(T) bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = v.Await(ctx, isOver)
	}()
	return ctx, cancel
}

// A Signal wakes the one goroutine that receives from it. Notifications that come before
// that goroutine next receives are merged into one.
type Signal chan struct{}

// NewSignal returns a Signal with no notification pending.
func NewSignal() Signal { return make(Signal, 1) }

// Notify wakes the receiver, now or when it next receives. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Pause waits for d, and reports whether ctx is still live.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Both returns a context that ends with ctx or with other.
func Both(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
