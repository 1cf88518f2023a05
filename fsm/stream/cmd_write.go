package stream

import (
	"bytes"
	"math"

	"quorill/fsm/command"
)

const errIDTooSmall command.Error = "ERR The ID specified in XADD is equal or smaller than the target stream top item"

type trimStrategy uint8

const (
	noTrim trimStrategy = iota
	trimToLength
	trimToID
)

// trimOptions are shared by XADD and XTRIM. An exact trim is as cheap here as
// any, so ~ does no more than allow LIMIT.
type trimOptions struct {
	strategy    trimStrategy
	maxLength   int64
	minID       entryID
	approximate bool
	limit       int64
	hasLimit    bool
}

// parse reads the option that args start with, and returns how many it took:
// none if it is not about trimming.
func (o *trimOptions) parse(args [][]byte) (taken int, err error) {
	if len(args) < 2 {
		return 0, nil
	}
	if command.Is(args[0], "limit") {
		o.hasLimit = true
		if o.limit, err = command.Int(args[1]); err == nil && o.limit < 0 {
			err = command.Error("ERR The LIMIT argument must be >= 0.")
		}
		return 2, err
	}
	byLength := command.Is(args[0], "maxlen")
	if !byLength && !command.Is(args[0], "minid") {
		return 0, nil
	}
	if o.strategy != noTrim {
		return 0, command.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	taken = 2
	if mark := string(args[1]); len(args) > 2 && (mark == "~" || mark == "=") {
		taken, o.approximate = 3, mark == "~"
	}
	if !byLength {
		o.strategy = trimToID
		o.minID, err = parseID(args[taken-1], 0)
		return taken, err
	}
	o.strategy = trimToLength
	if o.maxLength, err = command.Int(args[taken-1]); err == nil && o.maxLength < 0 {
		err = command.Error("ERR The MAXLEN argument must be >= 0.")
	}
	return taken, err
}

func (o *trimOptions) check(needStrategy bool) error {
	switch {
	case o.limit != 0 && o.strategy == noTrim:
		return command.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case needStrategy && o.strategy == noTrim:
		return command.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case o.hasLimit && !o.approximate:
		return command.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	}
	return nil
}

func (o *trimOptions) apply(s *stream) (removed int64) {
	switch o.strategy {
	case noTrim:
	case trimToLength:
		removed = max(0, s.live.entries-o.maxLength)
	case trimToID:
		removed = s.live.entries - s.from(o.minID).entries
	}
	removed = atMost(o.limit, removed)
	s.trimOldest(removed)
	return removed
}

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
	id           requestedID
	fields       [][]byte
}

func parseAdd(args [][]byte) (r addRequest, err error) {
	for len(args) > 0 {
		taken, err := r.trim.parse(args)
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
			r.fields = args[1:]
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
		// Every ID that parseAdd passes is good for a new stream.
		if s, err = create(c, c.Args[1]); err != nil {
			return err
		}
	}
	id, err := r.id.resolve(s.lastGenerated, c.NowMillis())
	if err != nil {
		return err
	}
	s.add(id, r.fields)
	r.trim.apply(s)
	s.save()
	c.Signal(c.Args[1])
	id.write(c.Out)
	return nil
}

func xtrim(c *command.Call) error {
	var o trimOptions
	for args := c.Args[2:]; len(args) > 0; {
		taken, err := o.parse(args)
		if err != nil {
			return err
		} else if taken == 0 {
			return command.ErrSyntax
		}
		args = args[taken:]
	}
	if err := o.check(true); err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if s == nil {
		return zeroUnless(c, err)
	}
	c.Out.Int(o.apply(s))
	s.save()
	return nil
}

// zeroUnless answers 0 for something that is missing, unless err is the reason.
func zeroUnless(c *command.Call, err error) error {
	if err == nil {
		c.Out.Int(0)
	}
	return err
}

func xdel(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if s == nil {
		return zeroUnless(c, err)
	}
	ids, err := parseIDs(c.Args[2:])
	if err != nil {
		return err
	}
	before := s.live.entries
	for _, id := range ids {
		s.remove(id)
	}
	s.save()
	c.Out.Int(before - s.live.entries)
	return nil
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
