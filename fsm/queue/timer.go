package queue

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

const (
	// streamPart is the keyspace.Timer.Part of a stream's policy. That of a group's is its number.
	streamPart = 0
	// timerWork is the work of finding and saving what a timer concerns.
	timerWork = 16
)

// A timer is a policy's handle on its one keyspace.Timer. The policy stores dueMillis, which is what
// it needs to find the timer's record again.
type timer struct {
	stream *stream.Stream
	part   uint64
	// groupName is nil for the timer of a stream's policy.
	groupName []byte
	// dueMillis is zero while the timer is not set.
	dueMillis int64
}

func (t *timer) inKeyspace() keyspace.Timer {
	return keyspace.Timer{
		Value: keyspace.Value{Type: keyspace.Stream, Prefix: t.stream.Prefix}, Part: t.part, Note: t.groupName,
	}
}

// set moves the timer to dueMillis, or stops it if that is stream.Never.
func (t *timer) set(dueMillis int64) {
	c := t.stream.Call
	if dueMillis == stream.Never {
		dueMillis = 0
	} else {
		dueMillis = max(dueMillis, c.NowMillis(), 1)
	}
	if dueMillis != t.dueMillis {
		keyspace.Of(c).MoveTimer(t.inKeyspace(), t.dueMillis, dueMillis)
		t.dueMillis = dueMillis
	}
}

// setBy is set, unless the timer will fire sooner anyway. Letting it fire too early is cheaper than
// moving it at every command.
func (t *timer) setBy(dueMillis int64) {
	if t.dueMillis == 0 || max(dueMillis, t.stream.Call.NowMillis()) < t.dueMillis {
		t.set(dueMillis)
	}
}

// forget is for a timer whose record is gone, because a sweep has fired or skipped it.
func (t *timer) forget() { t.dueMillis = 0 }

// cancel is for a stream that is being deleted, and so will not be saved.
func (t *timer) cancel() { keyspace.CancelTimer(t.stream.Tx, t.inKeyspace(), t.dueMillis) }

// onTimer is the keyspace.TypeOps.OnTimer of streams.
func onTimer(c *command.Call, t keyspace.Timer, room int64) (work int64) {
	if t.Part == keyspace.WholeValue {
		return stream.OnTimer(c, t, room)
	}
	record := c.Tx.Get(nameKey(t.Value.Prefix))
	if record == nil {
		return 0
	}
	name := wire.NewReader(record).Bytes()
	c.Host.Expire(c, name)
	if !bytes.Equal(keyspace.Of(c).Lookup(name).Prefix, t.Value.Prefix) {
		return 0 // the key has been deleted, or holds something else by now
	}
	s, _ := find(c, name)
	workBefore := c.Work
	if t.Part == streamPart {
		work = policyOf(s).runDue(room)
	} else if g := s.Group(t.Note); g != nil && g.Number == t.Part {
		work = groupPolicyOf(g).runDue(room)
	}
	// The sweep adds the result to c.Work, so what went there directly moves into the result.
	work += timerWork + c.Work - workBefore
	c.Work = workBefore
	return work
}

// cancelTimers is for a stream that is deleted. If it has very many groups, some timers are left to
// fire and find nothing.
func cancelTimers(s *stream.Stream) {
	if s.Policy == nil {
		return
	}
	policyOf(s).timer.cancel()
	visited := 0
	for g := range s.Groups() {
		if visited == command.SmallWork {
			return
		}
		visited++
		if p := groupPolicyOf(g); p != nil {
			p.timer.cancel()
		}
	}
}
