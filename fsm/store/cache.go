package store

import (
	"bytes"
	"encoding/binary"
	"iter"
	"sync"
)

const (
	// recordCacheBytes is room for the names, headers and open pages of some ten thousand busy keys.
	recordCacheBytes = 24 << 20
	// maxCachedValueBytes is the size of the largest value that is cached.
	maxCachedValueBytes = 20 << 10
	// maxDirtySlots bounds the time that writing them all back can take.
	maxDirtySlots = 32 << 10
	// readCacheBytes bounds the records that only views have asked for.
	readCacheBytes = 4 << 20
	// maxKeptCopyBytes bounds the buffer of copies that is kept from one Tx to the next.
	maxKeptCopyBytes = 2 << 20
)

// A cache keeps the records that are in use, from one Tx to the next. A change to one of them stays here,
// and is written back to Pebble only when the record is evicted, or when a checkpoint or a View needs it
// there. So a record that changes with every log entry is rarely written.
//
// Only overwrites are held back. New and deleted keys go to Pebble at each commit, so Pebble always knows
// which keys exist, and searches need no ordered index of the cache.
//
// No result and no charge depends on what is cached.
type cache struct {
	// mu is held by views while they read the cache, and by a Tx while it sets inUse or committed.
	// A commit needs no lock for its other changes, because it first ends the current view.
	mu sync.Mutex
	// view is the one that shows the last commit, and so may read the cache. It is nil during a commit,
	// and until somebody asks for it.
	view *View
	// reads has records that views have looked up. No key is in both reads and slots.
	reads     map[string][]byte
	readBytes int

	slots     map[string]*slot
	sizeBytes int
	// all lists the slots, and hand is where eviction goes on in that list, as in the CLOCK algorithm.
	all  []*slot
	hand int
	// heads has the start of each key in all. A range delete goes through these, since to visit every slot
	// of a full cache takes several times what it is charged.
	heads []keyHead
	// dirty lists the slots that are to be written back. It is guarded by DB.committing.
	dirty []*slot

	// lent lists the slots that are inUse, and copies is the memory of their committed values.
	lent   []*slot
	copies []byte
}

// A keyHead is the first 16 bytes of a key, padded with zeros, as numbers that have the order of the keys.
type keyHead struct{ high, low uint64 }

func headOf[K string | []byte](key K) keyHead {
	var padded [16]byte
	copy(padded[:], key)
	return keyHead{high: binary.BigEndian.Uint64(padded[:]), low: binary.BigEndian.Uint64(padded[8:])}
}

func (h keyHead) isBelow(other keyHead) bool {
	return h.high < other.high || h.high == other.high && h.low < other.low
}

// near yields the slots in [from, to), and those others whose keys have the same head as from or to.
func (c *cache) near(from, to []byte) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		lowest, highest := headOf(from), headOf(to)
		for i, head := range c.heads {
			if head.isBelow(lowest) || highest.isBelow(head) {
				continue
			}
			if !yield(c.all[i]) {
				return
			}
		}
	}
}

// lend lets the open Tx change a slot. It keeps the committed value for views, and in case the Tx does not commit.
func (c *cache) lend(s *slot) {
	c.mu.Lock()
	s.committed = s.value
	s.inUse = true
	c.mu.Unlock()
	s.wasUsed = true
	s.stored = presenceOf(s.value)
	c.lent = append(c.lent, s)
}

// copyCommitted lets the open Tx change the value of a slot in place.
func (c *cache) copyCommitted(s *slot) {
	if s.isCopied || s.committed == nil {
		return
	}
	s.isCopied = true
	if cap(c.copies)-len(c.copies) < len(s.committed) {
		c.copies = make([]byte, 0, 2*cap(c.copies)+len(s.committed))
	}
	start := len(c.copies)
	c.copies = append(c.copies, s.committed...)
	c.mu.Lock()
	s.committed = c.copies[start:]
	c.mu.Unlock()
}

// committedValue returns a slot's value as of the last commit. It is valid while c.mu is held.
func (s *slot) committedValue() []byte {
	if s.inUse {
		return s.committed
	}
	return s.value
}

// keepChanges takes back the lent slots with their new values. It is part of a commit.
func (c *cache) keepChanges() {
	for _, s := range c.lent {
		// A range delete leaves a slot inBatch, and not changed.
		isGone := s.value == nil && (s.changed || s.inBatch) && !s.isAppendedTo
		s.release()
		if isGone || len(s.value) > maxCachedValueBytes {
			c.remove(s)
		} else {
			c.resize(s)
		}
	}
	c.resetLent()
}

