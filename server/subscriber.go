package server

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"quorill/cluster/pubsub"
	"quorill/fsm/resp"
)

// A subscriber keeps a client's subscriptions, and delivers their messages. While the client has
// any, a second goroutine pushes messages whenever the connection's own goroutine is waiting.
type subscriber struct {
	backend    pubsubBackend
	goroutines *sync.WaitGroup
	stats      *stats
	log        *slog.Logger

	socket   *clientSocket
	replies  *replyWriter
	pipeline *pipeline

	// isSentinelClient is set once the client has asked a Sentinel question.
	isSentinelClient bool
	// current is nil unless the client has a subscription. Other clients read it, through CLIENT.
	current atomic.Pointer[pubsub.Subscriber]
}

func topicsOf(kind pubsub.Kind, names [][]byte) (topics []pubsub.Topic) {
	for _, name := range names {
		topics = append(topics, pubsub.Topic{Name: string(name), Kind: kind})
	}
	return topics
}

func (s *subscriber) subscribe(args [][]byte) error {
	return s.addTopics("subscribe", pubsub.Channel, args[1:])
}

func (s *subscriber) psubscribe(args [][]byte) error {
	return s.addTopics("psubscribe", pubsub.Pattern, args[1:])
}

func (s *subscriber) ssubscribe(args [][]byte) error {
	return s.addTopics("ssubscribe", pubsub.ShardChannel, args[1:])
}

func (s *subscriber) unsubscribe(args [][]byte) error {
	return s.removeTopics("unsubscribe", pubsub.Channel, args[1:])
}

func (s *subscriber) punsubscribe(args [][]byte) error {
	return s.removeTopics("punsubscribe", pubsub.Pattern, args[1:])
}

func (s *subscriber) sunsubscribe(args [][]byte) error {
	return s.removeTopics("sunsubscribe", pubsub.ShardChannel, args[1:])
}

// addTopics subscribes to all of the names or to none. confirmation starts each reply.
func (s *subscriber) addTopics(confirmation string, kind pubsub.Kind, names [][]byte) error {
	if err := s.awaitEarlierMessages(); err != nil {
		return err
	}
	if !s.isSubscribed() {
		s.begin()
	}
	defer s.endIfEmpty()
	s.sendBacklog()
	topics := topicsOf(kind, names)
	counts, err := s.current.Load().Subscribe(topics)
	if err != nil {
		return err
	}
	s.confirm(confirmation, topics, counts)
	return nil
}

// removeTopics unsubscribes from the names or, if there are none, from all topics of that kind.
func (s *subscriber) removeTopics(confirmation string, kind pubsub.Kind, names [][]byte) error {
	topics := topicsOf(kind, names)
	counts := make([]int, len(topics))
	if sub := s.current.Load(); sub != nil {
		if len(names) == 0 {
			topics = sub.Topics(kind)
		}
		if err := s.awaitEarlierMessages(); err != nil {
			return err
		}
		counts = sub.Unsubscribe(topics)
		s.sendBacklog()
	}
	if len(topics) > 0 {
		s.confirm(confirmation, topics, counts)
	} else {
		s.confirmNothing(confirmation, s.tally().Confirmed(kind))
	}
	s.endIfEmpty()
	return nil
}

// awaitEarlierMessages comes before a change of subscriptions. Messages that were acknowledged
// earlier are then delivered by the old subscriptions, and those that are published after the
// reply by the new ones.
func (s *subscriber) awaitEarlierMessages() error {
	err := s.backend.barrier.SettleMessages()
	if err != nil {
		s.pipeline.markFailed()
	}
	return err
}

// confirm answers a change of subscriptions, once the other nodes count it. counts has the number
// of the client's subscriptions after each topic.
func (s *subscriber) confirm(confirmation string, topics []pubsub.Topic, counts []int) {
	s.shareCounts()
	s.replies.push(func() {
		for i, topic := range topics {
			s.replies.Push(3)
			s.replies.Field(confirmation).String(topic.Name)
			s.replies.Int(int64(counts[i]))
		}
	})
}

// confirmNothing answers an unsubscribe that had no topic to remove.
func (s *subscriber) confirmNothing(confirmation string, subscriptions int) {
	s.replies.push(func() {
		s.replies.Push(3)
		s.replies.Field(confirmation).Null()
		s.replies.Int(int64(subscriptions))
	})
}

// shareCounts returns once a PUBLISH on any node would count the present subscriptions.
func (s *subscriber) shareCounts() { s.backend.counts.Share(s.socket.ctx) }

