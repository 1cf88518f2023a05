package workload

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"quorill/jepsen/client"
	"quorill/jepsen/history"
)

// A job's last letter says what consumers make of it.
const poison, fatal = "p", "f"

func queueStep(s *session, key history.Key) bool {
	if !s.grouped[key.Name] {
		s.grouped[key.Name] = s.call(key, &history.Op{Kind: history.Create})
		return s.grouped[key.Name]
	}
	if s.IntN(5) < 2 {
		return s.call(key, s.pipeline(func() *history.Op {
			op := &history.Op{Kind: history.Append, Job: s.job() + []string{poison, fatal, ""}[min(2, s.IntN(12))]}
			if s.IntN(3) == 0 {
				op.Delay = time.Duration(1+s.IntN(2000)) * time.Millisecond
			}
			return op
		})...)
	}
	return s.consume(key, &history.Op{Kind: history.Deliver, Count: 1 + s.IntN(8), Block: s.block()}, s.IntN(8) == 0)
}

// consume takes jobs and does them, unless it crashes and comes back under another name.
func (s *session) consume(key history.Key, take *history.Op, crashes bool) bool {
	take.Consumer = fmt.Sprint(s.consumer(), "-", s.crashes)
	if ok := s.call(key, take); !ok || take.Entries == nil {
		return ok
	}
	if crashes {
		s.crashes++
		s.close()
		return true
	}
	var answers []*history.Op
	for _, e := range take.Entries {
		op := &history.Op{Kind: history.Ack, Job: e.Job, IDs: []history.ID{e.ID}}
		switch {
		case strings.HasSuffix(e.Job, fatal):
			op.Kind = history.Reject
		case !strings.HasSuffix(e.Job, poison):
		case s.IntN(2) == 0:
			op.Kind = history.GiveBack
		default:
			continue // left to time out
		}
		answers = append(answers, op)
	}
	return answers == nil || s.call(key, answers...)
}

// finishQueue reports whether the queue is empty, and its dead letters have been read.
func finishQueue(s *session, key history.Key) bool {
	for busy := s.call(key, &history.Op{Kind: history.Create}); busy; {
		take := &history.Op{Kind: history.Deliver, Count: 1000}
		busy = s.consume(key, take, false) && take.Entries != nil
	}
	left := &history.Op{Kind: history.Length}
	return s.call(key, left) && left.Number == 0 && s.call(key, &history.Op{Kind: history.Moved, Final: true})
}

func encodeQueue(op *history.Op) (commands [][]string) {
	key, ids := op.Key.Name, strings.Trim(fmt.Sprint(op.IDs), "[]")
	add := func(format string, args ...any) {
		commands = append(commands, strings.Fields(fmt.Sprintf(format, args...)))
	}
	switch {
	case op.Kind == history.Create:
		add("XGROUP CREATE %s g 0 MKSTREAM", key)
		add("Q.RETAIN %s ACKED ON", key)
		add("Q.POLICY %s g ACK-TIMEOUT %d BACKOFF 10 40 MAX-DELIVERIES %d DEAD-LETTER %[1]s:dead CONSUMER-TTL 1000",
			key, history.AckTimeout.Milliseconds(), history.MaxDeliveries)
	case op.Delay > 0:
		add("Q.ADD %s DELAY %d job %s", key, op.Delay.Milliseconds(), op.Job)
	case op.Kind == history.GiveBack:
		add("XNACK %s g FAIL IDS 1 %s", key, ids)
	case op.Kind == history.Reject:
		add("XNACK %s g FATAL IDS 1 %s", key, ids)
	case op.Kind == history.Length:
		add("Q.INFO %s", key)
	case op.Kind == history.Moved:
		add("XRANGE %s:dead - +", key)
	default:
		commands = append(commands, encodeStream(op))
	}
	return commands
}

func decodeQueue(op *history.Op, reply client.Value) bool {
	switch {
	case op.Delay > 0:
		return reply.Kind == client.Bulk
	case op.Kind == history.GiveBack, op.Kind == history.Reject:
		op.Number = int(reply.Int)
		return reply.Kind == client.Integer
	case op.Kind == history.Length:
		op.Number = int(reply.Field("length").Int + reply.Field("delayed").Int)
		for _, group := range reply.Field("groups").Items {
			op.Number += int(group.Field("pending").Int)
		}
		return reply.Field("length").Kind == client.Integer
	case op.Kind == history.Moved:
		for _, item := range reply.Items {
			fields := item.Items[1]
			id, _ := parseID(fields.Field("q-id").Text)
			deliveries, _ := strconv.Atoi(fields.Field("q-deliveries").Text)
			op.Entries = append(op.Entries, history.Entry{ID: id, Job: fields.Field("job").Text, Deliveries: deliveries, Reason: fields.Field("q-reason").Text})
		}
		return reply.Kind == client.Array
	default:
		return decodeStream(op, reply)
	}
}
