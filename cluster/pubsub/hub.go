// Package pubsub hands the messages in the log to this node's subscribers (Hub), and keeps count of
// the whole cluster's subscriptions (Counts). None of it is replicated state. It does not touch
// clients' connections: the server takes each Subscriber's messages and writes them.
package pubsub

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"

	"quorill/cluster/watch"
	"quorill/fsm/command"
)

const (
	// A subscriber with this much unsent is dropped.
	maxBacklogBytes = 64 << 20
	// With this much unsent for all subscribers together, the one that is furthest behind is dropped.
	maxHeldBytes = 256 << 20
	// With this much yet to be matched against the subscriptions, all subscribers are dropped.
	maxInboxBytes = 256 << 20
	// A message takes messageOverheadBytes of memory besides its own, and deliveryBytes for each
	// backlog that it is in.
	messageOverheadBytes = 96
	deliveryBytes        = 32
)

// A Loss is why a subscriber was dropped. One that would miss a message is always dropped, so that
// none goes on receiving after a gap that it cannot see.
type Loss string

func (l Loss) Error() string { return string(l) }

// The losses.
const (
	TooSlow    Loss = "it fell too far behind"
	Overloaded Loss = "this node fell too far behind with its subscribers"
	Skipped    Loss = "this node caught up by a snapshot, which holds no messages"
	CutOff     Loss = "this node has no leader"
)

// A Kind is one of the three things that a client can subscribe to. Each has names of its own.
type Kind uint8

// The kinds. Nodes send these numbers to each other.
const (
	Channel Kind = iota
	// A Pattern matches the names of channels, but not those of shard channels.
	Pattern
	// A ShardChannel stays within one shard in Redis Cluster. Here it reaches every node, as a channel does.
	ShardChannel

	kinds
)

// A Topic is what a client subscribes to.
type Topic struct {
	Name string
	Kind Kind
}

// TopicOf returns the channel or shard channel to which a message is sent.
func TopicOf(m command.Message) Topic {
	if m.Shard {
		return Topic{string(m.Channel), ShardChannel}
	}
	return Topic{string(m.Channel), Channel}
}

type message struct {
	command.Message
	// holders counts the backlogs that have it.
	holders int
}

func (m *message) sizeBytes() int { return messageOverheadBytes + len(m.Channel) + len(m.Payload) }

// A Hub is one node's subscribers. The apply loop only queues for it, so that no
// pattern and no subscriber can hold up the log.
type Hub struct {
	// Activated is notified when the first subscriber comes.
	Activated watch.Signal

	counts *Counts
	// active counts the subscribers, so that a node without any keeps no messages.
	active atomic.Int64

	// The inbox holds the messages that Run has yet to dispatch. queued counts the calls of Publish
	// that added to it, and dispatched how many of those Run has finished.
	wake       watch.Signal
	inboxMu    sync.Mutex
	inbox      []*message
	inboxBytes int
	queued     uint64
	dispatched watch.Value[uint64]

	mu          sync.Mutex
	subscribers map[*Subscriber]struct{}
	// byTopic has the subscribers to each name of each kind.
	byTopic     [kinds]map[string]map[*Subscriber]struct{}
	patternList patternList
	// heldBytes is the memory of all backlogs, and totalTopicBytes that of all subscriptions.
	heldBytes, totalTopicBytes int
	// totalSearchBytes adds up the searchBytes of the different patterns.
	totalSearchBytes int
}

// NewHub returns a hub that works while Run runs.
func NewHub(counts *Counts) *Hub {
	h := &Hub{
		Activated: watch.NewSignal(), counts: counts, wake: watch.NewSignal(), subscribers: map[*Subscriber]struct{}{},
	}
	for kind := range kinds {
		h.byTopic[kind] = map[string]map[*Subscriber]struct{}{}
	}
	return h
}

// Active reports whether there are subscribers.
func (h *Hub) Active() bool { return h.active.Load() > 0 }

// Publish takes a log entry's messages, and does not keep their memory.
func (h *Hub) Publish(messages []command.Message) {
	if len(messages) == 0 || !h.Active() {
		return
	}
	h.inboxMu.Lock()
	defer h.inboxMu.Unlock()
	if h.inboxBytes > maxInboxBytes {
		h.DropAll(Overloaded)
		return
	}
	for _, m := range messages {
		m.Channel = bytes.Clone(m.Channel)
		m.Payload = bytes.Clone(m.Payload)
		own := &message{Message: m}
		h.inbox = append(h.inbox, own)
		h.inboxBytes += own.sizeBytes()
	}
	h.queued++
	h.wake.Notify()
}

// Run dispatches messages until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	for {
		select {
		case <-h.wake:
		case <-ctx.Done():
			return
		}
		h.inboxMu.Lock()
		messages := h.inbox
		sizeBytes := h.inboxBytes
		queued := h.queued
		h.inbox = nil
		h.inboxMu.Unlock()
		for _, m := range messages {
			h.dispatch(m, func(*Subscriber, string) bool { return true })
		}
		h.inboxMu.Lock()
		h.inboxBytes -= sizeBytes
		h.inboxMu.Unlock()
		h.dispatched.Set(queued)
	}
}

// Settle returns once all that Publish has been given is in the subscribers' backlogs.
func (h *Hub) Settle(ctx context.Context) error {
	h.inboxMu.Lock()
	queued := h.queued
	h.inboxMu.Unlock()
	_, err := h.dispatched.Await(ctx, func(dispatched uint64) bool { return dispatched >= queued })
	return err
}

// Notify sends a message that comes from this node and not from the log, such as one of Sentinel's.
// A subscriber by pattern gets it only if wants returns true.
func (h *Hub) Notify(channel, payload string, wants func(s *Subscriber, pattern string) bool) {
	h.dispatch(&message{Message: command.Message{Channel: []byte(channel), Payload: []byte(payload)}}, wants)
}

func (h *Hub) dispatch(m *message, wants func(*Subscriber, string) bool) {
	kind := ShardChannel
	var patterns []string
	if !m.Shard {
		kind = Channel
		patterns = matching(nil, m.Channel, &h.patternList, h.byTopic[Pattern], &h.mu)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.byTopic[kind][string(m.Channel)] {
		s.add(Delivery{message: m})
	}
	for _, pattern := range patterns {
		for s := range h.byTopic[Pattern][pattern] {
			if wants(s, pattern) {
				s.add(Delivery{m, Topic{pattern, Pattern}})
			}
		}
	}
	for h.heldBytes > maxHeldBytes {
		var slowest *Subscriber
		for s := range h.subscribers {
			if slowest == nil || s.backlogBytes > slowest.backlogBytes {
				slowest = s
			}
		}
		slowest.drop(TooSlow)
	}
}

// DropAll drops every subscriber.
func (h *Hub) DropAll(why Loss) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.subscribers {
		s.drop(why)
	}
}
