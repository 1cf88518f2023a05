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
	op := &history.Op{Kind: history.Listen, Key: key, Client: s.number, Node: s.node, Start: s.history.Now(), Outcome: history.Unknown, Cause: "dropped"}
	op.Block = time.Duration(1+s.IntN(3000)) * time.Millisecond
	prefix, topic := "", key.Name
	if s.IntN(2) == 0 {
		prefix, topic = "p", "["+topic[:1]+"]"+topic[1:]
	}
	conn, left, unsubscribing := s.conn, make(chan time.Duration, 1), (*time.Timer)(nil)
	err := conn.Send([]string{prefix + "subscribe", topic})
	for err == nil && op.Outcome != history.OK {
		var v client.Value
		v, err = conn.Receive()
		switch words := texts(v); {
		case errors.Is(err, os.ErrDeadlineExceeded):
			s.history.Report("hang", "a subscriber on n%d heard nothing for %s, at %s", s.node+1, replyPatience, s.history.Now())
		case err != nil:
		case v.HasCode("CLUSTERDOWN"):
			op.Cause, err = "CLUSTERDOWN", errors.New(v.Text)
		case len(words) == 3 && words[0] == prefix+"subscribe" && unsubscribing == nil:
			op.Subscribed = s.history.Now()
			unsubscribing = time.AfterFunc(op.Block, func() {
				left <- s.history.Now()
				_ = conn.Send([]string{prefix + "unsubscribe"}) // the read fails too
			})
			defer unsubscribing.Stop()
		case len(words) == 3+len(prefix) && words[0] == prefix+"message" && unsubscribing != nil:
			op.Jobs = append(op.Jobs, words[len(words)-1])
		case len(words) == 3 && words[0] == prefix+"unsubscribe" && len(left) > 0:
			op.Outcome, op.Left = history.OK, <-left
		default:
			s.history.Report("wrong reply", "a subscriber on n%d got %.300s, at %s", s.node+1, v, s.history.Now())
			err = errors.New("a wrong reply")
		}
	}
	op.End = s.history.Now()
	if s.history.Add(op); err != nil {
		s.close()
	}
	return err == nil
}
