package waiters

import (
	"slices"

	"quorill/fsm/command"
)

// A reservingGate is the gate of a command that has no offer. It notes the shares that would
// make one.
//
// It opens only for a command that has just arrived, and only if its client is known to have
// been there for all of those shares and no older offer comes first.
type reservingGate struct {
	reservations *reservations
	// seen is what the origin knew of the keys when it found the connection open. It is empty
	// for a command that has been waiting.
	seen []command.Horizon

	// shares and keys are those of the offer that the command would get.
	shares []share
	keys   []command.Key
	// needsAnswer is set if some share may have been added after the origin's check.
	needsAnswer bool
	// oldestCompetitor is the number of the oldest offer in the pools that the command asked
	// about, or zero.
	oldestCompetitor uint64
}

func (g *reservingGate) Reserved(pool string) int64 {
	oldest := g.reservations.byPool[pool].oldest()
	if oldest != 0 && (g.oldestCompetitor == 0 || oldest < g.oldestCompetitor) {
		g.oldestCompetitor = oldest
	}
	return g.reservations.itemsByPool[pool]
}

func (g *reservingGate) Share(s command.Supply, want int64) int64 {
	reserved := g.Reserved(s.Pool)
	n := min(want, s.Items-reserved)
	if n <= 0 {
		return 0
	}
	g.shares = append(g.shares, share{
		pool: s.Pool, source: s.Keys[0], items: n, fromEnd: s.FromEnd, isPartial: n < want,
		supplyAdded: s.Horizon.Added, supplyItems: s.Items,
	})
	g.keys = append(g.keys, s.Keys...)
	at := slices.IndexFunc(g.seen, func(h command.Horizon) bool { return h.Value == s.Horizon.Value })
	if at < 0 || !wereThere(reserved+n, g.seen[at].Added, s) {
		g.needsAnswer = true
	}
	return n
}

func (g *reservingGate) IsOpen() bool {
	if g.needsAnswer {
		return false
	}
	return !slices.ContainsFunc(g.shares, func(s share) bool { return g.Reserved(s.pool) > 0 })
}

// addedSince counts the items that a supply has gained since its Horizon.Added was earlier. A
// count above the present one belongs to a value from before a flush, so then all items are new.
func addedSince(earlier int64, s command.Supply) int64 {
	if earlier > s.Horizon.Added {
		return s.Horizon.Added
	}
	return s.Horizon.Added - earlier
}

// wereThere reports whether a supply's next n items had been added when its Horizon.Added was earlier.
func wereThere(n, earlier int64, s command.Supply) bool {
	addedLater := addedSince(earlier, s)
	if s.CountOlder == nil || addedLater == 0 {
		return n <= s.Items-addedLater
	}
	return s.CountOlder(s.Horizon.Added-addedLater, n) == n
}

// An acceptedGate is the gate of a command whose offer was accepted. It lets through what was
// offered, as far as that is still there. It lets through nothing that was added later, since
// the client may have gone by then.
type acceptedGate struct {
	offer *offer
	// allowedItems counts the items in the shares that it has given.
	allowedItems int64
	// isShort closes the gate. It is set if the command wants more, and more has been added,
	// while others have seen or taken the offered items. There was then no moment at which the
	// command could have got just these, so the reply would not be linearizable.
	isShort bool
}

func (*acceptedGate) Reserved(string) int64 { return 0 }

func (g *acceptedGate) Share(s command.Supply, want int64) int64 {
	hasLapsed := g.offer.state == lapsed
	at := slices.IndexFunc(g.offer.shares, func(own share) bool { return own.pool == s.Pool })
	if at < 0 {
		if hasLapsed && min(want, s.Items) > 0 {
			g.isShort = true
		}
		return 0
	}
	own := g.offer.shares[at]
	addedLater := addedSince(own.supplyAdded, s)
	if s.PassOver != nil && addedLater > 0 {
		return g.shareOfOlder(own, s, want)
	}
	if s.CountOlder != nil && addedLater > 0 {
		return g.shareOfSorted(own, s, want)
	}
	if s.Length > 0 && addedLater >= s.Length {
		// In a capped stream the later items have pushed out all the others. They could do so
		// before every answer, and the reader would get nothing for as long as the stream is busy.
		addedLater = 0
	}
	n := max(0, min(want, own.items, s.Items-addedLater))
	othersTookSome := n < own.items && s.Items < s.Length
	if n < want && addedLater > 0 && (hasLapsed || othersTookSome) {
		g.isShort = true
	}
	g.allowedItems += n
	return n
}

// shareOfOlder is Share for a supply that has gained items since the offer, which the command can leave aside.
// It then takes effect as of the offer, unless that has lapsed and so let others see a later state.
func (g *acceptedGate) shareOfOlder(own share, s command.Supply, want int64) int64 {
	n := s.PassOver(s.Horizon.Added-addedSince(own.supplyAdded, s), min(want, own.items))
	if g.offer.state == lapsed && (n < min(want, s.Items) || !wereThere(n, own.supplyAdded, s)) {
		g.isShort = true
	}
	g.allowedItems += n
	return n
}

// shareOfSorted is Share for a supply that has gained items since the offer, which may stand ahead of the
// offered ones. The command must take the first items or none, so if those are new the offer is renewed.
//
// There is one exception, without which a busy key could put off the command for ever. While an offer
// reserves, only a write that arrived before it was made can get ahead of it, and the client was seen
// after that.
func (g *acceptedGate) shareOfSorted(own share, s command.Supply, want int64) int64 {
	n := min(want, own.items, s.Items)
	isComplete := n == min(want, s.Items)
	isOvertaken := !wereThere(n, own.supplyAdded, s)
	switch {
	case g.offer.state == lapsed:
		g.isShort = g.isShort || isOvertaken || !isComplete
	case isOvertaken:
		hasLostItems := s.Items-addedSince(own.supplyAdded, s) < n
		g.isShort = g.isShort || hasLostItems || !isComplete
	}
	g.allowedItems += n
	return n
}

func (g *acceptedGate) IsOpen() bool { return !g.isShort }
