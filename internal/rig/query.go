package rig

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"quorill/internal/client"
)

// Ready reports whether the node's /readyz answers 200 in time.
func (n *Node) Ready(ctx context.Context, timeout time.Duration) bool {
	if !n.mayBeRunning() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.httpAddr+"/readyz", nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// mayBeRunning is Running for any goroutine. A node that is down is not dialled, as its port could be another's.
func (n *Node) mayBeRunning() bool { return n.startsAndExits.Load()%2 == 1 }

// Ask runs one command on the node, over a new connection. It fails at once if the node is not running.
func (n *Node) Ask(ctx context.Context, timeout time.Duration, args ...string) (client.Value, error) {
	if !n.mayBeRunning() {
		return client.Value{}, errors.New(n.Name + " is not running")
	}
	return client.Ask(ctx, n.Addr, timeout, args...)
}

// Raft holds fields of a node's INFO raft. Its zero value stands for no answer.
type Raft struct {
	Role, Leader                string
	Term, FirstIndex, LastIndex uint64
}

// Raft asks the node about itself.
func (n *Node) Raft(ctx context.Context) Raft {
	info, _ := n.Ask(ctx, 500*time.Millisecond, "INFO", "raft")
	number := func(name string) uint64 {
		value, _ := strconv.ParseUint(info.InfoField(name), 10, 64)
		return value
	}
	return Raft{
		Role:       info.InfoField("raft_role"),
		Leader:     info.InfoField("raft_leader_id"),
		Term:       number("raft_term"),
		FirstIndex: number("raft_first_index"),
		LastIndex:  number("raft_last_index"),
	}
}

// Leader returns the node that says it leads in the highest term, or nil.
func (c *Cluster) Leader(ctx context.Context) (leader *Node) {
	highest := uint64(0)
	for _, n := range c.Nodes {
		if r := n.Raft(ctx); r.Role == "leader" && r.Term > highest {
			leader = n
			highest = r.Term
		}
	}
	return leader
}

// Status holds the fields of `quorill status --json` that are needed here.
type Status struct {
	Healthy   bool
	Behaviour int `json:"behaviour_version"`
	Members   []struct {
		Voter bool
		Error string
	}
}

// Status asks a node about the cluster. The zero Status stands for no answer.
func (n *Node) Status(ctx context.Context) (s Status) {
	if reply, err := n.Ask(ctx, 2*time.Second, "Q.STATUS"); err == nil {
		_ = json.Unmarshal([]byte(reply.Text), &s)
	}
	return s
}

// AllVoting reports whether every node runs, votes, sees a healthy cluster, and knows of no other members.
func (c *Cluster) AllVoting(ctx context.Context) bool {
	for _, n := range c.Nodes {
		s := n.Status(ctx)
		if !s.Healthy || len(s.Members) != len(c.Nodes) {
			return false
		}
		for _, m := range s.Members {
			if !m.Voter || m.Error != "" {
				return false
			}
		}
	}
	return true
}

// Digests has every member hash its state at one log index. It returns the distinct digests, and how many answered.
func (n *Node) Digests(ctx context.Context, timeout time.Duration) (distinct []string, answered int) {
	var digests []struct{ Digest string }
	if reply, err := n.Ask(ctx, timeout, "Q.VERIFY"); err == nil {
		_ = json.Unmarshal([]byte(reply.Text), &digests)
	}
	for _, d := range digests {
		if d.Digest != "" {
			distinct = append(distinct, d.Digest)
			answered++
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(distinct))), answered
}