// isSubscribed may be called from any goroutine.
func (s *subscriber) isSubscribed() bool { return s.current.Load() != nil }

// tally may be called from any goroutine.
func (s *subscriber) tally() pubsub.Tally {
	if sub := s.current.Load(); sub != nil {
		return sub.Tally()
	}
	return pubsub.Tally{}
}

// isListenOnly reports whether the client is limited to the commands of a subscriber. In RESP2 it
// could not tell other replies from messages.
func (s *subscriber) isListenOnly() bool {
	return s.replies.Protocol == resp.RESP2 && s.isSubscribed()
}

// markSentinelClient lets Sentinel's events reach the client through any pattern that matches.
func (s *subscriber) markSentinelClient() {
	s.isSentinelClient = true
	if sub := s.current.Load(); sub != nil {
		sub.Operator.Store(true)
	}
}

// begin joins the hub, and starts the goroutine that pushes messages.
func (s *subscriber) begin() {
	// The hub drops a subscriber that would otherwise miss a message. Its callback must not block,
	// so the logging is left to the goroutine.
	dropped := make(chan pubsub.Loss, 1)
	sub := s.backend.hub.NewSubscriber(func(reason pubsub.Loss) {
		dropped <- reason
		s.socket.close()
	})
	sub.Operator.Store(s.isSentinelClient)
	s.current.Store(sub)
	s.stats.subscribedClients.Add(1)
	s.goroutines.Go(func() {
		for sub.Await() {
			s.pushSome(sub)
		}
		select {
		case reason := <-dropped:
			s.recordDrop(reason)
		default:
		}
	})
}

func (s *subscriber) recordDrop(reason pubsub.Loss) {
	s.stats.droppedSubscribers.Add(1)
	if s.stats.dropLogLimit.allow() {
		s.log.Warn("closed a subscriber's connection", "client", s.socket.conn.RemoteAddr(), "reason", reason)
	}
}

// pushSome sends messages from the pushing goroutine. It waits for a slow client before it takes
// the lock. Otherwise the connection's goroutine could not read on, and a client that sends a whole
// pipeline before it reads anything would never finish.
func (s *subscriber) pushSome(sub *pubsub.Subscriber) {
	s.replies.output.AwaitRoom()
	s.replies.mu.Lock()
	defer s.replies.mu.Unlock()
	s.replies.output.Buffering = s.replies.Protocol == resp.RESP3
	if _, err := s.sendSome(sub); err != nil {
		s.socket.close()
	}
}

// sendBacklog sends the messages that have arrived so far, from the connection's goroutine.
func (s *subscriber) sendBacklog() {
	sub := s.current.Load()
	if sub == nil {
		return
	}
	left := sub.Backlog()
	for left > 0 {
		sent, err := s.sendSome(sub)
		if err != nil {
			s.replies.closing = true
			return
		}
		if sent == 0 {
			return
		}
		left -= sent
	}
}

// sendFinalMessages comes before all subscriptions end at once. A message that the client has
// published itself may not have reached this node's subscribers yet, so it waits for that.
func (s *subscriber) sendFinalMessages() {
	if s.isSubscribed() && s.pipeline.lastWriteIndex != 0 && !s.pipeline.hasFailed() {
		_ = s.backend.barrier.SettleMessages() // without a leader no more will come
	}
	s.sendBacklog()
}

// sendSome writes the oldest few messages, after the replies so far and in any reply mode. It returns
// how many have left the backlog, which they do even if the connection has failed.
func (s *subscriber) sendSome(sub *pubsub.Subscriber) (sent int, err error) {
	_ = s.replies.Flush() // the output keeps its error, so Send meets it too
	return sub.Send(s.replies.output, s.replies.Protocol)
}

func (s *subscriber) endIfEmpty() {
	if s.tally().IsEmpty() {
		s.end()
	}
}

// end leaves the hub, if the client is in it, and discards the unsent messages.
func (s *subscriber) end() {
	sub := s.current.Swap(nil)
	if sub == nil {
		return
	}
	if s.replies.output.Stalled() {
		sub.Drop(pubsub.TooSlow) // so that it is counted and logged
	}
	sub.Close()
	s.stats.subscribedClients.Add(-1)
}

// reset ends all subscriptions, for RESET.
func (s *subscriber) reset() {
	if !s.isSubscribed() {
		return
	}
	s.sendFinalMessages()
	s.end()
	s.shareCounts()
}
