package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

// encode returns the commands for a call.
func encode(op *history.Op) [][]string {
	switch use := op.Key.Use; {
	case op.Kind == history.Echo:
		return [][]string{{"ECHO", op.Job}}
	case use == history.List, op.Kind == history.Contents:
		return [][]string{encodeList(op)}
	case use == history.Queue:
		return encodeQueue(op)
	case use == history.Counter:
		return encodeTransaction(op)
	case use == history.Channel:
		return [][]string{{"PUBLISH", op.Key.Name, op.Job}}
	default:
		return [][]string{encodeStream(op)}
	}
}

func encodeStream(op *history.Op) []string {
	key, block, ids := op.Key.Name, "", strings.Trim(fmt.Sprint(op.IDs), "[]")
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

// decode fills in a call's result, and reports whether the reply is one that it can have.
func decode(op *history.Op, reply client.Value) bool {
	op.Outcome = history.OK
	if reply.Kind == client.Error {
		op.Outcome = history.Failed
		switch op.Cause, _, _ = strings.Cut(strings.TrimPrefix(reply.Text, "EXECABORT Transaction discarded because of: "), " "); op.Cause {
		case "UNKNOWN":
			op.Outcome = history.Unknown
			return true
		case "NOGROUP":
			op.Cause = "OOM" // all that can have refused the group before its policy
			return op.Kind == history.Create
		case "BUSYGROUP":
			op.Outcome = history.OK
			return op.Kind == history.Create
		default:
			grows := []history.Kind{history.Append, history.Attempt, history.Create, history.Push, history.Increment, history.Swap}
			return op.Cause == "CLUSTERDOWN" || op.Cause == "OOM" && slices.Contains(grows, op.Kind)
		}
	}
	switch use := op.Key.Use; {
	case op.Kind == history.Echo:
		return reply.Text == op.Job
	case use == history.List, op.Kind == history.Contents:
		return decodeList(op, reply)
	case use == history.Queue:
		return decodeQueue(op, reply)
	case use == history.Counter:
		return decodeTransaction(op, reply)
	default:
		return decodeStream(op, reply)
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
	} else if reply.Absent {
		return reply.Kind == client.Array
	}
	return len(reply.Items) == 1 && decodeEntries(op, reply.Items[0].Field(op.Key.Name))
}

func decodeEntries(op *history.Op, list client.Value) bool {
	for _, item := range list.Items {
		var e history.Entry
		switch parts := item.Items; {
		case op.Kind == history.Pending && len(parts) == 4:
			e = history.Entry{Owner: parts[1].Text, Idle: time.Duration(parts[2].Int) * time.Millisecond, Deliveries: int(parts[3].Int)}
		case op.Kind != history.Pending && len(parts) == 2 && len(parts[1].Items) == 2:
			e.Job = parts[1].Field("job").Text
		default:
			return false
		}
		var ok bool
		if e.ID, ok = parseID(item.Items[0].Text); !ok {
			return false
		}
		op.Entries = append(op.Entries, e)
	}
	return list.Kind == client.Array
}

func parseID(text string) (history.ID, bool) {
	msText, seqText, _ := strings.Cut(text, "-")
	ms, badMs := strconv.ParseUint(msText, 10, 64)
	seq, badSeq := strconv.ParseUint(seqText, 10, 64)
	return history.ID{Ms: ms, Seq: seq}, badMs == nil && badSeq == nil
}
