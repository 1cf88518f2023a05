package workload

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

func (s *session) append() *history.Op { return &history.Op{Kind: history.Append, Job: s.job()} }

// randomRead returns a read of a stream that never waits.
func (s *session) randomRead(key history.Key) *history.Op {
	switch s.IntN(4) {
	case 0:
		return &history.Op{Kind: history.Length}
	case 1:
		return &history.Op{Kind: history.Oldest, From: s.seen[key.Name], Count: 1 + s.IntN(30)}
	default:
		return &history.Op{Kind: history.Newest, Count: 1 + s.IntN(8)}
	}
}

// appendStep sends a pipeline of appends and reads, a few of which block.
func appendStep(s *session, key history.Key) bool {
	return s.call(key, s.pipeline(func() *history.Op {
		n := s.IntN(20)
		switch {
		case n == 0:
			return &history.Op{Kind: history.Oldest, From: s.seen[key.Name], Count: 10, Block: s.randomBlockTime()}
		case n < 8:
			return s.randomRead(key)
		default:
			return s.append()
		}
	})...)
}

// trimStep sends a pipeline of appends, reads and trims.
func trimStep(s *session, key history.Key) bool {
	keep := func() int {
		if key.Long {
			return 300 + s.IntN(300) // several pages
		}
		return 3 + s.IntN(20)
	}
	return s.call(key, s.pipeline(func() *history.Op {
		n := s.IntN(20)
		switch {
		case n == 0:
			return &history.Op{Kind: history.KeepCount, Count: keep()}
		case n == 1:
			from := s.seen[key.Name]
			from.Seq -= min(from.Seq, uint64(keep()))
			return &history.Op{Kind: history.KeepFrom, From: from}
		case n < 4:
			return &history.Op{Kind: history.Append, Job: s.job(), Count: keep()}
		case n < 6:
			return &history.Op{Kind: history.Oldest, Count: 1 + s.IntN(10)}
		case n < 11:
			return s.randomRead(key)
		default:
			return s.append()
		}
	})...)
}

func idsOf(op *history.Op) (ids []history.ID) {
	for _, e := range op.Entries {
		ids = append(ids, e.ID)
	}
	return ids
}

// groupStep adds entries, or takes some by a read or a claim, and then usually acknowledges them.
func groupStep(s *session, key history.Key) bool {
	if !s.grouped[key.Name] {
		s.grouped[key.Name] = s.call(key, &history.Op{Kind: history.Create})
		return s.grouped[key.Name]
	}
	take := &history.Op{Kind: history.Deliver, Consumer: s.consumer(), Count: 1 + s.IntN(6)}
	n := s.IntN(20)
	switch {
	case n < 6:
		return s.call(key, s.pipeline(s.append)...)
	case n < 8:
		list := &history.Op{Kind: history.Pending, Count: 1 + s.IntN(8)}
		if ok := s.call(key, list); !ok || list.Entries == nil {
			return ok
		}
		take.Kind = history.Claim
		take.Count = 0
		take.IDs = idsOf(list)
	case n < 12:
		take.Kind = []history.Kind{history.ClaimAny, history.ClaimAny, history.ClaimOld, history.Redeliver}[n-8]
	case n < 18:
		take.Block = s.randomBlockTime()
	}
	// Some work is dropped, for others to claim.
	if ok := s.call(key, take); !ok || take.Entries == nil || s.IntN(6) == 0 {
		return ok
	}
	ack := []*history.Op{{Kind: history.Ack, IDs: idsOf(take)}, s.append(), {Kind: history.Pending, Count: 4}}
	return s.call(key, ack[:1+s.IntN(len(ack))]...)
}

// drainGroup delivers, claims and acknowledges all that a group has left, and reports whether all went well.
func drainGroup(s *session, key history.Key) bool {
	if !s.call(key, &history.Op{Kind: history.Create}) {
		return false
	}
	// The pending list names the readers whose replies were lost, so it is read before the claims change that.
	if !s.call(key, &history.Op{Kind: history.Pending, Count: 1000}) {
		return false
	}
	for _, kind := range []history.Kind{history.Deliver, history.ClaimAny} {
		for {
			take := &history.Op{Kind: kind, Consumer: s.consumer(), Count: 1000}
			if !s.call(key, take) {
				return false
			}
			if take.Entries == nil {
				break
			}
			if !s.call(key, &history.Op{Kind: history.Ack, IDs: idsOf(take)}) {
				return false
			}
		}
	}
	return true
}

