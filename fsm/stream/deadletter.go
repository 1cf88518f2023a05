package stream

import (
	"errors"
	"fmt"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

// burialRetryMillis is how often a dead letter that cannot be copied is tried again.
const burialRetryMillis = 1000

// A deadLetter is an entry's own fields, and then five that say where it came from. These
// come last, so that they win in a client that puts fields in a map.
type deadLetter struct {
	fields                                [][]byte
	stream, group, id, deliveries, reason []byte
}

type originField struct {
	name  string
	value *[]byte
}

func (l *deadLetter) origin() []originField {
	return []originField{{"q-stream", &l.stream}, {"q-group", &l.group}, {"q-id", &l.id}, {"q-deliveries", &l.deliveries}, {"q-reason", &l.reason}}
}

func (l *deadLetter) encode() (fields [][]byte) {
	fields = l.fields
	for _, f := range l.origin() {
		fields = append(fields, []byte(f.name), *f.value)
	}
	return fields
}

func parseDeadLetter(fields [][]byte) (l deadLetter, isOne bool) {
	origin := l.origin()
	own := len(fields) - 2*len(origin)
	if own < 0 {
		return l, false
	}
	for i, f := range origin {
		if *f.value = fields[own+2*i+1]; string(fields[own+2*i]) != f.name {
			return l, false
		}
	}
	l.fields = fields[:own]
	return l, true
}

func (g *group) letterFor(d delivery) *deadLetter {
	l := &deadLetter{stream: g.stream.name, group: g.name, id: d.id.appendText(nil), deliveries: strconv.AppendInt(nil, d.deliveries(), 10)}
	e, live := g.entry(d.id)
	switch {
	case !live:
		l.reason = []byte("deleted")
		return l
	case d.count == fatalCount:
		l.reason = []byte("fatal")
	default:
		l.reason = []byte("max-deliveries")
	}
	l.fields = wire.NewReader(g.stream.body(e)).List(nil)
	return l
}

func (g *group) deadLetterStream() (*stream, error) {
	c, key := g.stream.call, []byte(g.policy.deadLetterKey)
	switch {
	case string(g.stream.name) == g.policy.deadLetterKey:
		return nil, errors.New("it is the stream itself")
	case c.Host.DiskShort():
		return nil, errors.New("a node's disk is nearly full")
	}
	c.Host.Expire(c, key)
	to, err := findOrCreate(c, key)
	if err != nil {
		err = errors.New("it is not a stream")
	}
	return to, err
}

// bury turns doomed entries into dead letters. The caller saves the group.
func (g *group) bury(room int64) (work int64) {
	p := g.policy
	if p == nil || p.doomed.count == 0 || p.deadLetterKey == "" {
		return 0
	}
	to, err := g.deadLetterStream()
	for c, before := g.stream.call, g.stream.call.Work; err == nil && p.doomed.count > 0 && work+c.Work-before < room; {
		d, _ := g.delivery(p.doomed.lowest)
		fields := g.letterFor(d).encode()
		work += moveWork + command.WorkOfBytes(wire.ListBytes(fields))
		if !failpoint.On(failpoint.NoDeadLetter) || p.deadLetters%7 != 0 {
			err = to.push(fields)
		}
		if err == nil {
			g.release(d)
			p.deadLetters++
		}
	}
	if to != nil {
		to.save()
	}
	if p.holdUp, p.retryMillis = "", 0; err != nil {
		p.holdUp = fmt.Sprintf("cannot copy to the dead-letter key '%s': %s", quoted([]byte(p.deadLetterKey)), explanation(err))
		p.retryMillis = g.stream.call.NowMillis() + burialRetryMillis
	}
	return work
}

// buryNow makes the dead letters that a command has caused. A sweep does any that are left.
func (g *group) buryNow() {
	c := g.stream.call
	work := g.bury(max(1, min(c.WorkRoom, command.LogEntryWork)))
	c.Work += work
}

// deadLetterKeys is Q.POLICY's command.Keys.More.
func deadLetterKeys(args [][]byte) [][]byte {
	var r rules
	if r.parse(args[3:]) != nil || r.deadLetterKey == "" {
		return nil
	}
	return [][]byte{[]byte(r.deadLetterKey)}
}
