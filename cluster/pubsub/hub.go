// Package pubsub hands the messages in the log to this node's subscribers (Hub), and keeps count of
// the whole cluster's subscriptions (Counts). None of it is replicated state. It does not touch
// clients' connections: the server has each Subscriber send its messages to an io.Writer.
package pubsub

import (
	"context"
	"slices"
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

	// Subscribers are woken after so many messages, or after the last, so that one write carries many.
	messagesPerWake = 256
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

// An audience is this node's subscribers to one topic, in no order.
type audience struct {
	topic       Topic
	subscribers []*Subscriber
}

// A Hub is one node's subscribers. The apply loop only queues for it, so that no
// pattern and no subscriber can hold up the log.
type Hub struct {
	// Activated is notified when the first subscriber comes.
	Activated watch.Signal

	counts *Counts
	pacer  pacer
	// writeBuffers has a *writeBuffer for each Send that has lately run at the same time.
	writeBuffers sync.Pool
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
	byTopic     [kinds]map[string]*audience
	patternList patternList
	// toWake has the idle subscribers that have been given a message.
	toWake []*Subscriber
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
		h.byTopic[kind] = map[string]*audience{}
	}
	h.writeBuffers.New = func() any { return new(writeBuffer) }
	return h
}

// Counts returns the counts that the hub was made with.
func (h *Hub) Counts() *Counts { return h.counts }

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
		own := newMessage(m)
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
		for some := range slices.Chunk(messages, messagesPerWake) {
			for _, m := range some {
				h.dispatch(m, nil)
			}
			h.wakeSubscribers()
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
// A subscriber by pattern gets it only if wants is nil, or returns true.
func (h *Hub) Notify(channel, payload string, wants func(s *Subscriber, pattern string) bool) {
	h.dispatch(newMessage(command.Message{Channel: []byte(channel), Payload: []byte(payload)}), wants)
	h.wakeSubscribers()
}

// dispatch adds a message to its subscribers' backlogs. wants is as for Notify, or nil for all.
func (h *Hub) dispatch(m *message, wants func(*Subscriber, string) bool) {
	var patterns []string
	if m.kind == Channel {
		patterns = matching(nil, m.channel, &h.patternList, h.byTopic[Pattern], &h.mu)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deliver(m, h.byTopic[m.kind][string(m.channel)], nil)
	for _, pattern := range patterns {
		h.deliver(m, h.byTopic[Pattern][pattern], wants)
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

// deliver is dispatch for one audience, which may be nil. The caller holds h.mu.
func (h *Hub) deliver(m *message, to *audience, wants func(*Subscriber, string) bool) {
	if to == nil {
		return
	}
	// Dropping a subscriber moves the last one to its place, so the loop runs from the end.
	for i := len(to.subscribers) - 1; i >= 0; i-- {
		s := to.subscribers[i]
		if wants == nil || wants(s, to.topic.Name) {
			s.add(delivery{m, &to.topic})
		}
	}
}

func (h *Hub) wakeSubscribers() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.toWake {
		s.arrived.Signal()
	}
	clear(h.toWake)
	h.toWake = h.toWake[:0]
}

// AwaitDelivery is for publishers. It waits briefly if this node is behind with writing to
// subscribers that could take more. It never waits for a subscriber's client.
func (h *Hub) AwaitDelivery(ctx context.Context) { h.pacer.await(ctx) }

// DropAll drops every subscriber.
func (h *Hub) DropAll(why Loss) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.subscribers {
		s.drop(why)
	}
}
