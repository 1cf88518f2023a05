package stream

import (
	"bytes"
	"encoding/binary"

	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// copySizeBytes is the size of a value in copies.sizes.
const copySizeBytes = 4

// copies are the pending entries whose fields a group stores itself, because they were put back by
// Requeue. So no other group sees such an entry again, a full stream is no obstacle, and neither
// retention nor a trim can take its fields away.
type copies struct {
	// sizes maps an ID to the length of its body. A length of zero marks an entry that is finished,
	// but whose original the cursor has yet to pass.
	sizes      paged.Map
	totalBytes int64
}

func copyKey(g *Group, id paged.ID) store.Key { return id.Key(g.Prefix.With('B')) }

func (cs *copies) bodyBytes(id paged.ID) (sizeBytes int32, found bool) {
	value, found := cs.sizes.Get(id)
	if !found {
		return 0, false
	}
	sizeBytes = int32(binary.BigEndian.Uint32(value))
	return sizeBytes, sizeBytes > 0
}

func (cs *copies) has(id paged.ID) bool {
	_, found := cs.bodyBytes(id)
	return found
}

// pass is called as the cursor comes to an entry. It reports whether the entry must be skipped because
// a copy has already brought it, which happens if the group was moved back or made anew.
func (cs *copies) pass(id paged.ID) (skip bool) {
	skip = cs.sizes.Has(id)
	if skip && !cs.has(id) {
		cs.sizes.Remove(id)
	}
	return skip
}

func (cs *copies) keep(g *Group, id paged.ID, body []byte) {
	cs.drop(g, id)
	g.Stream.Tx.Set(copyKey(g, id), body)
	cs.sizes.Put(id, binary.BigEndian.AppendUint32(nil, uint32(len(body))))
	cs.totalBytes += int64(len(body))
}

// drop deletes the copy of an entry, if there is one.
func (cs *copies) drop(g *Group, id paged.ID) {
	sizeBytes, found := cs.bodyBytes(id)
	if !found {
		return
	}
	g.Stream.Tx.Discard(copyKey(g, id), int(sizeBytes))
	cs.totalBytes -= int64(sizeBytes)
	cs.sizes.Remove(id)
	if g.LastDelivered.Less(id) && g.Stream.Entries.Count(paged.Only(id)) > 0 {
		cs.sizes.Put(id, make([]byte, copySizeBytes))
	}
}

// Entry returns what the group delivers under an ID: its own copy, or else the stream's entry.
func (g *Group) Entry(id paged.ID) (e paged.Entry, live bool) {
	if sizeBytes, found := g.copies.bodyBytes(id); found {
		return paged.Detached(id, copyKey(g, id), sizeBytes), true
	}
	return g.Stream.Entries.Get(id)
}

// Requeue has an entry delivered again to this group alone, with no deliveries so far, and saves the
// group. It reports whether the original is still in the stream. The entry keeps its ID, unless the
// stream was made anew and has given, or may yet give, that ID to another.
func (g *Group) Requeue(id paged.ID, fields [][]byte) (hasOriginal bool, err error) {
	s := g.Stream
	body := wire.AppendList(nil, fields)
	e, taken := g.Entry(id)
	if s.Entries.Last().Less(id) || taken && !bytes.Equal(s.Entries.Body(e), body) {
		id, err = s.skipID()
		if err != nil {
			return false, err
		}
	}
	_, hasOriginal = s.Entries.Get(id)
	g.copies.keep(g, id, body)
	switch d, pending := g.Delivery(id); {
	case !pending && g.arranges():
		g.Policy.HoldAgain(id) // it must wait for its turn like any other
	case !pending || d.Nacked():
		g.Nack(id, 0)
	}
	g.Save()
	return hasOriginal, nil
}

// skipID uses up the next ID, as if an entry had been added and deleted.
func (s *Stream) skipID() (paged.ID, error) {
	id, err := s.NextID()
	if err != nil {
		return id, err
	}
	s.Entries.SetLast(id)
	s.maxDeleted = id
	s.Save()
	return id, nil
}
