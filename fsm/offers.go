package fsm

import (
	"cmp"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// An offer reserves items for a waiter while its node looks whether the client is still
// there. Nothing is taken until the node accepts it through the log, so a client that is
// gone loses nothing, and nothing ever has to be put back.
type offer struct {
	// number orders all offers.
	number uint64
	// sinceMillis is when it was made or reminded.
	sinceMillis int64
	state       offerState
	shares      []share
	// keys are those that taking the shares would change.
	keys []command.Key
}

// The numbers are stored.
type offerState uint8

const (
	unanswered offerState = iota
	reminded
	// An accepted offer waits for the older ones in its pools, so that waiters keep their order.
	accepted
	// A lapsed offer reserves nothing. It can still be accepted, or a cluster that is slow
	// to commit would never deliver.
	lapsed
	// A renewed offer replaces one that would have given a short reply. It has longer to be answered.
	renewed
)

// A share is the part of one command.Supply that is offered.
type share struct {
	pool    string
	source  command.Key
	items   int64
	fromEnd bool
	// These are the supply's Horizon.Added and Items at the time.
	added, supplied int64
}

func (o *offer) encode() []byte {
	b := wire.AppendUint(nil, o.number)
	b = wire.AppendInt(b, o.sinceMillis)
	b = wire.AppendUint(b, uint64(o.state))
	b = wire.AppendUint(b, uint64(len(o.shares)))
	for _, s := range o.shares {
		b = wire.AppendBytes(b, s.pool)
		b = wire.AppendBytes(b, s.source.Name)
		b = wire.AppendInt(b, s.items)
		b = wire.AppendBool(b, s.fromEnd)
		b = wire.AppendInt(b, s.added)
		b = wire.AppendInt(b, s.supplied)
	}
	for _, key := range o.keys {
		b = wire.AppendBytes(b, key.Name)
	}
	return b
}

func readOffer(r *wire.Reader, db int) *offer {
	o := &offer{number: r.Uint(), sinceMillis: r.Int(), state: offerState(r.Uint())}
	for range r.Count() {
		o.shares = append(o.shares, share{
			pool: string(r.Bytes()), source: command.Key{DB: db, Name: string(r.Bytes())},
			items: r.Int(), fromEnd: r.Bool(), added: r.Int(), supplied: r.Int(),
		})
	}
	for r.More() {
		o.keys = append(o.keys, command.Key{DB: db, Name: string(r.Bytes())})
	}
	return o
}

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
	reservedItems tally[string]
	sharesAt      tally[keyEnd]
}

// A keyEnd is the start or the end of a key's items.
type keyEnd struct {
	key   command.Key
	isEnd bool
}

// A tally has no entry for a count of zero.
type tally[K comparable] map[K]int64

func (t tally[K]) add(key K, n int64) {
	t[key] += n
	if t[key] == 0 {
		delete(t, key)
	}
}

func newOffers() offers {
	return offers{byPool: offerLines[string]{}, byKey: offerLines[command.Key]{}, reservedItems: tally[string]{}, sharesAt: tally[keyEnd]{}}
}

func (os *offers) reserved(pool string) int64 { return os.reservedItems[pool] }

func (os *offers) add(w *waiter) {
	os.all = os.all.with(w)
	for _, s := range w.offer.shares {
		os.byPool.add(s.pool, w)
		os.reservedItems.add(s.pool, s.items)
		os.sharesAt.add(keyEnd{s.source, s.fromEnd}, 1)
	}
	for _, key := range w.offer.keys {
		os.byKey.add(key, w)
	}
}

func (os *offers) remove(w *waiter) {
	os.all = os.all.without(w)
	for _, s := range w.offer.shares {
		os.byPool.remove(s.pool, w)
		os.reservedItems.add(s.pool, -s.items)
		os.sharesAt.add(keyEnd{s.source, s.fromEnd}, -1)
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

// offeredFrom looks for the oldest item among the first few offers only. A later one has an
// older item only if it is for a group that has just begun to wait.
func (os *offers) offeredFrom(key command.Key) command.Offered {
	const looks = 16
	offered := command.Offered{FromStart: os.sharesAt[keyEnd{key, false}] > 0, FromEnd: os.sharesAt[keyEnd{key, true}] > 0}
	line := os.byKey[key]
	for _, w := range line[:min(len(line), looks)] {
		for _, s := range w.offer.shares {
			if before := s.added - s.supplied; s.source == key && s.added > 0 && (!offered.Added || before < offered.AddedBefore) {
				offered.Added, offered.AddedBefore = true, before
			}
		}
	}
	return offered
}

// An offerSummary is what other goroutines may know of the offers after a log entry. It is
// never changed.
type offerSummary struct {
	// oldest has oldestOn for each key that has an offer.
	oldest map[command.Key]uint64
	// dueMillis is when the next one is to be reminded, or lapses.
	dueMillis int64
}

// summary returns nil if nothing is reserved.
func (os *offers) summary() *offerSummary {
	if len(os.all) == 0 {
		return nil
	}
	s := &offerSummary{oldest: make(map[command.Key]uint64, len(os.byKey)), dueMillis: os.all[0].offer.dueMillis()}
	for _, w := range os.all {
		if w.offer.state != accepted {
			s.dueMillis = min(s.dueMillis, w.offer.dueMillis())
		}
	}
	for key := range os.byKey {
		s.oldest[key] = os.oldestOn(key)
	}
	return s
}
