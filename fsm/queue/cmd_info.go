package queue

import (
	"fmt"
	"iter"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/stream"
)

// Figures describe a stream as a queue.
type Figures struct {
	Length, Bytes, Added, Delayed, Dropped int64
	IsFull                                 bool
	Problem                                string
	Groups                                 iter.Seq[GroupFigures]
}

// GroupFigures describe a group as the consumer of a queue.
type GroupFigures struct {
	Name, DeadLetterKey, Problem string

	Consumers, Lag, Pending, OldestUnackedMillis, Redeliveries, DeadLetters int64
	// HeldBack is the part of Lag that waits for other entries. DeadLettersWaiting is the length of the dead-letter stream.
	HeldBack, DeadLettersWaiting int64
	IsPaused                     bool
}

// FiguresOf describes a value that is a stream.
func FiguresOf(tx *store.Tx, db int, v keyspace.Value, nowMillis int64) Figures {
	s := stream.Load(layer{}, tx, v)
	return Figures{
		Length:  s.Entries.Len(),
		Bytes:   s.Entries.Size().Bytes,
		Added:   s.Entries.Appended(),
		Delayed: policyOrEmpty(s).delays.tickets.Len(),
		Dropped: policyOrEmpty(s).retention.dropped,
		IsFull:  isFull(s),
		Problem: problemOf(s, nowMillis),
		Groups: func(yield func(GroupFigures) bool) {
			for g := range s.Groups() {
				if !yield(groupFigures(g, db, nowMillis)) {
					return
				}
			}
		},
	}
}

// problemOf says what keeps a stream's policy from working, or is empty.
func problemOf(s *stream.Stream, nowMillis int64) string {
	p := policyOrEmpty(s)
	var problems []string
	if p.delays.problem != "" {
		problems = append(problems, p.delays.problem)
	}
	future := paged.ID{Major: uint64(max(0, nowMillis) + clockSlackMillis)}
	if p.retention.maxAgeMillis > 0 && !s.Entries.Last().Less(future) {
		id := s.Entries.Last()
		if e, found := s.Entries.Oldest(paged.From(future)); found {
			id = e.ID
		}
		problems = append(problems, fmt.Sprintf("the ID %s is in the future, and new entries get higher ones, "+
			"so MAX-AGE removes none of them until then", stream.AppendID(nil, id)))
	}
	return strings.Join(problems, "; ")
}

func groupFigures(g *stream.Group, db int, nowMillis int64) GroupFigures {
	f := GroupFigures{Name: string(g.Name), Consumers: g.Consumers.Len(), Lag: g.Lag(), Pending: g.Pending.Len()}
	oldest := paged.MaxID()
	if e, found := g.Stream.Entries.Oldest(paged.After(g.LastDelivered)); found {
		oldest = e.ID
	}
	if g.Pending.Len() > 0 {
		oldest = paged.Lower(oldest, g.Pending.Lowest())
	}
	p := groupPolicyOf(g)
	if p != nil {
		oldest = paged.Lower(oldest, p.OldestHeld())
	}
	f.OldestUnackedMillis = stream.IdleMillis(int64(min(oldest.Major, stream.Never)), max(0, nowMillis))
	if p != nil {
		f.IsPaused = p.paused
		if p.backlog != nil {
			f.HeldBack = p.backlog.heldBack()
		}
		f.DeadLettersWaiting = lengthOf(g.Stream.Tx, db, p.deadLetterKey, nowMillis)
		f.DeadLetterKey = p.deadLetterKey
		f.Problem = p.dead.problem
		f.Redeliveries = p.redeliveries
		f.DeadLetters = p.dead.total
		if waiting := p.dead.waiting.Len(); waiting > 0 && p.deadLetterKey == "" {
			f.Problem = fmt.Sprintf("%d marked FATAL will stay pending, as there is no dead-letter key", waiting)
		}
	}
	return f
}

// lengthOf returns the length of the stream under a key, or zero if there is none.
func lengthOf(tx *store.Tx, db int, key string, nowMillis int64) int64 {
	if key == "" {
		return 0
	}
	v := keyspace.Open(tx, db).Lookup([]byte(key))
	if v.Type != keyspace.Stream || v.Expired(nowMillis) {
		return 0
	}
	return stream.Load(layer{}, tx, v).Entries.Len()
}

// clockSlackMillis is how far ahead an ID may be and not count as a problem. Producers that
// choose IDs have clocks of their own.
const clockSlackMillis = 10_000

// writeText writes a string, or a null if it is empty.
func writeText(out *resp.Writer, text string) {
	if text == "" {
		out.Null()
	} else {
		out.String(text)
	}
}

func choice[T any](set bool, yes, no T) T {
	if set {
		return yes
	}
	return no
}

func qinfo(c *command.Call) error {
	s, err := stream.MustFind(layer{}, c, c.Args[1])
	if err != nil {
		return err
	}
	out := c.Out
	p := policyOrEmpty(s)
	// A log entry of release 0.1.0 gets that release's reply.
	isExtended := c.Behaviour >= command.SafeDelivery
	out.Map(choice(isExtended, 13, 11))
	out.Field("length").Int(s.Entries.Len())
	out.Field("bytes").Int(s.Entries.Size().Bytes)
	out.Field("delayed").Int(p.delays.tickets.Len())
	out.Field("delayed-bytes").Int(p.delays.totalBytes)
	out.Field("max-age").Int(p.retention.maxAgeMillis)
	out.Field("max-bytes").Int(p.retention.maxBytes)
	out.Field("max-len").Int(p.retention.maxLength)
	out.Field("acked").String(choice(p.retention.acked, "on", "off"))
	out.Field("when-full").String(choice(p.retention.drop, "drop", "reject"))
	problem := p.delays.problem
	if isExtended {
		problem = problemOf(s, c.NowMillis())
	}
	writeText(out.Field("problem"), problem)
	stream.WriteFirst(out.Field("groups"), s.GroupCount, s.Groups(), func(g *stream.Group) {
		r := rulesOf(g)
		f := groupFigures(g, c.DB, c.NowMillis())
		out.Map(choice(isExtended, 22, 14))
		out.Field("name").Bulk(g.Name)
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
		if isExtended {
			writeFlow(out, r.flowRules, f)
		}
	})
	if isExtended {
		out.Field("full").Bool(isFull(s))
		out.Field("dropped").Int(p.retention.dropped)
	}
	return nil
}

func writeFlow(out *resp.Writer, r flowRules, f GroupFigures) {
	writeText(out.Field("order-by"), r.orderField)
	writeText(out.Field("priority-by"), r.priorityField)
	out.Field("paused").String(choice(r.paused, "on", "off"))
	out.Field("rate").Int(r.rateCount)
	out.Field("rate-period").Int(r.rateMillis)
	out.Field("max-pending").Int(r.maxPending)
	out.Field("held-back").Int(f.HeldBack)
	out.Field("dead-letters-waiting").Int(f.DeadLettersWaiting)
}
