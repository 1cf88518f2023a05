package waiters

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/store"
)

// An Index holds the stored waiters and their offers in memory. It is for one goroutine.
//
// A Scheduler changes it along with the records. If those changes are not committed, the Index
// must be loaded again.
type Index struct {
	byID map[ID]*Waiter
	// lanes holds, for each key and lane, the waiters oldest first. No map or slice in it is empty.
	lanes        map[command.Key]map[string][]*Waiter
	reservations reservations
}

// Load reads all waiters. It may raise a store.Fault.
func Load(tx *store.Tx) *Index {
	ix := &Index{
		byID:         map[ID]*Waiter{},
		lanes:        map[command.Key]map[string][]*Waiter{},
		reservations: newReservations(),
	}
	for _, record := range tx.Scan(waitersPrefix(), waitersPrefix().End()) {
		w := decodeWaiter(bytes.Clone(record))
		if offerRecord := tx.Get(w.offerKey()); offerRecord != nil {
			w.offer = decodeOffer(offerRecord, w.DB)
		}
		ix.add(w)
	}
	return ix
}

// Len returns the number of waiters.
func (ix *Index) Len() int { return len(ix.byID) }

// Find returns a waiter, or nil if that request is not waiting.
func (ix *Index) Find(id ID) *Waiter { return ix.byID[id] }

// Commands yields the commands that wait for a key, in no fixed order.
func (ix *Index) Commands(key command.Key) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		for _, queue := range ix.lanes[key] {
			for _, w := range queue {
				if !yield(w.Args()) {
					return
				}
			}
		}
	}
}

func (ix *Index) hasWaiters(key command.Key) bool { return ix.lanes[key] != nil }

func (ix *Index) add(w *Waiter) {
	ix.byID[w.ID] = w
	lane := w.currentLane()
	for _, key := range w.keys {
		if ix.lanes[key] == nil {
			ix.lanes[key] = map[string][]*Waiter{}
		}
		queue := ix.lanes[key][lane]
		at, found := slices.BinarySearchFunc(queue, w, olderFirst)
		if !found { // a command may name a key twice
			ix.lanes[key][lane] = slices.Insert(queue, at, w)
		}
	}
	if w.hasReservation() {
		ix.reservations.add(w)
	}
}

func (ix *Index) remove(w *Waiter) {
	delete(ix.byID, w.ID)
	lane := w.currentLane()
	for _, key := range w.keys {
		queue := ix.lanes[key][lane]
		at, found := slices.BinarySearchFunc(queue, w, olderFirst)
		if !found {
			continue
		}
		switch {
		case len(queue) > 1:
			ix.lanes[key][lane] = deleteAt(queue, at)
		case len(ix.lanes[key]) > 1:
			delete(ix.lanes[key], lane)
		default:
			delete(ix.lanes, key)
		}
	}
	if w.hasReservation() {
		ix.reservations.remove(w)
	}
}

// deleteAt removes a waiter from a queue. The first, which is the usual one, goes without moving the others.
func deleteAt(queue []*Waiter, at int) []*Waiter {
	if at > 0 {
		return slices.Delete(queue, at, at+1)
	}
	queue[0] = nil
	return queue[1:]
}

func (ix *Index) oldestFirst() []*Waiter {
	return slices.SortedFunc(maps.Values(ix.byID), olderFirst)
}

// keysIn returns, in order, the keys with waiters in the given databases.
func (ix *Index) keysIn(dbs []int) (keys []command.Key) {
	for key := range ix.lanes {
		if slices.Contains(dbs, key.DB) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b command.Key) int {
		return cmp.Or(cmp.Compare(a.DB, b.DB), cmp.Compare(a.Name, b.Name))
	})
	return keys
}
