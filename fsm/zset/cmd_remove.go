package zset

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// This file has the commands that remove members: by name, by range, and from the ends.

func zrem(c *command.Call) error {
	z, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	removed := int64(0)
	for _, name := range c.Args[2:] {
		if order, found := z.lookUp(name); found {
			z.Remove(name, order)
			removed++
		}
	}
	if removed > 0 {
		z.save(c)
	}
	c.Out.Int(removed)
	return nil
}

// rangeRemover returns the handler of ZREMRANGEBYRANK, ZREMRANGEBYSCORE or ZREMRANGEBYLEX.
func (cmd commands) rangeRemover(k rangeKind) command.Handler {
	return func(c *command.Call) error {
		z, s, err := k.findSpan(c)
		if err != nil {
			return err
		}
		if s.length() > 0 {
			work := min(s.length(), z.Len()-s.length())
			if ok, err := c.TryReserveWork(work, "remove the range in parts"); !ok {
				return err
			}
			cmd.removeSpan(c, z, s)
		}
		c.Out.Int(s.length())
		return nil
	}
}

// removeSpan removes some members, and saves the set. Each has a record in the index, so if most of a
// large set is to go, it is quicker to copy what stays and to drop the rest unread.
func (cmd commands) removeSpan(c *command.Call, z *zset, s span) {
	const minMembersToDrop = 1024
	if s.length() >= minMembersToDrop && s.length() > z.Len()-s.length() {
		kept := newResult(c)
		kept.addSpan(z, span{0, s.from})
		kept.addSpan(z, span{s.to, z.Len()})
		if !kept.isTooLarge() {
			if v := cmd.store(c, z.name, kept); v.Type != keyspace.None {
				keyspace.Of(c).SetExpiry(z.name, v, z.value.ExpiresMillis)
			}
			return
		}
	}
	z.RemoveRange(s.from, s.length())
	z.save(c)
}

// popToReply pops up to count members, unless the command must yield. writeHeader is given their number,
// and writes what comes before them in the reply.
func (cmd commands) popToReply(c *command.Call, z *zset, d direction, count int64, l layout,
	writeHeader func(n int64),
) error {
	s := z.all().part(d, 0, count)
	if ok, err := c.TryReserveWork(s.length(), "pop with a smaller count"); !ok {
		return err
	}
	writeHeader(s.length())
	if s.length() > 0 {
		z.writeSpan(c, s, d, l)
		cmd.removeSpan(c, z, s)
	}
	return nil
}

// popper returns the handler of ZPOPMIN or ZPOPMAX.
func (cmd commands) popper(d direction) command.Handler {
	return func(c *command.Call) (err error) {
		count, l := int64(1), flatScores
		switch {
		case len(c.Args) > 3:
			return command.ErrSyntax
		case len(c.Args) == 3:
			l = layoutFor(c, true)
			count, err = command.ParsePopCount(c.Args[2])
			if err != nil {
				return err
			}
		}
		z, err := find(c, c.Args[1])
		if err != nil {
			return err
		}
		if z == nil {
			c.Out.Array(0)
			return nil
		}
		return cmd.popToReply(c, z, d, count, l, func(n int64) { l.writeHeader(c, n) })
	}
}

// blockingPopper returns the handler of BZPOPMIN or BZPOPMAX.
func (cmd commands) blockingPopper(d direction) command.Handler {
	return func(c *command.Call) error {
		last := len(c.Args) - 1
		p := command.Pop{Names: c.Args[1:last], FromEnd: d == downwards, Count: 1}
		if err := p.ParseTimeout(c, c.Args[last]); err != nil {
			return err
		}
		return cmd.popFromFirst(c, &p, flatScores)
	}
}

func (cmd commands) zmpop(c *command.Call) error {
	p, err := command.ParseMultiPop(c.Args[1:], "min", "max")
	if err != nil {
		return err
	}
	return cmd.popFromFirst(c, &p, pairedScores)
}

func (cmd commands) bzmpop(c *command.Call) error {
	p, err := command.ParseMultiPop(c.Args[2:], "min", "max")
	if err != nil {
		return err
	}
	if err := p.ParseTimeout(c, c.Args[1]); err != nil {
		return err
	}
	return cmd.popFromFirst(c, &p, pairedScores)
}

// popFromFirst pops from the first set that has members. The reply has the key's name, followed by one
// member and its score, or by an array of pairs.
func (cmd commands) popFromFirst(c *command.Call, p *command.Pop, l layout) error {
	z, count, err := command.FindSource(c, p, find)
	if err != nil {
		return err
	}
	if z == nil {
		p.Lane = "zset"
		p.WaitOrReply(c, c.Out.NullArray)
		return nil
	}
	return cmd.popToReply(c, z, inwardsFrom(p.FromEnd), count, l, func(n int64) {
		if l == flatScores {
			c.Out.Array(3)
			c.Out.Bulk(z.name)
			return
		}
		c.Out.Array(2)
		c.Out.Bulk(z.name)
		l.writeHeader(c, n)
	})
}

func inwardsFrom(isEnd bool) direction {
	if isEnd {
		return downwards
	}
	return upwards
}
