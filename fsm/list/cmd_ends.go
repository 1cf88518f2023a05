package list

import (
	"bytes"

	"quorill/fsm/command"
)

// This file has the commands that work on the ends of lists: pushes, pops and moves.

func parseSide(arg []byte) (side, error) {
	switch {
	case command.Is(arg, "left"):
		return left, nil
	case command.Is(arg, "right"):
		return right, nil
	}
	return 0, command.ErrSyntax
}

// pusher returns the handler of LPUSH or RPUSH, or else of their X forms, which create no list.
func (s side) pusher(creates bool) command.Handler {
	return func(c *command.Call) error {
		name := c.Args[1]
		l, err := find(c, name)
		switch {
		case err != nil:
			return err
		case l == nil && !creates:
			c.Out.Int(0)
			return nil
		case l == nil:
			if err := command.CheckName("key", name); err != nil {
				return err
			}
			l = create(c, name)
		}
		for _, text := range c.Args[2:] {
			l.push(s, text)
		}
		l.save(c)
		c.Signal(name)
		c.Out.Int(l.length())
		return nil
	}
}

// popToReply pops up to count elements, unless the command must yield. writeHeader is given their
// number, and writes what comes before them in the reply.
func (l *list) popToReply(c *command.Call, s side, count int64, writeHeader func(n int)) error {
	n := min(count, l.length())
	if ok, err := c.TryReserveWork(n, "pop with a smaller count"); !ok {
		return err
	}
	writeHeader(int(n))
	l.writeElements(c, s, l.end(s), n)
	if n > 0 {
		l.drop(s, n)
		l.save(c)
	}
	return nil
}

// pop is LPOP or RPOP. With a count, even of one, the reply is an array.
func (s side) pop(c *command.Call) error {
	if len(c.Args) > 3 {
		return command.WrongArity(string(bytes.ToLower(c.Args[0])))
	}
	hasCount := len(c.Args) == 3
	count := int64(1)
	if hasCount {
		var err error
		count, err = command.ParsePopCount(c.Args[2])
		if err != nil {
			return err
		}
	}
	l, err := find(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case l == nil && hasCount:
		c.Out.NullArray()
		return nil
	case l == nil:
		c.Out.Null()
		return nil
	case hasCount:
		return l.popToReply(c, s, count, c.Out.Array)
	default:
		return l.popToReply(c, s, count, func(int) {})
	}
}

// blockingPop is BLPOP or BRPOP.
func (s side) blockingPop(c *command.Call) error {
	last := len(c.Args) - 1
	r := command.Pop{Names: c.Args[1:last], FromEnd: s == right, Count: 1}
	if err := r.ParseTimeout(c, c.Args[last]); err != nil {
		return err
	}
	l, _, err := command.FindSource(c, &r, find)
	if err != nil {
		return err
	}
	if l == nil {
		r.WaitOrReply(c, c.Out.NullArray)
		return nil
	}
	return l.popToReply(c, s, 1, func(int) {
		c.Out.Array(2)
		c.Out.Bulk(l.name)
	})
}

func lmpop(c *command.Call) error {
	r, err := command.ParseMultiPop(c.Args[1:], "left", "right")
	if err != nil {
		return err
	}
	return multiPop(c, &r)
}

func blmpop(c *command.Call) error {
	r, err := command.ParseMultiPop(c.Args[2:], "left", "right")
	if err != nil {
		return err
	}
	if err := r.ParseTimeout(c, c.Args[1]); err != nil {
		return err
	}
	return multiPop(c, &r)
}

func multiPop(c *command.Call, r *command.Pop) error {
	l, count, err := command.FindSource(c, r, find)
	if err != nil {
		return err
	}
	if l == nil {
		r.WaitOrReply(c, c.Out.NullArray)
		return nil
	}
	from := left
	if r.FromEnd {
		from = right
	}
	return l.popToReply(c, from, count, func(n int) {
		c.Out.Array(2)
		c.Out.Bulk(l.name)
		c.Out.Array(n)
	})
}

// lmove is LMOVE or BLMOVE.
func lmove(c *command.Call) error {
	from, err := parseSide(c.Args[3])
	if err != nil {
		return err
	}
	to, err := parseSide(c.Args[4])
	if err != nil {
		return err
	}
	return move(c, from, to, c.Args[5:])
}

// rpoplpush is RPOPLPUSH or BRPOPLPUSH.
func rpoplpush(c *command.Call) error { return move(c, right, left, c.Args[3:]) }

// move moves an element from the list c.Args[1] to c.Args[2]. It may block if rest holds a timeout.
func move(c *command.Call, from, to side, rest [][]byte) error {
	targetName := c.Args[2]
	r := command.Pop{Names: c.Args[1:2], FromEnd: from == right, Count: 1, Target: targetName}
	if len(rest) > 0 {
		if err := r.ParseTimeout(c, rest[0]); err != nil {
			return err
		}
	}
	source, _, err := command.FindSource(c, &r, find)
	if err != nil {
		return err
	}
	if source == nil {
		r.WaitOrReply(c, c.Out.Null)
		return nil
	}

	target, err := findTarget(c, source, targetName)
	// The meter is charged for this read even if the target is refused. That is part of the behaviour.
	e := source.at(source.end(from))
	if err != nil {
		return err
	}
	work := max(1, command.WorkOfBytes(e.sizeBytes))
	yielded := c.YieldIfOver(work)
	if yielded {
		return nil
	}
	c.Work += work

	source.writeElements(c, from, source.end(from), 1)
	text := source.text(e)
	source.drop(from, 1)
	if target != source {
		source.save(c)
	}
	if target == nil {
		target = create(c, targetName)
	}
	target.push(to, text)
	target.save(c)
	c.Signal(targetName)
	return nil
}

// findTarget returns the list that a move pushes to, which may be its source, or nil if that has
// to be created.
func findTarget(c *command.Call, source *list, name []byte) (*list, error) {
	if bytes.Equal(name, source.name) {
		return source, nil
	}
	target, err := find(c, name)
	if err != nil {
		return nil, err
	}
	return target, command.CheckName("key", name)
}
