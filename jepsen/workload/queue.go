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

// A job's last letter says how workers treat it. They never acknowledge a poison job, and reject a fatal one at once.
const (
	poison = "p"
	fatal  = "f"
)

// queueStep adds jobs, or acts as one of four workers: one that crashes, one that poison kills, one that reads its
// pending entries again, and one that just works.
func queueStep(s *session, key history.Key) bool {
	if !s.grouped[key.Name] {
		s.grouped[key.Name] = s.call(key, &history.Op{Kind: history.Create})
		return s.grouped[key.Name]
	}
	n := s.IntN(20)
	switch {
	case key.Ordered && s.IntN(pauseOneIn) == 0:
		return s.pause(key)
	case key.Ordered && s.IntN(resumeOneIn) == 0:
		return s.call(key, &history.Op{Kind: history.Resume}) // a client may have failed to end its pause
	case n < 2 || n < 5 && !key.Ordered: // each failed job holds up its value, so an ordered queue gets fewer
		return s.call(key, s.pipeline(s.enqueue)...)
	case n < 7:
		return s.consume(key, s.fetch(1+s.IntN(8)), history.Crashed)
	case n < 13:
		return s.consume(key, s.fetch(10), history.Poisoned)
	case n < 15:
		return s.consumeAndReread(key)
	default:
		return s.consume(key, s.fetch(1+s.IntN(8)), "")
	}
}

// So many steps on an ordered queue pause it, and so many resume it.
const pauseOneIn, resumeOneIn = 200, 100

// pause pauses a queue for the time of one blocked read. Finding its own mark afterwards shows that nobody has
// resumed the queue in between.
func (s *session) pause(key history.Key) bool {
	const leastMark, marks = 1 << 20, 1 << 30
	return s.call(key, &history.Op{Kind: history.Pause, Count: leastMark + s.IntN(marks)}) &&
		s.consume(key, s.fetch(10), "") &&
		s.call(key, &history.Op{Kind: history.Inspect}) &&
		s.call(key, &history.Op{Kind: history.Resume})
}

func (s *session) enqueue() *history.Op {
	op := s.append()
	switch s.IntN(12) {
	case 0:
		op.Job += poison
		op.Poison = true
	case 1:
		op.Job += fatal
	}
	if s.IntN(3) == 0 {
		op.Delay = time.Duration(1+s.IntN(2000)) * time.Millisecond
	}
	return op
}

func (s *session) fetch(count int) *history.Op {
	return &history.Op{Kind: history.Deliver, Count: count, Block: s.randomBlockTime()}
}

func isPoison(e history.Entry) bool { return strings.HasSuffix(e.Job, poison) }

// consumeAndReread is a worker that keeps its name across restarts, and so reads its own pending entries at each. It
// restarts often enough to take a poison job that it holds past the limit on deliveries.
func (s *session) consumeAndReread(key history.Key) bool {
	read := s.fetch(10)
	for range 1 + history.MaxDeliveries {
		if !s.consume(key, read, "") {
			return false
		}
		if !slices.ContainsFunc(read.Entries, isPoison) {
			break
		}
		read = &history.Op{Kind: history.Redeliver, Count: 10}
	}
	return true
}

// consume takes jobs, and answers for each. A worker that dies, in the way that diesOf gives, answers for none, and
// comes back under another name.
func (s *session) consume(key history.Key, take *history.Op, diesOf history.Death) bool {
	take.Consumer = fmt.Sprint(s.consumer(), "-", s.crashes)
	if ok := s.call(key, take); !ok || take.Entries == nil {
		return ok
	}
	if diesOf == history.Crashed || diesOf == history.Poisoned && slices.ContainsFunc(take.Entries, isPoison) {
		take.Death = diesOf
		s.crashes++
		s.close()
		return true
	}
	var answers []*history.Op
	for _, e := range take.Entries {
		op := &history.Op{Kind: history.Ack, Job: e.Job, IDs: []history.ID{e.ID}, Consumer: take.Consumer}
		switch {
		case strings.HasSuffix(e.Job, fatal):
			op.Kind = history.Reject
		case !isPoison(e):
		case s.IntN(2) == 0:
			op.Kind = history.GiveBack
		default:
			continue // left to time out
		}
		answers = append(answers, op)
	}
	return answers == nil || s.call(key, answers...)
}

