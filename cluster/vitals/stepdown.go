package vitals

import (
	"context"
	"time"

	"quorill/cluster/watch"
)

const (
	// A follower counts as up to date if it has what was committed upToDateChecks checks ago. Its
	// reading is itself a little old, so it cannot be compared with the present commit index.
	upToDateChecks = 10
	// These pauses give an attempt time to take effect. A transfer that fails holds up writes, so it
	// is repeated less often. An election is called only on a hung disk, when they have stopped anyway.
	electionRetryPause = time.Second
	transferRetryPause = 3 * time.Second
)

// stepDownWhenUnfit hands over the leadership whenever the others would do better without this node.
func (m *Monitor) stepDownWhenUnfit(ctx context.Context) {
	var commits []uint64
	var notBefore time.Time
	for watch.Pause(ctx, checkInterval) {
		own := m.Own()
		commits = append(commits, own.CommitIndex)
		commits = commits[max(0, len(commits)-upToDateChecks):]
		if own.Role != "leader" {
			notBefore = time.Time{}
			continue
		}
		next, found := successor(own, m.voters(), m.config.Members().Quorum(), commits[0])
		switch {
		case !found:
		case own.Vitals.Hung():
			if m.callElection(ctx, commits[0]) {
				watch.Pause(ctx, electionRetryPause)
			}
		case time.Now().After(notBefore):
			m.logSteppingDown(own, next)
			if _, err := m.config.Transfer(ctx, next.ID.Name()); err != nil {
				m.config.Log.Warn("giving up the leadership failed, and will be tried again", "error", err)
			}
			notBefore = time.Now().Add(transferRetryPause)
		}
	}
}

// callElection has a follower depose this node, and reports whether it asked one. It needs
// neither the disk nor Raft's main loop, which may be stuck in the disk. Nothing more is
// replicated while a sync hangs, so the follower with the longest log wins.
func (m *Monitor) callElection(ctx context.Context, recentCommit uint64) bool {
	// The followers may share the disk, and only look healthy because they have nothing to write.
	voters := m.others().Voters()
	tested := m.peers.testDisks(ctx, voters)
	own := m.Own()
	next, found := successor(own, tested, m.config.Members().Quorum(), recentCommit)
	if !found || !own.Vitals.Hung() {
		return false
	}
	m.logSteppingDown(own, next)
	follower, _ := voters.Find(next.ID)
	if err := m.config.TimeoutNow(follower); err != nil {
		m.config.Log.Warn("giving up the leadership failed, and will be tried again", "error", err)
	}
	return true
}

func (m *Monitor) logSteppingDown(own, next Reading) {
	m.config.Log.Warn("giving up the leadership", "reason", own.Vitals.Problem(), "to", next.ID.Name())
}
