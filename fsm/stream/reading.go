package stream

import "quorill/fsm/command"

// deliver does one stream's part of an XREADGROUP, and saves the group. It returns when time
// alone may bring something more.
func (r *groupRead) deliver(c *command.Call, request *readRequest, b *batch) (dueMillis int64) {
	dueMillis = never
	reader := r.group.seeConsumer(request.consumer, c.NowMillis())
	if r.history() {
		r.redeliver(c, reader, b)
	} else {
		// In this order, or CLAIM 0 would take again what has just been delivered.
		dueMillis = r.claimIdle(c, reader, request.minIdleMillis, b)
		releasedMillis, inOrder := r.deliverReleased(c, reader, request.noAck, b)
		dueMillis = min(dueMillis, releasedMillis)
		if inOrder {
			r.deliverNew(reader, c.NowMillis(), request.noAck, b)
		}
	}
	r.group.save()
	return dueMillis
}

// limit returns how many entries the read may have in all, once it has taken a share.
func (r *groupRead) limit(share int64) int64 { return r.found.n + min(share, r.count-r.found.n) }

// claimIdle delivers pending entries, idlest first. If there is none to deliver, it
// returns when there may be.
func (r *groupRead) claimIdle(c *command.Call, reader *consumer, minIdleMillis int64, b *batch) (dueMillis int64) {
	if !r.claims || r.shares.idle == 0 {
		return never
	}
	g, now := r.group, c.NowMillis()
	idle, dueMillis := g.idlest(c, minIdleMillis, r.shares.idle)
	for _, d := range idle {
		if !b.admits(g.returnsAlone(d.count)) {
			break
		}
		e, _ := g.entry(d.id)
		r.found.add(g.stream, e, &history{idleMillis(d.timeMillis, now), d.count})
		g.deliver(d.id, reader, now, g.oneMore(d.count))
		reader.activeMillis = now
	}
	return dueMillis
}

// nextReleased returns the first entry that came back, and when it may be delivered again.
func (g *group) nextReleased() (d delivery, dueMillis int64) {
	if g.policy == nil || g.policy.released.count == 0 {
		return d, never
	}
	released := &g.policy.released
	id, _ := released.get(released.lowest)
	d, _ = g.delivery(fixedID(id))
	return d, readyMillis(released.lowest.seq)
}

func (g *group) nextReturnsAlone(nowMillis int64) bool {
	d, dueMillis := g.nextReleased()
	return dueMillis <= nowMillis && g.returnsAlone(d.count)
}

// deliverReleased gives a reader the entries that came back and have waited long enough.
// It returns when there may be more, and whether new entries may follow without passing one.
func (r *groupRead) deliverReleased(c *command.Call, reader *consumer, noAck bool, b *batch) (dueMillis int64, inOrder bool) {
	if r.shares.released == 0 {
		return never, true
	}
	g, now, limit := r.group, c.NowMillis(), r.limit(r.shares.released)
	for dropped := 0; ; {
		d, dueMillis := g.nextReleased()
		if dueMillis > now {
			return dueMillis, true
		} else if r.found.n == limit || dropped >= command.LogEntryWork {
			return now, true
		}
		e, live := g.entry(d.id)
		if !live {
			g.dropDeleted(d)
			c.Work += giveBackWork
			dropped += giveBackWork
			continue
		}
		if !b.admits(g.returnsAlone(d.count)) {
			return now, false
		}
		var h *history
		if r.claims {
			h = &history{now, d.count}
		}
		r.found.add(g.stream, e, h)
		g.deliver(d.id, reader, now, g.oneMore(d.count))
		reader.activeMillis = now
		if noAck {
			g.ack(d.id)
		}
	}
}

func (r *groupRead) deliverNew(reader *consumer, nowMillis int64, noAck bool, b *batch) {
	g, limit := r.group, r.limit(r.shares.unread)
	if r.found.n == limit {
		return
	}
	var h *history
	if r.claims {
		h = new(history)
	}
	for e := range g.stream.ascending(after(g.lastDelivered)) {
		if g.passRedriven(e.id) {
			g.advance(e.id)
			continue
		} else if !b.admits(false) {
			return
		}
		g.advance(e.id)
		if noAck {
			g.hasLetGo = true
		} else {
			g.deliver(e.id, reader, nowMillis, 1)
			reader.activeMillis = nowMillis
		}
		r.found.add(g.stream, e, h)
		if r.found.n == limit {
			return
		}
	}
}

// redeliver reads a consumer's history. An entry that has had its last delivery is left out.
func (r *groupRead) redeliver(c *command.Call, reader *consumer, b *batch) {
	g, withheldWork := r.group, int64(0)
	for d := range g.deliveries(after(r.after), reader) {
		if g.withholds(d) {
			withheldWork += giveBackWork
			if withheldWork >= command.WorkBudget {
				break
			}
			continue
		}
		e, live := g.entry(d.id)
		if !b.admits(live && g.isLastChance(d.count)) {
			r.cutShort = true
			break
		}
		if live {
			// Reading an entry again must not put off its last timeout for ever.
			if !g.policy.usedUp(d.count) {
				d.timeMillis = c.NowMillis()
			}
			g.deliver(d.id, reader, d.timeMillis, g.oneMore(d.count))
			r.found.add(g.stream, e, nil)
		} else {
			r.found.addDeleted(d.id)
		}
		if r.found.n == r.count {
			break
		}
	}
	c.Work += withheldWork
}
