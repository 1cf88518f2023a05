package workload

import (
	"errors"
	"os"
	"time"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

func publishStep(s *session, key history.Key) bool {
	return s.call(key, s.pipeline(func() *history.Op { return &history.Op{Kind: history.Publish, Job: s.job()} })...)
}

// listen subscribes for a while, by name or by pattern, and then unsubscribes.
func listen(s *session, key history.Key) bool {
	op := &history.Op{
		Kind: history.Listen, Key: key, Client: s.number, Node: s.node, Start: s.history.Now(),
		Outcome: history.Unknown, Cause: "dropped",
	}
	op.Block = time.Duration(1+s.IntN(3000)) * time.Millisecond
	prefix, topic := "", key.Name
	if s.IntN(2) == 0 {
		prefix = "p"
		topic = "[" + topic[:1] + "]" + topic[1:]
	}
	conn := s.conn
	// Once the subscription is confirmed, this timer ends it, and sends the time of that to left.
	var unsubscribing *time.Timer
	left := make(chan time.Duration, 1)
	err := conn.Send([]string{prefix + "subscribe", topic})
	for err == nil && op.Outcome != history.OK {
		var v client.Value
		v, err = conn.Receive()
		words := texts(v)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			s.history.Report("hang", "a subscriber on n%d heard nothing for %s, at %s",
				s.node+1, replyTimeout, s.history.Now())
		case err != nil:
		case v.HasCode("CLUSTERDOWN"):
			op.Cause = "CLUSTERDOWN"
			err = errors.New(v.Text)
		case len(words) == 3 && words[0] == prefix+"subscribe" && unsubscribing == nil:
			op.Subscribed = s.history.Now()
			unsubscribing = time.AfterFunc(op.Block, func() {
				left <- s.history.Now()
				_ = conn.Send([]string{prefix + "unsubscribe"}) // If this fails, so does the read.
			})
			defer unsubscribing.Stop()
		case len(words) == 3+len(prefix) && words[0] == prefix+"message" && unsubscribing != nil:
			op.Jobs = append(op.Jobs, words[len(words)-1])
		case len(words) == 3 && words[0] == prefix+"unsubscribe" && len(left) > 0:
			op.Outcome = history.OK
			op.Left = <-left
		default:
			s.history.Report("wrong reply", "a subscriber on n%d got %.300s, at %s", s.node+1, v, s.history.Now())
			err = errors.New("a wrong reply")
		}
	}
	op.End = s.history.Now()
	s.history.Add(op)
	if err != nil {
		s.close()
	}
	return err == nil
}