// undoChanges takes back the lent slots, if there are any, with their committed values.
func (c *cache) undoChanges() {
	if len(c.lent) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.lent {
		s.value = bytes.Clone(s.committed)
		s.release()
		c.resize(s)
	}
	c.resetLent()
}

func (s *slot) release() {
	s.committed = nil
	s.inUse = false
	s.marks = marks{}
}

func (c *cache) resetLent() {
	clear(c.lent)
	c.lent = c.lent[:0]
	c.copies = c.copies[:0]
	if cap(c.copies) > maxKeptCopyBytes {
		c.copies = nil
	}
}

// add takes over a slot of the Tx that is committing, and counts it among the lent ones.
func (c *cache) add(s *slot) {
	s.isCached = true
	s.cacheIndex = int32(len(c.all))
	c.all = append(c.all, s)
	c.heads = append(c.heads, headOf(s.key))
	c.slots[s.key] = s
	c.lent = append(c.lent, s)
}

func (c *cache) resize(s *slot) {
	sizeBytes := slotOverheadBytes + len(s.key) + cap(s.value)
	c.sizeBytes += sizeBytes - int(s.cachedBytes)
	s.cachedBytes = int32(sizeBytes)
}

func (c *cache) remove(s *slot) {
	c.markClean(s)
	moved := pop(&c.all)
	if moved != s {
		moved.cacheIndex = s.cacheIndex
		c.all[s.cacheIndex] = moved
		c.heads[s.cacheIndex] = c.heads[len(c.all)]
	}
	c.heads = c.heads[:len(c.all)]
	delete(c.slots, s.key)
	c.sizeBytes -= int(s.cachedBytes)
}

func pop[T any](list *[]*T) *T {
	last := len(*list) - 1
	s := (*list)[last]
	(*list)[last] = nil
	*list = (*list)[:last]
	return s
}

// holdBack reports whether the cache takes a slot's new value, so that Pebble need not have it yet.
func (c *cache) holdBack(s *slot) bool {
	isOverwrite := s.stored == present && s.value != nil
	if !s.isCached || !isOverwrite || len(s.value) > maxCachedValueBytes {
		return false
	}
	if !s.isDirty && len(c.dirty) < maxDirtySlots {
		s.isDirty = true
		s.dirtyIndex = int32(len(c.dirty))
		c.dirty = append(c.dirty, s)
	}
	return s.isDirty
}

func (c *cache) markClean(s *slot) {
	if !s.isDirty {
		return
	}
	s.isDirty = false
	moved := pop(&c.dirty)
	if moved != s {
		moved.dirtyIndex = s.dirtyIndex
		c.dirty[s.dirtyIndex] = moved
	}
}

// evict brings the cache down to maxBytes. It appends to writes the slots that must be written back.
func (c *cache) evict(maxBytes int, writes []*slot) []*slot {
	for ; c.sizeBytes > maxBytes; c.hand++ {
		if c.hand >= len(c.all) {
			c.hand = 0
		}
		s := c.all[c.hand]
		if s.wasUsed {
			s.wasUsed = false
			continue
		}
		if s.isDirty {
			writes = append(writes, s)
		}
		c.remove(s)
	}
	return writes
}

// read returns a copy of a record for v. If v is no longer current, the cache is of no use to it.
func (c *cache) read(v *View, key []byte) (value []byte, found, isCurrent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !v.isCurrent {
		return nil, false, false
	}
	if s := c.slots[string(key)]; s != nil {
		return bytes.Clone(s.committedValue()), true, true
	}
	value, found = c.reads[string(key)]
	return bytes.Clone(value), found, true
}

// confirmRead reports whether v is still current, so that a value which it has looked up in Pebble is
// the right one. If so, and if keep is set, the value is cached.
func (c *cache) confirmRead(v *View, key, value []byte, keep bool) (isCurrent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !v.isCurrent || !keep || len(value) > maxCachedValueBytes {
		return v.isCurrent
	}
	name := string(key)
	c.forgetRead(name)
	c.reads[name] = bytes.Clone(value)
	c.readBytes += readBytesOf(name, value)
	for c.readBytes > readCacheBytes {
		for victim := range c.reads { // a map starts at a random key
			c.forgetRead(victim)
			break
		}
	}
	return true
}

func (c *cache) forgetRead(key string) {
	if value, found := c.reads[key]; found {
		c.readBytes -= readBytesOf(key, value)
		delete(c.reads, key)
	}
}

func (c *cache) forgetReads() {
	clear(c.reads)
	c.readBytes = 0
}

func readBytesOf(key string, value []byte) int {
	const mapEntryBytes = 80
	return mapEntryBytes + len(key) + len(value)
}
