package stream

import (
	"iter"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
)

// NamedGroup returns the group of a command that starts "key group".
func NamedGroup(l Layer, c *command.Call) (*Group, error) {
	s, err := Find(l, c, c.Args[1])
	g := s.Group(c.Args[2])
	if g == nil && err == nil {
		err = noKeyOrGroup(c.Args[1], c.Args[2])
	}
	return g, err
}

func xack(l Layer, c *command.Call) error {
	s, err := Find(l, c, c.Args[1])
	g := s.Group(c.Args[2])
	if g == nil {
		return zeroUnless(c, err)
	}
	ids, err := parseIDs(c.Args[3:])
	if err != nil {
		return err
	}
	sortIDs(c, ids)
	if ok, err := affordsIDs(c, ids, &g.Pending); !ok {
		return err
	}
	before := g.Pending.Len()
	for _, id := range ids {
		g.ack(id)
	}
	g.Save()
	c.Out.Int(before - g.Pending.Len())
	g.Keep()
	return nil
}

type pendingQuery struct {
	minIdleMillis, count int64
	ids                  paged.Span
	consumer             []byte
	hasConsumer          bool
}

func parsePendingQuery(args [][]byte) (q pendingQuery, err error) {
	if len(args) < 3 || len(args) > 6 {
		return q, command.ErrSyntax
	}
	if command.Is(args[0], "idle") {
		q.minIdleMillis, err = command.Int(args[1])
		if err != nil {
			return q, err
		}
		args = args[2:]
		if len(args) < 3 {
			return q, command.ErrSyntax
		}
	}
	q.count, err = command.Int(args[2])
	if err != nil {
		return q, err
	}
	q.hasConsumer = len(args) > 3
	if q.hasConsumer {
		q.consumer = args[3]
	}
	q.ids, err = parseSpan(args[0], args[1])
	return q, err
}

// matches yields the pending entries that the query selects. It stops if spend refuses the work.
func (q pendingQuery) matches(g *Group, nowMillis int64, spend func(int64) bool) iter.Seq[Delivery] {
	return func(yield func(Delivery) bool) {
		var only *Consumer
		if q.hasConsumer {
			number, found := g.Consumers.Number(q.consumer)
			if !found {
				return
			}
			only = g.Consumers.read(number)
		}
		for d := range g.Deliveries(q.ids, only) {
			if !spend(1) || d.idleFor(q.minIdleMillis, nowMillis) && !yield(d) {
				return
			}
		}
	}
}

func xpending(l Layer, c *command.Call) error {
	summary := len(c.Args) == 3
	q, err := parsePendingQuery(c.Args[3:])
	if err != nil && !summary {
		return err
	}
	g, err := NamedGroup(l, c)
	if err != nil {
		return err
	}
	if summary {
		if !c.Spend(g.Consumers.Len()) {
			return nil
		}
		if spendOnRecords(c, g.Consumers.Len()) {
			writePendingSummary(c.Out, g)
		}
		return nil
	}
	n := int64(0)
	if q.count > 0 {
		for range q.matches(g, c.NowMillis(), c.Spend) {
			n++
			if n == q.count {
				break
			}
		}
	}
	if c.Yielded || !spendOnRecords(c, min(n, g.Consumers.Len())) {
		return nil
	}
	nameOf := g.Consumers.Names()
	WriteFirst(c.Out, n, q.matches(g, c.NowMillis(), func(int64) bool { return true }), func(d Delivery) {
		c.Out.Array(4)
		writeID(c.Out, d.ID)
		c.Out.Bulk(nameOf(d.Consumer))
		if d.Nacked() {
			c.Out.Int(-1)
		} else {
			c.Out.Int(IdleMillis(d.TimeMillis, c.NowMillis()))
		}
		c.Out.Int(d.Count)
	})
	return nil
}

func writePendingSummary(out *resp.Writer, g *Group) {
	out.Array(4)
	out.Int(g.Pending.Len())
	if g.Pending.Len() == 0 {
		out.Null()
		out.Null()
		out.NullArray()
		return
	}
	writeID(out, g.Pending.Lowest())
	writeID(out, g.Pending.Highest())
	busy := 0
	for c := range g.Consumers.all() {
		if c.pending.Len() > 0 {
			busy++
		}
	}
	out.Array(busy)
	for c := range g.Consumers.all() {
		if c.pending.Len() > 0 {
			out.Array(2)
			out.Bulk(c.Name)
			out.String(strconv.FormatInt(c.pending.Len(), 10))
		}
	}
}
