package transport

import (
	"bytes"
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/watch"
)

const (
	// A follower refuses pre-votes until its own election timeout has passed too, which happens
	// within preVoteRetryTime of this node's.
	preVoteRetryTime  = 200 * time.Millisecond
	preVoteRetryPause = 20 * time.Millisecond
	// competitorHeadStart is enough for a competitor to ask again, and then to ask for votes.
	competitorHeadStart = 100 * time.Millisecond
)

// RequestPreVote keeps asking for a while if refused, which saves a whole election timeout
// when the first to miss the leader is the only one that can win.
func (t *Transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	if t.config.MayStand != nil && !t.config.MayStand() {
		return nil // Raft takes the empty response for a refusal, and tries again later
	}
	ask := func() error { return t.NetworkTransport.RequestPreVote(id, to, request, response) }
	began := time.Now()
	for {
		if err := retryStaleConns(ask); err != nil {
			return err
		}
		if response.Granted && t.competitors.outrank(request) {
			// Two nodes can grant each other's pre-votes, and would then split the vote.
			watch.Pause(t.ctx, competitorHeadStart)
		}
		isFinal := response.Granted || response.Term > request.Term || time.Since(began) > preVoteRetryTime
		if isFinal || !watch.Pause(t.ctx, preVoteRetryPause) {
			return nil
		}
	}
}

// competitors remembers the best placed of the nodes that have lately asked this one for a pre-vote.
type competitors struct {
	mu      sync.Mutex
	best    raft.RequestPreVoteRequest
	askedAt time.Time
}

func (r *competitors) note(request *raft.RequestPreVoteRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.askedAt) > competitorHeadStart || compareCandidates(request, &r.best) >= 0 {
		r.best = *request
		r.askedAt = time.Now()
	}
}

// outrank reports whether a competitor is standing now, and is better placed than own.
func (r *competitors) outrank(own *raft.RequestPreVoteRequest) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.askedAt) <= competitorHeadStart && compareCandidates(&r.best, own) > 0
}

// compareCandidates is positive if a is better placed: it has the newer log or, failing
// that, the lower ID.
func compareCandidates(a, b *raft.RequestPreVoteRequest) int {
	return cmp.Or(
		cmp.Compare(a.LastLogTerm, b.LastLogTerm),
		cmp.Compare(a.LastLogIndex, b.LastLogIndex),
		bytes.Compare(b.ID, a.ID),
	)
}