// finishQueue works off a queue. It reports whether the queue is now empty, and its dead letters have been read.
func finishQueue(s *session, key history.Key) bool {
	busy := s.call(key, &history.Op{Kind: history.Create})
	if key.Ordered {
		busy = busy && s.call(key, &history.Op{Kind: history.Resume})
	}
	for busy {
		take := &history.Op{Kind: history.Deliver, Count: 1000}
		busy = s.consume(key, take, "") && take.Entries != nil
	}
	left := &history.Op{Kind: history.Length}
	return s.call(key, left) && left.Number == 0 && s.call(key, &history.Op{Kind: history.Moved, Final: true})
}

// encodeOrdered returns the command for a call that differs on an ordered queue, or else nil.
func encodeOrdered(op *history.Op) []string {
	key := op.Key.Name
	command := func(format string, args ...any) []string { return strings.Fields(fmt.Sprintf(format, args...)) }
	switch {
	case op.Delay > 0:
		return command("Q.ADD %s DELAY %d job %s value %d", key, op.Delay.Milliseconds(), op.Job, history.OrderValue(op.Job))
	case op.Kind == history.Append:
		return command("XADD %s * job %s value %d", key, op.Job, history.OrderValue(op.Job))
	case op.Kind == history.GiveBack:
		return command("Q.NACK %s g %s %s REASON poison", key, op.Consumer, op.IDs[0])
	case op.Kind == history.Reject:
		return command("Q.NACK %s g %s %s FATAL", key, op.Consumer, op.IDs[0])
	case op.Kind == history.Pause:
		// The mark is stored as a limit that is never reached.
		return command("Q.POLICY %s g PAUSED ON MAX-PENDING %d", key, op.Count)
	case op.Kind == history.Resume:
		return command("Q.POLICY %s g PAUSED OFF MAX-PENDING 0", key)
	case op.Kind == history.Inspect:
		return command("Q.INFO %s", key)
	default:
		return nil
	}
}

func encodeQueue(op *history.Op) (commands [][]string) {
	order := ""
	if op.Key.Ordered {
		if command := encodeOrdered(op); command != nil {
			return [][]string{command}
		}
		order = "ORDER-BY value"
	}
	key := op.Key.Name
	ids := strings.Trim(fmt.Sprint(op.IDs), "[]")
	add := func(format string, args ...any) {
		commands = append(commands, strings.Fields(fmt.Sprintf(format, args...)))
	}
	switch {
	case op.Kind == history.Create:
		add("XGROUP CREATE %s g 0 MKSTREAM", key)
		add("Q.RETAIN %s ACKED ON", key)
		add("Q.POLICY %s g ACK-TIMEOUT %d BACKOFF 10 40 MAX-DELIVERIES %d DEAD-LETTER %[1]s:dead CONSUMER-TTL 1000 %[4]s",
			key, history.AckTimeout.Milliseconds(), history.MaxDeliveries, order)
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
	case op.Kind == history.Pause, op.Kind == history.Resume:
		return reply.String() == "OK"
	case op.Kind == history.Inspect:
		for _, group := range reply.Field("groups").Items {
			op.Number = int(group.Field("max-pending").Int)
		}
		return reply.Field("groups").Kind == client.Array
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
			op.Entries = append(op.Entries, history.Entry{
				ID: id, Job: fields.Field("job").Text, Deliveries: deliveries,
				Reason: fields.Field("q-reason").Text,
			})
		}
		return reply.Kind == client.Array
	default:
		return decodeStream(op, reply)
	}
}
