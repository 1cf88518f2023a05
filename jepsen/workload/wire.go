package workload

import (
	"slices"
	"strings"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

// encode returns the commands for a call.
func encode(op *history.Op) [][]string {
	keyType := op.Key.Type
	switch {
	case op.Kind == history.Echo:
		return [][]string{{"ECHO", op.Job}}
	case keyType == history.Schedule:
		return [][]string{encodeSchedule(op)}
	case keyType == history.ScriptedQueue:
		return encodeScript(op)
	case keyType == history.List, op.Kind == history.Contents:
		return [][]string{encodeList(op)}
	case keyType == history.Queue:
		return encodeQueue(op)
	case keyType == history.Counter:
		return encodeTransaction(op)
	case keyType == history.Channel:
		return [][]string{{"PUBLISH", op.Key.Name, op.Job}}
	default:
		return [][]string{encodeStream(op)}
	}
}

// decode fills in a call's result, and reports whether the reply is one that it can have.
func decode(op *history.Op, reply client.Value) bool {
	if reply.Kind == client.Error {
		return decodeError(op, reply.Text)
	}
	op.Outcome = history.OK
	keyType := op.Key.Type
	switch {
	case op.Kind == history.Echo:
		return reply.Text == op.Job
	case keyType == history.Schedule:
		return decodeSchedule(op, reply)
	case keyType == history.ScriptedQueue:
		return decodeScript(op, reply)
	case keyType == history.List, op.Kind == history.Contents:
		return decodeList(op, reply)
	case keyType == history.Queue:
		return decodeQueue(op, reply)
	case keyType == history.Counter:
		return decodeTransaction(op, reply)
	default:
		return decodeStream(op, reply)
	}
}

// decodeError is decode for an error reply.
func decodeError(op *history.Op, text string) bool {
	op.Outcome = history.Failed
	text = strings.TrimPrefix(text, "EXECABORT Transaction discarded because of: ")
	op.Cause, _, _ = strings.Cut(text, " ")
	switch op.Cause {
	case "UNKNOWN":
		op.Outcome = history.Unknown
		return true
	case "NOGROUP":
		// A queue's policy is set just after its group is created, and only a full disk can have refused the group.
		op.Cause = "OOM"
		return op.Kind == history.Create
	case "NOSCRIPT":
		return op.Key.Type == history.ScriptedQueue // Its checker reports this.
	case "BUSYGROUP":
		op.Outcome = history.OK
		return op.Kind == history.Create
	default:
		grows := []history.Kind{
			history.Append, history.Attempt, history.Create, history.Push, history.Increment, history.Swap,
			history.Advance,
		}
		return op.Cause == "CLUSTERDOWN" || op.Cause == "OOM" && slices.Contains(grows, op.Kind)
	}
}
