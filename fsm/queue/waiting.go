package queue

import (
	"slices"

	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// maxInlineIDs is how many IDs a waitingSet holds without a page.
const maxInlineIDs = 8

// A waitingSet is the entries that wait in one line. They are mostly few, and are then stored in the line's record:
//
//	count of few | ID ... | [counters of many, if few is empty]
type waitingSet struct {
	tx     *store.Tx
	prefix store.Key
	tag    uint64

	// few is in order. It is empty unless many is nil.
	few  []paged.ID
	many *paged.Map
}

func (w *waitingSet) openMany() {
	ids := paged.NewMap(w.tx, w.prefix.With('w').WithNumbers(w.tag), 0)
	w.many = &ids
}

// appendTo must come last in its record.
func (w *waitingSet) appendTo(b []byte) []byte {
	b = wire.AppendUint(b, uint64(len(w.few)))
	for _, id := range w.few {
		b = id.AppendVarints(b)
	}
	if w.many != nil && w.many.Len() > 0 {
		b = w.many.AppendCounters(b)
	}
	return b
}

func (w *waitingSet) read(r *wire.Reader) {
	for range r.Count() {
		w.few = append(w.few, paged.ReadID(r))
	}
	if r.More() {
		w.openMany()
		w.many.ReadCounters(r)
	}
}

func (w *waitingSet) add(id paged.ID) {
	if len(w.few) == maxInlineIDs {
		w.openMany()
		for _, other := range w.few {
			w.many.Put(other, nil)
		}
		w.few = nil
	}
	if w.many != nil {
		w.many.Put(id, nil)
		return
	}
	at, _ := slices.BinarySearchFunc(w.few, id, paged.ID.Compare)
	w.few = slices.Insert(w.few, at, id)
}

// remove allows for an ID that is not in the set.
func (w *waitingSet) remove(id paged.ID) {
	w.few = slices.DeleteFunc(w.few, func(other paged.ID) bool { return other == id })
	if w.many != nil && w.many.Has(id) {
		w.many.Remove(id)
	}
}

func (w *waitingSet) oldest() (id paged.ID, found bool) {
	switch {
	case w.many != nil:
		return w.many.Lowest(), w.many.Len() > 0
	case len(w.few) > 0:
		return w.few[0], true
	default:
		return id, false
	}
}
