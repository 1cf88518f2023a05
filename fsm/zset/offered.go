package zset

import (
	"math"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
)

// horizon counts a member whose score has changed as one that was added, since that too can bring it to
// the front after a client has gone.
func horizon(v keyspace.Value, s *paged.Sorted) command.Horizon {
	return command.Horizon{Value: string(v.Prefix), Added: s.Added()}
}

// Supply describes the set's members to a blocking command.
func (z *zset) Supply(fromEnd bool) command.Supply {
	countOlder := func(added, limit int64) (count int64) {
		d := inwardsFrom(fromEnd)
		z.each(z.all().part(d, 0, limit), d, func(it paged.Item) bool {
			if paged.Serial(it) > added {
				return false
			}
			count++
			return true
		})
		return count
	}
	return command.Supply{
		Pool: command.PoolOf(z.value.Prefix, z.name), Items: z.Len(), Horizon: horizon(z.value, z.Sorted),
		CountOlder: countOlder,
	}
}

// The functions below are command.Spec.KeepsOffered: each reports whether a write can go ahead while some
// of the set's members are offered to blocked clients. Those are the members at its ends. A write that
// fails changes nothing, and so can go ahead.

// isClearOf reports whether a span lies between the offered members. An empty span is the place where a
// member would be put.
func (z *zset) isClearOf(offered command.Offered, s span) bool {
	return s.from >= offered.FromStart && s.to <= z.Len()-offered.FromEnd
}

// isOffered reports whether a member, which has this order, is among the offered ones.
func (z *zset) isOffered(offered command.Offered, order uint64, name []byte) bool {
	rank := z.RankOf(order, name)
	return !z.isClearOf(offered, span{rank, rank + 1})
}

// addKeepsOffered lets ZADD go ahead unless it names an offered member, or puts one ahead of those.
//
// A script or a transaction may also name an offered member, if it leaves that as it is. It then counts as
// having run before the blocked pop. Job frameworks wake their workers by adding the same member with every
// job, and holding a script means running it again.
func addKeepsOffered(c *command.Call, offered command.Offered) bool {
	a, err := parseAddition(c)
	if err != nil {
		return true
	}
	z, _ := find(c, c.Args[1])
	if z == nil {
		return true
	}
	mayComeFirst := c.InTransaction && !offered.WantsMore
	for at := range a.scores {
		u := a.plan(z, at)
		changesSet := u.changesSet() && !math.IsNaN(u.score)
		if u.exists && (changesSet || !mayComeFirst) && z.isOffered(offered, u.oldOrder, u.name) {
			return false
		}
		if !changesSet {
			continue
		}
		if rank := z.RankOf(orderOf(u.score), u.name); !z.isClearOf(offered, span{rank, rank}) {
			return false
		}
	}
	return true
}

// zremKeepsOffered lets ZREM go ahead unless it names an offered member.
func zremKeepsOffered(c *command.Call, offered command.Offered) bool {
	z, _ := find(c, c.Args[1])
	for _, name := range c.Args[2:] {
		if order, found := z.lookUp(name); found && z.isOffered(offered, order, name) {
			return false
		}
	}
	return true
}

// removalKeepsOffered lets a range of scores be removed if there is nothing in it. Any other removal may
// move the set to new records, which the offers would not follow.
func removalKeepsOffered(c *command.Call, _ command.Offered) bool {
	_, s, _ := byScore.findSpan(c)
	return s.length() == 0
}
