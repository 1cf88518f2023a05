package waiters

import (
	"cmp"
	"slices"

	"quorill/fsm/command"
)

// reservations indexes the waiters whose offers reserve something, which is all but the lapsed.
type reservations struct {
	all    offerQueue
	byPool offerQueues[string]
	// byKey goes by the keys that taking the offer would change.
	byKey offerQueues[command.Key]
	// itemsByPool counts the reserved items.
	itemsByPool counters[string]
	// itemsByEnd counts those at each end of a key's items.
	itemsByEnd counters[keyEnd]
	// wantingMore counts, by source, the shares that command.Offered.WantsMore is about.
	wantingMore counters[command.Key]
}

// A keyEnd is the start or the end of a key's items.
type keyEnd struct {
	key   command.Key
	isEnd bool
}

func newReservations() reservations {
	return reservations{
		byPool:      offerQueues[string]{},
		byKey:       offerQueues[command.Key]{},
		itemsByPool: counters[string]{},
		itemsByEnd:  counters[keyEnd]{},
		wantingMore: counters[command.Key]{},
	}
}

func (rs *reservations) add(w *Waiter) {
	rs.all = rs.all.with(w)
	for _, s := range w.offer.shares {
		rs.byPool.add(s.pool, w)
		rs.count(w, s, 1)
	}
	for _, key := range w.offer.keys {
		rs.byKey.add(key, w)
	}
}

func (rs *reservations) remove(w *Waiter) {
	rs.all = rs.all.without(w)
	for _, s := range w.offer.shares {
		rs.byPool.remove(s.pool, w)
		rs.count(w, s, -1)
	}
	for _, key := range w.offer.keys {
		rs.byKey.remove(key, w)
	}
}

// count adds a waiter's share to the counters if sign is 1, and takes it off if sign is -1.
func (rs *reservations) count(w *Waiter, s share, sign int64) {
	rs.itemsByPool.add(s.pool, sign*s.items)
	rs.itemsByEnd.add(keyEnd{s.source, s.fromEnd}, sign*s.items)
	if s.isPartial || len(w.keys) > 1 {
		rs.wantingMore.add(s.source, sign)
	}
}

// readyToTake returns the waiter that may now take from a pool, or nil. Its offer must be
// accepted, and the oldest in every pool that it has a share of.
func (rs *reservations) readyToTake(pool string) *Waiter {
	queue := rs.byPool[pool]
	if len(queue) == 0 || queue[0].offer.state != accepted {
		return nil
	}
	w := queue[0]
	for _, s := range w.offer.shares {
		if rs.byPool[s.pool][0] != w {
			return nil
		}
	}
	return w
}

// oldestOn returns the number of the oldest offer that would change a key, or zero.
func (rs *reservations) oldestOn(key command.Key) uint64 { return rs.byKey[key].oldest() }

// offeredFrom says which of a key's items are reserved.
//
// It looks for the oldest item among the first few offers only. A later offer has an older item
// only if it is for a group that has just begun to wait.
func (rs *reservations) offeredFrom(key command.Key) command.Offered {
	const maxOffersExamined = 16
	offered := command.Offered{
		FromStart: rs.itemsByEnd[keyEnd{key, false}],
		FromEnd:   rs.itemsByEnd[keyEnd{key, true}],
		WantsMore: rs.wantingMore[key] > 0,
	}
	queue := rs.byKey[key]
	for _, w := range queue[:min(len(queue), maxOffersExamined)] {
		for _, s := range w.offer.shares {
			if s.source != key || s.supplyAdded <= 0 {
				continue
			}
			addedBefore := s.supplyAdded - s.supplyItems
			if !offered.Added || addedBefore < offered.AddedBefore {
				offered.Added = true
				offered.AddedBefore = addedBefore
			}
		}
	}
	return offered
}

// An offerQueue has waiters in the order of their offers.
type offerQueue []*Waiter

// oldest returns the number of the first offer, or zero.
func (q offerQueue) oldest() uint64 {
	if len(q) == 0 {
		return 0
	}
	return q[0].offer.number
}

func (q offerQueue) search(w *Waiter) (at int, found bool) {
	return slices.BinarySearchFunc(q, w, func(a, b *Waiter) int { return cmp.Compare(a.offer.number, b.offer.number) })
}

func (q offerQueue) with(w *Waiter) offerQueue {
	if at, found := q.search(w); !found {
		return slices.Insert(q, at, w)
	}
	return q
}

func (q offerQueue) without(w *Waiter) offerQueue {
	if at, found := q.search(w); found {
		return deleteAt(q, at)
	}
	return q
}

// offerQueues keeps no empty queue.
type offerQueues[K comparable] map[K]offerQueue

func (qs offerQueues[K]) add(key K, w *Waiter) { qs[key] = qs[key].with(w) }

func (qs offerQueues[K]) remove(key K, w *Waiter) {
	qs[key] = qs[key].without(w)
	if len(qs[key]) == 0 {
		delete(qs, key)
	}
}

// counters keeps no count of zero.
type counters[K comparable] map[K]int64

func (cs counters[K]) add(key K, n int64) {
	cs[key] += n
	if cs[key] == 0 {
		delete(cs, key)
	}
}
