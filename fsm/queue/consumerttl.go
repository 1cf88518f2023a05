package queue

import (
	"quorill/fsm/paged"
	"quorill/fsm/stream"
)

// A lastSeenIndex orders a group's consumers by when they were seen, for CONSUMER-TTL.
//
// A consumer is not moved each time that it is seen, which would cost a write at every command. It
// is listed under some time at which it was seen, and is moved when that entry comes up. A consumer
// that is found to be blocked is left out, and marked as Blocked, until it is next seen.
type lastSeenIndex struct {
	// consumers has keys of a time and a consumer's number.
	consumers paged.Map
	// listedTo is the highest consumer number that has been listed. The timer lists those that were
	// there before the rule.
	listedTo uint64
}

func (x *lastSeenIndex) list(c *stream.Consumer) {
	c.Blocked = false
	x.consumers.Put(paged.ID{Major: uint64(max(0, c.SeenMillis)), Minor: c.Number}, nil)
}

func (x *lastSeenIndex) consumerSeen(c *stream.Consumer) {
	if c.Number == x.listedTo+1 {
		x.listedTo++
		x.list(c)
	} else if c.Blocked {
		x.list(c)
	}
}

func (x *lastSeenIndex) complete(g *stream.Group) bool { return x.listedTo >= g.Consumers.LastNumber() }

// nextExpiryMillis returns when removeExpired may have something to do.
func (x *lastSeenIndex) nextExpiryMillis(g *stream.Group, ttlMillis int64) int64 {
	switch {
	case ttlMillis == 0:
		return stream.Never
	case !x.complete(g):
		return 0
	case x.consumers.Len() == 0:
		return stream.Never
	default:
		return g.Stream.Call.Host.Deadline(int64(x.consumers.Lowest().Major)+1, ttlMillis)
	}
}

// extend lists more of the consumers that were there before the rule, as far as room goes.
func (x *lastSeenIndex) extend(g *stream.Group, room int64) (work int64) {
	var numbers []uint64
	last := g.Consumers.LastNumber()
	for number := range g.Consumers.NumbersAfter(x.listedTo) {
		numbers = append(numbers, number)
		if int64(len(numbers)) >= room {
			last = number
			break
		}
	}
	for _, number := range numbers {
		x.list(g.Consumers.Change(number))
	}
	x.listedTo = last
	return int64(len(numbers))
}

// removeExpired removes the consumers that have been silent for too long, and gives their entries
// back to the group.
func (x *lastSeenIndex) removeExpired(g *stream.Group, ttlMillis, room int64) (work int64) {
	nowMillis := g.Stream.Call.NowMillis()
	if ttlMillis > 0 && !x.complete(g) {
		work = x.extend(g, room)
	}
	if !x.complete(g) || x.nextExpiryMillis(g, ttlMillis) > nowMillis {
		return work
	}
	blocked, blockedWork := g.BlockedConsumers()
	for work < room && x.nextExpiryMillis(g, ttlMillis) <= nowMillis {
		work += x.expireFirst(g, blocked, room-work)
		work += stream.GiveBackWork
	}
	return work + blockedWork
}

// expireFirst deals with the consumer that is listed under the earliest time.
func (x *lastSeenIndex) expireFirst(g *stream.Group, blocked map[string]bool, room int64) (work int64) {
	key := x.consumers.Lowest()
	x.consumers.Remove(key)
	if !g.Consumers.Exists(key.Minor) {
		return 0
	}
	c := g.Consumers.Change(key.Minor)
	if blocked[string(c.Name)] {
		c.Blocked = true
		return 0
	}
	if c.SeenMillis > int64(key.Major) {
		x.list(c)
		return 0
	}
	work = g.GiveBackAll(c, room)
	if c.PendingCount() == 0 {
		g.RemoveConsumer(c)
	} else {
		x.list(c) // the next run gives back the rest
	}
	return work
}
