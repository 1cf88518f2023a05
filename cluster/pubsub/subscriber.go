package pubsub

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"quorill/cluster/watch"
	"quorill/fsm/command"
)

const (
	// Every node holds every node's topics, so those of one are limited.
	maxTopicBytes      = 128 << 20
	topicOverheadBytes = 256
)

// A Delivery is a message on its way to one subscriber.
type Delivery struct {
	*message
	// By is the pattern that matched, or the zero Topic.
	By Topic
}

// A Tally is one subscriber's number of topics of each kind.
type Tally [kinds]int

// Confirmed returns the number that confirms a change to a topic of this kind. Redis counts channels
// and patterns together, and shard channels apart.
func (t Tally) Confirmed(kind Kind) int {
	if kind == ShardChannel {
		return t[ShardChannel]
	}
	return t[Channel] + t[Pattern]
}

// IsEmpty reports whether there is no topic of any kind.
func (t Tally) IsEmpty() bool { return t == Tally{} }

// A Subscriber is one connection's subscriptions and unsent messages. One goroutine
// at a time may use it.
type Subscriber struct {
	// Arrivals is notified when there is something to Send.
	Arrivals watch.Signal
	// Operator is for the owner to set, and for the callers of Notify to read.
	Operator atomic.Bool

	hub     *Hub
	dropped func(Loss)

	// The hub's lock guards the rest.
	topics       map[Topic]struct{}
	tally        Tally
	backlog      []Delivery
	backlogBytes int
	closed       bool
}

// NewSubscriber returns a subscriber to nothing, which the caller must close. If it
// is dropped, dropped is called, and must neither block nor use the hub.
func (h *Hub) NewSubscriber(dropped func(Loss)) *Subscriber {
	s := &Subscriber{Arrivals: watch.NewSignal(), hub: h, dropped: dropped, topics: map[Topic]struct{}{}}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.subscribers[s] = struct{}{}
	if h.active.Add(1) == 1 {
		h.Activated.Notify()
	}
	return s
}

func (t Topic) sizeBytes() int { return topicOverheadBytes + len(t.Name) }

// Subscribe adds all of the topics or none, and returns the confirmed count after each.
func (s *Subscriber) Subscribe(topics []Topic) (counts []int, err error) {
	h := s.hub
	var wantedBytes, searchBytes int
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range topics {
		if err := t.Check(); err != nil {
			return nil, err
		}
		wantedBytes += t.sizeBytes()
		if h.byTopic[t.Kind][t.Name] == nil {
			searchBytes += t.searchBytes()
		}
	}
	if h.totalSearchBytes+searchBytes > maxSearchBytes {
		return nil, command.Errorf("ERR this node's patterns would pass the limit of %d KiB after their first *; put the * last",
			maxSearchBytes>>10)
	}
	if h.totalTopicBytes+wantedBytes > maxTopicBytes {
		return nil, command.Errorf("ERR this node's subscriptions would pass the limit of %d MiB, "+
			"at %d bytes and the name for each; use patterns", maxTopicBytes>>20, topicOverheadBytes)
	}
	for _, t := range topics {
		s.set(t, !s.closed)
		counts = append(counts, s.tally.Confirmed(t.Kind))
	}
	return counts, nil
}

// Unsubscribe removes the topics, and returns the confirmed count after each.
func (s *Subscriber) Unsubscribe(topics []Topic) (counts []int) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for _, t := range topics {
		s.set(t, false)
		counts = append(counts, s.tally.Confirmed(t.Kind))
	}
	return counts
}

// set adds or removes one subscription. The caller holds the hub's lock.
func (s *Subscriber) set(t Topic, subscribed bool) {
	if _, was := s.topics[t]; was == subscribed {
		return
	}
	index := s.hub.byTopic[t.Kind]
	change := 1
	if subscribed {
		if index[t.Name] == nil {
			index[t.Name] = map[*Subscriber]struct{}{}
			s.hub.totalSearchBytes += t.searchBytes()
		}
		s.topics[t] = struct{}{}
		index[t.Name][s] = struct{}{}
	} else {
		change = -1
		delete(s.topics, t)
		delete(index[t.Name], s)
		if len(index[t.Name]) == 0 {
			delete(index, t.Name)
			s.hub.totalSearchBytes -= t.searchBytes()
		}
	}
	s.hub.totalTopicBytes += change * t.sizeBytes()
	s.tally[t.Kind] += change
	if t.Kind == Pattern {
		s.hub.patternList.Store(nil)
	}
	s.hub.counts.setOwn(t, int64(len(index[t.Name])))
}

// Topics returns the subscriber's topics of one kind, in order.
func (s *Subscriber) Topics(kind Kind) []Topic {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	topics := slices.DeleteFunc(slices.Collect(maps.Keys(s.topics)), func(t Topic) bool { return t.Kind != kind })
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics
}

// Tally returns the number of its topics of each kind.
func (s *Subscriber) Tally() Tally {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	return s.tally
}

func (s *Subscriber) add(d Delivery) {
	if s.backlogBytes > maxBacklogBytes {
		s.drop(TooSlow)
		return
	}
	d.holders++
	if d.holders == 1 {
		s.hub.heldBytes += d.sizeBytes()
	}
	s.hub.heldBytes += deliveryBytes
	s.backlog = append(s.backlog, d)
	s.backlogBytes += d.sizeBytes()
	s.Arrivals.Notify()
}

// release removes the oldest n messages from the backlog. The caller holds the hub's lock.
func (s *Subscriber) release(n int) {
	for _, d := range s.backlog[:n] {
		d.holders--
		if d.holders == 0 {
			s.hub.heldBytes -= d.sizeBytes()
		}
		s.hub.heldBytes -= deliveryBytes
		s.backlogBytes -= d.sizeBytes()
	}
	clear(s.backlog[:n])
	s.backlog = s.backlog[n:]
	if len(s.backlog) == 0 {
		s.backlog = nil
	}
}

// stepBytes is how much Send sends, unless one message is larger.
const stepBytes = 64 << 10

// Backlog returns the number of messages that are unsent.
func (s *Subscriber) Backlog() int {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	return len(s.backlog)
}

// Send calls send for the oldest few messages, in order, and returns how many.
func (s *Subscriber) Send(send func(Delivery)) (n int) {
	s.hub.mu.Lock()
	sizeBytes := 0
	for n < len(s.backlog) && sizeBytes < stepBytes {
		sizeBytes += s.backlog[n].sizeBytes()
		n++
	}
	step := slices.Clone(s.backlog[:n])
	s.hub.mu.Unlock()
	for _, d := range step {
		send(d)
	}
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if !s.closed {
		s.release(n)
	}
	return n
}

// Drop is Close for a subscriber that has not asked to stop.
func (s *Subscriber) Drop(why Loss) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if !s.closed {
		s.drop(why)
	}
}

func (s *Subscriber) drop(why Loss) {
	s.close()
	s.dropped(why)
}

// Close ends the subscriptions, and discards what is unsent.
func (s *Subscriber) Close() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.close()
}

func (s *Subscriber) close() {
	if s.closed {
		return
	}
	for t := range s.topics {
		s.set(t, false)
	}
	s.release(len(s.backlog))
	s.closed = true
	delete(s.hub.subscribers, s)
	s.hub.active.Add(-1)
}
