package fsmtest

import (
	"fmt"
	"slices"
	"strings"
)

// orOtherType returns key, or now and then one of any type.
func (g *Generator) orOtherType(key string) string {
	if g.chance(4) {
		return g.pick(slices.Concat(g.Strings, g.Hashes, g.Sets)...)
	}
	return key
}

// member returns a field or a member. Some are too long for a page, and share their start.
func (g *Generator) member() string {
	switch {
	case g.chance(2):
		return strings.Repeat("M", 500+g.IntN(3)*12) + g.number(4)
	case g.chance(50):
		return "m" + g.number(400)
	default:
		return g.pick("a", "b", "c", "a\x00", "", "\xff", "1", "10", "2")
	}
}

// several returns the results of a few calls of next. If mayBeMany, there are at times enough to take a
// small collection past the size of one record.
func (g *Generator) several(mayBeMany bool, next func() []string) (args []string) {
	count := 1 + g.IntN(3)
	if mayBeMany && g.chance(10) {
		count = g.IntN(300) + 1
	}
	for range count {
		args = append(args, next()...)
	}
	return args
}

func (g *Generator) sampleCount() string { return g.pick("0", "1", "3", "100", "1000", "-1", "-7") }

// wholeScan returns the arguments of a scan that ends in one step, since cursors differ from Redis's.
func (g *Generator) wholeScan() []string {
	return append(words("0", "COUNT", "100000"), g.maybe(50, "MATCH", g.pick("m1*", "?", "*[0-4]", "M*"))...)
}

func (g *Generator) onHashes() []string {
	key := g.orOtherType(g.pick(g.Hashes...))
	if g.chance(5) {
		return slices.Concat(words("HSCAN", key), g.wholeScan(), g.maybe(30, "NOVALUES"))
	}
	return g.maybeCorrupt(g.onHash(key))
}

func (g *Generator) onHash(key string) []string {
	isLarge := key == g.Hashes[0]
	fields := g.several(isLarge, func() []string { return words(g.member()) })
	pairs := g.several(isLarge, func() []string { return words(g.member(), g.fieldValue()) })
	switch g.IntN(16) {
	case 0, 1:
		return append(words("HDEL", key), fields...)
	case 2:
		return append(words(g.pick("HGETDEL", "HGETEX"), key, "FIELDS", fmt.Sprint(len(fields))), fields...)
	case 3:
		return append(words("HMGET", key), fields...)
	case 4, 5:
		return words(g.pick("HGET", "HGET", "HEXISTS", "HSTRLEN"), key, g.member())
	case 6, 7:
		return words(g.pick("HGETALL", "HKEYS", "HVALS", "HLEN", "HRANDFIELD"), key)
	case 8:
		return append(words("HRANDFIELD", key, g.sampleCount()), g.maybe(50, "WITHVALUES")...)
	case 9:
		return words("HINCRBY", key, g.member(), g.amount())
	case 10:
		return words("HINCRBYFLOAT", key, g.member(), g.float())
	case 11:
		return words("HSETNX", key, g.member(), g.fieldValue())
	case 12:
		return slices.Concat(words("HSETEX", key), g.maybe(60, g.pick("FNX", "FXX")), g.maybe(20, "KEEPTTL"),
			words("FIELDS", fmt.Sprint(len(pairs)/2)), pairs)
	default:
		return append(words(g.pick("HSET", "HSET", "HMSET"), key), pairs...)
	}
}

// fieldValue is at times long enough to have a record of its own.
func (g *Generator) fieldValue() string {
	if g.chance(4) {
		return strings.Repeat("V", 1020+g.IntN(10))
	}
	return g.text()
}
