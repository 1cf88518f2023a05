package workload

import (
	"context"
	"slices"
	"time"

	"quorill/jepsen/history"
)

const maxAttempts = 4

// idmpStep sends the same idempotent appends through one node after another, until they have been acknowledged and,
// half of the time, once more. All attempts at a job are also recorded as one append, so that the stream is checked as
// if each job had been sent once.
func idmpStep(s *session, key history.Key) bool {
	if s.IntN(4) == 0 {
		return s.call(key, s.randomRead(key))
	}
	appends := make([]*history.Op, 1+s.IntN(5))
	for i := range appends {
		appends[i] = s.append()
		op := appends[i]
		op.Key = key
		op.Client = s.number
		op.Node = s.node
		op.Start = s.history.Now()
		op.Outcome = history.Failed
	}
	acknowledged := false
	again := s.IntN(2) == 0
	via := s
	for i := 0; i < maxAttempts && (!acknowledged || again); i++ {
		again = again && !acknowledged
		if attemptAppends(via, key, appends) {
			acknowledged = true
		}
		via = s.nextOtherSession()
	}
	s.history.Add(appends...)
	return !slices.ContainsFunc(appends, func(op *history.Op) bool { return op.Outcome != history.OK })
}

// attemptAppends sends the appends once through a session, and reports whether all were acknowledged.
func attemptAppends(via *session, key history.Key, appends []*history.Op) bool {
	if !via.connect(context.Background()) {
		return false
	}
	var attempts []*history.Op
	for _, op := range appends {
		attempts = append(attempts, &history.Op{Kind: history.Attempt, Job: op.Job, Consumer: via.consumer()})
	}
	ok := via.call(key, attempts...)
	for i, attempt := range attempts {
		mergeAttempt(appends[i], attempt)
	}
	return ok
}

// mergeAttempt gives an append the result of an attempt, if that says more: OK outranks Unknown, which outranks Failed.
func mergeAttempt(op, attempt *history.Op) {
	if op.Outcome == history.Failed || op.Outcome == history.Unknown && attempt.Outcome == history.OK {
		op.Outcome = attempt.Outcome
		op.Cause = attempt.Cause
		op.Entries = attempt.Entries
		op.Node = attempt.Node
		op.End = attempt.End
	}
}

// maxIdle is how long a connection to another node is kept unused. One that lay idle through a
// restart of its node would report the loss long after the fault that explains it.
const maxIdle = 2 * time.Second

// nextOtherSession returns the same client's session with another node. Each call moves on to the next such node.
func (s *session) nextOtherSession() *session {
	s.resends++
	node := (s.node + 1 + s.resends%(len(s.addrs)-1)) % len(s.addrs)
	if s.others[node] == nil {
		s.others[node] = &session{history: s.history, number: s.number, node: node, addrs: s.addrs, seen: s.seen}
	}
	other := s.others[node]
	if s.history.Now()-other.lastUsedAt > maxIdle {
		other.close()
	}
	other.lastUsedAt = s.history.Now()
	return other
}
