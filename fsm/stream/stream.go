package stream

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// smallStreamEntries is how many entries a stream can have seen and still have
// so few deleted records that scanning it is cheap.
const smallStreamEntries = 2048

// A tally counts entries and their logical bytes.
type tally struct{ entries, bytes int64 }

func (t tally) plus(o tally) tally { return tally{t.entries + o.entries, t.bytes + o.bytes} }

func (t tally) minus(o tally) tally { return tally{t.entries - o.entries, t.bytes - o.bytes} }

func (t tally) appendTo(b []byte) []byte {
	return wire.AppendInt(wire.AppendInt(b, t.entries), t.bytes)
}

func readTally(r *wire.Reader) tally { return tally{r.Int(), r.Int()} }

// A stream is one key's value, for the length of one command. Changes to its
// fields last only if save is called.
type stream struct {
	tx     *store.Tx
	prefix store.Key
	// call is the command that found the stream, if it may be changed.
	call   *command.Call
	db     int
	name   []byte
	ownKey store.Key
	record []byte

	// first is the lowest live entry, or zero. Lower ones may remain in its page,
	// so that trimming one entry rewrites nothing.
	first entryID
	// lastGenerated, maxDeleted and entriesAdded are what XSETID can set.
	lastGenerated, maxDeleted entryID
	entriesAdded              int64

	live     tally
	appended tally // ever
	nextPage uint64
	// hasLarge is set once any entry has been stored outside its page.
	hasLarge bool
	entries  pages
	holes    holes

	groups    int64
	nextGroup uint64

	// service is nil until a Q command is used, or a group that has read is moved or destroyed.
	service *service

	recent *entryPage
}

func newStream(tx *store.Tx, prefix store.Key) *stream {
	return &stream{
		tx: tx, prefix: prefix, ownKey: prefix.With('m'),
		entries: pages{tx: tx, prefix: prefix.With('e')},
		holes:   holes{tx: tx, streamPrefix: prefix},
	}
}

func loadStream(tx *store.Tx, v keyspace.Value) *stream {
	s := newStream(tx, v.Prefix)
	s.record = tx.Get(s.ownKey)
	r := wire.NewReader(s.record)
	s.first, s.lastGenerated, s.maxDeleted, s.entriesAdded = readID(r), readID(r), readID(r), r.Int()
	s.live, s.appended, s.nextPage, s.hasLarge = readTally(r), readTally(r), r.Uint(), r.Bool()
	s.entries.ceiling, s.holes.from, s.holes.to = readID(r), r.Uint(), r.Uint()
	if s.groups, s.nextGroup = r.Int(), r.Uint(); r.More() {
		s.service = s.newService()
		s.service.read(r)
	}
	store.Check(r.Err())
	return s
}

func (s *stream) save() {
	b := s.first.appendVarints(s.record[:0])
	b = wire.AppendInt(s.maxDeleted.appendVarints(s.lastGenerated.appendVarints(b)), s.entriesAdded)
	b = wire.AppendBool(wire.AppendUint(s.appended.appendTo(s.live.appendTo(b)), s.nextPage), s.hasLarge)
	b = wire.AppendUint(wire.AppendUint(s.entries.ceiling.appendVarints(b), s.holes.from), s.holes.to)
	if s.record = wire.AppendUint(wire.AppendInt(b, s.groups), s.nextGroup); s.service != nil {
		s.record = s.service.appendTo(s.record)
	}
	s.tx.Set(s.ownKey, s.record)
}

// find returns the stream under the named key, or nil if there is no such key.
func find(c *command.Call, name []byte) (*stream, error) {
	if memo := c.Tx.Memo; memo != nil && memo.Is(c.DB, name) {
		s := memo.(*stream)
		s.call = c
		return s, nil
	}
	v, err := keyspace.Find(c, name, keyspace.Stream)
	if v.Type == keyspace.None {
		return nil, err
	}
	s := loadStream(c.Tx, v)
	s.call, s.db, s.name, c.Tx.Memo = c, c.DB, name, s
	return s, nil
}

// Is lets a pipeline on one stream decode it once. The memo stays true because a command
// saves what it changes, and does not find a stream again while it holds it.
func (s *stream) Is(db int, name []byte) bool { return s.db == db && bytes.Equal(s.name, name) }

// mustFind is find for commands that need the key.
func mustFind(c *command.Call, name []byte) (*stream, error) {
	s, err := find(c, name)
	if s == nil && err == nil {
		err = command.ErrNoSuchKey
	}
	return s, err
}

// create makes an empty stream under a key that does not exist.
func create(c *command.Call, name []byte) (*stream, error) {
	if err := command.CheckName("key", name); err != nil {
		return nil, err
	}
	s := newStream(c.Tx, keyspace.Of(c).Create(name, keyspace.Stream).Prefix)
	s.call, s.db, s.name = c, c.DB, name
	keyspace.Touch(c, name)
	return s, nil
}

// clear removes the stream's records under prefix.
func (s *stream) clear(prefix store.Key) {
	if s.appended.entries <= smallStreamEntries && (s.service == nil || s.service.lastSerial == 0) {
		s.tx.Clear(prefix, prefix.End())
	} else {
		s.tx.DeleteRange(prefix, prefix.End())
	}
}

// Behaviour returns what the commands on keys need from streams.
func Behaviour() keyspace.Behaviour {
	return keyspace.Behaviour{
		Drop: func(tx *store.Tx, v keyspace.Value) {
			s := loadStream(tx, v)
			if s.service != nil {
				s.cancelChores()
			}
			s.clear(v.Prefix)
		},
		Horizon: func(tx *store.Tx, v keyspace.Value) command.Horizon { return loadStream(tx, v).horizon() },
		Tend:    forgetOldIDs, Chore: doChore, Renamed: renamed,
		LogicalBytes: func(tx *store.Tx, v keyspace.Value) int64 {
			s := loadStream(tx, v)
			size := s.live.bytes + s.serviceOrNone().delayedBytes
			for g := range s.allGroups() {
				size += int64(len(g.name)) + g.pending.count*pendingBytes + g.copiedBytes
			}
			return size
		},
	}
}
