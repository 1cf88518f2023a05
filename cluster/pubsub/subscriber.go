package pubsub

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

const (
	// Every node holds every node's topics, so those of one are limited.
	maxTopicBytes      = 128 << 20
	topicOverheadBytes = 256

	// An empty backlog keeps its array for later messages, if that has room for no more than this.
	maxReusedDeliveries = 256
)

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

// A Subscriber is one connection's subscriptions and unsent messages. One goroutine at a time may
// call Await, and one at a time may call Send.
type Subscriber struct {
	// Operator is for the owner to set, and for the callers of Notify to read.
	Operator atomic.Bool

	hub     *Hub
	dropped func(Loss)

	// The hub's lock guards the rest.
	// topics has the subscriber's place in the audience of each of its topics.
	topics       map[Topic]int
	tally        Tally
	backlog      []delivery
	backlogBytes int
	// reusesBacklog is set if backlog starts where its array does, so that its capacity is all that it holds.
	reusesBacklog bool
	closed        bool
	// isIdle is set during Await, which arrived wakes. dueBytes have joined the backlog in that time.
	isIdle   bool
	arrived  sync.Cond
	dueBytes int
}

// NewSubscriber returns a subscriber to nothing, which the caller must close. If it
// is dropped, dropped is called, and must neither block nor use the hub.
func (h *Hub) NewSubscriber(dropped func(Loss)) *Subscriber {
	s := &Subscriber{hub: h, dropped: dropped, topics: map[Topic]int{}}
	s.arrived.L = &h.mu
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
	a := index[t.Name]
	if a == nil {
		a = &audience{topic: t}
		index[t.Name] = a
		s.hub.totalSearchBytes += t.searchBytes()
	}
	change := 1
	if subscribed {
		s.join(a)
	} else {
		change = -1
		s.leave(a)
	}
	if len(a.subscribers) == 0 {
		delete(index, t.Name)
		s.hub.totalSearchBytes -= t.searchBytes()
	}
	s.hub.totalTopicBytes += change * t.sizeBytes()
	s.tally[t.Kind] += change
	if t.Kind == Pattern {
		s.hub.patternList.Store(nil)
	}
	s.hub.counts.setOwn(t, int64(len(a.subscribers)))
}

func (s *Subscriber) join(a *audience) {
	s.topics[a.topic] = len(a.subscribers)
	a.subscribers = append(a.subscribers, s)
}

// leave gives the subscriber's place in an audience to the last member.
func (s *Subscriber) leave(a *audience) {
	place := s.topics[a.topic]
	end := len(a.subscribers) - 1
	last := a.subscribers[end]
	a.subscribers[place] = last
	last.topics[a.topic] = place
	a.subscribers[end] = nil
	a.subscribers = a.subscribers[:end]
	delete(s.topics, a.topic)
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

// add appends to the backlog. The caller holds the hub's lock, and must later call wakeSubscribers.
func (s *Subscriber) add(d delivery) {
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
	if !s.isIdle {
		return
	}
	if s.dueBytes == 0 {
		s.hub.toWake = append(s.hub.toWake, s)
	}
	s.dueBytes += d.sizeBytes()
	s.hub.pacer.add(d.sizeBytes())
}

// release stops counting the memory of some of the backlog. The caller holds the hub's lock.
func (s *Subscriber) release(deliveries []delivery) {
	for _, d := range deliveries {
		d.holders--
		if d.holders == 0 {
			s.hub.heldBytes -= d.sizeBytes()
		}
		s.hub.heldBytes -= deliveryBytes
		s.backlogBytes -= d.sizeBytes()
	}
}

// Await returns true once there is something to Send, or false once the subscriber is closed.
func (s *Subscriber) Await() bool {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.isIdle = true
	for len(s.backlog) == 0 && !s.closed {
		s.arrived.Wait()
		// Another goroutine may have sent the messages, so this is done even if the wait goes on.
		s.hub.pacer.add(-s.dueBytes)
		s.dueBytes = 0
	}
	s.isIdle = false
	return !s.closed
}

// Backlog returns the number of messages that are unsent.
func (s *Subscriber) Backlog() int {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	return len(s.backlog)
}

// Send writes the oldest few messages to w, in order, and returns how many. They leave the backlog
// even if the write fails.
func (s *Subscriber) Send(w io.Writer, protocol resp.Protocol) (n int, err error) {
	step := s.oldest()
	buffer := s.hub.writeBuffers.Get().(*writeBuffer)
	err = buffer.write(w, step, protocol)
	s.hub.writeBuffers.Put(buffer)
	s.remove(step)
	return len(step), err
}

// oldest returns the start of the backlog, up to stepBytes or to the first message that passes that.
// It may be read without the lock, since only remove changes what is already in a backlog.
func (s *Subscriber) oldest() []delivery {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	n, sizeBytes := 0, 0
	for n < len(s.backlog) && sizeBytes < stepBytes {
		sizeBytes += s.backlog[n].sizeBytes()
		n++
	}
	return s.backlog[:n]
}

// remove takes what oldest returned out of the backlog.
func (s *Subscriber) remove(step []delivery) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if s.closed {
		return
	}
	s.release(step)
	clear(s.backlog[:len(step)])
	switch {
	case len(step) < len(s.backlog):
		s.backlog = s.backlog[len(step):]
		s.reusesBacklog = false
	case s.reusesBacklog && cap(s.backlog) <= maxReusedDeliveries:
		s.backlog = s.backlog[:0]
	default:
		s.backlog = nil
		s.reusesBacklog = true
	}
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
	s.release(s.backlog)
	s.backlog = nil
	s.closed = true
	s.arrived.Signal()
	delete(s.hub.subscribers, s)
	s.hub.active.Add(-1)
}
