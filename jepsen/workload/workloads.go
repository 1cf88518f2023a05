package workload

import (
	"context"
	"time"

	"quorill/jepsen/history"
)

// A Workload is a way of using the cluster.
type Workload struct {
	Name, Summary string
	key           history.Key
	// step makes a few calls on a key, and reports whether all went well.
	step func(*session, history.Key) bool
	// A workload with no step plays a round at each interval, starting on each node in turn.
	// With no interval, it plays one round on each node, for the whole run.
	play     func(r round, ctx context.Context, node int)
	interval time.Duration
}

// All returns the workloads.
func All() []Workload {
	list, group, queue := history.Key{Use: history.List}, history.Key{Grouped: true, Long: true}, history.Key{Use: history.Queue}
	return []Workload{
		{Name: "append", Summary: "appends beside range reads and blocked reads", step: appendStep},
		{Name: "group", Summary: "a consumer group, with blocked reads, claims and acks", key: history.Key{Grouped: true}, step: groupStep},
		{Name: "trim", Summary: "trimming beside appends and reads", key: history.Key{Dense: true}, step: trimStep},
		{Name: "idmp", Summary: "idempotent appends, sent again through other nodes", step: idmpStep},
		{Name: "list", Summary: "a queue on lists, with blocked moves and pops", key: list, step: listStep},
		{Name: "transaction", Summary: "a counter and a list that change together, with and without WATCH", key: history.Key{Use: history.Counter}, step: transactionStep},
		{Name: "pubsub", Summary: "publishers, and subscribers that come and go", key: history.Key{Use: history.Channel}, step: publishStep},
		{Name: "queue", Summary: "a job queue with a policy, delays, poison and consumers that crash", key: queue, step: queueStep},
		{Name: "list-blocked", Summary: "many long pops on every node, some of which give up on a silent one", key: list, play: round.crowd, interval: time.Second},
		{Name: "group-blocked", Summary: "the same for a group's readers", key: group, play: round.crowd, interval: time.Second},
		{Name: "list-hangup", Summary: "a blocked pop that hangs up just before a push", key: list, play: round.hangUp, interval: 100 * time.Millisecond},
		{Name: "group-hangup", Summary: "the same for a group's reader", key: group, play: round.hangUp, interval: 100 * time.Millisecond},
		{Name: "queue-hangup", Summary: "the same under a policy, which counts the job's deliveries", key: queue, play: round.hangUp, interval: 500 * time.Millisecond},
		{Name: "list-cutoff", Summary: "a blocked pop whose client is cut off, and a push once it is given up", key: list, play: round.cutOff, interval: 2 * time.Second},
		{Name: "group-cutoff", Summary: "the same for a group's reader", key: group, play: round.cutOff, interval: 2 * time.Second},
		{Name: "queued-reads", Summary: "many reads sent to a silent node, after a write through another", key: history.Key{Long: true}, play: round.queueReads},
	}
}

// pipeline returns a single call half of the time, and otherwise several.
func (s *session) pipeline(next func() *history.Op) []*history.Op {
	ops := []*history.Op{next()}
	for range s.IntN(2) * (1 + s.IntN(5)) {
		if s.IntN(10) == 0 {
			ops = append(ops, &history.Op{Kind: history.Echo, Job: s.job()})
		}
		ops = append(ops, next())
	}
	return ops
}

func (s *session) append() *history.Op { return &history.Op{Kind: history.Append, Job: s.job()} }

func (s *session) block() time.Duration {
	if s.IntN(20) == 0 {
		return 1500 * time.Millisecond // long enough to span an election
	}
	return time.Duration(1+s.IntN(40)) * time.Millisecond
}

// glance is what an occasional client does.
func glance(s *session, key history.Key) {
	switch key.Use {
	case history.Stream:
		s.call(key, s.look(key))
	case history.List:
		s.call(key, &history.Op{Kind: history.Peek})
	case history.Counter:
		s.call(key, &history.Op{Kind: history.Audit})
	case history.Channel:
		listen(s, key)
	case history.Queue:
		queueStep(s, key)
	}
}

