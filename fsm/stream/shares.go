package stream

import "quorill/fsm/command"

// maxReservedPending bounds the pending entries that are offered at once. Finding the next
// means stepping over those, and the others are offered as soon as they have been taken.
const maxReservedPending = 1024

// shares are the most entries of each kind that one read may take from a group.
type shares struct{ idle, released, unread int64 }

func (g *group) supply(kind byte) command.Supply {
	return command.Supply{Pool: command.PoolOf(g.prefix.With(kind), g.stream.name), Keys: []command.Key{g.stream.call.Key(g.stream.name)}}
}

func (s *stream) horizon() command.Horizon {
	return command.Horizon{Value: string(s.prefix), Added: s.appended.entries}
}

// askGate sets the shares of a read that may block. It returns when time alone may bring more.
func (r *groupRead) askGate(c *command.Call, request *readRequest) (dueMillis int64) {
	dueMillis, r.shares = never, shares{}
	if r.claims {
		r.shares.idle, dueMillis = r.group.idleShare(c, request.minIdleMillis, r.count)
	}
	released, alone, releasedMillis := r.group.releasedShare(c, r.count-r.shares.idle)
	r.shares.released = released
	if !alone {
		r.shares.unread = r.group.unreadShare(c, r.count-r.shares.idle-released)
	}
	return min(dueMillis, releasedMillis)
}

func (g *group) idleShare(c *command.Call, minIdleMillis, want int64) (n, dueMillis int64) {
	supply := g.supply('t')
	reserved := c.Gate.Reserved(supply.Pool)
	if reserved >= maxReservedPending {
		return 0, never
	}
	idle, dueMillis := g.idlest(c, minIdleMillis, reserved+want)
	supply.Items = int64(len(idle))
	c.Work += supply.Items
	if supply.Items > reserved && g.returnsAlone(idle[reserved].count) {
		want = 1
	}
	return c.Gate.Share(supply, want), dueMillis
}

// releasedShare also reports whether the share is one entry that must come alone.
func (g *group) releasedShare(c *command.Call, want int64) (n int64, alone bool, dueMillis int64) {
	dueMillis = never
	if g.policy == nil || g.policy.released.count == 0 {
		return 0, false, dueMillis
	}
	supply := g.supply('r')
	reserved := c.Gate.Reserved(supply.Pool)
	if reserved >= maxReservedPending {
		return 0, false, dueMillis
	}
	for place, id := range g.policy.released.ascending(everything()) {
		if ready := readyMillis(place.seq); ready > c.NowMillis() {
			dueMillis = ready
			break
		} else if supply.Items >= reserved+want {
			break
		}
		if supply.Items == reserved {
			d, _ := g.delivery(fixedID(id))
			if alone = g.returnsAlone(d.count); alone {
				want = 1
			}
		}
		supply.Items++
	}
	c.Work += supply.Items
	n = c.Gate.Share(supply, want)
	return n, alone && n > 0, dueMillis
}

func (g *group) unreadShare(c *command.Call, want int64) int64 {
	lag := g.lag()
	if lag == 0 {
		return 0
	}
	supply := g.supply('u')
	supply.Items, supply.Horizon, supply.Length = lag, g.stream.horizon(), g.stream.live.entries
	return c.Gate.Share(supply, want)
}
