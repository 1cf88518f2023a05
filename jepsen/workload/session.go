package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

// replyTimeout is above the longest freeze of a node plus the time in which a
// node promises an outcome, with room for a busy machine.
const replyTimeout = 20 * time.Second

// A session is one client of one node. It connects again after a failure, and
// repeats only idempotent calls.
type session struct {
	*rand.Rand
	history      *history.History
	number, node int
	addrs        []string
	conn         *client.Conn
	// jobs and crashes are counted to give each job, and each life of a worker, a name of its own.
	jobs    int
	crashes int
	// others are the same client's sessions with other nodes, and resends decides which of them is used next.
	others  map[int]*session
	resends int
	// lastUsedAt is set only in the sessions of others.
	lastUsedAt time.Duration

	// seen is the highest ID that it has met on each key.
	seen map[string]history.ID
	// grouped holds the keys whose group is known to exist.
	grouped map[string]bool
}

func (s *session) connect(ctx context.Context) bool {
	if s.conn == nil {
		s.conn, _ = client.Dial(ctx, s.addrs[s.node], replyTimeout)
	}
	return s.conn != nil
}

func (s *session) close() {
	if s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}

func (s *session) consumer() string { return fmt.Sprint("c", s.number) }

func (s *session) job() string {
	s.jobs++
	return fmt.Sprint(s.consumer(), ".", s.jobs)
}

// call sends one pipeline on a key, records it, and reports whether all went well.
func (s *session) call(key history.Key, pipeline ...*history.Op) bool {
	if s.conn == nil {
		return false
	}
	err := s.send(key, pipeline...)
	return s.collect(key, err, pipeline...)
}

func (s *session) send(key history.Key, pipeline ...*history.Op) error {
	var commands [][]string
	var previous *history.Op
	start := s.history.Now()
	for _, op := range pipeline {
		op.Key = key
		op.Client = s.number
		op.Node = s.node
		op.Start = start
		op.Previous = previous
		commands = append(commands, encode(op)...)
		previous = op
	}
	return s.conn.Send(commands...)
}

// collect reads and records the replies to a pipeline, unless err says that sending it failed.
func (s *session) collect(key history.Key, err error, pipeline ...*history.Op) bool {
	allOK, closing := true, false
	for _, op := range pipeline {
		if err == nil {
			err = s.receive(op)
		}
		op.End = s.history.Now()
		if err != nil {
			op.Outcome = history.Unknown
			op.Cause = "no reply"
			op.Entries = nil
			op.Jobs = nil
		}
		allOK = allOK && op.Outcome == history.OK
		closing = closing || op.Outcome == history.Unknown || op.Cause == "CLUSTERDOWN"
		for _, e := range op.Entries {
			if e.ID.Compare(s.seen[key.Name]) > 0 {
				s.seen[key.Name] = e.ID
			}
		}
	}
	s.history.Add(pipeline...)
	if closing {
		s.close()
	}
	return allOK
}

// receive reads the replies to one call, and fills in its result. A reply that is wrong or never comes is an anomaly.
func (s *session) receive(op *history.Op) error {
	reply, err := s.conn.Receive()
	// Of several commands, the last gives the outcome. If one fails, so do those after it.
	for range len(encode(op)) - 1 {
		if err != nil || reply.Kind != client.Status && reply.Kind != client.Error {
			break
		}
		reply, err = s.conn.Receive()
	}
	op.End = s.history.Now()
	_, garbled := errors.AsType[*client.Garbled](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.history.Report("hang", "no reply in %s to %q on n%d, at %s", replyTimeout, encode(op), s.node+1, op.End)
	case garbled:
		s.history.Report("wrong reply", "%q on n%d: %v", encode(op), s.node+1, err)
	case err == nil && !decode(op, reply):
		s.history.Report("wrong reply", "%q on n%d, at %s, got %.300s", encode(op), s.node+1, op.End, reply)
		return errors.New("a wrong reply")
	}
	return err
}
