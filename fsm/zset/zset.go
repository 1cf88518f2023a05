// Package zset owns sorted sets: the commands, and how scores are stored. It reaches the rest of the
// state only through package keyspace, except that unions and the like also read plain sets.
//
// A sorted set is a paged.Sorted, which lays out the records. A member's order there is its score, in a
// form that sorts as a whole number (see orderOf).
package zset

import (
	"math"

	"quorill/fsm/collection"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

const signBit = 1 << 63

// orderOf maps scores to numbers of the same order. The two zeros are one score.
func orderOf(score float64) uint64 {
	if score < 0 {
		return ^math.Float64bits(score)
	}
	return math.Float64bits(score) | signBit
}

// ScoreOf undoes orderOf.
func ScoreOf(order uint64) float64 {
	if order < signBit {
		return math.Float64frombits(^order)
	}
	return math.Float64frombits(order &^ signBit)
}

// A direction is the step from one rank to the next.
type direction int

const (
	upwards   direction = 1
	downwards direction = -1
)

// A span is the members whose ranks are [from, to).
type span struct{ from, to int64 }

func (s span) length() int64 { return s.to - s.from }

// first returns the rank at which a walk over the span starts.
func (s span) first(d direction) int64 {
	if d == upwards {
		return s.from
	}
	return s.to - 1
}

// part returns the members that a walk meets after skipping some. It has up to count, or all if that is
// negative.
func (s span) part(d direction, skipped, count int64) span {
	if skipped < 0 || skipped >= s.length() {
		return span{}
	}
	if rest := s.length() - skipped; count < 0 || count > rest {
		count = rest
	}
	if d == upwards {
		return span{s.from + skipped, s.from + skipped + count}
	}
	return span{s.to - skipped - count, s.to - skipped}
}

// A zset is one key's value, for the length of one command. Changes last only if save is called.
type zset struct {
	*paged.Sorted
	value keyspace.Value
	name  []byte
}

// find returns the sorted set under the named key, or nil if there is no such key.
func find(c *command.Call, name []byte) (*zset, error) {
	v, err := keyspace.Find(c, name, keyspace.SortedSet)
	if v.Type == keyspace.None {
		return nil, err
	}
	return &zset{Sorted: open(c.Tx, v), value: v, name: name}, nil
}

func open(tx *store.Tx, v keyspace.Value) *paged.Sorted { return paged.OpenSorted(tx, v.Prefix) }

// create makes a sorted set under a key that does not exist. The caller adds to it.
func create(c *command.Call, name []byte) *zset {
	v := keyspace.Of(c).Create(name, keyspace.SortedSet)
	return &zset{Sorted: paged.NewSorted(c.Tx, v.Prefix), value: v, name: name}
}

// save stores the changes, and deletes the key of a set that is empty.
func (z *zset) save(c *command.Call) {
	z.Save()
	if z.Len() == 0 {
		keyspace.Of(c).Remove(z.name, z.value)
	}
	keyspace.Touch(c, z.name)
}

func (z *zset) all() span { return span{0, z.Len()} }

// each visits the members of a span, until visit returns false.
func (z *zset) each(s span, d direction, visit func(paged.Item) (more bool)) {
	left := s.length()
	if left == 0 {
		return
	}
	for it := range z.Walk(s.first(d), int(d)) {
		left--
		if !visit(it) || left == 0 {
			return
		}
	}
}

// A layout says how a reply lists members.
type layout int

const (
	namesOnly layout = iota
	// flatScores has each score after its member.
	flatScores
	// pairedScores has an array for each member and its score.
	pairedScores
)

// layoutFor returns the layout that the option WITHSCORES chooses.
func layoutFor(c *command.Call, withScores bool) layout {
	switch {
	case !withScores:
		return namesOnly
	case c.Out.Protocol == resp.RESP3:
		return pairedScores
	default:
		return flatScores
	}
}

func (l layout) writeHeader(c *command.Call, members int64) {
	if l == flatScores {
		members *= 2
	}
	c.Out.Array(int(members))
}

// writeMember writes a score, if the layout has any, and what writeName writes.
func (l layout) writeMember(c *command.Call, score float64, writeName func()) {
	if l == pairedScores {
		c.Out.Array(2)
	}
	writeName()
	if l != namesOnly {
		c.Out.Double(score)
	}
}

func (l layout) writeItem(c *command.Call, it paged.Item) {
	l.writeMember(c, ScoreOf(it.Order), func() { collection.Write(c, it.Name) })
}

// writeSpan writes the members of a span, with no header.
func (z *zset) writeSpan(c *command.Call, s span, d direction, l layout) {
	z.each(s, d, func(it paged.Item) bool {
		l.writeItem(c, it)
		return !c.Out.Failed()
	})
}

// TypeOps returns what the commands on keys need from sorted sets.
func TypeOps() keyspace.TypeOps {
	return keyspace.TypeOps{
		Drop:    func(tx *store.Tx, v keyspace.Value) { open(tx, v).Drop() },
		Horizon: func(tx *store.Tx, v keyspace.Value) command.Horizon { return horizon(v, open(tx, v)) },
		LogicalBytes: func(tx *store.Tx, v keyspace.Value) int64 {
			const scoreBytes = 8
			s := open(tx, v)
			return s.SizeBytes() + scoreBytes*s.Len()
		},
		Encoding: func(tx *store.Tx, v keyspace.Value) string {
			if open(tx, v).HasIndex() {
				return "skiplist"
			}
			return "listpack"
		},
	}
}
