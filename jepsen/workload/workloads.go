package workload

import (
	"context"
	"time"

	"quorill/jepsen/history"
)

// A Workload is a way of using the cluster.
type Workload struct {
	Name, Summary string
	// Since is the behaviour version that brought its commands, or zero if every release has them.
	Since int
	// prepare, unless nil, is called once before any step.
	prepare func(*Load, context.Context)
	// key is the template of its keys.
	key history.Key
	// step makes a few calls on a key, and reports whether all went well.
	step func(*session, history.Key) bool
	// A workload without a step starts a round at each interval, on one node after another. If it has no interval
	// either, it starts one round on each node, which lasts for the whole run.
	runRound func(r round, ctx context.Context, node int)
	interval time.Duration
}

// scriptsVersion is the behaviour version that brought scripts, hashes, sets, sorted sets and ORDER-BY.
const scriptsVersion = 4

// All returns the workloads.
func All() []Workload {
	list := history.Key{Type: history.List}
	group := history.Key{Grouped: true, Long: true}
	queue := history.Key{Type: history.Queue}
	crowdedSchedule := history.Key{Type: history.Schedule, Long: true}
	return []Workload{
		{Name: "append", Summary: "appends beside range reads and blocked reads", step: appendStep},
		{
			Name:    "group",
			Summary: "a consumer group, with blocked reads, claims and acks",
			key:     history.Key{Grouped: true},
			step:    groupStep,
		},
		{Name: "trim", Summary: "trimming beside appends and reads", key: history.Key{Dense: true}, step: trimStep},
		{Name: "idmp", Summary: "idempotent appends, sent again through other nodes", step: idmpStep},
		{Name: "list", Summary: "a queue on lists, with blocked moves and pops", key: list, step: listStep},
		{
			Name:    "transaction",
			Summary: "a counter and a list that change together, with and without WATCH",
			key:     history.Key{Type: history.Counter},
			step:    transactionStep,
		},
		{
			Name:    "pubsub",
			Summary: "publishers, and subscribers that come and go",
			key:     history.Key{Type: history.Channel},
			step:    publishStep,
		},
		{
			Name:    "queue",
			Summary: "a job queue with a policy, delays, poison and consumers that crash",
			key:     queue,
			step:    queueStep,
		},
		{
			Name:     "list-blocked",
			Summary:  "many long pops on every node, some of which give up on a silent one",
			key:      list,
			runRound: round.blockOnAllNodes,
			interval: time.Second,
		},
		{
			Name:     "group-blocked",
			Summary:  "the same for a group's readers",
			key:      group,
			runRound: round.blockOnAllNodes,
			interval: time.Second,
		},
		{
			Name:     "list-hangup",
			Summary:  "a blocked pop that hangs up just before a push",
			key:      list,
			runRound: round.hangUp,
			interval: 100 * time.Millisecond,
		},
		{
			Name:     "group-hangup",
			Summary:  "the same for a group's reader",
			key:      group,
			runRound: round.hangUp,
			interval: 100 * time.Millisecond,
		},
		{
			Name:     "queue-hangup",
			Summary:  "the same under a policy, which counts the job's deliveries",
			key:      queue,
			runRound: round.hangUp,
			interval: 500 * time.Millisecond,
		},
		{
			Name:     "list-cutoff",
			Summary:  "a blocked pop whose client is cut off, and a push once it is given up",
			key:      list,
			runRound: round.cutOff,
			interval: 2 * time.Second,
		},
		{
			Name:     "group-cutoff",
			Summary:  "the same for a group's reader",
			key:      group,
			runRound: round.cutOff,
			interval: 2 * time.Second,
		},
		{
			Name:     "queued-reads",
			Summary:  "many reads sent to a silent node, after a write through another",
			key:      history.Key{Long: true},
			runRound: round.queueReads,
		},
		{
			Name:    "schedule",
			Summary: "a scheduler on a sorted set, with pops and with reads of what is due",
			Since:   scriptsVersion,
			key:     history.Key{Type: history.Schedule},
			step:    scheduleStep,
		},
		{
			Name:     "schedule-blocked",
			Summary:  "many long pops of a sorted set on every node",
			Since:    scriptsVersion,
			key:      crowdedSchedule,
			runRound: round.blockOnAllNodes,
			interval: 2 * time.Second,
		},
		{
			Name:     "schedule-hangup",
			Summary:  "a blocked pop of a sorted set that hangs up just before a job is added",
			Since:    scriptsVersion,
			key:      history.Key{Type: history.Schedule},
			runRound: round.hangUp,
			interval: 200 * time.Millisecond,
		},
		{
			Name:     "schedule-cutoff",
			Summary:  "the same for a client that is cut off",
			Since:    scriptsVersion,
			key:      history.Key{Type: history.Schedule},
			runRound: round.cutOff,
			interval: 2 * time.Second,
		},
		{
			Name:    "script",
			Summary: "a script, loaded once, that moves jobs from a list to a sorted set to a hash",
			Since:   scriptsVersion,
			prepare: (*Load).loadScripts,
			key:     history.Key{Type: history.ScriptedQueue},
			step:    scriptStep,
		},
		{
			Name:    "ordered",
			Summary: "the job queue with ORDER-BY, Q.NACK and pauses",
			Since:   scriptsVersion,
			key:     history.Key{Type: history.Queue, Ordered: true},
			step:    queueStep,
		},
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

func (s *session) randomBlockTime() time.Duration {
	if s.IntN(20) == 0 {
		return 1500 * time.Millisecond // long enough to span an election
	}
	return time.Duration(1+s.IntN(40)) * time.Millisecond
}

// occasionalStep is the step of an occasional client. It mostly reads.
func occasionalStep(s *session, key history.Key) {
	switch key.Type {
	case history.Stream:
		s.call(key, s.randomRead(key))
	case history.List:
		s.call(key, &history.Op{Kind: history.Peek})
	case history.Counter:
		s.call(key, &history.Op{Kind: history.Audit})
	case history.Channel:
		listen(s, key)
	case history.Queue:
		queueStep(s, key)
	case history.Schedule:
		s.call(key, s.readDue())
	case history.ScriptedQueue:
		s.call(key, s.audit())
	}
}

// finish reads all that a key holds, after delivering all that its group has left.
func finish(s *session, key history.Key) bool {
	contents := &history.Op{Kind: history.Contents, Final: true}
	switch key.Type {
	case history.List:
		return s.call(key, contents, &history.Op{Kind: history.Moved, Final: true})
	case history.Counter:
		return s.call(key, &history.Op{Kind: history.Audit}, contents)
	case history.Channel:
		return true
	case history.Queue:
		return finishQueue(s, key)
	case history.Schedule:
		return s.call(key, contents)
	case history.ScriptedQueue:
		return s.call(key, &history.Op{Kind: history.Audit, Final: true}, contents)
	}
	if key.Grouped && !drainGroup(s, key) {
		return false
	}
	const all = 1 << 30
	return s.call(key, &history.Op{Kind: history.Oldest, Count: all, Final: true})
}
