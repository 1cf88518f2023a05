package stream

import (
	"encoding/binary"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A dead letter that is handed back becomes pending for the group that failed it, with a
// copy of its fields that belongs to that group. So no other group sees it again, a full
// stream is no obstacle, and neither retention nor a trim can take its fields away.

// copySizeBytes is the size of a value in the group's set of copies: the body's length. That is
// zero for an entry that is done, but whose original the cursor has yet to pass.
const copySizeBytes = 4

func (g *group) copyKey(id entryID) store.Key { return g.prefix.With('B').WithNumbers(id.ms, id.seq) }

func (g *group) copyBytes(id entryID) (sizeBytes int32, found bool) {
	value, found := g.copies.get(id)
	if !found {
		return 0, false
	}
	sizeBytes = int32(binary.BigEndian.Uint32(value))
	return sizeBytes, sizeBytes > 0
}

func (g *group) hasCopy(id entryID) bool {
	_, found := g.copyBytes(id)
	return found
}

// passRedriven reports whether the cursor has come to an entry that a redrive has already
// brought, as it does when the group was moved back or made anew.
func (g *group) passRedriven(id entryID) bool {
	_, found := g.copies.get(id)
	if found && !g.hasCopy(id) {
		g.copies.remove(id)
	}
	return found
}

// entry returns what the group delivers under an ID: its own copy, or else the stream's entry.
func (g *group) entry(id entryID) (e entry, found bool) {
	if sizeBytes, found := g.copyBytes(id); found {
		return entry{id: id, page: &entryPage{copyKey: g.copyKey(id)}, bodyBytes: sizeBytes}, true
	}
	return g.stream.entry(id)
}

func (g *group) keepCopy(id entryID, body []byte) {
	g.dropCopy(id)
	g.stream.tx.Set(g.copyKey(id), body)
	g.copies.put(id, binary.BigEndian.AppendUint32(nil, uint32(len(body))))
	g.copiedBytes += int64(len(body))
}

func (g *group) dropCopy(id entryID) {
	sizeBytes, found := g.copyBytes(id)
	if !found {
		return
	}
	g.stream.tx.Discard(g.copyKey(id), int(sizeBytes))
	g.copiedBytes -= int64(sizeBytes)
	g.copies.remove(id)
	if g.lastDelivered.less(id) && g.stream.count(span{id, id}) > 0 {
		g.copies.put(id, make([]byte, copySizeBytes))
	}
}

// redrive makes an entry pending again, with no deliveries so far, and reports whether its
// original is still in the stream. It keeps its ID, unless the stream was made anew and may
// give that to another.
func (g *group) redrive(id entryID, fields [][]byte) (hasOriginal bool, err error) {
	s, body := g.stream, wire.AppendList(nil, fields)
	e, taken := g.entry(id)
	if s.lastGenerated.less(id) || taken && string(s.body(e)) != string(body) {
		if id, err = s.skipID(); err != nil {
			return false, err
		}
	}
	_, hasOriginal = s.entry(id)
	g.keepCopy(id, body)
	if d, pending := g.delivery(id); !pending || d.nacked() {
		g.nack(id, 0)
	}
	g.save()
	return hasOriginal, nil
}

// skipID uses up the next ID, as if an entry had been added and deleted.
func (s *stream) skipID() (entryID, error) {
	id, err := requestedID{autoMs: true, autoSeq: true}.resolve(s.lastGenerated, s.call.NowMillis())
	if err == nil {
		s.lastGenerated, s.maxDeleted = id, id
		s.save()
	}
	return id, err
}
