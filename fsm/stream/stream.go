package stream

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// smallStreamEntries is how many entries a stream can have had and still have so few deleted
// records that scanning it is cheap.
const smallStreamEntries = 2048

// A Stream is one key's value, for at most the length of one Tx. Changes to it last only if Save is
// called. Its record is:
//
//	bounds of Entries | maxDeleted | entriesAdded | counters of Entries | GroupCount | lastGroup | [Policy]
type Stream struct {
	Tx     *store.Tx
	Prefix store.Key
	// Call is the running command, and Name the key that it used. Both are nil in a stream from
	// Load, which must not be changed.
	Call *command.Call
	Name []byte

	// Entries has the stream's entries. Its Last is what Redis calls the last generated ID.
	Entries    paged.Sequence
	GroupCount int64
	// Policy is nil for none.
	Policy Policy

	layer Layer
	db    int
	// record is reused by each Save.
	recordKey store.Key
	record    []byte

	// maxDeleted and entriesAdded are Redis's counters, which XSETID can set.
	maxDeleted   paged.ID
	entriesAdded int64
	// lastGroup is the number that the newest group was given.
	lastGroup uint64

	// deleted has the IDs that were given to Delete, until SaveRemoval.
	deleted []paged.ID
	// keptGroup is nil, or a group that an earlier command has left just as it is stored. See Group.Keep.
	keptGroup *Group
}

func newStream(l Layer, tx *store.Tx, prefix store.Key) *Stream {
	return &Stream{Tx: tx, Prefix: prefix, layer: l, recordKey: prefix.With('m'), Entries: paged.NewSequence(tx, prefix)}
}

// Load returns a value that is a stream, for reading.
func Load(l Layer, tx *store.Tx, v keyspace.Value) *Stream {
	s := newStream(l, tx, v.Prefix)
	s.record = tx.Get(s.recordKey)
	r := wire.NewReader(s.record)
	s.Entries.ReadBounds(r)
	s.maxDeleted = paged.ReadID(r)
	s.entriesAdded = r.Int()
	s.Entries.ReadCounters(r)
	s.GroupCount = r.Int()
	s.lastGroup = r.Uint()
	store.Check(r.Err())
	if r.More() {
		s.Policy = l.DecodePolicy(s, r.Rest())
	}
	return s
}

// Save writes the stream's record.
func (s *Stream) Save() {
	b := s.Entries.AppendBounds(s.record[:0])
	b = s.maxDeleted.AppendVarints(b)
	b = wire.AppendInt(b, s.entriesAdded)
	b = s.Entries.AppendCounters(b)
	b = wire.AppendInt(b, s.GroupCount)
	b = wire.AppendUint(b, s.lastGroup)
	if s.Policy != nil {
		b = s.Policy.AppendTo(b)
	}
	s.record = b
	s.Tx.Set(s.recordKey, b)
}

// Find returns the stream under the named key, or nil if there is no such key.
func Find(l Layer, c *command.Call, name []byte) (*Stream, error) {
	if s, found := store.Recall[*Stream](&c.Tx.Memos, c.DB, name); found {
		s.Call = c
		return s, nil
	}
	v, err := keyspace.Find(c, name, keyspace.Stream)
	if v.Type == keyspace.None {
		return nil, err
	}
	s := Load(l, c.Tx, v)
	s.bind(c, name)
	c.Tx.Memos.Add(s)
	return s, nil
}

func (s *Stream) bind(c *command.Call, name []byte) {
	s.Call = c
	s.db = c.DB
	s.Name = name
}

// Is implements store.Memo.
func (s *Stream) Is(db int, name []byte) bool { return s.db == db && bytes.Equal(s.Name, name) }

// MustFind is Find for commands that fail without the key.
func MustFind(l Layer, c *command.Call, name []byte) (*Stream, error) {
	s, err := Find(l, c, name)
	if s == nil && err == nil {
		err = command.ErrNoSuchKey
	}
	return s, err
}

// FindOrCreate is Find that makes an empty stream if there is no such key. The caller saves it.
func FindOrCreate(l Layer, c *command.Call, name []byte) (*Stream, error) {
	s, err := Find(l, c, name)
	if s == nil && err == nil {
		return create(l, c, name)
	}
	return s, err
}

// create makes an empty stream under a key that does not exist. The caller saves it.
func create(l Layer, c *command.Call, name []byte) (*Stream, error) {
	if err := command.CheckName("key", name); err != nil {
		return nil, err
	}
	v := keyspace.Of(c).Create(name, keyspace.Stream)
	s := newStream(l, c.Tx, v.Prefix)
	s.bind(c, name)
	keyspace.Touch(c, name)
	return s, nil
}

// NextID returns the ID that XADD would choose for *.
func (s *Stream) NextID() (paged.ID, error) {
	return requestedID{autoMs: true, autoSeq: true}.resolve(s.Entries.Last(), s.Call.NowMillis())
}

// Add appends an entry whose id is above all others. It does not ask the Policy for room.
func (s *Stream) Add(id paged.ID, fields [][]byte) {
	s.entriesAdded++
	isNow := id.Major == uint64(s.Call.NowMillis()) && s.Call.Behaviour >= command.SafeDelivery
	s.Entries.Append(id, fields, isNow, func() {
		if s.Policy != nil {
			s.Policy.EntryAdded(id)
		}
	})
	if s.Policy != nil {
		s.Policy.EntryStored(fields)
	}
}

// Delete removes live entries, given in order, as XDEL does. Unlike a trim, that counts for
// max-deleted-entry-id. It returns the number of pages that were rewritten.
func (s *Stream) Delete(ids []paged.ID) (pagesCut int) {
	if len(ids) > 0 {
		s.maxDeleted = paged.Higher(s.maxDeleted, ids[len(ids)-1])
	}
	s.deleted = ids
	return s.Entries.RemoveEach(ids)
}

// SaveRemoval is Save for a command that has removed so many entries.
func (s *Stream) SaveRemoval(removed int64) {
	if removed > 0 {
		if s.Policy != nil {
			s.Policy.EntriesRemoved()
			s.Policy.RemovalEnded(s.deleted)
		}
		keyspace.Touch(s.Call, s.Name)
	}
	s.deleted = nil
	s.Save()
}

// newestID returns the highest live entry's ID, or zero.
func (s *Stream) newestID() paged.ID {
	e, _ := s.Entries.Newest()
	return e.ID
}

// DeletePrefix removes some of the stream's records. It avoids a range delete, which slows all reads
// for a while, if the stream is small enough to scan.
func (s *Stream) DeletePrefix(prefix store.Key) {
	if s.Entries.Appended() > smallStreamEntries || s.Policy != nil && s.Policy.MayHaveManyRecords() {
		s.Tx.DeleteRange(prefix, prefix.End())
	} else {
		s.Tx.Clear(prefix, prefix.End())
	}
}

// LogicalBytes returns the size of the entries and the groups, for MEMORY USAGE.
func (s *Stream) LogicalBytes() int64 {
	sizeBytes := s.Entries.Size().Bytes
	for g := range s.Groups() {
		sizeBytes += int64(len(g.Name)) + g.Pending.Len()*(paged.IDBytes+deliveryBytes) + g.copies.totalBytes
		sizeBytes += g.heldCount() * 2 * paged.IDBytes
	}
	return sizeBytes
}

// Horizon returns how many entries the stream has ever had.
func (s *Stream) Horizon() command.Horizon {
	return command.Horizon{Value: string(s.Prefix), Added: s.Entries.Appended()}
}
