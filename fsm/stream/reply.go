package stream

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// writeEntry writes an entry. A nil body stands for one that was deleted.
func writeEntry(out *resp.Writer, id entryID, body []byte) {
	out.Array(2)
	writeIDAndFields(out, id, body)
}

// A history is what XREADGROUP CLAIM says of an entry's earlier deliveries.
type history struct{ idleMillis, deliveries int64 }

// writeWith is writeEntry, with a history unless that is nil.
func (h *history) writeWith(out *resp.Writer, id entryID, body []byte) {
	if h == nil {
		writeEntry(out, id, body)
		return
	}
	out.Array(4)
	writeIDAndFields(out, id, body)
	out.Int(h.idleMillis)
	out.Int(h.deliveries)
}

func writeIDAndFields(out *resp.Writer, id entryID, body []byte) {
	id.write(out)
	writeFields(out, body)
}

func writeFields(out *resp.Writer, body []byte) {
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

// writeFirst writes an array of the first n items, which must have that many.
func writeFirst[T any](out *resp.Writer, n int64, items iter.Seq[T], write func(T)) {
	out.Array(int(n))
	if n == 0 || out.Failed() {
		return
	}
	for item := range items {
		write(item)
		if n--; n == 0 || out.Failed() {
			return
		}
	}
	panic("stream: fewer items than were counted")
}

// writeEntries streams n entries, for a command that runs on a view.
func (s *stream) writeEntries(out *resp.Writer, n int64, entries iter.Seq[entry]) {
	writeFirst(out, n, entries, func(e entry) { writeEntry(out, e.id, s.body(e)) })
}

// atMost applies a COUNT, of which zero means no limit.
func atMost(count, available int64) int64 {
	if count == 0 {
		return available
	}
	return min(count, available)
}

// An entryList gathers entries for the reply of a command that runs in the log,
// where the array's length is known last. What does not fit the reply's
// allowance is noted by reference, to be loaded as the client reads.
type entryList struct {
	call *command.Call
	// earlierBytes is what the command's other lists hold.
	earlierBytes int

	n        int64
	encoded  resp.Writer
	deferred []storedEntry
	page     *entryPage
	pageRef  *store.Ref
}

type storedEntry struct {
	id         entryID
	ref        *store.Ref // nil if the entry was deleted
	start, end int32
	history    *history
}

func newEntryList(c *command.Call, earlierBytes int) *entryList {
	return &entryList{call: c, earlierBytes: earlierBytes, encoded: resp.Writer{Protocol: c.Out.Protocol}}
}

func (l *entryList) heldBytes() int { return l.earlierBytes + l.encoded.Len() }

func (l *entryList) add(s *stream, e entry, h *history) {
	l.n++
	l.call.IfHeard(1, func() { l.hold(s, e, h) })
}

func (l *entryList) hold(s *stream, e entry, h *history) {
	switch {
	case l.deferred == nil && l.call.Reply.Fits(l.heldBytes()+int(e.bodyBytes)):
		h.writeWith(&l.encoded, e.id, s.body(e))
	case s.ownRecord(e) != nil:
		l.deferred = append(l.deferred, storedEntry{e.id, s.tx.Ref(s.ownRecord(e)), 0, e.bodyBytes, h})
	default:
		if l.page != e.page {
			l.page, l.pageRef = e.page, s.tx.Ref(e.page.key)
		}
		l.deferred = append(l.deferred, storedEntry{e.id, l.pageRef, e.end - e.bodyBytes, e.end, h})
	}
}

func (l *entryList) addDeleted(id entryID) {
	l.n++
	l.call.IfHeard(1, func() {
		if l.deferred == nil {
			writeEntry(&l.encoded, id, nil)
		} else {
			l.deferred = append(l.deferred, storedEntry{id: id})
		}
	})
}

func (l *entryList) write() {
	l.call.Out.Array(int(l.n))
	l.call.IfHeard(0, func() {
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
				loaded, data = e.ref, e.ref.Load()
			}
			body = data[e.start:e.end]
		}
		if e.history.writeWith(out, e.id, body); out.Failed() {
			return
		}
	}
}

func writeIDs(out *resp.Writer, ids []entryID) {
	out.Array(len(ids))
	for _, id := range ids {
		id.write(out)
	}
}
