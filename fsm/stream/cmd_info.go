package stream

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
)

// defaultInfoCount limits each list of XINFO STREAM FULL.
const defaultInfoCount = 10

func xinfoStream(l Layer, c *command.Call) error {
	s, err := MustFind(l, c, c.Args[2])
	if err != nil {
		return err
	}
	options := c.Args[3:]
	count := int64(defaultInfoCount)
	switch {
	case len(options) == 0:
		s.writeCounters(c.Out, 3)
		c.Out.Field("groups").Int(s.GroupCount)
		s.writeEdge(c.Out.Field("first-entry"), s.Entries.Ascending(paged.All()))
		s.writeEdge(c.Out.Field("last-entry"), s.Entries.Descending(paged.All()))
		return nil
	case len(options) == 1 && command.Is(options[0], "full"):
	case len(options) == 3 && command.Is(options[0], "full") && command.Is(options[1], "count"):
		count, err = command.Int(options[2])
		if err != nil {
			return err
		}
		if count < 0 {
			count = defaultInfoCount
		}
	default:
		return command.BadSubcommand(c.Args)
	}
	if !s.spendOnMembers(c) {
		return nil
	}
	s.writeCounters(c.Out, 2)
	s.writeEntries(c.Out.Field("entries"), atMost(count, s.Entries.Len()), s.Entries.Ascending(paged.All()))
	WriteFirst(c.Out.Field("groups"), s.GroupCount, s.Groups(), func(g *Group) { writeFullGroup(c.Out, g, count) })
	return nil
}

// recordWork is what it takes to look up a group or a consumer, and to describe it.
const recordWork = 8

// spendOnRecords is Call.Spend for so many groups or consumers.
func spendOnRecords(c *command.Call, n int64) bool {
	return beforeFirstRelease(c) || c.Spend(n*recordWork)
}

// spendOnMembers is spendOnRecords for all of a stream's groups and consumers.
func (s *Stream) spendOnMembers(c *command.Call) bool {
	if !spendOnRecords(c, s.GroupCount) {
		return false
	}
	if c.InTransaction {
		for g := range s.Groups() {
			if !spendOnRecords(c, g.Consumers.Len()) {
				return false
			}
		}
	}
	return true
}

// writeCounters starts a stream's map, to which the caller adds moreFields.
func (s *Stream) writeCounters(out *resp.Writer, moreFields int) {
	pagesSpanned := s.Entries.PagesSpanned()
	out.Map(13 + moreFields)
	out.Field("length").Int(s.Entries.Len())
	out.Field("radix-tree-keys").Int(pagesSpanned)
	out.Field("radix-tree-nodes").Int(pagesSpanned + 1)
	writeID(out.Field("last-generated-id"), s.Entries.Last())
	writeID(out.Field("max-deleted-entry-id"), s.maxDeleted)
	out.Field("entries-added").Int(s.entriesAdded)
	writeID(out.Field("recorded-first-entry-id"), s.Entries.First())
	loadProducers(s.Tx, s.Prefix).writeCounters(out)
}

// writeEdge writes the first of the entries, or a null.
func (s *Stream) writeEdge(out *resp.Writer, entries iter.Seq[paged.Entry]) {
	for e := range entries {
		writeEntry(out, e.ID, s.Entries.Body(e))
		return
	}
	out.Null()
}

func writeCursor(out *resp.Writer, g *Group) {
	writeID(out.Field("last-delivered-id"), g.reportedCursor())
	out.Field("entries-read")
	if g.entriesRead == unknownRead {
		out.Null()
	} else {
		out.Int(g.entriesRead - min(g.heldCount(), max(0, g.entriesRead)))
	}
	out.Field("lag").Int(g.Lag())
}

func writeFullGroup(out *resp.Writer, g *Group, count int64) {
	out.Map(8)
	out.Field("name").Bulk(g.Name)
	writeCursor(out, g)
	out.Field("pel-count").Int(g.Pending.Len())
	out.Field("nacked-count").Int(g.nacked)
	nameOf := g.Consumers.Names()
	pending := g.Deliveries(paged.All(), nil)
	WriteFirst(out.Field("pending"), atMost(count, g.Pending.Len()), pending, func(d Delivery) {
		out.Array(4)
		writeID(out, d.ID)
		out.Bulk(nameOf(d.Consumer))
		out.Int(d.TimeMillis)
		out.Int(d.Count)
	})
	WriteFirst(out.Field("consumers"), g.Consumers.Len(), g.Consumers.all(), func(c *Consumer) {
		out.Map(5)
		out.Field("name").Bulk(c.Name)
		out.Field("seen-time").Int(c.SeenMillis)
		out.Field("active-time").Int(c.ActiveMillis)
		out.Field("pel-count").Int(c.pending.Len())
		held := g.Deliveries(paged.All(), c)
		WriteFirst(out.Field("pending"), atMost(count, c.pending.Len()), held, func(d Delivery) {
			out.Array(3)
			writeID(out, d.ID)
			out.Int(d.TimeMillis)
			out.Int(d.Count)
		})
	})
}

func xinfoGroups(l Layer, c *command.Call) error {
	s, err := MustFind(l, c, c.Args[2])
	if err != nil || !spendOnRecords(c, s.GroupCount) {
		return err
	}
	WriteFirst(c.Out, s.GroupCount, s.Groups(), func(g *Group) {
		c.Out.Map(6)
		c.Out.Field("name").Bulk(g.Name)
		c.Out.Field("consumers").Int(g.Consumers.Len())
		c.Out.Field("pending").Int(g.Pending.Len())
		writeCursor(c.Out, g)
	})
	return nil
}

func xinfoConsumers(l Layer, c *command.Call) error {
	s, err := MustFind(l, c, c.Args[2])
	if err != nil {
		return err
	}
	g := s.Group(c.Args[3])
	if g == nil {
		return noGroup(c.Args[2], c.Args[3])
	}
	if !spendOnRecords(c, g.Consumers.Len()) {
		return nil
	}
	WriteFirst(c.Out, g.Consumers.Len(), g.Consumers.all(), func(member *Consumer) {
		inactive := int64(neverActive)
		if member.ActiveMillis != neverActive {
			inactive = IdleMillis(member.ActiveMillis, c.NowMillis())
		}
		c.Out.Map(4)
		c.Out.Field("name").Bulk(member.Name)
		c.Out.Field("pending").Int(member.pending.Len())
		c.Out.Field("idle").Int(IdleMillis(member.SeenMillis, c.NowMillis()))
		c.Out.Field("inactive").Int(inactive)
	})
	return nil
}
