package leader

import (
	"context"
	"slices"
	"sync"

	"quorill/cluster/watch"
	"quorill/fsm/command"
)

// KeyWatchers holds the reads that are blocked on keys, such as XREAD BLOCK. They take nothing
// from each other, so unlike blocked writes they need no order, and wait outside the log.
type KeyWatchers struct {
	// ended is closed when the leadership ends.
	ended <-chan struct{}

	mu    sync.Mutex
	byKey map[command.Key]map[watch.Signal]struct{}
}

func (w *KeyWatchers) add(keys []command.Key, wake watch.Signal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey == nil {
		w.byKey = map[command.Key]map[watch.Signal]struct{}{}
	}
	for _, key := range keys {
		if w.byKey[key] == nil {
			w.byKey[key] = map[watch.Signal]struct{}{}
		}
		w.byKey[key][wake] = struct{}{}
	}
}

func (w *KeyWatchers) remove(keys []command.Key, wake watch.Signal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		delete(w.byKey[key], wake)
		if len(w.byKey[key]) == 0 {
			delete(w.byKey, key)
		}
	}
}

// wake wakes the reads that wait on the changed keys, or on any key of the emptied databases.
func (w *KeyWatchers) wake(changed []command.Key, emptied []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(emptied) > 0 {
		for key := range w.byKey {
			if slices.Contains(emptied, key.DB) {
				changed = append(changed, key)
			}
		}
	}
	for _, key := range changed {
		for wake := range w.byKey[key] {
			wake.Notify()
		}
	}
}

// AwaitChange returns when one of the keys changes, or when ctx or the leadership ends. Once it
// is watching the keys, it calls alreadyChanged and returns at once if that is true. So no change
// is missed between the caller's read and this call.
func (w *KeyWatchers) AwaitChange(ctx context.Context, keys []command.Key, alreadyChanged func() bool) {
	wake := watch.NewSignal()
	w.add(keys, wake)
	defer w.remove(keys, wake)
	if alreadyChanged() {
		return
	}
	select {
	case <-wake:
	case <-ctx.Done():
	case <-w.ended:
	}
}
