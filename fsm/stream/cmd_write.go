package stream

import (
	"bytes"
	"math"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

const errIDTooSmall command.Error = "ERR The ID specified in XADD is equal or smaller than the target stream top item"

// A requestedID is XADD's *, ms-* or explicit ID.
type requestedID struct {
	entryID
	autoMs, autoSeq bool
}

func parseRequestedID(arg []byte) (r requestedID, err error) {
	if string(arg) == "*" {
		return requestedID{autoMs: true, autoSeq: true}, nil
	}
	if ms, seq, _ := bytes.Cut(arg, []byte("-")); string(seq) == "*" {
		arg, r.autoSeq = ms, true
	}
	r.entryID, err = parseID(arg, 0)
	return r, err
}

// resolve returns the ID to use after last. With a clock that has stepped back,
// it goes on from last.
func (r requestedID) resolve(last entryID, nowMillis int64) (entryID, error) {
	id := r.entryID
	if r.autoMs {
		id.ms = max(uint64(max(0, nowMillis)), last.ms)
	}
	if r.autoSeq && id.ms == last.ms && (r.autoMs || last.seq < math.MaxUint64) {
		id = last.next()
	}
	switch {
	case last == maxID():
		return id, command.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	case !last.less(id):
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
			taken, r.onlyIfExists = 1, true
		}
		if taken == 0 {
			if r.id, err = parseRequestedID(args[0]); err != nil {
				return r, err
			}
			if r.fields = args[1:]; r.once.given() && !r.id.autoMs {
				return r, command.Error("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
			}
			break
		}
		args = args[taken:]
	}
	switch err := r.trim.check(false); {
	case err != nil:
		return r, err
	case len(r.fields) == 0 || len(r.fields)%2 != 0:
		return r, command.WrongArity("xadd")
	case r.id == requestedID{}:
		return r, command.Error("ERR The ID specified in XADD must be greater than 0-0")
	}
	return r, nil
}

func xadd(c *command.Call) error {
	r, err := parseAdd(c.Args[2:])
	if err == nil && (r.once.given() || r.trim.policy != unstated) {
		err = c.Needs(command.FirstRelease)
	}
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case s == nil && r.onlyIfExists:
		c.Out.Null()
		return nil
	case s == nil:
		// Nothing that parseAdd passes can fail on a new stream.
		if s, err = create(c, c.Args[1]); err != nil {
			return err
		}
	}
	var once *attempt
	if r.once.given() {
		once = s.producers().attempt(r.once, r.fields)
		if id, repeated := once.repeats(); repeated {
			id.write(c.Out)
			return nil
		}
	}
	if s.yieldsForRoom(r.fields) {
		return nil
	} else if err := s.awaitTurn(); err != nil {
		return err
	}
	id, err := r.id.resolve(s.lastGenerated, c.NowMillis())
	if err != nil {
		return err
	}
	if ok, err := r.trim.affordable(c, s, 1); !ok {
		return err
	}
	if err := s.makeRoom(sizeOf(r.fields)); err != nil {
		s.save()
		return err
	}
	if s.add(id, r.fields); once != nil {
		once.remember(c, id)
	}
	if r.trim.apply(c, s) > 0 {
		s.reconsider()
	}
	s.save()
	keyspace.Changed(c, c.Args[1])
	id.write(c.Out)
	return nil
}

// zeroUnless answers 0 for something that is missing, unless err is the reason.
func zeroUnless(c *command.Call, err error) error {
	if err == nil {
		c.Out.Int(0)
	}
	return err
}

type setIDRequest struct {
	last, maxDeleted entryID
	entriesAdded     int64 // -1 to leave it
}

func parseSetID(args [][]byte) (r setIDRequest, err error) {
	r.entriesAdded = -1
	r.last, err = parseID(args[0], 0)
	for args = args[1:]; err == nil && len(args) > 0; args = args[2:] {
		switch {
		case len(args) < 2:
			return r, command.ErrSyntax
		case command.Is(args[0], "entriesadded"):
			if r.entriesAdded, err = command.Int(args[1]); err == nil && r.entriesAdded < 0 {
				err = command.Error("ERR entries_added must be positive")
			}
		case command.Is(args[0], "maxdeletedid"):
			if r.maxDeleted, err = parseID(args[1], 0); err == nil && r.last.less(r.maxDeleted) {
				err = command.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return r, command.ErrSyntax
		}
	}
	return r, err
}

func xsetid(c *command.Call) error {
	r, err := parseSetID(c.Args[2:])
	if err != nil {
		return err
	}
	s, err := mustFind(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case r.last.less(s.maxDeleted):
		return command.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case r.last.less(s.top()):
		return command.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case r.entriesAdded >= 0 && r.entriesAdded < s.live.entries:
		return command.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	s.lastGenerated = r.last
	if r.entriesAdded >= 0 {
		s.entriesAdded = r.entriesAdded
	}
	if !r.maxDeleted.isZero() {
		s.maxDeleted = r.maxDeleted
	}
	s.save()
	c.Out.OK()
	return nil
}
