package stream

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// deliver does one stream's part of an XREADGROUP, and saves the group. It returns when the passing of
// time alone may bring something more.
func (r *groupRead) deliver(c *command.Call, request *readRequest, b *batch) (dueMillis int64) {
	dueMillis = Never
	reader := r.group.SeeConsumer(request.consumer, c.NowMillis())
	switch allowance := r.group.rules().Allowance(); {
	case r.history():
		r.deliverHistory(c, reader, b)
	case allowance.Deliveries == 0:
		dueMillis = allowance.DueMillis
	default:
		// Claims come first, or CLAIM 0 would take again what has just been delivered.
		r.shares.idle = min(r.shares.idle, allowance.Deliveries)
		dueMillis = r.claimIdle(c, reader, request.minIdleMillis, b)
		retryMillis, newMayFollow := r.deliverRetries(c, reader, request.noAck, b)
		dueMillis = min(dueMillis, retryMillis)
		if newMayFollow {
			newMillis := r.deliverNew(reader, request.noAck, b)
			dueMillis = min(dueMillis, newMillis)
		}
	}
	r.group.Save()
	return dueMillis
}

// limit returns how many entries the read may have in all, once it has taken a share of those that no consumer holds.
func (r *groupRead) limit(share int64) int64 {
	allowance := r.group.rules().Allowance()
	return r.found.n + min(share, r.count-r.found.n, allowance.Deliveries, allowance.Unowned)
}

// claimIdle delivers pending entries for CLAIM, idlest first. It returns when there may be more.
func (r *groupRead) claimIdle(c *command.Call, reader *Consumer, minIdleMillis int64, b *batch) (dueMillis int64) {
	if !r.claims || r.shares.idle == 0 {
		return Never
	}
	g := r.group
	nowMillis := c.NowMillis()
	idle, dueMillis := findClaimable(g, minIdleMillis, r.shares.idle)
	for _, d := range idle {
		if !b.tryAdd(g.rules().RetriesAlone(d.Count)) {
			break
		}
		e, _ := g.Entry(d.ID)
		r.found.add(g.Stream, e, &claimInfo{IdleMillis(d.TimeMillis, nowMillis), d.Count})
		g.Deliver(d.ID, reader, nowMillis, oneMore(c, d.Count))
		reader.ActiveMillis = nowMillis
	}
	return dueMillis
}

// nextRetryComesAlone reports whether a retry is ready that must be the only entry in its reply.
func nextRetryComesAlone(g *Group, nowMillis int64) bool {
	if g.Policy == nil {
		return false
	}
	d, readyMillis := g.Policy.NextRetry()
	return readyMillis <= nowMillis && g.Policy.RetriesAlone(d.Count)
}

// deliverRetries delivers the nacked entries that the policy has ready. It returns when there may be
// more, and whether new entries may follow, which they may not if a retry waits for a reply of its own.
func (r *groupRead) deliverRetries(
	c *command.Call, reader *Consumer, noAck bool, b *batch,
) (dueMillis int64, newMayFollow bool) {
	g := r.group
	if r.shares.retries == 0 || g.Policy == nil {
		return Never, true
	}
	nowMillis := c.NowMillis()
	limit := r.limit(r.shares.retries)
	droppedWork := 0
	for {
		d, readyMillis := g.Policy.NextRetry()
		if readyMillis > nowMillis {
			return readyMillis, true
		}
		if r.found.n == limit || droppedWork >= command.LogEntryWork {
			return nowMillis, true
		}
		e, live := g.Entry(d.ID)
		if !live {
			g.dropDeleted(d)
			c.Work += GiveBackWork
			droppedWork += GiveBackWork
			continue
		}
		if !b.tryAdd(g.Policy.RetriesAlone(d.Count)) {
			return nowMillis, false
		}
		var info *claimInfo
		if r.claims {
			info = &claimInfo{nowMillis, d.Count}
		}
		r.found.add(g.Stream, e, info)
		g.Deliver(d.ID, reader, nowMillis, oneMore(c, d.Count))
		reader.ActiveMillis = nowMillis
		if noAck {
			g.ack(d.ID)
		}
	}
}

// deliverNew delivers the entries of the backlog, and those after the group's cursor. It returns when there may be more.
func (r *groupRead) deliverNew(reader *Consumer, noAck bool, b *batch) (dueMillis int64) {
	g := r.group
	limit := r.limit(r.shares.unread)
	if g.heldCount() > 0 && r.deliverHeld(reader, limit, noAck, b) {
		return g.Stream.Call.NowMillis()
	}
	if r.found.n == limit || g.heldCount() > 0 || g.arranges() {
		return Never
	}
	for e := range g.Stream.Entries.Ascending(paged.After(g.LastDelivered)) {
		skip := g.copies.pass(e.ID)
		if skip {
			g.advance(e.ID)
			continue
		}
		if !b.tryAdd(false) {
			break
		}
		g.advance(e.ID)
		r.deliverFirst(e, reader, noAck)
		if r.found.n == limit {
			break
		}
	}
	return Never
}

// deliverFirst makes an entry's first delivery.
func (r *groupRead) deliverFirst(e paged.Entry, reader *Consumer, noAck bool) {
	g := r.group
	if noAck {
		g.progressed = true
		g.countAck()
		if g.Policy != nil {
			g.Policy.Delivered(false)
		}
	} else {
		reader.ActiveMillis = g.Stream.Call.NowMillis()
		g.Deliver(e.ID, reader, reader.ActiveMillis, 1)
	}
	var info *claimInfo
	if r.claims {
		info = new(claimInfo)
	}
	r.found.add(g.Stream, e, info)
}

// deliverHistory delivers a consumer's own pending entries again, except those that the policy withholds.
func (r *groupRead) deliverHistory(c *command.Call, reader *Consumer, b *batch) {
	g := r.group
	rules := g.rules()
	withheldWork := int64(0)
	for d := range g.Deliveries(paged.After(r.after), reader) {
		if g.withholds(d) {
			g.withhold(d)
			withheldWork += GiveBackWork
			if withheldWork >= command.WorkBudget {
				break
			}
			continue
		}
		e, live := g.Entry(d.ID)
		if !b.tryAdd(live && rules.IsLastChance(d.Count)) {
			r.cutShort = true
			break
		}
		if live {
			// Reading an entry again must not put off its last timeout for ever.
			if !rules.Exhausted(d.Count) {
				d.TimeMillis = c.NowMillis()
			}
			g.Deliver(d.ID, reader, d.TimeMillis, oneMore(c, d.Count))
			r.found.add(g.Stream, e, nil)
		} else {
			r.found.addDeleted(d.ID)
		}
		if r.found.n == r.count {
			break
		}
	}
	c.Work += withheldWork
}
