// Package list owns lists: the commands and the stored layout. It reaches the rest of the
// state only through package keyspace.
//
// Elements have consecutive positions, which run both ways from zero, so an index
// names its page and nothing needs a scan. Under a key's prefix:
//
//	m                 the header: the positions in use, and the counters (list.go)
//	p number          a page: the elements at pageElements positions (page.go)
//	b label serial    a body: the text of an element too large for its page (element.go)
package list

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// More elements than this are dropped by range deletes, without being read.
	pointDropElements = 1024
	// sampleElements are read to estimate a list's size.
	sampleElements = 1024
)

// A side is an end of a list, and the step that leads inwards from it.
type side int64

const (
	left  side = 1
	right side = -1
)

// A list is one key's value, for at most the length of one Tx. A command that changes it must call save.
type list struct {
	keyspace.Value
	tx   *store.Tx
	db   int
	name []byte

	// The memory of header is reused by each save.
	headerKey store.Key
	header    []byte

	// The elements are at the positions [head, tail).
	head, tail int64
	// bodies counts the bodies ever stored, which gives each its serial number.
	bodies uint64
	// pushed counts the elements ever pushed. It is the list's command.Horizon.
	pushed int64
	// pages caches the last two that were used, newest first. Two are enough to shift elements from
	// one to another.
	pages [2]*page
}

func newList(tx *store.Tx, v keyspace.Value) *list {
	return &list{Value: v, tx: tx, headerKey: v.Prefix.With('m')}
}

// encodeHeader returns the header, which is all varints. Log entries of the first release leave out
// the last.
//
//	head | tail | bodies | pushed
func (l *list) encodeHeader(behaviour uint64) []byte {
	b := wire.AppendInt(l.header[:0], l.head)
	b = wire.AppendInt(b, l.tail)
	b = wire.AppendUint(b, l.bodies)
	if behaviour >= command.SafeDelivery {
		b = wire.AppendInt(b, l.pushed)
	}
	return b
}

func load(tx *store.Tx, v keyspace.Value) *list {
	l := newList(tx, v)
	l.header = tx.Get(l.headerKey)
	r := wire.NewReader(l.header)
	l.head = r.Int()
	l.tail = r.Int()
	l.bodies = r.Uint()
	if r.More() {
		l.pushed = r.Int()
	}
	store.Check(r.Err())
	return l
}

// find returns the list under the named key, or nil if there is no such key.
func find(c *command.Call, name []byte) (*list, error) {
	if l, found := store.Recall[*list](&c.Tx.Memos, c.DB, name); found {
		return l, nil
	}
	v, err := keyspace.Find(c, name, keyspace.List)
	if v.Type == keyspace.None {
		return nil, err
	}
	l := load(c.Tx, v)
	l.remember(c, name)
	return l, nil
}

// remember lets later commands of the Tx use l, and so change its pages without copying them again.
func (l *list) remember(c *command.Call, name []byte) {
	l.db = c.DB
	l.name = name
	c.Tx.Memos.Add(l)
}

// Is implements store.Memo.
func (l *list) Is(db int, name []byte) bool { return l.db == db && bytes.Equal(l.name, name) }

// create makes a list under a key that does not exist. The caller pushes to it.
func create(c *command.Call, name []byte) *list {
	l := newList(c.Tx, keyspace.Of(c).Create(name, keyspace.List))
	l.remember(c, name)
	return l
}

// save stores the changes, and deletes the key of a list that is empty.
func (l *list) save(c *command.Call) {
	for _, p := range l.pages {
		l.storePage(p)
	}
	if l.length() == 0 {
		l.tx.Delete(l.headerKey)
		keyspace.Of(c).Remove(l.name, l.Value)
	} else {
		l.header = l.encodeHeader(c.Behaviour)
		l.tx.Set(l.headerKey, l.header)
	}
	keyspace.Touch(c, l.name)
}

func (l *list) length() int64 { return l.tail - l.head }

func (l *list) horizon() command.Horizon {
	return command.Horizon{Value: string(l.Prefix), Added: l.pushed}
}

