package pubsub

import (
	"context"
	"errors"
	"sync"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm/meter"
)

// A table is one node's number of subscribers to each topic.
type table map[Topic]int64

// A Counts holds every node's table, so that counting receivers asks nobody. Each
// node sends the changes to its own straight to the others.
type Counts struct {
	self    member.ID
	network *peer.Network
	members func() member.List
	// ready is set once the other members have been heard, or have had their time.
	ready watch.Value[bool]

	mu                 sync.RWMutex
	own                table
	channels, patterns map[string]int64
	patternList        patternList
	// changes counts those to own.
	changes   uint64
	listeners map[member.ID]*listener
	speakers  map[member.ID]*speaker
}

// NewCounts returns a census that hears other nodes, and tells them while Run runs.
func NewCounts(self member.ID, network *peer.Network, members func() member.List) *Counts {
	c := &Counts{
		self: self, network: network, members: members, own: table{},
		channels: map[string]int64{}, patterns: map[string]int64{},
		listeners: map[member.ID]*listener{}, speakers: map[member.ID]*speaker{},
	}
	network.Handle(channel, c.hear)
	return c
}

// set changes a table, and the totals with it. The caller holds c.mu.
func (c *Counts) set(in table, t Topic, count int64) {
	totals := c.channels
	if t.Pattern {
		totals = c.patterns
		c.patternList.Store(nil)
	}
	if totals[t.Name] += count - in[t]; totals[t.Name] == 0 {
		delete(totals, t.Name)
	}
	if in[t] = count; count == 0 {
		delete(in, t)
	}
}

func (c *Counts) setOwn(t Topic, count int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(c.own, t, count)
	c.changes++
	for _, l := range c.listeners {
		if l.untold != nil {
			l.untold[t] = struct{}{}
		}
		l.wake.Notify()
	}
}

// Await returns once the counts cover the members that are up. That takes a moment
// after the node has started.
func (c *Counts) Await(ctx context.Context) {
	if c.ready.Get() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*sharePatience)
	defer cancel()
	if _, err := c.ready.Await(ctx, func(ready bool) bool { return ready }); errors.Is(err, context.DeadlineExceeded) {
		c.ready.Set(true) // it has no cluster yet, and so nobody to hear
	}
}

// Receivers returns how many subscriptions, on all nodes, a channel's message reaches.
// It charges the matching to work, and fails if that passes the meter's limit.
func (c *Counts) Receivers(work *meter.Meter, channel []byte) (int64, error) {
	var patterns []string
	finished := work.Try(func() { patterns = matching(work, channel, &c.patternList, c.patterns, c.mu.RLocker()) })
	if !finished {
		return 0, errSlowMatch
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	n := c.channels[string(channel)]
	for _, pattern := range patterns {
		n += c.patterns[pattern]
	}
	return n, nil
}

// Subscribers returns how many connections subscribe to a channel by name.
func (c *Counts) Subscribers(channel []byte) int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.channels[string(channel)]
}

// Channels returns those that are subscribed to by name, in no order.
func (c *Counts) Channels() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	names := make([]string, 0, len(c.channels))
	for name := range c.channels {
		names = append(names, name)
	}
	return names
}

// Topics returns the number of different channels, and of different patterns.
func (c *Counts) Topics() (channels, patterns int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.channels), len(c.patterns)
}
