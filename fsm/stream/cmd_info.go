package stream

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// defaultInfoCount limits each list of XINFO STREAM FULL.
const defaultInfoCount = 10

func xinfoStream(c *command.Call) error {
	s, err := mustFind(c, c.Args[2])
	if err != nil {
		return err
	}
	options, count := c.Args[3:], int64(defaultInfoCount)
	switch {
	case len(options) == 0:
		s.writeCounters(c.Out, 3)
		c.Out.Field("groups").Int(s.groups)
		s.writeEdge(c.Out.Field("first-entry"), s.ascending(everything()))
		s.writeEdge(c.Out.Field("last-entry"), s.descending(everything()))
		return nil
	case len(options) == 1 && command.Is(options[0], "full"):
	case len(options) == 3 && command.Is(options[0], "full") && command.Is(options[1], "count"):
		if count, err = command.Int(options[2]); err != nil {
			return err
		} else if count < 0 {
			count = defaultInfoCount
		}
	default:
		return command.BadSubcommand(c.Args)
	}
	if !s.spendOnMembers(c) {
		return nil
	}
	s.writeCounters(c.Out, 2)
	s.writeEntries(c.Out.Field("entries"), atMost(count, s.live.entries), s.ascending(everything()))
	writeFirst(c.Out.Field("groups"), s.groups, s.allGroups(), func(g *group) { g.writeFull(c.Out, count) })
	return nil
}

// recordWork is what it takes to look up a group or a consumer, and to describe it.
const recordWork = 8

// spendOnRecords is Call.Spend for so many groups or consumers.
func spendOnRecords(c *command.Call, n int64) bool {
	return c.Behaviour < command.FirstRelease || c.Spend(n*recordWork)
}

func (s *stream) spendOnMembers(c *command.Call) bool {
	if !spendOnRecords(c, s.groups) {
		return false
	} else if c.InTransaction {
		for g := range s.allGroups() {
			if !spendOnRecords(c, g.consumers) {
				return false
			}
		}
	}
	return true
}

// writeCounters starts a stream's map, to which the caller adds moreFields.
func (s *stream) writeCounters(out *resp.Writer, moreFields int) {
	pagesSpanned := int64(0)
	if s.live.entries > 0 {
		pagesSpanned = int64(s.nextPage - s.pageHolding(s.first).number)
	}
	out.Map(13 + moreFields)
	out.Field("length").Int(s.live.entries)
	out.Field("radix-tree-keys").Int(pagesSpanned)
	out.Field("radix-tree-nodes").Int(pagesSpanned + 1)
	s.lastGenerated.write(out.Field("last-generated-id"))
	s.maxDeleted.write(out.Field("max-deleted-entry-id"))
	out.Field("entries-added").Int(s.entriesAdded)
	s.first.write(out.Field("recorded-first-entry-id"))
	s.producers().writeCounters(out)
}

func (s *stream) writeEdge(out *resp.Writer, entries iter.Seq[entry]) {
	if e, found := firstOf(entries); found {
		writeEntry(out, e.id, s.body(e))
	} else {
		out.Null()
	}
}

func (g *group) writeCursor(out *resp.Writer) {
	g.lastDelivered.write(out.Field("last-delivered-id"))
	if out.Field("entries-read"); g.entriesRead == unknownRead {
		out.Null()
	} else {
		out.Int(g.entriesRead)
	}
	out.Field("lag").Int(g.lag())
}

func (g *group) writeFull(out *resp.Writer, count int64) {
	out.Map(8)
	out.Field("name").Bulk(g.name)
	g.writeCursor(out)
	out.Field("pel-count").Int(g.pending.count)
	out.Field("nacked-count").Int(g.nacked)
	nameOf := g.consumerNames()
	writeFirst(out.Field("pending"), atMost(count, g.pending.count), g.deliveries(everything(), nil), func(d delivery) {
		out.Array(4)
		d.id.write(out)
		out.Bulk(nameOf(d.consumer))
		out.Int(d.timeMillis)
		out.Int(d.count)
	})
	writeFirst(out.Field("consumers"), g.consumers, g.allConsumers(), func(c *consumer) {
		out.Map(5)
		out.Field("name").Bulk(c.name)
		out.Field("seen-time").Int(c.seenMillis)
		out.Field("active-time").Int(c.activeMillis)
		out.Field("pel-count").Int(c.pending.count)
		writeFirst(out.Field("pending"), atMost(count, c.pending.count), g.deliveries(everything(), c), func(d delivery) {
			out.Array(3)
			d.id.write(out)
			out.Int(d.timeMillis)
			out.Int(d.count)
		})
	})
}

func xinfoGroups(c *command.Call) error {
	s, err := mustFind(c, c.Args[2])
	if err != nil || !spendOnRecords(c, s.groups) {
		return err
	}
	writeFirst(c.Out, s.groups, s.allGroups(), func(g *group) {
		c.Out.Map(6)
		c.Out.Field("name").Bulk(g.name)
		c.Out.Field("consumers").Int(g.consumers)
		c.Out.Field("pending").Int(g.pending.count)
		g.writeCursor(c.Out)
	})
	return nil
}

func xinfoConsumers(c *command.Call) error {
	s, err := mustFind(c, c.Args[2])
	if err != nil {
		return err
	}
	g := s.group(c.Args[3])
	if g == nil {
		return noGroup(c.Args[2], c.Args[3])
	} else if !spendOnRecords(c, g.consumers) {
		return nil
	}
	writeFirst(c.Out, g.consumers, g.allConsumers(), func(member *consumer) {
		inactive := int64(neverActive)
		if member.activeMillis != neverActive {
			inactive = idleMillis(member.activeMillis, c.NowMillis())
		}
		c.Out.Map(4)
		c.Out.Field("name").Bulk(member.name)
		c.Out.Field("pending").Int(member.pending.count)
		c.Out.Field("idle").Int(idleMillis(member.seenMillis, c.NowMillis()))
		c.Out.Field("inactive").Int(inactive)
	})
	return nil
}
