// Package list owns lists: the commands and the stored layout.
//
// Elements have consecutive positions, which run both ways from zero, so an index
// names its page and nothing needs a scan. Under a key's prefix:
//
//	m                 the positions in use, and the counters
//	p number          a page: the elements at pageElements positions
//	b label serial    an element too large for its page
package list

import (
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

// A list is one key's value, for the length of one command. Changes last only if
// save is called.
type list struct {
	keyspace.Value
	tx   *store.Tx
	name []byte
	// The elements are at the positions from head up to, and without, tail.
	head, tail int64
	// bodies counts the large elements ever stored.
	bodies uint64
	// pushed counts the elements ever pushed, to tell newer from older ones.
	pushed int64
	// Two pages are enough to shift elements from one to another.
	pages [2]*page
}

func load(tx *store.Tx, v keyspace.Value) *list {
	l, r := &list{Value: v, tx: tx}, wire.NewReader(tx.Get(v.Prefix.With('m')))
	l.head, l.tail, l.bodies = r.Int(), r.Int(), r.Uint()
	if r.More() {
		l.pushed = r.Int()
	}
	store.Check(r.Err())
	return l
}

// find returns the list under the named key, or nil if there is no such key.
func find(c *command.Call, name []byte) (*list, error) {
	v, err := keyspace.Find(c, name, keyspace.List)
	if v.Type == keyspace.None {
		return nil, err
	}
	l := load(c.Tx, v)
	l.name = name
	return l, nil
}

// create makes a list under a key that does not exist. The caller pushes to it.
func create(c *command.Call, name []byte) *list {
	return &list{Value: keyspace.Of(c).Create(name, keyspace.List), tx: c.Tx, name: name}
}

// save stores the changes, and deletes the key of a list that is empty.
func (l *list) save(c *command.Call) {
	for _, p := range l.pages {
		l.storePage(p)
	}
	if l.length() == 0 {
		l.tx.Delete(l.Prefix.With('m'))
		keyspace.Of(c).Remove(l.name, l.Value)
	} else {
		record := wire.AppendUint(wire.AppendInt(wire.AppendInt(nil, l.head), l.tail), l.bodies)
		if c.Behaviour >= command.SafeDelivery {
			record = wire.AppendInt(record, l.pushed)
		}
		l.tx.Set(l.Prefix.With('m'), record)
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

// grow takes the next position on a side into use, and returns it.
func (l *list) grow(s side) int64 {
	if s == left {
		l.head--
	} else {
		l.tail++
	}
	return l.end(s)
}

func (l *list) push(s side, text []byte) {
	label := int64(0)
	if l.length() > 0 {
		label = l.at(l.end(s)).label - int64(s)
	}
	l.put(l.grow(s), l.newElement(label, text))
	l.pushed++
}

// drop removes n elements from a side, in time that does not grow with n.
func (l *list) drop(s side, n int64) {
	switch outer := l.end(s); {
	case l.bodies == 0:
	case n <= pointDropElements:
		for i := range n {
			l.discard(l.at(outer + i*int64(s)))
		}
	default:
		// The innermost label can be shared with elements that stay.
		inner := outer + (n-1)*int64(s)
		innerLabel, outerLabel := l.at(inner).label, l.at(outer).label
		for at := inner; at != outer-int64(s) && l.at(at).label == innerLabel; at -= int64(s) {
			l.discard(l.at(at))
		}
		if outerLabel < innerLabel {
			l.tx.DeleteRange(l.labelKey(outerLabel), l.labelKey(innerLabel))
		} else if outerLabel > innerLabel {
			l.tx.DeleteRange(l.labelKey(innerLabel+1), l.labelKey(outerLabel+1))
		}
	}
	l.shrink(s, n)
}

// shrink gives up n positions on a side, with the pages that are then unused.
func (l *list) shrink(s side, n int64) {
	from, to := l.head>>pageBits, l.end(right)>>pageBits+1
	switch {
	case n == 0:
		return
	case n == l.length():
		l.head, l.tail = 0, 0
	case s == left:
		l.head += n
		to = l.head >> pageBits
	default:
		l.tail -= n
		from = l.end(right)>>pageBits + 1
	}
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
		l.tx.Discard(l.pageKey(number), len(l.tx.Fetch(l.pageKey(number))))
	}
}

// Behaviour returns what the commands on keys need from lists.
func Behaviour() keyspace.Behaviour {
	return keyspace.Behaviour{
		Drop: func(tx *store.Tx, v keyspace.Value) {
			if l := load(tx, v); l.length() > pointDropElements {
				tx.DeleteRange(v.Prefix, v.Prefix.End())
			} else {
				l.drop(left, l.length())
				tx.Delete(v.Prefix.With('m'))
			}
		},
		Horizon: func(tx *store.Tx, v keyspace.Value) command.Horizon { return load(tx, v).horizon() },
		// An exact size would make LTRIM read all that it drops.
		LogicalBytes: func(tx *store.Tx, v keyspace.Value) (size int64) {
			l := load(tx, v)
			sampled := min(l.length(), sampleElements)
			for i := range sampled {
				size += int64(l.at(l.head + i).sizeBytes)
			}
			return size/sampled*l.length() + size%sampled*l.length()/sampled
		},
	}
}
