package fsmtest

import (
	"fmt"
	"slices"
)

// set returns a key of a set. The first of Sets grows large, and the last has only integers.
func (g *Generator) set() string { return g.orOtherType(g.pick(g.Sets...)) }

func (g *Generator) onSets() []string {
	key := g.set()
	switch g.IntN(20) {
	case 0:
		return append(words("SSCAN", key), g.wholeScan()...)
	case 1:
		// Redis would pop other members, so the pops are from a copy that is then deleted.
		pop := append(words("SPOP", "popped"), g.maybe(70, g.pick("0", "1", "3", "100", "1000"))...)
		g.queued = append(g.queued, pop, words("SCARD", "popped"), words("DEL", "popped"))
		return words("SUNIONSTORE", "popped", key)
	default:
		return g.maybeCorrupt(g.onSet(key))
	}
}

func (g *Generator) onSet(key string) []string {
	member := g.member
	if key == g.Sets[len(g.Sets)-1] {
		member = func() string { return fmt.Sprint(g.IntN(600) - 300) }
	}
	members := g.several(key != g.Sets[1], func() []string { return words(member()) })
	keys := g.several(false, func() []string { return words(g.pick(g.set(), g.set(), "stored", "missing")) })
	switch g.IntN(14) {
	case 0, 1:
		return append(words("SREM", key), members...)
	case 2:
		return append(words("SMISMEMBER", key), members...)
	case 3:
		return words("SISMEMBER", key, member())
	case 4:
		return words(g.pick("SMEMBERS", "SMEMBERS", "SCARD", "SRANDMEMBER"), key)
	case 5:
		return words("SRANDMEMBER", key, g.sampleCount())
	case 6:
		return words("SMOVE", key, g.pick(key, "stored", g.orOtherType(g.Sets[0])), member())
	case 7, 8:
		return append(words(g.pick("SUNION", "SINTER", "SDIFF")), keys...)
	case 9:
		destination := g.pick("stored", "stored", g.Sets[0], g.Strings[0])
		return append(words(g.pick("SUNIONSTORE", "SINTERSTORE", "SDIFFSTORE"), destination), keys...)
	case 10:
		return slices.Concat(words("SINTERCARD", fmt.Sprint(len(keys))), keys, g.maybe(50, "LIMIT", g.number(5)))
	default:
		return append(words("SADD", key), members...)
	}
}
