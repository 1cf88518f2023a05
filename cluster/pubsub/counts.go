package pubsub

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm/meter"
)

// A table is one node's number of subscribers to each topic.
type table map[Topic]int64

// Counts holds every node's table, so that PUBLISH can count its receivers without asking any other
// node. Each node sends the changes to its own table straight to the others; see share.go.
type Counts struct {
	self    member.ID
	network *peer.Network
	members func() member.List
	// ready is set once every other member has sent its table, or has had its time to.
	ready watch.Value[bool]

	mu  sync.RWMutex
	own table
	// totals adds up all nodes' tables, by kind and name.
	totals      [kinds]map[string]int64
	patternList patternList
	// changes counts the changes to own.
	changes  uint64
	outbound map[member.ID]*outboundShare
	inbound  map[member.ID]*inboundShare
}

// NewCounts returns counts that receive the other nodes' tables at once, and send this node's while
// Run runs.
func NewCounts(self member.ID, network *peer.Network, members func() member.List) *Counts {
	c := newEmptyCounts()
	c.self = self
	c.network = network
	c.members = members
	network.Handle(countsChannel, c.receive)
	return c
}

// NewLocalCounts returns counts of this node's subscriptions alone, which no other node hears of. They
// must not be run.
func NewLocalCounts() *Counts {
	c := newEmptyCounts()
	c.ready.Set(true)
	return c
}

func newEmptyCounts() *Counts {
	c := &Counts{own: table{}, outbound: map[member.ID]*outboundShare{}, inbound: map[member.ID]*inboundShare{}}
	for kind := range kinds {
		c.totals[kind] = map[string]int64{}
	}
	return c
}

// set changes a table, and the totals with it. The caller holds c.mu.
func (c *Counts) set(in table, t Topic, count int64) {
	totals := c.totals[t.Kind]
	if t.Kind == Pattern {
		c.patternList.Store(nil)
	}
	totals[t.Name] += count - in[t]
	if totals[t.Name] == 0 {
		delete(totals, t.Name)
	}
	in[t] = count
	if count == 0 {
		delete(in, t)
	}
}

// setOwn records this node's number of subscribers to a topic, and has it sent to the others.
func (c *Counts) setOwn(t Topic, count int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(c.own, t, count)
	c.changes++
	for _, out := range c.outbound {
		if out.unsent != nil {
			out.unsent[t] = struct{}{}
		}
		out.wake.Notify()
	}
}

// Await returns once the counts cover the members that are up. That takes a moment
// after the node has started.
func (c *Counts) Await(ctx context.Context) {
	if c.ready.Get() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*shareTimeout)
	defer cancel()
	_, err := c.ready.Await(ctx, func(ready bool) bool { return ready })
	if errors.Is(err, context.DeadlineExceeded) {
		c.ready.Set(true) // the node has no cluster yet, so no table will come
	}
}

// Receivers returns how many subscriptions, on all nodes, a channel's message reaches.
// It charges the matching to work, and fails if that passes the meter's limit.
func (c *Counts) Receivers(work *meter.Meter, channel []byte) (int64, error) {
	var patterns []string
	finished := work.Try(func() {
		patterns = matching(work, channel, &c.patternList, c.totals[Pattern], c.mu.RLocker())
	})
	if !finished {
		return 0, errSlowMatch
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	n := c.totals[Channel][string(channel)]
	for _, pattern := range patterns {
		n += c.totals[Pattern][pattern]
	}
	return n, nil
}

// Subscribers returns how many connections subscribe to a topic by name.
func (c *Counts) Subscribers(t Topic) int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.totals[t.Kind][t.Name]
}

// Names returns the topics of one kind that have subscribers, in no order.
func (c *Counts) Names(kind Kind) []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.totals[kind]))
}

// Topics returns the number of different topics of one kind that have subscribers.
func (c *Counts) Topics(kind Kind) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.totals[kind])
}
