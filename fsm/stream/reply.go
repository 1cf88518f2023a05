package stream

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// writeEntry writes an entry. A nil body stands for one that was deleted.
func writeEntry(out *resp.Writer, id paged.ID, body []byte) {
	out.Array(2)
	writeIDAndFields(out, id, body)
}

// A claimInfo is what XREADGROUP CLAIM says of an entry's earlier deliveries.
type claimInfo struct{ idleMillis, deliveries int64 }

// writeClaimed is writeEntry, with info unless that is nil.
func writeClaimed(out *resp.Writer, id paged.ID, body []byte, info *claimInfo) {
	if info == nil {
		writeEntry(out, id, body)
		return
	}
	out.Array(4)
	writeIDAndFields(out, id, body)
	out.Int(info.idleMillis)
	out.Int(info.deliveries)
}

func writeIDAndFields(out *resp.Writer, id paged.ID, body []byte) {
	writeID(out, id)
	WriteFields(out, body)
}

// WriteFields writes an entry's body. A nil body stands for an entry that was deleted.
func WriteFields(out *resp.Writer, body []byte) {
	if body == nil {
		out.NullArray()
		return
	}
	r := wire.NewReader(body)
	n := r.Count()
	out.Array(n)
	for range n {
		out.Bulk(r.Bytes())
	}
	store.Check(r.Err())
}

// WriteFirst writes an array of the first n items, which must have that many.
func WriteFirst[T any](out *resp.Writer, n int64, items iter.Seq[T], write func(T)) {
	out.Array(int(n))
	if n == 0 || out.Failed() {
		return
	}
	for item := range items {
		write(item)
		n--
		if n == 0 || out.Failed() {
			return
		}
	}
	panic("stream: fewer items than were counted")
}

// writeEntries writes n entries as it loads them, for a command that does not run in the log.
func (s *Stream) writeEntries(out *resp.Writer, n int64, entries iter.Seq[paged.Entry]) {
	WriteFirst(out, n, entries, func(e paged.Entry) { writeEntry(out, e.ID, s.Entries.Body(e)) })
}

// atMost applies a COUNT, of which zero means no limit.
func atMost(count, available int64) int64 {
	if count == 0 {
		return available
	}
	return min(count, available)
}

// An entryList gathers entries for the reply of a command that runs in the log, where the array's
// length is known last. Entries are encoded for as long as they fit the reply's allowance. The rest
// are noted by reference and go to command.Reply.Defer, to be loaded as the client reads.
type entryList struct {
	call *command.Call
	// earlierBytes is what the command's other lists hold.
	earlierBytes int

	n        int64
	encoded  resp.Writer
	deferred []storedEntry
	// pageRef refers to the page of lastInPage, so that its neighbours can share the reference.
	lastInPage paged.Entry
	pageRef    *store.Ref
}

// A storedEntry is an entry whose body is the bytes [start:end] of the record that ref loads.
type storedEntry struct {
	id         paged.ID
	ref        *store.Ref // nil if the entry was deleted
	start, end int32
	info       *claimInfo
}

func newEntryList(c *command.Call, earlierBytes int) *entryList {
	return &entryList{call: c, earlierBytes: earlierBytes, encoded: resp.Writer{Protocol: c.Out.Protocol}}
}

func (l *entryList) heldBytes() int { return l.earlierBytes + l.encoded.Len() }

func (l *entryList) add(s *Stream, e paged.Entry, info *claimInfo) {
	l.n++
	l.call.IfSending(1, func() { l.encodeOrDefer(s, e, info) })
}

func (l *entryList) encodeOrDefer(s *Stream, e paged.Entry, info *claimInfo) {
	const entryFramingBytes = 64
	if l.deferred == nil && l.call.Reply.Fits(l.heldBytes()+e.BodyBytes()) {
		l.encoded.Grow(entryFramingBytes + e.BodyBytes())
		writeClaimed(&l.encoded, e.ID, s.Entries.Body(e), info)
		return
	}
	at := s.Entries.Locate(e)
	stored := storedEntry{id: e.ID, start: at.Start, end: at.End, info: info}
	switch {
	case !at.InPage:
		stored.ref = s.Tx.Ref(at.Key)
	case e.SharesPage(l.lastInPage):
		stored.ref = l.pageRef
	default:
		stored.ref = s.Tx.Ref(at.Key)
		l.lastInPage = e
		l.pageRef = stored.ref
	}
	l.deferred = append(l.deferred, stored)
}

func (l *entryList) addDeleted(id paged.ID) {
	l.n++
	l.call.IfSending(1, func() {
		if l.deferred == nil {
			writeEntry(&l.encoded, id, nil)
		} else {
			l.deferred = append(l.deferred, storedEntry{id: id})
		}
	})
}

func (l *entryList) write() {
	l.call.Out.Array(int(l.n))
	l.call.IfSending(0, func() {
		l.call.Out.Raw(l.encoded.Take())
		if deferred := l.deferred; deferred != nil {
			l.call.Reply.Defer(l.call.Tx, func(out *resp.Writer) { writeStored(out, deferred) })
		}
	})
}

func writeStored(out *resp.Writer, entries []storedEntry) {
	var loaded *store.Ref
	var data []byte
	for _, e := range entries {
		var body []byte
		if e.ref != nil {
			if e.ref != loaded {
				loaded = e.ref
				data = e.ref.Load()
			}
			body = data[e.start:e.end]
		}
		writeClaimed(out, e.id, body, e.info)
		if out.Failed() {
			return
		}
	}
}

func writeIDs(out *resp.Writer, ids []paged.ID) {
	out.Array(len(ids))
	for _, id := range ids {
		writeID(out, id)
	}
}
