package fsm

import (
	"slices"

	"quorill/fsm/command"
)

// A reservingGate is the gate of a command that has no offer. It notes the shares that
// would make one. It opens only for a command that has just arrived, if the client's node
// vouches for all of them and no older offer comes first.
type reservingGate struct {
	offers *offers
	// seen has what the client's node knew of the keys when it saw the connection open.
	seen []command.Horizon

	shares []share
	keys   []command.Key
	// unseen is set if some share may have come after that.
	unseen bool
	// oldestRival is the number of the oldest offer in the pools that it looked at, or zero.
	oldestRival uint64
}

func (g *reservingGate) Reserved(pool string) int64 {
	if line := g.offers.byPool[pool]; len(line) > 0 && (g.oldestRival == 0 || line[0].offer.number < g.oldestRival) {
		g.oldestRival = line[0].offer.number
	}
	return g.offers.reserved(pool)
}

func (g *reservingGate) Share(s command.Supply, want int64) int64 {
	unreserved := s.Items - g.Reserved(s.Pool)
	n := min(want, unreserved)
	if n <= 0 {
		return 0
	}
	g.shares = append(g.shares, share{pool: s.Pool, source: s.Keys[0], items: n, fromEnd: s.FromEnd, added: s.Horizon.Added, supplied: s.Items})
	g.keys = append(g.keys, s.Keys...)
	at := slices.IndexFunc(g.seen, func(h command.Horizon) bool { return h.Value == s.Horizon.Value })
	if at < 0 || unreserved-addedSince(g.seen[at].Added, s) < n {
		g.unseen = true
	}
	return n
}

func (g *reservingGate) IsOpen() bool {
	return !g.unseen && !slices.ContainsFunc(g.shares, func(s share) bool { return g.Reserved(s.pool) > 0 })
}

// addedSince counts the items that came after a horizon. One from the future is that of a
// value from before a flush, so all have.
func addedSince(added int64, s command.Supply) int64 {
	if added > s.Horizon.Added {
		return s.Horizon.Added
	}
	return s.Horizon.Added - added
}

// An acceptedGate is the gate of a command whose offer was accepted. It lets through what
// was offered, as far as that is still there.
type acceptedGate struct {
	offer *offer
	// allowed counts the items in the shares that it has given.
	allowed int64
	// isShort is set if the command wants more, and more has come, while others have seen
	// or taken the offered items. There was then no moment at which it could have got just these.
	isShort bool
}

func (*acceptedGate) Reserved(string) int64 { return 0 }

func (g *acceptedGate) Share(s command.Supply, want int64) int64 {
	hasLapsed := g.offer.state == lapsed
	at := slices.IndexFunc(g.offer.shares, func(own share) bool { return own.pool == s.Pool })
	if at < 0 {
		g.isShort = g.isShort || hasLapsed && min(want, s.Items) > 0
		return 0
	}
	own := g.offer.shares[at]
	later := addedSince(own.added, s)
	if s.Length > 0 && later >= s.Length {
		// The later items have pushed out all the others. They could do so before every
		// answer, and the reader would get nothing for as long as the stream is busy.
		later = 0
	}
	n := max(0, min(want, own.items, s.Items-later))
	othersTookSome := n < own.items && s.Items < s.Length
	if n < want && later > 0 && (hasLapsed || othersTookSome) {
		g.isShort = true
	}
	g.allowed += n
	return n
}

func (g *acceptedGate) IsOpen() bool { return !g.isShort }
