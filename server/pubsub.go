package server

import (
	"slices"
	"time"

	"quorill/cluster/pubsub"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
)

// A subscription is a connection's place in the hub, for as long as it has a topic.
type subscription struct {
	*pubsub.Subscriber
	ended chan struct{}
}

// publication returns the command that stands for a PUBLISH in the log.
func (c *conn) publication(work *meter.Meter, args [][]byte) ([][]byte, error) {
	channel := args[1]
	if isSentinelEvent(channel) {
		return nil, command.Errorf("ERR the channel '%s' is kept for Sentinel events, which tell clients where to connect", channel)
	} else if err := (pubsub.Topic{Name: string(channel)}).Check(); err != nil {
		return nil, err
	}
	receivers, err := c.census().Receivers(work, channel)
	if err != nil {
		return nil, err
	}
	return fsm.Publish(channel, args[2], receivers), nil
}

func (c *conn) publish(args [][]byte) error {
	publication, err := c.publication(meter.NewBudget(), args)
	if err == nil {
		c.addWrite(publication)
	}
	return err
}

func topicsOf(names [][]byte, patterns bool) (topics []pubsub.Topic) {
	for _, name := range names {
		topics = append(topics, pubsub.Topic{Name: string(name), Pattern: patterns})
	}
	return topics
}

// settleMessages draws the line between the messages that were acknowledged before a
// change of subscriptions, and those that are published after its reply.
func (c *conn) settleMessages() error {
	err := c.server.node.SettleMessages()
	if err != nil {
		c.failedAt = time.Now()
	}
	return err
}

func subscriber(confirmation string, patterns bool) handler {
	return func(c *conn, args [][]byte) error {
		if err := c.settleMessages(); err != nil {
			return err
		}
		if c.subscription.Load() == nil {
			c.beginSubscription()
		}
		c.sendMessages()
		topics := topicsOf(args[1:], patterns)
		counts, err := c.subscription.Load().Subscribe(topics)
		if err == nil {
			c.confirm(confirmation, topics, counts)
		}
		c.endSubscriptionIfEmpty()
		return err
	}
}

func unsubscriber(confirmation string, patterns bool) handler {
	return func(c *conn, args [][]byte) error {
		s, topics := c.subscription.Load(), topicsOf(args[1:], patterns)
		counts := make([]int, len(topics))
		if s != nil {
			if topics == nil {
				topics = s.Topics(patterns)
			}
			if err := c.settleMessages(); err != nil {
				return err
			}
			counts = s.Unsubscribe(topics)
			c.sendMessages()
		}
		if len(topics) > 0 {
			c.confirm(confirmation, topics, counts)
		} else {
			channels, patterns := c.topicCounts()
			c.out.Push(3)
			c.out.Field(confirmation).Null()
			c.out.Int(int64(channels + patterns))
		}
		c.endSubscriptionIfEmpty()
		return nil
	}
}

func shardUnsubscribe(c *conn, args [][]byte) error {
	for i := range max(1, len(args)-1) {
		c.out.Push(3)
		if c.out.Field("sunsubscribe"); len(args) == 1 {
			c.out.Null()
		} else {
			c.out.Bulk(args[1+i])
		}
		c.out.Int(0)
	}
	return nil
}

// confirm answers a change of subscriptions, once the other nodes count it.
func (c *conn) confirm(kind string, topics []pubsub.Topic, counts []int) {
	c.server.node.Subscriptions.Share(c.ctx)
	for i, t := range topics {
		c.out.Push(3)
		c.out.Field(kind).String(t.Name)
		c.out.Int(int64(counts[i]))
	}
}

func (c *conn) topicCounts() (channels, patterns int) {
	if s := c.subscription.Load(); s != nil {
		return s.Counts()
	}
	return 0, 0
}

// onlyListens reports whether replies could not be told from messages.
func (c *conn) onlyListens() bool {
	return c.session.protocol == resp.RESP2 && c.subscription.Load() != nil
}

