// Package collection has what hashes, sets and sorted sets share: their replies, and the link between a key
// and its paged.Dict. It owns no row of the command table, and lays out no record.
package collection

import (
	"iter"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
)

// Write replies with a member, a field or a value. It must come before the item is removed or replaced.
// In the log, what does not fit the reply's allowance is not copied or loaded until the client reads.
func Write(c *command.Call, text paged.Text) {
	if key := text.Key(); key != nil {
		c.WriteStored(key, text.Len())
		return
	}
	b := text.Bytes()
	if c.Reply == nil {
		c.Out.Bulk(b)
		return
	}
	c.IfSending(1, func() {
		if c.Reply.Fits(len(b)) {
			c.Out.Bulk(b)
			return
		}
		c.Reply.Defer(c.Tx, func(out *resp.Writer) { out.Bulk(b) })
	})
}

// maxRepeatedPicks bounds a sample whose members may repeat. The key's size does not, and neither does the
// client if it has turned its replies off, so the read could outlive the client and pin disk space for ever.
const maxRepeatedPicks = 10_000_000

// CheckSample refuses a sample that is too long, from a key of so many members.
func CheckSample(s command.Sample, size int64) error {
	if s.Count < 0 && s.Len(size) > maxRepeatedPicks {
		return command.Limitf("ERR this count asks for more than the limit of %d random picks", maxRepeatedPicks)
	}
	return nil
}

// A Scanner is a paged.Dict or a paged.Sorted.
type Scanner interface {
	Scan(cursor uint64, count int64) (items iter.Seq[paged.Item], next uint64)
}

// Scan replies to HSCAN, SSCAN or ZSCAN. write writes the repliesPerItem elements of one item. The step is
// walked twice, to count and to send, so that a large COUNT takes no memory.
func Scan(c *command.Call, s Scanner, cursor uint64, o keyspace.ScanOptions, repliesPerItem int,
	write func(paged.Item),
) {
	items, next := s.Scan(cursor, o.Count)
	count := 0
	for it := range items {
		if o.Matches(c, it.Name.Bytes()) {
			count++
		}
	}
	writeScanHeader(c, next, count*repliesPerItem)
	for it := range items {
		if c.Out.Failed() {
			return
		}
		if o.Matches(c, it.Name.Bytes()) {
			write(it)
		}
	}
}

// WriteEmptyScan replies to a scan of a key that does not exist.
func WriteEmptyScan(c *command.Call) { writeScanHeader(c, 0, 0) }

func writeScanHeader(c *command.Call, next uint64, elements int) {
	c.Out.Array(2)
	c.Out.String(strconv.FormatUint(next, 10))
	c.Out.Array(elements)
}
