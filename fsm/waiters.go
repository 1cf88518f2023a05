package fsm

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

type waiterID struct {
	origin  Origin
	request uint64
}

// A waiter is a blocked write, such as BLPOP. It is part of the state, so every replica
// serves waiters in the same order.
type waiter struct {
	waiterID
	seniority uint64
	command   Commands
	lane      string
	keys      []command.Key
	// offer is nil until there is something for it to take.
	offer *offer
}

// offeredLane has the waiters with an offer, who are out of line meanwhile. No command
// names a lane like this.
const offeredLane = "\x00offered"

func (w *waiter) currentLane() string {
	if w.offer != nil {
		return offeredLane
	}
	return w.lane
}

func (w *waiter) reserves() bool { return w.offer != nil && w.offer.state != lapsed }

func (w *waiter) key() store.Key { return waitersPrefix().WithNumbers(uint64(w.origin), w.request) }

func (w *waiter) offerKey() store.Key { return offersPrefix().WithNumbers(uint64(w.origin), w.request) }

func (w *waiter) encode() []byte {
	b := wire.AppendUint(wire.AppendUint(wire.AppendUint(nil, uint64(w.origin)), w.request), w.seniority)
	b = wire.AppendBytes(w.command.AppendTo(b), w.lane)
	for _, key := range w.keys {
		b = wire.AppendBytes(b, key.Name)
	}
	return b
}

func olderFirst(a, b *waiter) int {
	return cmp.Or(cmp.Compare(a.seniority, b.seniority), cmp.Compare(a.origin, b.origin), cmp.Compare(a.request, b.request))
}

// waiters indexes the stored waiters in memory.
type waiters struct {
	byID map[waiterID]*waiter
	// lanes holds, for each key and lane, the waiters oldest first.
	lanes  map[command.Key]map[string][]*waiter
	offers offers
}

func loadWaiters(tx *store.Tx) *waiters {
	ws := &waiters{byID: map[waiterID]*waiter{}, lanes: map[command.Key]map[string][]*waiter{}, offers: newOffers()}
	for _, record := range tx.Scan(waitersPrefix(), waitersPrefix().End()) {
		r := wire.NewReader(bytes.Clone(record))
		w := &waiter{waiterID: waiterID{Origin(r.Uint()), r.Uint()}, seniority: r.Uint(), command: ReadCommands(r), lane: string(r.Bytes())}
		for r.More() {
			w.keys = append(w.keys, command.Key{DB: w.command.DB, Name: string(r.Bytes())})
		}
		store.Check(r.Err())
		if record := tx.Get(w.offerKey()); record != nil {
			r = wire.NewReader(record)
			w.offer = readOffer(r, w.command.DB)
			store.Check(r.Err())
		}
		ws.add(w)
	}
	return ws
}

func (ws *waiters) add(w *waiter) {
	ws.byID[w.waiterID] = w
	lane := w.currentLane()
	for _, key := range w.keys {
		if ws.lanes[key] == nil {
			ws.lanes[key] = map[string][]*waiter{}
		}
		line := ws.lanes[key][lane]
		if at, present := slices.BinarySearchFunc(line, w, olderFirst); !present {
			ws.lanes[key][lane] = slices.Insert(line, at, w)
		}
	}
	if w.reserves() {
		ws.offers.add(w)
	}
}

func (ws *waiters) remove(w *waiter) {
	delete(ws.byID, w.waiterID)
	lane := w.currentLane()
	for _, key := range w.keys {
		line := ws.lanes[key][lane]
		switch at, present := slices.BinarySearchFunc(line, w, olderFirst); {
		case !present:
		case len(line) > 1:
			ws.lanes[key][lane] = slices.Delete(line, at, at+1)
		case len(ws.lanes[key]) > 1:
			delete(ws.lanes[key], lane)
		default:
			delete(ws.lanes, key)
		}
	}
	if w.reserves() {
		ws.offers.remove(w)
	}
}

func (ws *waiters) oldestFirst() []*waiter {
	return slices.SortedFunc(maps.Values(ws.byID), olderFirst)
}

// keysIn returns, in order, the keys with waiters in the given databases.
func (ws *waiters) keysIn(dbs []int) (keys []command.Key) {
	for key := range ws.lanes {
		if slices.Contains(dbs, key.DB) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b command.Key) int { return cmp.Or(cmp.Compare(a.DB, b.DB), cmp.Compare(a.Name, b.Name)) })
	return keys
}
