package waiters

import (
	"cmp"

	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// An ID names a waiter by the request that it came in.
type ID struct{ Origin, Request uint64 }

// A Waiter is one blocked write.
type Waiter struct {
	ID
	// Seniority is its place in the queue: the lowest is served first.
	Seniority uint64
	DB        int
	Protocol  resp.Protocol

	// encodedArgs is the command to retry, as wire.AppendList writes it.
	encodedArgs []byte
	lane        string
	keys        []command.Key
	// offer is nil until there is something for it to take.
	offer *offer
}

// Args returns the command that waits.
func (w *Waiter) Args() [][]byte { return wire.NewReader(w.encodedArgs).List(nil) }

// KeyCount returns the number of keys that it waits for.
func (w *Waiter) KeyCount() int { return len(w.keys) }

// OfferNumber returns the number of its offer, or zero if it has none.
func (w *Waiter) OfferNumber() uint64 {
	if w.offer == nil {
		return 0
	}
	return w.offer.number
}

// hasReservation reports whether it has an offer that keeps items from other commands.
func (w *Waiter) hasReservation() bool { return w.offer != nil && w.offer.state != lapsed }

// offeredLane holds the waiters that have an offer, which are out of their own lanes meanwhile.
// No command gives a lane this name.
const offeredLane = "\x00offered"

func (w *Waiter) currentLane() string {
	if w.offer != nil {
		return offeredLane
	}
	return w.lane
}

func olderFirst(a, b *Waiter) int {
	return cmp.Or(
		cmp.Compare(a.Seniority, b.Seniority),
		cmp.Compare(a.Origin, b.Origin),
		cmp.Compare(a.Request, b.Request),
	)
}

func waitersPrefix() store.Key { return store.Key{'w'} }

func (id ID) waiterKey() store.Key { return waitersPrefix().WithNumbers(id.Origin, id.Request) }

// encode returns a waiter's record. Numbers are varints, and strings follow their lengths.
//
//	origin | request | seniority | db | protocol | encodedArgs | lane | key name | key name ...
func (w *Waiter) encode() []byte {
	b := wire.AppendUint(nil, w.Origin)
	b = wire.AppendUint(b, w.Request)
	b = wire.AppendUint(b, w.Seniority)
	b = wire.AppendUint(b, uint64(w.DB))
	b = wire.AppendUint(b, uint64(w.Protocol))
	b = wire.AppendBytes(b, w.encodedArgs)
	b = wire.AppendBytes(b, w.lane)
	return appendKeyNames(b, w.keys)
}

// decodeWaiter returns a waiter that points into record.
func decodeWaiter(record []byte) *Waiter {
	r := wire.NewReader(record)
	w := &Waiter{
		ID:          ID{Origin: r.Uint(), Request: r.Uint()},
		Seniority:   r.Uint(),
		DB:          int(r.Uint()),
		Protocol:    resp.Protocol(r.Uint()),
		encodedArgs: r.Bytes(),
		lane:        string(r.Bytes()),
	}
	w.keys = readKeyNames(r, w.DB)
	store.Check(r.Err())
	return w
}

func appendKeyNames(b []byte, keys []command.Key) []byte {
	for _, key := range keys {
		b = wire.AppendBytes(b, key.Name)
	}
	return b
}

// readKeyNames reads names up to the end of the record.
func readKeyNames(r *wire.Reader, db int) (keys []command.Key) {
	for r.More() {
		keys = append(keys, command.Key{DB: db, Name: string(r.Bytes())})
	}
	return keys
}