func (c *conn) beginSubscription() {
	lost := make(chan pubsub.Loss, 1)
	s := &subscription{ended: make(chan struct{})}
	s.Subscriber = c.server.node.Hub.NewSubscriber(func(why pubsub.Loss) {
		lost <- why
		c.kill()
	})
	s.Operator.Store(c.asksSentinel)
	c.subscription.Store(s)
	c.server.serving.Go(func() {
		for ended := false; !ended; {
			select {
			case <-s.Arrivals:
				c.pushMessages(s)
			case <-s.ended:
				ended = true
			}
		}
		select {
		case why := <-lost:
			c.server.dropped.Add(1)
			if c.server.mayLogLoss() {
				c.server.config.Log.Warn("closed a subscriber's connection", "client", c.socket.RemoteAddr(), "reason", why)
			}
		default:
		}
	})
}

// mayLogLoss lets one of many subscribers that are dropped together be logged.
func (s *Server) mayLogLoss() bool {
	now := time.Now().Unix()
	return s.lossLoggedAt.Swap(now) != now
}

// pushMessages runs beside the connection's own goroutine. It waits for the client
// outside its turn: one that sends a whole pipeline before it reads must be heard.
func (c *conn) pushMessages(s *subscription) {
	for sent := 1; sent > 0; {
		c.output.AwaitRoom()
		c.turn.Lock()
		c.output.Buffering = c.out.Protocol == resp.RESP3
		sent = s.Send(c.writeMessage)
		err := c.out.Flush()
		if c.turn.Unlock(); err != nil {
			c.kill()
			return
		}
	}
}

// sendMessages sends those that have arrived.
func (c *conn) sendMessages() {
	if s := c.subscription.Load(); s != nil {
		for left, sent := s.Backlog(), 1; left > 0 && sent > 0 && !c.out.Failed(); left -= sent {
			sent = s.Send(c.writeMessage)
		}
	}
}

// sendLastMessages comes before all subscriptions end at once. A message that the client
// has published itself may not have reached this node's subscribers yet.
func (c *conn) sendLastMessages() {
	if c.subscription.Load() != nil && c.lastWrite != 0 && c.failedAt.IsZero() {
		_ = c.server.node.SettleMessages() // without a leader no more will come
	}
	c.sendMessages()
}

func (c *conn) writeMessage(d pubsub.Delivery) {
	if d.By.Pattern {
		c.out.Push(4)
		c.out.Field("pmessage").String(d.By.Name)
	} else {
		c.out.Push(3)
		c.out.String("message")
	}
	c.out.Bulk(d.Channel)
	c.out.Bulk(d.Payload)
}

func (c *conn) endSubscriptionIfEmpty() {
	if channels, patterns := c.topicCounts(); channels+patterns == 0 {
		c.endSubscription()
	}
}

// endSubscription reports whether there was one.
func (c *conn) endSubscription() bool {
	s := c.subscription.Swap(nil)
	if s != nil {
		if c.output.Stalled() {
			s.Drop(pubsub.TooSlow)
		}
		s.Close()
		close(s.ended)
	}
	return s != nil
}

func (c *conn) census() *pubsub.Counts {
	c.server.node.Subscriptions.Await(c.ctx)
	return c.server.node.Subscriptions
}

func (c *conn) pubsubChannels(args [][]byte) error {
	if len(args) > 3 {
		return command.BadSubcommand(args)
	}
	names := slices.DeleteFunc(c.census().Channels(), func(name string) bool { return len(args) == 3 && !glob.Match(args[2], name) })
	slices.Sort(names)
	c.out.Strings(names...)
	return nil
}

func (c *conn) pubsubNumSub(args [][]byte) error {
	c.out.Array(2 * len(args[2:]))
	for _, channel := range args[2:] {
		c.out.Bulk(channel)
		c.out.Int(c.census().Subscribers(channel))
	}
	return nil
}

func (c *conn) pubsubNumPat([][]byte) error {
	_, patterns := c.census().Topics()
	c.out.Int(int64(patterns))
	return nil
}
