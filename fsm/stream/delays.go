package stream

import (
	"bytes"
	"cmp"
	"fmt"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// As seconds these are the years 2001 and 5138, and as milliseconds 1970 and 1973. Smaller
// times, such as 0, are taken to mean "at once".
const minUnixSeconds, maxUnixSeconds = 1_000_000_000, 100_000_000_000

// delays are the entries from Q.ADD that have no ID yet. Each goes by a ticket: the
// time when it is due, and a serial number.
type delays struct {
	delayed      idSet
	delayedBytes int64
	lastSerial   uint64
	// holdUp says why the first of them, though due, has not been appended.
	holdUp string
	// backlog is set from a hold-up until all that are due have been appended.
	backlog bool
}

func (d *delays) appendTo(b []byte) []byte {
	b = wire.AppendUint(wire.AppendInt(d.delayed.appendTo(b), d.delayedBytes), d.lastSerial)
	return wire.AppendBool(wire.AppendBytes(b, d.holdUp), d.backlog)
}

func (d *delays) read(r *wire.Reader) {
	d.delayed.read(r)
	d.delayedBytes, d.lastSerial, d.holdUp, d.backlog = r.Int(), r.Uint(), string(r.Bytes()), r.Bool()
}

func (d *delays) nextDueMillis() int64 {
	if d.delayed.count == 0 || d.holdUp != "" {
		return never
	}
	return int64(d.delayed.lowest.ms)
}

func (s *stream) delayedKey(ticket entryID) store.Key {
	return s.prefix.With('D').WithNumbers(ticket.ms, ticket.seq)
}

// token does not look like an ID, which the entry has yet to get.
func token(ticket entryID) string { return fmt.Sprintf("%d:%d", ticket.ms, ticket.seq) }

func parseToken(arg []byte) (ticket entryID, err error) {
	due, serial, _ := bytes.Cut(arg, []byte(":"))
	ticket.ms, _ = command.Uint(due)
	if ticket.seq, _ = command.Uint(serial); token(ticket) != string(arg) {
		err = command.Error("ERR the token is not one that Q.ADD gives")
	}
	return ticket, err
}

func (s *stream) delay(dueMillis int64, fields [][]byte) (ticket entryID) {
	sv := s.serve()
	// Going by the time keeps an old token from matching in a stream that is made anew.
	sv.lastSerial = max(sv.lastSerial+1, uint64(max(0, s.call.NowMicros)))
	ticket = entryID{uint64(dueMillis), sv.lastSerial}
	body := wire.AppendList(make([]byte, 0, wire.ListBytes(fields)), fields)
	s.tx.Set(s.delayedKey(ticket), body)
	sv.delayed.put(ticket, nil)
	sv.delayedBytes += idBytes + int64(len(body))
	return ticket
}

func (s *stream) undelay(ticket entryID, body []byte) {
	sv := s.service
	if ticket == sv.delayed.lowest {
		sv.holdUp = ""
	}
	s.tx.Discard(s.delayedKey(ticket), len(body))
	sv.delayed.remove(ticket)
	sv.delayedBytes -= idBytes + int64(len(body))
}

// appendDue appends the entries that are due, in order, until one finds the stream full.
func (s *stream) appendDue(room int64) (work int64) {
	sv, before := s.service, s.call.Work
	for sv.holdUp = ""; work+s.call.Work-before < room && sv.nextDueMillis() <= s.call.NowMillis(); {
		ticket := sv.delayed.lowest
		body := s.tx.Fetch(s.delayedKey(ticket))
		work += moveWork/2 + command.WorkOfBytes(len(body))
		size := tally{1, idBytes + int64(len(body))}
		if sv.maxBytes > 0 {
			size.bytes = min(size.bytes, sv.maxBytes) // it was accepted under a higher limit
		}
		if err := s.pushAs(wire.NewReader(body).List(nil), size); err != nil {
			sv.holdUp = fmt.Sprintf("the delayed entry %s is due, but %s", token(ticket), explanation(err))
		} else {
			s.undelay(ticket, body)
		}
	}
	sv.backlog = sv.holdUp != "" || sv.backlog && sv.nextDueMillis() <= s.call.NowMillis()
	return work
}

// awaitTurn refuses an XADD while delayed entries wait for room, which it could take for ever.
func (s *stream) awaitTurn() error {
	if s.service == nil || !s.service.backlog {
		return nil
	}
	s.catchUp()
	if s.save(); !s.service.backlog {
		return nil
	}
	return command.Limitf("ERR %s", cmp.Or(s.service.holdUp, fmt.Sprintf("stream '%s' is full: delayed entries that waited for room come first", quoted(s.name))))
}

// catchUp does at once what a command has made due, so that the next command sees it.
func (s *stream) catchUp() {
	work := s.appendDue(command.SmallWork)
	s.call.Work += work
	if dueMillis := s.service.nextDueMillis(); s.service.retains() {
		s.tendBy(dueMillis)
	} else {
		s.setAlarm(dueMillis)
	}
}

func parseDue(c *command.Call, form, arg []byte) (int64, error) {
	switch {
	case command.Is(form, "delay"):
		millis, err := parseMillis("DELAY", arg)
		if millis == 0 {
			return max(0, c.NowMillis()), err
		}
		return max(0, (c.NowMicros+999)/1000) + millis, err // rounded up, so never early
	case command.Is(form, "at"):
		millis, err := parseCount("AT", "milliseconds", arg)
		if millis > c.NowMillis()+maxMillis {
			err = command.Error("ERR AT is more than 100 years away; give a Unix time in milliseconds")
		} else if millis >= minUnixSeconds && millis < maxUnixSeconds && c.Behaviour >= command.SafeDelivery {
			err = command.Errorf("ERR AT %d looks like a Unix time in seconds; give it in milliseconds", millis)
		}
		return millis, err
	default:
		return 0, command.Error("ERR syntax error, Q.ADD needs DELAY or AT after the key")
	}
}

func qadd(c *command.Call) error {
	fields := c.Args[4:]
	dueMillis, err := parseDue(c, c.Args[2], c.Args[3])
	if err != nil {
		return err
	} else if len(fields)%2 != 0 {
		return command.WrongArity("q.add")
	}
	s, err := findOrCreate(c, c.Args[1])
	if err != nil || s.yieldsForRoom(fields) {
		return err
	}
	if err := s.checkRoom(fields); err != nil {
		return err
	}
	ticket := s.delay(dueMillis, fields)
	s.catchUp()
	s.save()
	c.Out.String(token(ticket))
	return nil
}

func qcancel(c *command.Call) error {
	ticket, err := parseToken(c.Args[2])
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if s == nil || s.service == nil {
		return zeroUnless(c, err)
	}
	body := s.tx.Fetch(s.delayedKey(ticket))
	if body != nil {
		s.undelay(ticket, body)
		s.catchUp()
		s.save()
	}
	c.Out.Bool(body != nil)
	return nil
}
