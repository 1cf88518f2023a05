package stream

import "quorill/fsm/command"

// A read that may block must not take entries for a client that is gone, or that are reserved for
// another. So it first asks the command.Gate for its share of each kind of entry.

// maxReservedPending bounds the pending entries that are offered at once, because each new offer
// has to scan past them. The rest are offered as soon as these have been taken.
const maxReservedPending = 1024

// The kinds of entry, each of which is a pool of its own. The letters are stored in offers.
const (
	idlePool   = 't'
	retryPool  = 'r'
	unreadPool = 'u'
)

// shares are the most entries of each kind that one read may take from a group.
type shares struct{ idle, retries, unread int64 }

func supplyOf(g *Group, pool byte) command.Supply {
	s := g.Stream
	return command.Supply{Pool: command.PoolOf(g.Prefix.With(pool), s.Name), Keys: []command.Key{s.Call.Key(s.Name)}}
}

// askGate sets the read's shares. It returns when the passing of time alone may bring more.
func (r *groupRead) askGate(c *command.Call, request *readRequest) (dueMillis int64) {
	r.shares = shares{}
	allowance := unreservedAllowance(c, r.group)
	dueMillis = allowance.DueMillis
	want := min(r.count, allowance.Deliveries)
	if want == 0 {
		return dueMillis
	}
	if r.claims {
		r.shares.idle, dueMillis = idleShare(c, r.group, request.minIdleMillis, want)
	}
	want = min(want-r.shares.idle, allowance.Unowned)
	retries, alone, retryMillis := retryShare(c, r.group, want)
	r.shares.retries = retries
	if !alone {
		r.shares.unread = r.unreadShare(c, want-retries)
	}
	return min(dueMillis, retryMillis)
}

// unreservedAllowance returns what is left of a group's allowance once the offers have been taken.
func unreservedAllowance(c *command.Call, g *Group) Allowance {
	a := g.rules().Allowance()
	if a == Unlimited() {
		return a
	}
	reserved := func(pool byte) int64 { return c.Gate.Reserved(supplyOf(g, pool).Pool) }
	unowned := reserved(retryPool) + reserved(unreadPool)
	a.Deliveries = max(0, a.Deliveries-unowned-reserved(idlePool))
	a.Unowned = max(0, a.Unowned-unowned)
	return a
}

func idleShare(c *command.Call, g *Group, minIdleMillis, want int64) (n, dueMillis int64) {
	supply := supplyOf(g, idlePool)
	reserved := c.Gate.Reserved(supply.Pool)
	if reserved >= maxReservedPending {
		return 0, Never
	}
	idle, dueMillis := findClaimable(g, minIdleMillis, reserved+want)
	supply.Items = int64(len(idle))
	c.Work += supply.Items
	if supply.Items > reserved && g.rules().RetriesAlone(idle[reserved].Count) {
		want = 1
	}
	return c.Gate.Share(supply, want), dueMillis
}

// retryShare also reports whether the share is one entry that must be alone in its reply.
func retryShare(c *command.Call, g *Group, want int64) (n int64, alone bool, dueMillis int64) {
	if g.Policy == nil || g.Policy.RetryCount() == 0 {
		return 0, false, Never
	}
	supply := supplyOf(g, retryPool)
	reserved := c.Gate.Reserved(supply.Pool)
	if reserved >= maxReservedPending {
		return 0, false, Never
	}
	ready := g.Policy.CountReady(reserved, want)
	if ready.Alone {
		want = 1
	}
	supply.Items = ready.Count
	c.Work += supply.Items
	n = c.Gate.Share(supply, want)
	return n, ready.Alone && n > 0, ready.NextMillis
}

func (r *groupRead) unreadShare(c *command.Call, want int64) int64 {
	g := r.group
	if g.arranges() {
		return c.Gate.Share(r.arrangedSupply(), want)
	}
	lag := g.Lag()
	if lag == 0 {
		return 0
	}
	supply := supplyOf(g, unreadPool)
	supply.Items = lag
	supply.Horizon = g.Stream.Horizon()
	supply.Length = g.Stream.Entries.Len()
	return c.Gate.Share(supply, want)
}
