package stream

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// A write that could remove an entry which is offered to a blocked client has to wait. These functions,
// the command.Spec.KeepsOffered of the commands that remove entries, report when it need not. That matters
// because such commands run often on a busy queue, and seldom touch the newest entries, which are the
// ones that are offered. A command that is malformed removes nothing, and so never waits.

// removable returns how many of the oldest entries come before all that are offered.
func (s *Stream) removable(offered command.Offered) int64 {
	if !offered.Added {
		return s.Entries.Len()
	}
	return max(0, s.Entries.Len()-(s.Entries.Appended()-offered.AddedBefore))
}

func xaddKeepsOffered(l Layer, c *command.Call, offered command.Offered) bool {
	r, err := parseAdd(c.Args[2:])
	s, _ := Find(l, c, c.Args[1])
	if err != nil || s == nil {
		return true
	}
	removed := r.trim.excess(s, 1)
	if s.Policy != nil {
		removed = max(removed, s.Policy.WouldEvict(paged.SizeOf(r.fields)))
	}
	return r.trim.refs == onlyAcked || removed <= s.removable(offered)
}

func xtrimKeepsOffered(l Layer, c *command.Call, offered command.Offered) bool {
	o, err := parseTrim(c.Args[2:])
	s, _ := Find(l, c, c.Args[1])
	return err != nil || s == nil || o.refs == onlyAcked || o.excess(s, 0) <= s.removable(offered)
}

func idsSpare(l Layer, c *command.Call, offered command.Offered, args [][]byte) bool {
	ids, err := parseIDs(args)
	s, _ := Find(l, c, c.Args[1])
	if err != nil || s == nil || len(ids) == 0 {
		return true
	}
	highest := slices.MaxFunc(ids, paged.ID.Compare)
	return s.Entries.Count(paged.Span{Last: highest}) <= s.removable(offered)
}

func xdelKeepsOffered(l Layer, c *command.Call, offered command.Offered) bool {
	return idsSpare(l, c, offered, c.Args[2:])
}

// deletionKeepsOffered is for a command whose options start at a position.
func deletionKeepsOffered(l Layer, position int) func(*command.Call, command.Offered) bool {
	return func(c *command.Call, offered command.Offered) bool {
		d, err := parseDeletion(c.Args[position:])
		return err != nil || d.refs == onlyAcked || idsSpare(l, c, offered, d.ids)
	}
}

// claimKeepsOffered is false if a reader was offered fewer entries than it wants. More may have been added since, so
// its read takes effect as of the offer, and a claim must find its entries pending.
func claimKeepsOffered(_ *command.Call, offered command.Offered) bool { return !offered.WantsMore }
