package stream

import (
	"iter"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// namedGroup returns the group of a command that starts "key group".
func namedGroup(c *command.Call) (*group, error) {
	s, err := find(c, c.Args[1])
	g := s.group(c.Args[2])
	if g == nil && err == nil {
		err = noKeyOrGroup(c.Args[1], c.Args[2])
	}
	return g, err
}

func xack(c *command.Call) error {
	s, err := find(c, c.Args[1])
	g := s.group(c.Args[2])
	if g == nil {
		return zeroUnless(c, err)
	}
	ids, err := parseIDs(c.Args[3:])
	if err != nil {
		return err
	}
	if ok, err := affordsIDs(c, inOrder(c, ids), &g.pending); !ok {
		return err
	}
	before := g.pending.count
	for _, id := range ids {
		g.ack(id)
	}
	g.save()
	c.Out.Int(before - g.pending.count)
	return nil
}

type pendingQuery struct {
	minIdleMillis, count int64
	ids                  span
	consumer             []byte
	hasConsumer          bool
}

func parsePendingQuery(args [][]byte) (q pendingQuery, err error) {
	if len(args) < 3 || len(args) > 6 {
		return q, command.ErrSyntax
	}
	if command.Is(args[0], "idle") {
		if q.minIdleMillis, err = command.Int(args[1]); err != nil {
			return q, err
		}
		if args = args[2:]; len(args) < 3 {
			return q, command.ErrSyntax
		}
	}
	if q.count, err = command.Int(args[2]); err != nil {
		return q, err
	}
	if q.hasConsumer = len(args) > 3; q.hasConsumer {
		q.consumer = args[3]
	}
	q.ids, err = parseSpan(args[0], args[1])
	return q, err
}

func (q pendingQuery) matches(g *group, nowMillis int64, spend func(int64) bool) iter.Seq[delivery] {
	return func(yield func(delivery) bool) {
		var only *consumer
		if q.hasConsumer {
			number, found := g.consumerNumber(q.consumer)
			if !found {
				return
			}
			only = g.readConsumer(number)
		}
		for d := range g.deliveries(q.ids, only) {
			if !spend(1) || d.idleFor(q.minIdleMillis, nowMillis) && !yield(d) {
				return
			}
		}
	}
}

func xpending(c *command.Call) error {
	summary := len(c.Args) == 3
	q, err := parsePendingQuery(c.Args[3:])
	if err != nil && !summary {
		return err
	}
	g, err := namedGroup(c)
	if err != nil {
		return err
	}
	if summary {
		if c.Spend(g.consumers) && spendOnRecords(c, g.consumers) {
			g.writePendingSummary(c.Out)
		}
		return nil
	}
	n := int64(0)
	if q.count > 0 {
		for range q.matches(g, c.NowMillis(), c.Spend) {
			if n++; n == q.count {
				break
			}
		}
	}
	if c.Yielded || !spendOnRecords(c, min(n, g.consumers)) {
		return nil
	}
	nameOf := g.consumerNames()
	writeFirst(c.Out, n, q.matches(g, c.NowMillis(), func(int64) bool { return true }), func(d delivery) {
		c.Out.Array(4)
		d.id.write(c.Out)
		c.Out.Bulk(nameOf(d.consumer))
		if d.nacked() {
			c.Out.Int(-1)
		} else {
			c.Out.Int(idleMillis(d.timeMillis, c.NowMillis()))
		}
		c.Out.Int(d.count)
	})
	return nil
}

// consumerNames returns a lookup of names by number that remembers a few.
func (g *group) consumerNames() func(number uint64) []byte {
	var recent [256]*consumer
	return func(number uint64) []byte {
		if number == nobody {
			return nil
		}
		slot := &recent[number%uint64(len(recent))]
		if *slot == nil || (*slot).number != number {
			*slot = g.readConsumer(number)
		}
		return (*slot).name
	}
}

func (g *group) writePendingSummary(out *resp.Writer) {
	out.Array(4)
	out.Int(g.pending.count)
	if g.pending.count == 0 {
		out.Null()
		out.Null()
		out.NullArray()
		return
	}
	g.pending.lowest.write(out)
	g.pending.highest().write(out)
	busy := 0
	for c := range g.allConsumers() {
		if c.pending.count > 0 {
			busy++
		}
	}
	out.Array(busy)
	for c := range g.allConsumers() {
		if c.pending.count > 0 {
			out.Array(2)
			out.Bulk(c.name)
			out.String(strconv.FormatInt(c.pending.count, 10))
		}
	}
}
