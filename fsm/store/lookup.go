package store

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble's Get opens each table anew, and skips the Bloom filters of the lowest level. So a Tx or a View that has
// made more than fewLoads lookups uses a loader for the rest.
const fewLoads = 2

// A loader looks up many keys with the same iterators. It is for keys that do not change meanwhile, and for one
// goroutine at a time. It pins files until it is closed.
type loader struct {
	pebble    *pebble.DB
	unflushed unflushedSet
	// tables leaves out the memtables. Each iterator is made at its first use.
	all, tables *pebble.Iterator
	keyBuffer   []byte
}

// load returns a copy of a key's value, or nil.
func (l *loader) load(key []byte) []byte {
	l.keyBuffer = append(l.keyBuffer[:0], key...) // the copy lets callers build keys on the stack
	if !l.unflushed.mayHave(key) {
		if l.tables == nil {
			l.tables = newIter(l.pebble, &pebble.IterOptions{UseL6Filters: true, OnlyReadGuaranteedDurable: true})
		}
		value := seek(l.tables, l.keyBuffer)
		if value == nil || !l.unflushed.hasRangeDeletes {
			return value
		}
	}
	if l.all == nil {
		l.all = newIter(l.pebble, &pebble.IterOptions{UseL6Filters: true})
	}
	return seek(l.all, l.keyBuffer)
}

func (l *loader) close() {
	for _, it := range []*pebble.Iterator{l.all, l.tables} {
		if it != nil {
			_ = it.Close() // load has raised any error
		}
	}
}

// A loaderPool shares loaders between the readers of a View.
type loaderPool struct {
	loads atomic.Int64

	mu   sync.Mutex
	idle []*loader
	// generation rises at each drain. A loader that was taken before is not put back.
	generation int
}

// load looks up a key in the live database, which had these unflushed keys when the View was made.
func (p *loaderPool) load(from *pebble.DB, unflushed unflushedSet, key []byte) []byte {
	if p.loads.Add(1) <= fewLoads {
		return get(from, key)
	}
	l, generation := p.take()
	if l == nil {
		l = &loader{pebble: from, unflushed: unflushed}
	}
	defer p.put(l, generation)
	return l.load(key)
}

func (p *loaderPool) take() (l *loader, generation int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 0 {
		l = pop(&p.idle)
	}
	return l, p.generation
}

func (p *loaderPool) put(l *loader, generation int) {
	const maxIdle = 8
	p.mu.Lock()
	defer p.mu.Unlock()
	if generation == p.generation && len(p.idle) < maxIdle {
		p.idle = append(p.idle, l)
	} else {
		l.close()
	}
}

// drain closes the loaders, so that they pin no more files.
func (p *loaderPool) drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.generation++
	for len(p.idle) > 0 {
		pop(&p.idle).close()
	}
}

// load looks up a key that has no slot. What such a key holds cannot change while the Tx is open.
func (tx *Tx) load(key []byte) []byte {
	tx.loads++
	if tx.RangeDeletes > 0 || tx.loads <= fewLoads {
		return get(tx.slotlessReader(), key)
	}
	if tx.loader == nil {
		tx.loader = &loader{pebble: tx.db.pebble, unflushed: tx.db.unflushed.now()}
	}
	return tx.loader.load(key)
}

// slotlessReader returns where to look up a key that has no slot. Every key that the Tx has set or
// deleted has one, so only a range delete makes it worth searching the batch.
func (tx *Tx) slotlessReader() pebble.Reader {
	if tx.RangeDeletes == 0 {
		return tx.db.pebble
	}
	return tx.batch
}

func newIter(from pebble.Reader, options *pebble.IterOptions) *pebble.Iterator {
	it, err := from.NewIter(options)
	Check(err)
	return it
}

// get returns a copy of a key's value, or nil.
func get(from pebble.Reader, key []byte) []byte {
	value, closer, err := from.Get(bytes.Clone(key)) // the copy lets callers build keys on the stack
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	Check(err)
	value = bytes.Clone(value)
	Check(closer.Close()) // only this reports a failure to read a blob file
	return value
}

// seek is get with an iterator.
func seek(it *pebble.Iterator, key []byte) []byte {
	if !it.SeekPrefixGE(key) {
		Check(it.Error())
		return nil
	}
	value, err := it.ValueAndErr()
	Check(err)
	return bytes.Clone(value)
}
