package stream

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	// ownChore is the stream's own part in keyspace.MoveChore. A group's is its number.
	ownChore = 0
	// choreWork is what it costs to find and to save what a chore concerns.
	choreWork = 16
	// moveWork is the cost of copying or moving an entry, beside that of its bytes.
	moveWork = 8
	// quotedBytes of a name are repeated in an explanation that is stored.
	quotedBytes = 256
)

// A service is the part of a stream that Redis has no use for.
type service struct {
	alarmMillis int64
	retention
	delays
	// given maps the last ID of each range that a group has read to its first.
	given idSet
}

func (s *stream) newService() *service {
	sv := new(service)
	sv.loose, sv.delayed = newIDSet(s.tx, s.prefix.With('l'), 0), newIDSet(s.tx, s.prefix.With('d'), 0)
	sv.given = newIDSet(s.tx, s.prefix.With('r'), idBytes)
	return sv
}

func (sv *service) appendTo(b []byte) []byte {
	b = sv.delays.appendTo(sv.retention.appendTo(wire.AppendInt(b, sv.alarmMillis)))
	if sv.given.count > 0 {
		b = sv.given.appendTo(b)
	}
	return b
}

func (sv *service) read(r *wire.Reader) {
	sv.alarmMillis = r.Int()
	sv.retention.read(r)
	sv.delays.read(r)
	if r.More() {
		sv.given.read(r)
	}
}

func nameKey(prefix store.Key) store.Key { return prefix.With('n') }

// A timer knows a value only by its number, but a chore has to name the key.
func (s *stream) storeName() { s.tx.Set(nameKey(s.prefix), wire.AppendBytes(nil, s.name)) }

// serve gives the stream a service if it has none. The caller saves it.
func (s *stream) serve() *service {
	if s.service == nil {
		s.service = s.newService()
		s.storeName()
	}
	return s.service
}

func renamed(c *command.Call, name []byte) {
	s, _ := find(c, name)
	if s.service == nil {
		return
	}
	s.storeName()
	for _, g := range s.groupSet() {
		if g.policy != nil && g.policy.consumerTTLMillis > 0 {
			g.policy.filedTo = 0 // those who were blocked will leave under the old name
			g.save()
		}
	}
}

// moveAlarm replaces an alarm, of which zero means none, with one at dueMillis or never.
func (s *stream) moveAlarm(alarmMillis *int64, dueMillis int64, part uint64, note []byte) {
	if dueMillis == never {
		dueMillis = 0
	} else {
		dueMillis = max(dueMillis, s.call.NowMillis(), 1)
	}
	keyspace.Of(s.call).MoveChore(keyspace.Value{Type: keyspace.Stream, Prefix: s.prefix}, part, note, *alarmMillis, dueMillis)
	*alarmMillis = dueMillis
}

func (s *stream) setAlarm(dueMillis int64) {
	s.moveAlarm(&s.service.alarmMillis, dueMillis, ownChore, nil)
}

// tendBy has the stream tended at dueMillis, unless it will be sooner.
func (s *stream) tendBy(dueMillis int64) {
	if alarm := s.service.alarmMillis; alarm == 0 || max(dueMillis, s.call.NowMillis()) < alarm {
		s.setAlarm(dueMillis)
	}
}

// doChore is a stream's keyspace.Behaviour.Chore. The note is a group's name.
func doChore(c *command.Call, v keyspace.Value, part uint64, note []byte, room int64) (work int64) {
	record := c.Tx.Get(nameKey(v.Prefix))
	if record == nil {
		return 0
	}
	name := wire.NewReader(record).Bytes()
	if c.Host.Expire(c, name); !bytes.Equal(keyspace.Of(c).Lookup(name).Prefix, v.Prefix) {
		return 0
	}
	s, _ := find(c, name)
	before := c.Work
	if part == ownChore {
		work = s.tend(room)
	} else if g := s.group(note); g != nil && g.number == part {
		work = g.tend(room)
	}
	work, c.Work = choreWork+work+c.Work-before, before // the sweep adds it
	return work
}

// cancelChores is for a stream that is deleted. Those of very many groups are left to
// fire, and find nothing.
func (s *stream) cancelChores() {
	v, left := keyspace.Value{Type: keyspace.Stream, Prefix: s.prefix}, command.SmallWork
	keyspace.CancelChore(s.tx, v, ownChore, s.service.alarmMillis)
	for g := range s.allGroups() {
		if left--; left < 0 {
			return
		} else if g.policy != nil {
			keyspace.CancelChore(s.tx, v, g.number, g.policy.alarmMillis)
		}
	}
}

func (s *stream) tend(room int64) (work int64) {
	s.service.alarmMillis = 0
	work = s.appendDue(room)
	dueMillis := s.service.nextDueMillis()
	if s.service.retains() {
		spent := s.shed(tally{}, room)
		if work += spent; spent >= room {
			dueMillis = s.call.NowMillis()
		}
		dueMillis = min(dueMillis, s.agingMillis())
	}
	s.setAlarm(dueMillis)
	s.save()
	return work
}

// findOrCreate returns the stream under the named key, which the caller saves.
func findOrCreate(c *command.Call, name []byte) (*stream, error) {
	s, err := find(c, name)
	if s == nil && err == nil {
		return create(c, name)
	}
	return s, err
}

// push is XADD with an ID of *. The caller saves the stream, even after an error.
func (s *stream) push(fields [][]byte) error { return s.pushAs(fields, sizeOf(fields)) }

// pushAs is push for an entry that needs so much room.
func (s *stream) pushAs(fields [][]byte, size tally) error {
	id, err := requestedID{autoMs: true, autoSeq: true}.resolve(s.lastGenerated, s.call.NowMillis())
	if err == nil {
		err = s.makeRoom(size)
	}
	if err == nil {
		s.add(id, fields)
		keyspace.Changed(s.call, s.name)
	}
	return err
}

func quoted(name []byte) []byte { return command.Quote(name, quotedBytes) }

// explanation returns an error reply's text without its code.
func explanation(err error) string {
	return string(bytes.TrimPrefix([]byte(err.Error()), []byte("ERR ")))
}
