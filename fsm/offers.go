package fsm

import (
	"cmp"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// offerLifeMillis is how long an offer that has no answer keeps its items from others.
const offerLifeMillis = 500

// An offer reserves items for a waiter while its node looks whether the client is still
// there. Nothing is taken until the node accepts it through the log, so a client that is
// gone loses nothing, and nothing ever has to be put back.
type offer struct {
	// number orders all offers.
	number     uint64
	madeMillis int64
	state      offerState
	shares     []share
	// keys are those that taking the shares would change.
	keys []command.Key
}

// The numbers are stored.
type offerState uint8

const (
	unanswered offerState = iota
	// An accepted offer waits for the older ones in its pools, so that waiters keep their order.
	accepted
	// A lapsed offer reserves nothing. It can still be accepted, or a cluster that is slow
	// to commit would never deliver.
	lapsed
)

// A share is the part of one command.Supply that is offered.
type share struct {
	pool  string
	items int64
	// added is the supply's Horizon.Added at the time.
	added int64
}

func (o *offer) encode() []byte {
	b := wire.AppendUint(nil, o.number)
	b = wire.AppendInt(b, o.madeMillis)
	b = wire.AppendUint(b, uint64(o.state))
	b = wire.AppendUint(b, uint64(len(o.shares)))
	for _, s := range o.shares {
		b = wire.AppendBytes(b, s.pool)
		b = wire.AppendInt(b, s.items)
		b = wire.AppendInt(b, s.added)
	}
	for _, key := range o.keys {
		b = wire.AppendBytes(b, key.Name)
	}
	return b
}

func readOffer(r *wire.Reader, db int) *offer {
	o := &offer{number: r.Uint(), madeMillis: r.Int(), state: offerState(r.Uint())}
	for range r.Count() {
		o.shares = append(o.shares, share{pool: string(r.Bytes()), items: r.Int(), added: r.Int()})
	}
	for r.More() {
		o.keys = append(o.keys, command.Key{DB: db, Name: string(r.Bytes())})
	}
	return o
}

func isOverdue(madeMillis, nowMillis int64) bool { return nowMillis-madeMillis >= offerLifeMillis }

// An offerLine has waiters in the order of their offers.
type offerLine []*waiter

func (l offerLine) search(w *waiter) (at int, found bool) {
	return slices.BinarySearchFunc(l, w, func(a, b *waiter) int { return cmp.Compare(a.offer.number, b.offer.number) })
}

func (l offerLine) with(w *waiter) offerLine {
	if at, found := l.search(w); !found {
		return slices.Insert(l, at, w)
	}
	return l
}

func (l offerLine) without(w *waiter) offerLine {
	if at, found := l.search(w); found {
		return slices.Delete(l, at, at+1)
	}
	return l
}

type offerLines[K comparable] map[K]offerLine

func (ls offerLines[K]) add(key K, w *waiter) { ls[key] = ls[key].with(w) }

func (ls offerLines[K]) remove(key K, w *waiter) {
	ls[key] = ls[key].without(w)
	if len(ls[key]) == 0 {
		delete(ls, key)
	}
}

// offers indexes in memory the waiters whose offers reserve something.
type offers struct {
	all           offerLine
	byPool        offerLines[string]
	byKey         offerLines[command.Key]
	reservedItems map[string]int64
}

func newOffers() offers {
	return offers{byPool: offerLines[string]{}, byKey: offerLines[command.Key]{}, reservedItems: map[string]int64{}}
}

func (os *offers) reserved(pool string) int64 { return os.reservedItems[pool] }

func (os *offers) add(w *waiter) {
	os.all = os.all.with(w)
	for _, s := range w.offer.shares {
		os.byPool.add(s.pool, w)
		os.reservedItems[s.pool] += s.items
	}
	for _, key := range w.offer.keys {
		os.byKey.add(key, w)
	}
}

func (os *offers) remove(w *waiter) {
	os.all = os.all.without(w)
	for _, s := range w.offer.shares {
		os.byPool.remove(s.pool, w)
		os.reservedItems[s.pool] -= s.items
		if os.reservedItems[s.pool] == 0 {
			delete(os.reservedItems, s.pool)
		}
	}
	for _, key := range w.offer.keys {
		os.byKey.remove(key, w)
	}
}

// next returns the waiter that may now take from a pool, or nil.
func (os *offers) next(pool string) *waiter {
	line := os.byPool[pool]
	if len(line) == 0 || line[0].offer.state != accepted {
		return nil
	}
	w := line[0]
	if slices.ContainsFunc(w.offer.shares, func(s share) bool { return os.byPool[s.pool][0] != w }) {
		return nil
	}
	return w
}

// oldestOn returns the number of the oldest offer that would change a key, or zero.
func (os *offers) oldestOn(key command.Key) uint64 {
	if line := os.byKey[key]; len(line) > 0 {
		return line[0].offer.number
	}
	return 0
}

// An offerSummary is what other goroutines may know of the offers after a log entry. It is
// never changed.
type offerSummary struct {
	// oldest has oldestOn for each key that has an offer.
	oldest map[command.Key]uint64
	// firstMillis is when the oldest of all was made.
	firstMillis int64
}

// summary returns nil if nothing is reserved.
func (os *offers) summary() *offerSummary {
	if len(os.all) == 0 {
		return nil
	}
	s := &offerSummary{oldest: make(map[command.Key]uint64, len(os.byKey)), firstMillis: os.all[0].offer.madeMillis}
	for key := range os.byKey {
		s.oldest[key] = os.oldestOn(key)
	}
	return s
}