func encodeStream(op *history.Op) []string {
	key := op.Key.Name
	block := ""
	ids := strings.Trim(fmt.Sprint(op.IDs), "[]")
	if op.Block > 0 {
		block = fmt.Sprint("BLOCK ", op.Block.Milliseconds())
	}
	command := func(format string, args ...any) []string { return strings.Fields(fmt.Sprintf(format, args...)) }
	switch op.Kind {
	case history.Append:
		id := "*"
		if op.Key.Dense {
			id = "1-*"
		}
		if op.Count > 0 {
			id = fmt.Sprint("MAXLEN ", op.Count, " ", id)
		}
		return command("XADD %s %s job %s", key, id, op.Job)
	case history.Oldest:
		if op.Block > 0 {
			return command("XREAD COUNT %d %s STREAMS %s %s", op.Count, block, key, op.From)
		}
		return command("XRANGE %s (%s + COUNT %d", key, op.From, op.Count)
	case history.Newest:
		return command("XREVRANGE %s + - COUNT %d", key, op.Count)
	case history.Length:
		return command("XLEN %s", key)
	case history.KeepCount:
		return command("XTRIM %s MAXLEN %d", key, op.Count)
	case history.KeepFrom:
		return command("XTRIM %s MINID %s", key, op.From)
	case history.Deliver:
		return command("XREADGROUP GROUP g %s COUNT %d %s STREAMS %s >", op.Consumer, op.Count, block, key)
	case history.Redeliver:
		return command("XREADGROUP GROUP g %s COUNT %d STREAMS %s 0", op.Consumer, op.Count, key)
	case history.Ack:
		return command("XACK %s g %s", key, ids)
	case history.Claim:
		return command("XCLAIM %s g %s 0 %s", key, op.Consumer, ids)
	case history.ClaimAny:
		return command("XAUTOCLAIM %s g %s 0 0 COUNT %d", key, op.Consumer, op.Count)
	case history.ClaimOld:
		return command("XAUTOCLAIM %s g %s %d 0 COUNT %d", key, op.Consumer, (24 * time.Hour).Milliseconds(), op.Count)
	case history.Pending:
		return command("XPENDING %s g - + %d", key, op.Count)
	case history.Attempt:
		return command("XADD %s IDMP %s %s * job %[3]s", key, op.Consumer, op.Job)
	default:
		return command("XGROUP CREATE %s g 0 MKSTREAM", key)
	}
}

func decodeStream(op *history.Op, reply client.Value) bool {
	switch op.Kind {
	case history.Create:
		return reply.String() == "OK"
	case history.Append, history.Attempt:
		id, ok := parseID(reply.Text)
		op.Entries = []history.Entry{{ID: id, Job: op.Job}}
		return ok
	case history.Length, history.KeepCount, history.KeepFrom, history.Ack, history.Publish:
		op.Number = int(reply.Int)
		return reply.Kind == client.Integer
	case history.ClaimAny, history.ClaimOld:
		return len(reply.Items) == 3 && len(reply.Items[2].Items) == 0 && decodeEntries(op, reply.Items[1])
	}
	if op.Kind != history.Deliver && op.Kind != history.Redeliver && op.Block == 0 {
		return decodeEntries(op, reply)
	}
	if reply.Absent {
		return reply.Kind == client.Array
	}
	return len(reply.Items) == 1 && decodeEntries(op, reply.Items[0].Field(op.Key.Name))
}

func decodeEntries(op *history.Op, list client.Value) bool {
	for _, item := range list.Items {
		var e history.Entry
		parts := item.Items
		switch {
		case op.Kind == history.Pending && len(parts) == 4:
			e = history.Entry{
				Owner: parts[1].Text, Idle: time.Duration(parts[2].Int) * time.Millisecond,
				Deliveries: int(parts[3].Int),
			}
		case op.Kind != history.Pending && len(parts) == 2 && len(parts[1].Items) == 2*fieldsOf(op.Key):
			e.Job = parts[1].Field("job").Text
		default:
			return false
		}
		var ok bool
		e.ID, ok = parseID(item.Items[0].Text)
		if !ok {
			return false
		}
		op.Entries = append(op.Entries, e)
	}
	return list.Kind == client.Array
}

// fieldsOf returns how many fields a key's entries have.
func fieldsOf(key history.Key) int {
	if key.Ordered {
		return 2
	}
	return 1
}

func parseID(text string) (history.ID, bool) {
	msText, seqText, _ := strings.Cut(text, "-")
	ms, badMs := strconv.ParseUint(msText, 10, 64)
	seq, badSeq := strconv.ParseUint(seqText, 10, 64)
	return history.ID{Ms: ms, Seq: seq}, badMs == nil && badSeq == nil
}
