package workload

import (
	"context"
	"slices"
	"time"

	"quorill/jepsen/history"
)

const maxAttempts = 4

// maxIdle is how long a connection to another node is kept unused. One that lay idle through a
// restart of its node would report the loss long after the fault that explains it.
const maxIdle = 2 * time.Second

// idmpStep sends a pipeline through one node after another, until it has been
// acknowledged and, half of the time, once more. All attempts at a job are recorded as
// one append too, so the stream is checked as if each job had been sent once.
func idmpStep(s *session, key history.Key) bool {
	if s.IntN(4) == 0 {
		return s.call(key, s.look(key))
	}
	appends := make([]*history.Op, 1+s.IntN(5))
	for i := range appends {
		appends[i] = s.append()
		op := appends[i]
		op.Key, op.Client, op.Node, op.Start, op.Outcome = key, s.number, s.node, s.history.Now(), history.Failed
	}
	settled, again := false, s.IntN(2) == 0
	for i, via := 0, s; i < maxAttempts && (!settled || again); i, via = i+1, s.elsewhere() {
		again = again && !settled
		if !via.connect(context.Background()) {
			continue
		}
		var attempts []*history.Op
		for _, op := range appends {
			attempts = append(attempts, &history.Op{Kind: history.Attempt, Job: op.Job, Consumer: s.consumer()})
		}
		settled = via.call(key, attempts...) || settled
		for i, attempt := range attempts {
			merge(appends[i], attempt)
		}
	}
	s.history.Add(appends...)
	return !slices.ContainsFunc(appends, func(op *history.Op) bool { return op.Outcome != history.OK })
}

func merge(op, attempt *history.Op) {
	if op.Outcome == history.Failed || op.Outcome == history.Unknown && attempt.Outcome == history.OK {
		op.Outcome, op.Cause, op.Entries, op.Node, op.End = attempt.Outcome, attempt.Cause, attempt.Entries, attempt.Node, attempt.End
	}
}

// elsewhere returns the same client's session with the next node of its round.
func (s *session) elsewhere() *session {
	s.detours++
	node := (s.node + 1 + s.detours%(len(s.addrs)-1)) % len(s.addrs)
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
