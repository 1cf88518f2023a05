package stream

import (
	"bytes"
	"math"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
)

const errIDTooSmall command.Error = "ERR The ID specified in XADD is equal or smaller than the target stream top item"

// A requestedID is XADD's *, ms-* or explicit ID.
type requestedID struct {
	paged.ID
	autoMs, autoSeq bool
}

func parseRequestedID(arg []byte) (r requestedID, err error) {
	if string(arg) == "*" {
		return requestedID{autoMs: true, autoSeq: true}, nil
	}
	if ms, seq, _ := bytes.Cut(arg, []byte("-")); string(seq) == "*" {
		arg = ms
		r.autoSeq = true
	}
	r.ID, err = ParseID(arg, 0)
	return r, err
}

// resolve returns the ID to use after last. With a clock that has stepped back,
// it goes on from last.
func (r requestedID) resolve(last paged.ID, nowMillis int64) (paged.ID, error) {
	id := r.ID
	if r.autoMs {
		id.Major = max(uint64(max(0, nowMillis)), last.Major)
	}
	if r.autoSeq && id.Major == last.Major && (r.autoMs || last.Minor < math.MaxUint64) {
		id = last.Next()
	}
	switch {
	case last == paged.MaxID():
		return id, command.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	case !last.Less(id):
		return id, errIDTooSmall
	}
	return id, nil
}

type addRequest struct {
	trim         trimOptions
	onlyIfExists bool
	once         idempotence
	id           requestedID
	fields       [][]byte
}

func parseAdd(args [][]byte) (r addRequest, err error) {
	for len(args) > 0 {
		taken, err := r.trim.parse(args)
		if taken == 0 && err == nil {
			taken, err = r.once.parse(args)
		}
		if err != nil {
			return r, err
		}
		if taken == 0 && command.Is(args[0], "nomkstream") {
			taken = 1
			r.onlyIfExists = true
		}
		if taken == 0 {
			r.id, err = parseRequestedID(args[0])
			if err != nil {
				return r, err
			}
			r.fields = args[1:]
			if r.once.given() && !r.id.autoMs {
				return r, command.Error("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
			}
			break
		}
		args = args[taken:]
	}
	r.trim.followsAdd = true
	err = r.trim.check(false)
	switch {
	case err != nil:
		return r, err
	case len(r.fields) == 0 || len(r.fields)%2 != 0:
		return r, command.WrongArity("xadd")
	case r.id == requestedID{}:
		return r, command.Error("ERR The ID specified in XADD must be greater than 0-0")
	}
	return r, nil
}

func xadd(l Layer, c *command.Call) error {
	r, err := parseAdd(c.Args[2:])
	if err == nil && (r.once.given() || r.trim.refs != unstated) {
		err = c.Needs(command.FirstRelease)
	}
	if err != nil {
		return err
	}
	s, err := Find(l, c, c.Args[1])
	switch {
	case err != nil:
		return err
	case s == nil && r.onlyIfExists:
		c.Out.Null()
		return nil
	case s == nil:
		// Nothing that parseAdd passes can fail on a new stream.
		s, err = create(l, c, c.Args[1])
		if err != nil {
			return err
		}
	}
	var once *Attempt
	if r.once.given() {
		once = loadProducers(s.Tx, s.Prefix).attempt(r.once, r.fields)
		id, repeated := once.Repeats()
		if repeated {
			writeID(c.Out, id)
			return nil
		}
	}
	if s.Policy != nil {
		if ok, err := s.Policy.AdmitAppend(paged.SizeOf(r.fields)); !ok {
			return err
		}
	}
	id, err := r.id.resolve(s.Entries.Last(), c.NowMillis())
	if err != nil {
		return err
	}
	if ok, err := r.trim.affordable(c, s, 1); !ok {
		return err
	}
	if s.Policy != nil {
		if err := s.Policy.MakeRoom(paged.SizeOf(r.fields)); err != nil {
			s.Save()
			return err
		}
	}
	s.Add(id, r.fields)
	if once != nil {
		once.Remember(c, id)
	}
	trimmed := r.trim.apply(c, s)
	if trimmed > 0 && s.Policy != nil {
		s.Policy.EntriesRemoved()
	}
	s.Save()
	keyspace.Changed(c, c.Args[1])
	c.IfSending(1, func() { writeID(c.Out, id) })
	return nil
}

// zeroUnless returns err if there is one, and otherwise answers 0, as for a key that does not exist.
func zeroUnless(c *command.Call, err error) error {
	if err == nil {
		c.Out.Int(0)
	}
	return err
}

type setIDRequest struct {
	last, maxDeleted paged.ID
	entriesAdded     int64 // -1 to leave it
}

func parseSetID(args [][]byte) (r setIDRequest, err error) {
	r.entriesAdded = -1
	r.last, err = ParseID(args[0], 0)
	for args = args[1:]; err == nil && len(args) > 0; args = args[2:] {
		switch {
		case len(args) < 2:
			return r, command.ErrSyntax
		case command.Is(args[0], "entriesadded"):
			r.entriesAdded, err = command.Int(args[1])
			if err == nil && r.entriesAdded < 0 {
				err = command.Error("ERR entries_added must be positive")
			}
		case command.Is(args[0], "maxdeletedid"):
			r.maxDeleted, err = ParseID(args[1], 0)
			if err == nil && r.last.Less(r.maxDeleted) {
				err = command.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return r, command.ErrSyntax
		}
	}
	return r, err
}

func xsetid(l Layer, c *command.Call) error {
	r, err := parseSetID(c.Args[2:])
	if err != nil {
		return err
	}
	s, err := MustFind(l, c, c.Args[1])
	switch {
	case err != nil:
		return err
	case r.last.Less(s.maxDeleted):
		return command.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case r.last.Less(s.newestID()):
		return command.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case r.entriesAdded >= 0 && r.entriesAdded < s.Entries.Len():
		return command.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	s.Entries.SetLast(r.last)
	if r.entriesAdded >= 0 {
		s.entriesAdded = r.entriesAdded
	}
	if !r.maxDeleted.IsZero() {
		s.maxDeleted = r.maxDeleted
	}
	s.Save()
	c.Out.OK()
	return nil
}