// end returns the position of the outermost element on a side.
func (l *list) end(s side) int64 {
	if s == left {
		return l.head
	}
	return l.tail - 1
}

// grow takes the next position on a side into use.
func (l *list) grow(s side) {
	if s == left {
		l.head--
	} else {
		l.tail++
	}
}

func (l *list) push(s side, text []byte) {
	label := int64(0)
	if l.length() > 0 {
		label = l.at(l.end(s)).label - int64(s)
	}
	l.grow(s)
	l.put(l.end(s), l.newElement(label, text))
	l.pushed++
}

// drop removes n elements from a side, in time that does not grow with n.
func (l *list) drop(s side, n int64) {
	if l.bodies > 0 {
		l.dropBodies(s, n)
	}
	l.shrink(s, n)
}

// dropBodies deletes the bodies of the n outermost elements on a side.
func (l *list) dropBodies(s side, n int64) {
	outer := l.end(s)
	inwards := int64(s)
	if n <= pointDropElements {
		for i := range n {
			l.discardBody(l.at(outer + i*inwards))
		}
		return
	}
	inner := outer + (n-1)*inwards
	innerLabel := l.at(inner).label
	outerLabel := l.at(outer).label
	// Elements that stay can share the innermost label, so the bodies under it go one by one.
	for at := inner; at != outer-inwards && l.at(at).label == innerLabel; at -= inwards {
		l.discardBody(l.at(at))
	}
	switch {
	case outerLabel < innerLabel:
		l.tx.DeleteRange(l.labelKey(outerLabel), l.labelKey(innerLabel))
	case outerLabel > innerLabel:
		l.tx.DeleteRange(l.labelKey(innerLabel+1), l.labelKey(outerLabel+1))
	}
}

// shrink gives up n positions on a side, with the pages that are then unused.
func (l *list) shrink(s side, n int64) {
	if n == 0 {
		return
	}
	from, to := pageOf(l.head), pageOf(l.end(right))+1
	switch {
	case n == l.length():
		l.head, l.tail = 0, 0
	case s == left:
		l.head += n
		to = pageOf(l.head)
	default:
		l.tail -= n
		from = pageOf(l.end(right)) + 1
	}
	l.deletePages(from, to)
}

// deletePages deletes the pages numbered [from, to).
func (l *list) deletePages(from, to int64) {
	for i, p := range l.pages {
		if p != nil && from <= p.number && p.number < to {
			l.pages[i] = nil
		}
	}
	if to-from > pointDropElements/pageElements+1 {
		l.tx.DeleteRange(l.pageKey(from), l.pageKey(to))
		return
	}
	for number := from; number < to; number++ {
		key := l.pageKey(number)
		l.tx.Discard(key, len(l.tx.Fetch(key)))
	}
}

// TypeOps returns what the commands on keys need from lists.
func TypeOps() keyspace.TypeOps {
	return keyspace.TypeOps{
		Drop:         dropList,
		Horizon:      func(tx *store.Tx, v keyspace.Value) command.Horizon { return load(tx, v).horizon() },
		Encoding:     func(*store.Tx, keyspace.Value) string { return "quicklist" },
		LogicalBytes: estimateBytes,
	}
}

func dropList(tx *store.Tx, v keyspace.Value) {
	l := load(tx, v)
	if l.length() > pointDropElements {
		tx.DeleteRange(v.Prefix, v.Prefix.End())
		return
	}
	l.drop(left, l.length())
	tx.Delete(l.headerKey)
}

// estimateBytes scales up the size of the first elements. Keeping an exact size would make LTRIM
// read all that it drops.
func estimateBytes(tx *store.Tx, v keyspace.Value) int64 {
	l := load(tx, v)
	sampled := min(l.length(), sampleElements)
	sampleBytes := int64(0)
	for i := range sampled {
		sampleBytes += int64(l.at(l.head + i).sizeBytes)
	}
	// This is sampleBytes * length / sampled, in a form that cannot overflow.
	return sampleBytes/sampled*l.length() + sampleBytes%sampled*l.length()/sampled
}
