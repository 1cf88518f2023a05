package stream

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// A refOption is the KEEPREF, DELREF or ACKED option, which says what deleting an entry does about
// the groups that have yet to acknowledge it. Those from deleteRefs on must look at every group.
type refOption uint8

const (
	unstated refOption = iota
	keepRefs
	deleteRefs
	onlyAcked
)

// parse sets p if arg is one of the options and none was given before, and reports whether it did.
func (p *refOption) parse(arg []byte) bool {
	words := []string{"keepref", "delref", "acked"}
	at := slices.IndexFunc(words, func(word string) bool { return command.Is(arg, word) })
	if at < 0 || *p != unstated {
		return false
	}
	*p = keepRefs + refOption(at)
	return true
}

// A GroupSet holds groups of one stream.
type GroupSet []*Group

// GroupSet loads all the groups. It is nil if there is none.
func (s *Stream) GroupSet() GroupSet { return slices.Collect(s.Groups()) }

// with returns the set with g, which may be nil, in place of any other copy of it.
func (gs GroupSet) with(g *Group) GroupSet {
	if g == nil {
		return gs
	}
	return append(slices.DeleteFunc(gs, func(other *Group) bool { return other.Number == g.Number }), g)
}

// Need reports whether some group has yet to read an entry, or to acknowledge it.
func (gs GroupSet) Need(id paged.ID) bool {
	return slices.ContainsFunc(gs, func(g *Group) bool { return g.Needs(id) })
}

// unfinishedCount counts the entries that the groups' cursors have passed, and that they still need.
func (gs GroupSet) unfinishedCount() (n int64) {
	for _, g := range gs {
		n += g.Pending.Len() + g.heldCount()
	}
	return n
}

// pendingIn counts the pending entries in ids, until it has found enough.
func (gs GroupSet) pendingIn(ids paged.Span, enough int64) (n int64) {
	for _, g := range gs {
		for range g.Pending.Ascending(ids) {
			n++
			if n == enough {
				return n
			}
		}
	}
	return n
}

// finishAll takes the entries in ids off every pending list. It leaves a group's own copies, which
// do not depend on the stream.
func (gs GroupSet) finishAll(ids paged.Span) {
	for _, g := range gs {
		for d := range g.Deliveries(ids, nil) {
			if !g.copies.has(d.ID) {
				g.Finish(d)
			}
		}
	}
}

func (gs GroupSet) save() {
	for _, g := range gs {
		g.Save()
	}
}
