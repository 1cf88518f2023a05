package stream

import (
	"iter"

	"quorill/fsm/command"
)

func xlen(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if s == nil {
		return zeroUnless(c, err)
	}
	c.Out.Int(s.live.entries)
	return nil
}

func xrange(c *command.Call) error { return readRange(c, c.Args[2], c.Args[3], (*stream).ascending) }

func xrevrange(c *command.Call) error {
	return readRange(c, c.Args[3], c.Args[2], (*stream).descending)
}

func readRange(c *command.Call, start, end []byte, order func(*stream, span) iter.Seq[entry]) error {
	ids, err := parseSpan(start, end)
	if err != nil {
		return err
	}
	count, hasCount := int64(0), false
	for args := c.Args[4:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 || !command.Is(args[0], "count") {
			return command.ErrSyntax
		}
		if count, err = command.Int(args[1]); err != nil {
			return err
		}
		hasCount = true
	}
	switch s, err := find(c, c.Args[1]); {
	case err != nil:
		return err
	case s == nil:
		c.Out.Array(0)
	case hasCount && count <= 0:
		c.Out.NullArray()
	default:
		s.writeEntries(c.Out, atMost(count, s.count(ids)), order(s, ids))
	}
	return nil
}
