package stream

import (
	"encoding/binary"

	"quorill/fsm/command"
)

func (g *group) removesSilent() bool { return g.policy != nil && g.policy.consumerTTLMillis > 0 }

func (g *group) file(c *consumer) {
	c.blocked = false
	g.policy.bySilence.put(entryID{uint64(max(0, c.seenMillis)), c.number}, nil)
}

// hear notes that a consumer is alive.
func (g *group) hear(c *consumer, nowMillis int64) {
	if c.seenMillis = nowMillis; !g.removesSilent() {
		return
	}
	if c.number == g.policy.filedTo+1 {
		g.policy.filedTo++
		g.file(c)
	} else if c.blocked {
		g.file(c)
	}
}

// hearOwner takes an XACK or an XNACK, which name no consumer, as word from the entry's.
func (g *group) hearOwner(d delivery) {
	if g.removesSilent() && !d.nacked() {
		g.hear(g.changeConsumer(d.consumer), g.stream.call.NowMillis())
	}
}

// leaveRead starts a consumer's silence at the end of its blocked read.
func leaveRead(c *command.Call) {
	r, _ := parseRead(c, true)
	for _, key := range r.keys {
		s, _ := find(c, key)
		if g := s.group(r.group); g != nil && g.removesSilent() {
			if number, found := g.consumerNumber(r.consumer); found {
				g.hear(g.changeConsumer(number), c.NowMillis())
				g.save()
			}
		}
	}
}

// silenceMillis returns when a consumer may have been silent for too long.
func (g *group) silenceMillis() int64 {
	switch p := g.policy; {
	case p.consumerTTLMillis == 0:
		return never
	case p.filedTo < g.nextConsumer:
		return 0
	case p.bySilence.count == 0:
		return never
	default:
		return g.stream.call.Host.Deadline(int64(p.bySilence.lowest.ms)+1, p.consumerTTLMillis)
	}
}

// fileConsumers adds to bySilence those that were there before the rule.
func (g *group) fileConsumers(room int64) (work int64) {
	var numbers []uint64
	from, last := g.consumerKey(g.policy.filedTo+1), g.nextConsumer
	for key := range g.stream.tx.Scan(from, g.consumerKey(last+1)) {
		if numbers = append(numbers, binary.BigEndian.Uint64(key[len(key)-8:])); int64(len(numbers)) >= room {
			last = numbers[len(numbers)-1]
			break
		}
	}
	for _, number := range numbers {
		g.file(g.changeConsumer(number))
	}
	g.policy.filedTo = last
	return int64(len(numbers))
}

func (g *group) blockedConsumers() (names map[string]bool, work int64) {
	names, read := map[string]bool{}, *g.stream.call
	for read.Args = range read.Host.Waiting(read.Key(g.stream.name)) {
		if work++; !command.Is(read.Args[0], "xreadgroup") {
			continue
		} else if r, _ := parseRead(&read, true); string(r.group) == string(g.name) {
			names[string(r.consumer)] = true
		}
	}
	return names, work
}

func (g *group) removeSilent(room int64) (work int64) {
	p, now := g.policy, g.stream.call.NowMillis()
	if p.consumerTTLMillis > 0 && p.filedTo < g.nextConsumer {
		work = g.fileConsumers(room)
	}
	if p.filedTo < g.nextConsumer || g.silenceMillis() > now {
		return work
	}
	blocked, looking := g.blockedConsumers()
	for ; work < room && g.silenceMillis() <= now; work += giveBackWork {
		key := p.bySilence.lowest
		if p.bySilence.remove(key); g.stream.tx.Get(g.consumerKey(key.seq)) == nil {
			continue
		}
		switch c := g.changeConsumer(key.seq); {
		case blocked[string(c.name)]:
			c.blocked = true
		case c.seenMillis > int64(key.ms):
			g.file(c)
		default:
			if work += g.takeBack(c, room-work); c.pending.count == 0 {
				g.removeConsumer(c)
			} else {
				g.file(c)
			}
		}
	}
	return work + looking
}

// takeBack returns the entries of a consumer from changeConsumer to the group.
func (g *group) takeBack(c *consumer, room int64) (work int64) {
	for ; c.pending.count > 0 && work < room; work += giveBackWork {
		d, _ := g.delivery(c.pending.lowest)
		g.giveBack(d)
	}
	return work
}
