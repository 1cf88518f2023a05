package workload

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

// transactionStep raises the counter: by plain transactions, or by WATCH, a read and a transaction that may abort.
func transactionStep(s *session, key history.Key) bool {
	if s.IntN(3) == 0 {
		return s.call(key, s.pipeline(func() *history.Op {
			if s.IntN(3) == 0 {
				return &history.Op{Kind: history.Audit}
			}
			return &history.Op{Kind: history.Increment, Job: s.job()}
		})...)
	}
	watch := &history.Op{Kind: history.Watch}
	if !s.call(key, watch) {
		return false
	}
	time.Sleep(s.randomBlockTime() / 2)
	return s.call(key, &history.Op{Kind: history.Swap, Job: s.job(), Count: watch.Number + 1, Watched: watch})
}

func encodeTransaction(op *history.Op) [][]string {
	log := op.Key.Name
	counter := op.Key.Name + ":count"
	switch op.Kind {
	case history.Watch:
		return [][]string{{"WATCH", counter}, {"GET", counter}}
	case history.Swap:
		return [][]string{
			{"MULTI"}, {"SET", counter, fmt.Sprint(op.Count)}, {"GET", counter}, {"RPUSH", log, op.Job}, {"EXEC"},
		}
	case history.Increment:
		return [][]string{{"MULTI"}, {"INCR", counter}, {"GET", counter}, {"RPUSH", log, op.Job}, {"EXEC"}}
	default:
		return [][]string{{"MULTI"}, {"PING"}, {"GET", counter}, {"LLEN", log}, {"EXEC"}}
	}
}

func decodeTransaction(op *history.Op, reply client.Value) bool {
	if op.Kind == history.Swap && reply.Absent {
		op.Aborted = true
		return true
	}
	if op.Kind != history.Watch {
		if len(reply.Items) != 3 || reply.Items[2].Kind != client.Integer {
			return false
		}
		op.Length = int(reply.Items[2].Int)
		reply = reply.Items[1]
	}
	var err error
	op.Number, err = strconv.Atoi(cmp.Or(reply.Text, "0"))
	return err == nil && reply.Kind == client.Bulk
}
