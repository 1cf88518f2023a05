package stream

import (
	"slices"

	"quorill/fsm/command"
)

// A refPolicy says what deleting an entry does about the groups that have yet to
// acknowledge it. Those from deleteRefs on must look at every group.
type refPolicy uint8

const (
	unstated refPolicy = iota
	keepRefs
	deleteRefs
	onlyAcked
)

// parse reports whether arg is the first policy to be stated.
func (p *refPolicy) parse(arg []byte) bool {
	at := slices.IndexFunc([]string{"keepref", "delref", "acked"}, func(word string) bool { return command.Is(arg, word) })
	if at < 0 || *p != unstated {
		return false
	}
	*p = keepRefs + refPolicy(at)
	return true
}

// A groupSet is groups of one stream.
type groupSet []*group

func (s *stream) groupSet() groupSet { return slices.Collect(s.allGroups()) }

// with returns the set with g, which may be nil, in place of any other copy of it.
func (gs groupSet) with(g *group) groupSet {
	if g == nil {
		return gs
	}
	return append(slices.DeleteFunc(gs, func(other *group) bool { return other.number == g.number }), g)
}

// need reports whether some group has yet to read an entry, or to acknowledge it.
func (gs groupSet) need(id entryID) bool {
	return slices.ContainsFunc(gs, func(g *group) bool {
		_, pending := g.pending.get(id)
		return pending || g.lastDelivered.less(id)
	})
}

// neededFrom returns the lowest ID that some group needs, and that group's name.
func (gs groupSet) neededFrom() (from entryID, name []byte) {
	from = maxID()
	for _, g := range gs {
		if own := g.neededFrom(); own.less(from) {
			from, name = own, g.name
		}
	}
	return from, name
}

// deliveredTo returns the highest ID that every group has read.
func (gs groupSet) deliveredTo() entryID {
	to := maxID()
	for _, g := range gs {
		to = lower(to, g.lastDelivered)
	}
	return to
}

func (gs groupSet) pendingCount() (n int64) {
	for _, g := range gs {
		n += g.pending.count
	}
	return n
}

// pendingIn counts the pending entries in ids, until it has found enough.
func (gs groupSet) pendingIn(ids span, enough int64) (n int64) {
	for _, g := range gs {
		for range g.pending.ascending(ids) {
			if n++; n == enough {
				return n
			}
		}
	}
	return n
}

// release spares the entries that were redriven, which do not depend on the stream.
func (gs groupSet) release(ids span) {
	for _, g := range gs {
		for d := range g.deliveries(ids, nil) {
			if !g.hasCopy(d.id) {
				g.release(d)
			}
		}
	}
}

func (gs groupSet) save() {
	for _, g := range gs {
		g.save()
	}
}
