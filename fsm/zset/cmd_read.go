package zset

import (
	"bytes"
	"math"
	"strconv"

	"quorill/fsm/collection"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
)

// This file has the commands that count members, look them up, pick them and scan them.

func zcard(c *command.Call) error {
	z, err := find(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case z == nil:
		c.Out.Int(0)
	default:
		c.Out.Int(z.Len())
	}
	return nil
}

// count is ZCOUNT or ZLEXCOUNT.
func (k rangeKind) count(c *command.Call) error {
	_, s, err := k.findSpan(c)
	if err == nil {
		c.Out.Int(s.length())
	}
	return err
}

// lookUp is OrderOf for a set that may be nil.
func (z *zset) lookUp(name []byte) (order uint64, found bool) {
	if z == nil {
		return 0, false
	}
	return z.OrderOf(name)
}

func (z *zset) writeScore(c *command.Call, name []byte) {
	if order, found := z.lookUp(name); found {
		c.Out.Double(ScoreOf(order))
	} else {
		c.Out.Null()
	}
}

func zscore(c *command.Call) error {
	z, err := find(c, c.Args[1])
	if err == nil {
		z.writeScore(c, c.Args[2])
	}
	return err
}

func zmscore(c *command.Call) error {
	z, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	names := c.Args[2:]
	c.Out.Array(len(names))
	for _, name := range names {
		z.writeScore(c, name)
	}
	return nil
}

// rank is ZRANK or ZREVRANK.
func (d direction) rank(c *command.Call) error {
	withScore := len(c.Args) > 3
	switch {
	case len(c.Args) > 4:
		return command.WrongArity(string(bytes.ToLower(c.Args[0])))
	case withScore && !command.Is(c.Args[3], "withscore"):
		return command.ErrSyntax
	}
	z, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	order, found := z.lookUp(c.Args[2])
	switch {
	case !found && withScore:
		c.Out.NullArray()
	case !found:
		c.Out.Null()
	case withScore:
		c.Out.Array(2)
		c.Out.Int(z.rankFrom(d, order, c.Args[2]))
		c.Out.Double(ScoreOf(order))
	default:
		c.Out.Int(z.rankFrom(d, order, c.Args[2]))
	}
	return nil
}

// rankFrom returns how many members a walk meets before this one.
func (z *zset) rankFrom(d direction, order uint64, name []byte) int64 {
	rank := z.RankOf(order, name)
	if d == downwards {
		return z.Len() - 1 - rank
	}
	return rank
}

func zrandmember(c *command.Call) error {
	if len(c.Args) > 2 {
		return writeSample(c)
	}
	z, err := find(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case z == nil:
		c.Out.Null()
	default:
		collection.Write(c, z.At(c.Random(z.name, z.Len()).Below(z.Len())).Name)
	}
	return nil
}

// writeSample is ZRANDMEMBER with a count.
func writeSample(c *command.Call) error {
	sample, err := command.ParseSample(c.Args[2:], "withscores")
	if err != nil {
		return err
	}
	z, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if z == nil {
		c.Out.Array(0)
		return nil
	}
	if err := collection.CheckSample(sample, z.Len()); err != nil {
		return err
	}
	l := layoutFor(c, sample.WithValues)
	l.writeHeader(c, sample.Len(z.Len()))
	for rank := range sample.Ranks(c.Random(z.name, z.Len()), z.Len()) {
		if c.Out.Failed() {
			break
		}
		l.writeItem(c, z.At(rank))
	}
	return nil
}

func zscan(c *command.Call) error {
	cursor, err := keyspace.ParseCursor(c.Args[2])
	if err != nil {
		return err
	}
	z, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if z == nil {
		collection.WriteEmptyScan(c)
		return nil
	}
	options, err := keyspace.ParseScanOptions(c.Args[3:], keyspace.SortedSet)
	if err != nil {
		return err
	}
	collection.Scan(c, z, cursor, options, 2, func(it paged.Item) {
		collection.Write(c, it.Name)
		z.writeScannedScore(c, ScoreOf(it.Order))
	})
	return nil
}

// writeScannedScore writes a string in both protocols. As in Redis, a large set's scores get 17 digits.
func (z *zset) writeScannedScore(c *command.Call, score float64) {
	var text [resp.MaxDoubleBytes]byte
	if z.HasIndex() && !math.IsInf(score, 0) {
		c.Out.ShortBulk(strconv.AppendFloat(text[:0], score, 'g', 17, 64))
	} else {
		c.Out.ShortBulk(resp.AppendDouble(text[:0], score))
	}
}