// look returns a read that never waits.
func (s *session) look(key history.Key) *history.Op {
	switch s.IntN(4) {
	case 0:
		return &history.Op{Kind: history.Length}
	case 1:
		return &history.Op{Kind: history.Oldest, From: s.seen[key.Name], Count: 1 + s.IntN(30)}
	default:
		return &history.Op{Kind: history.Newest, Count: 1 + s.IntN(8)}
	}
}

func appendStep(s *session, key history.Key) bool {
	return s.call(key, s.pipeline(func() *history.Op {
		switch n := s.IntN(20); {
		case n == 0:
			return &history.Op{Kind: history.Oldest, From: s.seen[key.Name], Count: 10, Block: s.block()}
		case n < 8:
			return s.look(key)
		default:
			return s.append()
		}
	})...)
}

func trimStep(s *session, key history.Key) bool {
	keep := func() int {
		if key.Long {
			return 300 + s.IntN(300) // several pages
		}
		return 3 + s.IntN(20)
	}
	return s.call(key, s.pipeline(func() *history.Op {
		switch n := s.IntN(20); {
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
			return s.look(key)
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

func groupStep(s *session, key history.Key) bool {
	if !s.grouped[key.Name] {
		s.grouped[key.Name] = s.call(key, &history.Op{Kind: history.Create})
		return s.grouped[key.Name]
	}
	take := &history.Op{Kind: history.Deliver, Consumer: s.consumer(), Count: 1 + s.IntN(6)}
	switch n := s.IntN(20); {
	case n < 6:
		return s.call(key, s.pipeline(s.append)...)
	case n < 8:
		list := &history.Op{Kind: history.Pending, Count: 1 + s.IntN(8)}
		if ok := s.call(key, list); !ok || list.Entries == nil {
			return ok
		}
		take.Kind, take.Count, take.IDs = history.Claim, 0, idsOf(list)
	case n < 12:
		take.Kind = []history.Kind{history.ClaimAny, history.ClaimAny, history.ClaimOld, history.Redeliver}[n-8]
	case n < 18:
		take.Block = s.block()
	}
	// Some work is dropped, for others to claim.
	if ok := s.call(key, take); !ok || take.Entries == nil || s.IntN(6) == 0 {
		return ok
	}
	ack := []*history.Op{{Kind: history.Ack, IDs: idsOf(take)}, s.append(), {Kind: history.Pending, Count: 4}}
	return s.call(key, ack[:1+s.IntN(len(ack))]...)
}

// finish reads all that a key holds, after delivering all that its group has left.
func finish(s *session, key history.Key) bool {
	switch contents := (&history.Op{Kind: history.Contents, Final: true}); key.Use {
	case history.List:
		return s.call(key, contents, &history.Op{Kind: history.Moved, Final: true})
	case history.Counter:
		return s.call(key, &history.Op{Kind: history.Audit}, contents)
	case history.Channel:
		return true
	case history.Queue:
		return finishQueue(s, key)
	}
	const all = 1 << 30
	// The pending list names the readers whose replies were lost, until the claims below.
	if key.Grouped && (!s.call(key, &history.Op{Kind: history.Create}) || !s.call(key, &history.Op{Kind: history.Pending, Count: 1000})) {
		return false
	}
	for _, kind := range []history.Kind{history.Deliver, history.ClaimAny} {
		for more := key.Grouped; more; {
			take := &history.Op{Kind: kind, Consumer: s.consumer(), Count: 1000}
			if !s.call(key, take) {
				return false
			}
			if more = take.Entries != nil; more && !s.call(key, &history.Op{Kind: history.Ack, IDs: idsOf(take)}) {
				return false
			}
		}
	}
	return s.call(key, &history.Op{Kind: history.Oldest, Count: all, Final: true})
}
