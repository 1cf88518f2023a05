package queue

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

// deadLetterRetryMillis is how often a dead letter that cannot be copied is tried again.
const deadLetterRetryMillis = 1000

// A deadLetter is an entry's own fields, and then those that say where it came from. These
// come last, so that they win in a client that puts fields in a map.
type deadLetter struct {
	fields                                [][]byte
	stream, group, id, deliveries, reason []byte
	// hasFailure is set if it also has the last consumer, and the last reason that a worker gave. The letters
	// of release 0.1.0 do not.
	hasFailure           bool
	consumer, lastReason []byte
}

type originField struct {
	name  string
	value *[]byte
}

const lastReasonField = "q-error"

func (l *deadLetter) origin() []originField {
	fields := []originField{
		{"q-stream", &l.stream}, {"q-group", &l.group}, {"q-id", &l.id},
		{"q-deliveries", &l.deliveries}, {"q-reason", &l.reason},
		{"q-consumer", &l.consumer}, {lastReasonField, &l.lastReason},
	}
	if !l.hasFailure {
		return fields[:len(fields)-2]
	}
	return fields
}

func (l *deadLetter) encode() (fields [][]byte) {
	fields = l.fields
	for _, f := range l.origin() {
		fields = append(fields, []byte(f.name), *f.value)
	}
	return fields
}

func parseDeadLetter(behaviour uint64, fields [][]byte) (l deadLetter, isOne bool) {
	l.hasFailure = behaviour >= command.SafeDelivery && string(fields[len(fields)-2]) == lastReasonField
	origin := l.origin()
	own := len(fields) - 2*len(origin)
	if own < 0 {
		return l, false
	}
	for i, f := range origin {
		*f.value = fields[own+2*i+1]
		if string(fields[own+2*i]) != f.name {
			return l, false
		}
	}
	l.fields = fields[:own]
	return l, true
}

// letterFor returns the dead letter for a pending entry, which may have been deleted.
func letterFor(g *stream.Group, d stream.Delivery) *deadLetter {
	l := &deadLetter{
		stream: g.Stream.Name, group: g.Name, id: stream.AppendID(nil, d.ID),
		deliveries: strconv.AppendInt(nil, d.TrueCount(), 10),
		hasFailure: g.Stream.Call.Behaviour >= command.SafeDelivery,
	}
	l.consumer, l.lastReason = groupPolicyOf(g).failures.describe(d.ID)
	e, live := g.Entry(d.ID)
	switch {
	case !live:
		l.reason = []byte("deleted")
		return l
	case d.Count == stream.FatalCount:
		l.reason = []byte("fatal")
	default:
		l.reason = []byte("max-deliveries")
	}
	l.fields = wire.NewReader(g.Stream.Entries.Body(e)).List(nil)
	return l
}

// deadLetters moves a group's failed entries to its dead-letter stream. An entry stays pending until
// its copy has been made.
type deadLetters struct {
	// waiting has the IDs of the entries that are yet to be copied.
	waiting paged.Map
	// problem says why the last attempt failed, and retryMillis is the time of the next.
	problem     string
	retryMillis int64
	// total counts the dead letters that were ever made.
	total int64
}

func (dl *deadLetters) clearProblem() {
	dl.problem = ""
	dl.retryMillis = 0
}

// send copies waiting entries to the stream under key, as far as room goes. The caller saves the group.
func (dl *deadLetters) send(g *stream.Group, key string, room int64) (work int64) {
	if dl.waiting.Len() == 0 || key == "" {
		return 0
	}
	to, err := deadLetterStream(g.Stream, []byte(key))
	if err == nil {
		work, err = dl.copyTo(to, g, room)
		to.Save()
	}
	dl.clearProblem()
	if err != nil {
		dl.problem = fmt.Sprintf("cannot copy to the dead-letter key '%s': %s", quoted([]byte(key)), explanation(err))
		dl.retryMillis = g.Stream.Call.NowMillis() + deadLetterRetryMillis
	}
	return work
}

func (dl *deadLetters) copyTo(to *stream.Stream, g *stream.Group, room int64) (work int64, err error) {
	c := g.Stream.Call
	workBefore := c.Work
	for dl.waiting.Len() > 0 && work+c.Work-workBefore < room {
		d, _ := g.Delivery(dl.waiting.Lowest())
		fields := letterFor(g, d).encode()
		work += moveWork + command.WorkOfBytes(wire.ListBytes(fields))
		if !failpoint.On(failpoint.NoDeadLetter) || dl.total%7 != 0 {
			if err := push(to, fields, paged.SizeOf(fields)); err != nil {
				return work, err
			}
		}
		g.Finish(d)
		dl.total++
	}
	return work, nil
}

// deadLetterStream returns the stream under key, made if need be, or says why source cannot use it.
func deadLetterStream(source *stream.Stream, key []byte) (*stream.Stream, error) {
	c := source.Call
	switch {
	case bytes.Equal(source.Name, key):
		return nil, errors.New("it is the stream itself")
	case c.Host.DiskShort():
		return nil, errors.New("a node's disk is nearly full")
	}
	c.Host.Expire(c, key)
	to, err := stream.FindOrCreate(layer{}, c, key)
	if err != nil {
		return nil, errors.New("it is not a stream")
	}
	return to, nil
}
