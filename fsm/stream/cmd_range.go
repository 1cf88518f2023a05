package stream

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

func xlen(l Layer, c *command.Call) error {
	s, err := Find(l, c, c.Args[1])
	if s == nil {
		return zeroUnless(c, err)
	}
	c.Out.Int(s.Entries.Len())
	return nil
}

func xrange(l Layer, c *command.Call) error {
	return readRange(l, c, c.Args[2], c.Args[3], (*paged.Sequence).Ascending)
}

func xrevrange(l Layer, c *command.Call) error {
	return readRange(l, c, c.Args[3], c.Args[2], (*paged.Sequence).Descending)
}

// An order yields a range of entries in one direction.
type order func(*paged.Sequence, paged.Span) iter.Seq[paged.Entry]

func readRange(l Layer, c *command.Call, start, end []byte, inOrder order) error {
	ids, err := parseSpan(start, end)
	if err != nil {
		return err
	}
	count := int64(0)
	hasCount := false
	for args := c.Args[4:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 || !command.Is(args[0], "count") {
			return command.ErrSyntax
		}
		count, err = command.Int(args[1])
		if err != nil {
			return err
		}
		hasCount = true
	}
	s, err := Find(l, c, c.Args[1])
	switch {
	case err != nil:
		return err
	case s == nil:
		c.Out.Array(0)
	case hasCount && count <= 0:
		c.Out.NullArray()
	default:
		s.writeEntries(c.Out, atMost(count, s.Entries.Count(ids)), inOrder(&s.Entries, ids))
	}
	return nil
}
