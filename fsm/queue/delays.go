package queue

import (
	"bytes"
	"fmt"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// delays holds the entries from Q.ADD that are not in the stream yet, and so have no ID. Each goes by
// a ticket, whose Major is the time when it is due and whose Minor is a serial number. It is stored as:
//
//	counters of tickets | totalBytes | lastSerial | problem | backlog
type delays struct {
	stream *stream.Stream

	tickets    paged.Map
	totalBytes int64
	lastSerial uint64
	// problem says why the first entry, though due, has not been appended. It is empty otherwise.
	problem string
	// backlog is set from such a problem until all entries that are due have been appended.
	backlog bool
}

func (d *delays) appendTo(b []byte) []byte {
	b = d.tickets.AppendCounters(b)
	b = wire.AppendInt(b, d.totalBytes)
	b = wire.AppendUint(b, d.lastSerial)
	b = wire.AppendBytes(b, d.problem)
	return wire.AppendBool(b, d.backlog)
}

func (d *delays) read(r *wire.Reader) {
	d.tickets.ReadCounters(r)
	d.totalBytes = r.Int()
	d.lastSerial = r.Uint()
	d.problem = string(r.Bytes())
	d.backlog = r.Bool()
}

// nextDueMillis returns when the next entry can be appended. A full stream is not polled: whatever
// makes room sets the timer.
func (d *delays) nextDueMillis() int64 {
	if d.tickets.Len() == 0 || d.problem != "" {
		return stream.Never
	}
	return int64(d.tickets.Lowest().Major)
}

func (d *delays) key(ticket paged.ID) store.Key { return ticket.Key(d.stream.Prefix.With('D')) }

// body returns a delayed entry's fields as a wire list, or nil if there is no such entry.
func (d *delays) body(ticket paged.ID) []byte { return d.stream.Tx.Fetch(d.key(ticket)) }

// token returns a ticket as clients see it. It is made not to look like an ID.
func token(ticket paged.ID) string { return fmt.Sprintf("%d:%d", ticket.Major, ticket.Minor) }

func parseToken(arg []byte) (ticket paged.ID, err error) {
	due, serial, _ := bytes.Cut(arg, []byte(":"))
	ticket.Major, _ = command.Uint(due)
	ticket.Minor, _ = command.Uint(serial)
	if token(ticket) != string(arg) {
		return ticket, command.Error("ERR the token is not one that Q.ADD gives")
	}
	return ticket, nil
}

func (d *delays) add(dueMillis int64, fields [][]byte) (ticket paged.ID) {
	s := d.stream
	// Serial numbers follow the time, so that an old token cannot match in a stream that is made anew.
	d.lastSerial = max(d.lastSerial+1, uint64(max(0, s.Call.NowMicros)))
	ticket = paged.ID{Major: uint64(dueMillis), Minor: d.lastSerial}
	body := wire.AppendList(make([]byte, 0, wire.ListBytes(fields)), fields)
	s.Tx.Set(d.key(ticket), body)
	d.tickets.Put(ticket, nil)
	d.totalBytes += paged.IDBytes + int64(len(body))
	return ticket
}

func (d *delays) remove(ticket paged.ID, bodyBytes int) {
	if ticket == d.tickets.Lowest() {
		d.problem = ""
	}
	d.stream.Tx.Discard(d.key(ticket), bodyBytes)
	d.tickets.Remove(ticket)
	d.totalBytes -= paged.IDBytes + int64(bodyBytes)
}

// appendDue appends the entries that are due, in order, until one finds the stream full. maxBytes is
// the stream's MAX-BYTES.
func (d *delays) appendDue(room, maxBytes int64) (work int64) {
	c := d.stream.Call
	workBefore := c.Work
	d.problem = ""
	for work+c.Work-workBefore < room && d.nextDueMillis() <= c.NowMillis() {
		ticket := d.tickets.Lowest()
		body := d.body(ticket)
		work += moveWork/2 + command.WorkOfBytes(len(body))
		size := paged.Size{Entries: 1, Bytes: paged.IDBytes + int64(len(body))}
		if maxBytes > 0 {
			// An entry that was accepted under a higher limit must still get in.
			size.Bytes = min(size.Bytes, maxBytes)
		}
		if err := push(d.stream, wire.NewReader(body).List(nil), size); err != nil {
			d.problem = fmt.Sprintf("the delayed entry %s is due, but %s", token(ticket), explanation(err))
		} else {
			d.remove(ticket, len(body))
		}
	}
	d.backlog = d.problem != "" || d.backlog && d.nextDueMillis() <= c.NowMillis()
	return work
}
