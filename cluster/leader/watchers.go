package leader

import (
	"context"
	"slices"
	"sync"

	"quorill/cluster/watch"
	"quorill/fsm/command"
)

// watchers are blocked reads, such as XREAD BLOCK. They take nothing from each
// other, so they wait outside the log.
type watchers struct {
	mu    sync.Mutex
	byKey map[command.Key]map[watch.Signal]struct{}
}

func (w *watchers) add(keys []command.Key, wake watch.Signal) {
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

func (w *watchers) remove(keys []command.Key, wake watch.Signal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		if delete(w.byKey[key], wake); len(w.byKey[key]) == 0 {
			delete(w.byKey, key)
		}
	}
}

func (w *watchers) wake(changed []command.Key, emptied []int) {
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

// AwaitChange returns when one of the keys changes, or at once if changed reports
// that one already has. That is asked once no later change can be missed.
func (r *Reign) AwaitChange(ctx context.Context, keys []command.Key, changed func() bool) {
	wake := watch.NewSignal()
	r.watchers.add(keys, wake)
	defer r.watchers.remove(keys, wake)
	if changed() {
		return
	}
	select {
	case <-wake:
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
}
