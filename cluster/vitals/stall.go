package vitals

import (
	"fmt"
	"strings"
	"time"
)

// stalledAfter is longer than any one command may take, except a script, which shows its progress.
const stalledAfter = 2 * time.Second

// A stall follows how long the leader has had log entries waiting, and made no progress.
type stall struct {
	leader Reading
	// since is zero while nothing waits, as on an idle cluster.
	since time.Time
	// waitingIndex is the last log entry that was waiting before writes counted as stopped.
	waitingIndex uint64
	// hasStopped is set once a reading has shown no progress for stalledAfter.
	hasStopped bool
}

// after returns the stall once the leader's reading has been seen at now.
func (s stall) after(leader Reading, now time.Time) stall {
	before := s.leader
	moved := leader.Term != before.Term || leader.CommitIndex != before.CommitIndex ||
		leader.AppliedIndex != before.AppliedIndex
	hadStopped := s.hasStopped && leader.Term == before.Term
	switch {
	case leader.AppliedIndex >= leader.LastIndex:
		return stall{leader: leader}
	case leader.Vitals.LongWork != before.Vitals.LongWork:
		return stall{leader: leader, since: now}
	case hadStopped && leader.AppliedIndex <= s.waitingIndex:
		// Progress on the entries that were stuck is not yet service: the writes that have come since
		// were not in the log, and are in the entry after those.
		return stall{leader, s.since, s.waitingIndex, true}
	case moved || s.since.IsZero():
		return stall{leader: leader, since: now}
	}
	return stall{leader, s.since, leader.LastIndex, now.Sub(s.since) >= stalledAfter}
}

func (s stall) duration(now time.Time) time.Duration {
	if s.since.IsZero() {
		// Raft does not count an entry whose sync it is still waiting for.
		return s.leader.Vitals.PendingSync
	}
	return max(now.Sub(s.since), s.leader.Vitals.PendingSync)
}

// explain says why writes have stopped, and names each node that has a problem. It is
// empty if they have not stopped.
func (s stall) explain(nodes []Reading, now time.Time) string {
	duration := s.duration(now).Round(100 * time.Millisecond)
	if duration < stalledAfter {
		return ""
	}
	kind, index := "commit", s.leader.CommitIndex
	if index == s.leader.LastIndex && s.leader.AppliedIndex < index {
		kind, index = "applied", s.leader.AppliedIndex
	}
	reasons := []string{
		fmt.Sprintf("the %s index of the leader, %s, has been stuck at %d for %v", kind, s.leader.ID.Name(), index, duration),
	}
	for _, node := range nodes {
		if problem := node.Vitals.Problem(); problem != "" {
			reasons = append(reasons, node.ID.Name()+": "+problem)
		}
	}
	return strings.Join(reasons, "; ")
}

// StoppedIn says why writes have stopped, if one round of readings shows that: the leader's sync has long been pending.
func StoppedIn(nodes []Reading) string {
	return stall{leader: NewestLeader(nodes)}.explain(nodes, time.Now())
}

// NewestLeader returns the node that leads in the highest term, or else a zero Reading.
// A leader whose disk hangs cannot store a later term, so it goes on claiming to lead.
func NewestLeader(nodes []Reading) Reading {
	var leader Reading
	for _, node := range nodes {
		if node.Role == "leader" && node.Term > leader.Term {
			leader = node
		}
	}
	return leader
}
