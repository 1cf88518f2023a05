package stream

import (
	"slices"

	"quorill/fsm/command"
)

// These are the command.Spec.Spares of the commands that remove entries. They run often on a
// busy queue, and seldom touch the newest entries, which are the ones that are offered. A
// command that is malformed spares everything.

// removable returns how many of the oldest entries come before all that are offered.
func (s *stream) removable(offered command.Offered) int64 {
	if !offered.Added {
		return s.live.entries
	}
	return max(0, s.live.entries-(s.appended.entries-offered.AddedBefore))
}

func xaddSpares(c *command.Call, offered command.Offered) bool {
	r, err := parseAdd(c.Args[2:])
	s, _ := find(c, c.Args[1])
	if err != nil || s == nil {
		return true
	}
	removed := r.trim.excess(s, 1)
	if s.retains() && s.service.drop {
		removed = max(removed, s.oldestHolding(s.excess(sizeOf(r.fields))))
	}
	return r.trim.policy == onlyAcked || removed <= s.removable(offered)
}

func xtrimSpares(c *command.Call, offered command.Offered) bool {
	o, err := parseTrim(c.Args[2:])
	s, _ := find(c, c.Args[1])
	return err != nil || s == nil || o.policy == onlyAcked || o.excess(s, 0) <= s.removable(offered)
}

func idsSpare(c *command.Call, offered command.Offered, args [][]byte) bool {
	ids, err := parseIDs(args)
	s, _ := find(c, c.Args[1])
	return err != nil || s == nil || len(ids) == 0 || s.count(span{last: slices.MaxFunc(ids, entryID.compare)}) <= s.removable(offered)
}

func xdelSpares(c *command.Call, offered command.Offered) bool {
	return idsSpare(c, offered, c.Args[2:])
}

// deletionSpares is for a command whose options start at a position.
func deletionSpares(position int) func(*command.Call, command.Offered) bool {
	return func(c *command.Call, offered command.Offered) bool {
		d, err := parseDeletion(c.Args[position:])
		return err != nil || d.policy == onlyAcked || idsSpare(c, offered, d.ids)
	}
}
