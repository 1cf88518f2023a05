package stream

import (
	"fmt"
	"iter"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// Figures describe a stream as a queue.
type Figures struct {
	Length, Bytes, Added, Delayed int64
	Problem                       string
	Groups                        iter.Seq[GroupFigures]
}

// GroupFigures describe a group as the consumer of a queue.
type GroupFigures struct {
	Name, DeadLetterKey, Problem string

	Consumers, Lag, Pending, OldestUnackedMillis, Redeliveries, DeadLetters int64
}

// FiguresOf describes a value that is a stream.
func FiguresOf(tx *store.Tx, v keyspace.Value, nowMillis int64) Figures {
	s := loadStream(tx, v)
	return Figures{s.live.entries, s.live.bytes, s.appended.entries, s.serviceOrNone().delayed.count, s.problem(nowMillis), func(yield func(GroupFigures) bool) {
		for g := range s.allGroups() {
			if !yield(g.figures(nowMillis)) {
				return
			}
		}
	}}
}

// clockSlackMillis is how far ahead an ID may be and not count as a problem. Producers that
// choose IDs have clocks of their own.
const clockSlackMillis = 10_000

// problem says what keeps the stream from doing as it was told, or is empty.
func (s *stream) problem(nowMillis int64) string {
	sv := s.serviceOrNone()
	var problems []string
	if sv.holdUp != "" {
		problems = append(problems, sv.holdUp)
	}
	future := entryID{ms: uint64(max(0, nowMillis) + clockSlackMillis)}
	if sv.maxAgeMillis > 0 && !s.lastGenerated.less(future) {
		id := s.lastGenerated
		if e, found := firstOf(s.ascending(span{future, maxID()})); found {
			id = e.id
		}
		problems = append(problems, fmt.Sprintf("the ID %s is in the future, and new entries get higher ones, so MAX-AGE removes none of them until then", id.appendText(nil)))
	}
	return strings.Join(problems, "; ")
}

func (s *stream) serviceOrNone() *service {
	if s.service == nil {
		return new(service)
	}
	return s.service
}

func (g *group) figures(nowMillis int64) GroupFigures {
	f := GroupFigures{Name: string(g.name), Consumers: g.consumers, Lag: g.lag(), Pending: g.pending.count}
	oldest := maxID()
	if e, found := firstOf(g.stream.ascending(after(g.lastDelivered))); found {
		oldest = e.id
	}
	if g.pending.count > 0 {
		oldest = lower(oldest, g.pending.lowest)
	}
	f.OldestUnackedMillis = idleMillis(int64(min(oldest.ms, never)), max(0, nowMillis))
	if p := g.policy; p != nil {
		f.DeadLetterKey, f.Problem, f.Redeliveries, f.DeadLetters = p.deadLetterKey, p.holdUp, p.redeliveries, p.deadLetters
		if p.doomed.count > 0 && p.deadLetterKey == "" {
			f.Problem = fmt.Sprintf("%d marked FATAL will stay pending, as there is no dead-letter key", p.doomed.count)
		}
	}
	return f
}

func writeText(out *resp.Writer, text string) {
	if text == "" {
		out.Null()
	} else {
		out.String(text)
	}
}

func choice(set bool, yes, no string) string {
	if set {
		return yes
	}
	return no
}

func qinfo(c *command.Call) error {
	s, err := mustFind(c, c.Args[1])
	if err != nil {
		return err
	}
	out, sv := c.Out, s.serviceOrNone()
	out.Map(11)
	out.Field("length").Int(s.live.entries)
	out.Field("bytes").Int(s.live.bytes)
	out.Field("delayed").Int(sv.delayed.count)
	out.Field("delayed-bytes").Int(sv.delayedBytes)
	out.Field("max-age").Int(sv.maxAgeMillis)
	out.Field("max-bytes").Int(sv.maxBytes)
	out.Field("max-len").Int(sv.maxLength)
	out.Field("acked").String(choice(sv.acked, "on", "off"))
	out.Field("when-full").String(choice(sv.drop, "drop", "reject"))
	problem := sv.holdUp
	if c.Behaviour >= command.SafeDelivery {
		problem = s.problem(c.NowMillis())
	}
	writeText(out.Field("problem"), problem)
	writeFirst(out.Field("groups"), s.groups, s.allGroups(), func(g *group) {
		r, f := g.rules(), g.figures(c.NowMillis())
		out.Map(14)
		out.Field("name").Bulk(g.name)
		out.Field("ack-timeout").Int(r.ackTimeoutMillis)
		out.Field("backoff-min").Int(r.minBackoffMillis)
		out.Field("backoff-max").Int(r.maxBackoffMillis)
		out.Field("max-deliveries").Int(r.maxDeliveries)
		writeText(out.Field("dead-letter"), r.deadLetterKey)
		out.Field("consumer-ttl").Int(r.consumerTTLMillis)
		out.Field("consumers").Int(f.Consumers)
		out.Field("lag").Int(f.Lag)
		out.Field("pending").Int(f.Pending)
		out.Field("oldest-unacked-age").Int(f.OldestUnackedMillis)
		out.Field("redeliveries").Int(f.Redeliveries)
		out.Field("dead-letters").Int(f.DeadLetters)
		writeText(out.Field("problem"), f.Problem)
	})
	return nil
}

// qdelayed lists delayed entries in the shape of XRANGE, with tokens for IDs.
func qdelayed(c *command.Call) error {
	tickets, count := everything(), int64(defaultInfoCount)
	err := eachOption(c.Args[2:], "AFTER and COUNT", func(option string, values [][]byte) (taken int, err error) {
		switch option {
		case "AFTER":
			var ticket entryID
			ticket, err = parseToken(values[0])
			tickets = after(ticket)
		case "COUNT":
			count, err = command.IntFrom(values[0], 1, "ERR COUNT must be a positive integer")
		default:
			return 0, nil
		}
		return 1, err
	})
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	var found []entryID
	if s != nil {
		for ticket := range s.serviceOrNone().delayed.ascending(tickets) {
			if found = append(found, ticket); int64(len(found)) == min(count, command.DefaultReadCount) {
				break
			}
		}
	}
	c.Out.Array(len(found))
	for _, ticket := range found {
		if c.Out.Array(2); !c.Out.Failed() {
			writeFields(c.Out.Field(token(ticket)), s.tx.Fetch(s.delayedKey(ticket)))
		}
	}
	return nil
}
