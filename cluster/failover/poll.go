package failover

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/member"
	"quorill/cluster/peer"
)

// pollRPC asks a voter whether it too has lost the leader. An older node refuses the channel.
const pollRPC peer.RPC[question, answer] = "leader-lost"

const (
	// pollTimeout allows for a few round trips between regions. Any later, Raft's own timeout is up.
	pollTimeout = 400 * time.Millisecond
	// stragglerWait is how long the other answers are awaited once a majority has lost the leader.
	// Voters that see the same answers agree on the order, but one may be frozen.
	stragglerWait = 25 * time.Millisecond
)

type question struct {
	Leader member.ID `json:"leader"`
	Term   uint64    `json:"term"`
}

type answer struct {
	ID         member.ID `json:"id"`
	LostLeader bool      `json:"lost_leader"`
	MayStand   bool      `json:"may_stand"`
	// Electing is set if it knows of an election after the term in question.
	Electing bool `json:"electing"`
	// These describe the last entry of its log.
	LastTerm  uint64 `json:"last_term"`
	LastIndex uint64 `json:"last_index"`
}

func (d *Detector) answerPoll(ctx context.Context, q question) (answer, error) {
	leader, isMember := member.Of(d.config.Raft).Find(q.Leader)
	lost := isMember && d.hasLost(ctx, member.Leader{Member: leader, Term: q.Term})
	a := d.describeSelf()
	a.LostLeader = lost
	// Raft's term rises only once it is on disk, which can take longer than candidateDelay.
	a.Electing = d.stoodAfterTerm.Load() >= q.Term || d.config.Raft.CurrentTerm() > q.Term
	return a, nil
}

func (d *Detector) describeSelf() answer {
	a := answer{ID: d.config.Self, MayStand: d.mayStand(), LastIndex: d.config.Raft.LastIndex()}
	// Just after a snapshot was installed the log is empty. A term of zero then puts this
	// node last in line.
	var last raft.Log
	if d.config.Log.GetLog(a.LastIndex, &last) == nil {
		a.LastTerm = last.Term
	}
	return a
}

// poll returns the answers of those other voters that gave one in time.
func (d *Detector) poll(ctx context.Context, leader member.Leader, voters member.List) []answer {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	q := question{Leader: leader.ID, Term: leader.Term}
	arrivals := make(chan answer, len(voters))
	var asking sync.WaitGroup
	for _, m := range voters {
		if m.ID == d.config.Self || m.ID == q.Leader {
			continue
		}
		asking.Go(func() {
			if a, err := pollRPC.Call(ctx, d.config.Network, m, q); err == nil {
				arrivals <- a
			}
		})
	}
	go func() {
		asking.Wait()
		close(arrivals)
	}()

	var answers []answer
	lost := 1 // this node
	for a := range arrivals {
		answers = append(answers, a)
		if !a.LostLeader {
			continue
		}
		lost++
		if lost == voters.Quorum() {
			time.AfterFunc(stragglerWait, cancel)
		}
	}
	return answers
}

// placeInLine returns how many voters are to stand before own, and whether a majority has both
// lost the leader and would vote for own. Standing beside an election that has begun would
// split the vote.
func placeInLine(own answer, others []answer, quorum int) (ahead int, canWin bool) {
	votes := 1
	for _, other := range others {
		if other.Electing {
			return 0, false
		}
		newer := cmp.Or(cmp.Compare(other.LastTerm, own.LastTerm), cmp.Compare(other.LastIndex, own.LastIndex))
		if other.LostLeader && newer <= 0 {
			votes++
		}
		// One that has not lost the leader yet may be about to, so it keeps its place.
		if other.MayStand && (newer > 0 || newer == 0 && other.ID < own.ID) {
			ahead++
		}
	}
	return ahead, votes >= quorum
}
