package fsmtest

import (
	"fmt"
	"slices"
	"strings"
)

// among picks one of keys, or now and then a key of another type.
func (g *Generator) among(keys ...string) string {
	if g.chance(4) {
		return g.pick(slices.Concat(g.Keys[1:], g.Lists, g.Strings)...)
	}
	return g.pick(keys...)
}

func (g *Generator) list() string { return g.among(append(g.Lists, g.Lists[0])...) }

func (g *Generator) side() string { return g.pick("LEFT", "RIGHT", "left") }

// element is short or long, and often equal to another.
func (g *Generator) element() string {
	return strings.Repeat(g.number([]int{3, 300}[g.IntN(2)]), []int{0, 1, 1, 1, 1, 1, 128, 257}[g.IntN(8)])
}

func (g *Generator) index() string {
	if g.chance(3) {
		return g.pick("9223372036854775807", "-9223372036854775808")
	}
	return g.nearIndex()
}

// nearIndex returns an index that fits 32 bits, since Redis's LSET wraps larger ones round.
func (g *Generator) nearIndex() string {
	limit := []int{3, 70, 1500}[g.IntN(3)]
	return fmt.Sprint(g.IntN(2*limit) - limit)
}

func (g *Generator) push() []string {
	args, n := words(g.pick("LPUSH", "RPUSH", "LPUSH", "RPUSH", "LPUSHX", "RPUSHX"), g.list()), 1+g.IntN(3)
	if g.chance(g.fillPercent / 8) {
		n = g.IntN(g.fillPercent*g.fillPercent/4) + 1
	}
	for range n {
		args = append(args, g.element())
	}
	return args
}

func (g *Generator) multiPop() []string {
	return slices.Concat(words("2", g.list(), g.list(), g.side()), g.count(50))
}

func (g *Generator) onLists() []string {
	switch g.IntN(16) {
	case 0, 1:
		return append(words(g.pick("LPOP", "RPOP"), g.list()), g.maybe(40, g.pick("0", "2", "65", "1100"))...)
	case 2:
		return append(words("LMPOP"), g.multiPop()...)
	case 3:
		return words("LMOVE", g.list(), g.list(), g.side(), g.side())
	case 4:
		return [][]string{words("RPOPLPUSH", g.list(), g.list()), words("LLEN", g.list())}[g.IntN(2)]
	case 5:
		return words("LRANGE", g.list(), g.index(), g.index())
	case 6:
		return words("LINDEX", g.list(), g.index())
	case 7:
		return words("LSET", g.list(), g.nearIndex(), g.element())
	case 8:
		return words("LINSERT", g.list(), g.pick("BEFORE", "AFTER"), g.element(), g.element())
	case 9:
		return words("LREM", g.list(), g.pick("0", "1", "-1", "3", "-20"), g.element())
	case 10:
		if g.chance(30) {
			return words("LTRIM", g.list(), g.index(), g.index())
		}
		return words("LTRIM", g.list(), g.pick("0", "1", "1030"), g.pick("-1", "-2", "-1030"))
	case 11:
		return slices.Concat(words("LPOS", g.list(), g.element()),
			g.maybe(50, "RANK", g.pick("1", "2", "-1", "-3")), g.count(50),
			g.maybe(30, "MAXLEN", g.number(90)))
	default:
		return g.push()
	}
}

// Blocking returns a command that waits for ever unless a list or a sorted set has an element.
func (g *Generator) Blocking() []string {
	return [][]string{
		words(g.pick("BLPOP", "BRPOP"), g.list(), g.list(), "0"), append(words("BLMPOP", "0"), g.multiPop()...),
		words("BLMOVE", g.list(), g.list(), g.side(), g.side(), "0"), words("BRPOPLPUSH", g.list(), g.list(), "0"),
		g.blockingSortedPop(),
	}[g.IntN(5)]
}

// Name returns one of the keys in use, of any type.
func (g *Generator) Name() string {
	return g.pick(slices.Concat(g.Keys, g.Lists, g.Strings, g.Hashes, g.Sets, words("z"))...)
}

func (g *Generator) text() string {
	return g.pick("", "v", "7", "-3", "07", "9223372036854775807", strings.Repeat("long", 50))
}

// unixTime is a Unix time that is either long past or far ahead.
func (g *Generator) unixTime(perSecond int) string {
	if g.chance(10) {
		return "1"
	}
	return fmt.Sprint(4_000_000_000*perSecond + 500*g.IntN(4))
}

func (g *Generator) expiry(other string) []string {
	return [][]string{nil, nil, {other}, {"EXAT", g.unixTime(1)}, {"PXAT", g.unixTime(1000)}, {"EX", "0"}}[g.IntN(6)]
}

func (g *Generator) comparison() []string {
	const digestOfV = "f7042be43fb80714"
	return [][]string{{g.pick("IFEQ", "IFNE"), g.text()}, {g.pick("IFDEQ", "IFDNE"), digestOfV}}[g.IntN(2)]
}

func (g *Generator) onStrings() []string {
	key := g.among(g.Strings...)
	switch g.IntN(12) {
	case 0, 1, 2:
		condition := [][]string{nil, nil, {g.pick("NX", "XX")}, g.comparison()}[g.IntN(4)]
		return slices.Concat(words("SET", key, g.text()), condition, g.maybe(25, "GET"), g.expiry("KEEPTTL"))
	case 3:
		return words(g.pick("SETNX", "GETSET"), key, g.text())
	case 4:
		return words(g.pick("MSET", "MSETNX"), key, g.text(), g.pick(g.Strings...), g.text())
	case 5:
		return words("MGET", key, g.Name())
	case 6:
		return append(words("GETEX", key), g.expiry("PERSIST")...)
	case 7:
		return append(words("DELEX", key), g.maybe(80, g.comparison()...)...)
	case 8:
		return words(g.pick("INCRBY", "DECRBY"), key, g.pick("5", "-9", "9223372036854775807", "-9223372036854775808"))
	default:
		return words(g.pick("GET", "GET", "GETDEL", "STRLEN", "DIGEST", "INCR", "DECR"), key)
	}
}

func (g *Generator) onExpiry() []string {
	condition := g.maybe(50, g.pick("NX", "XX", "GT", "LT"))
	key := g.among(g.Strings[0], g.Strings[1], g.Lists[1], g.Keys[1], g.pick(g.Hashes...), g.pick(g.Sets...), "z")
	switch g.IntN(8) {
	case 0:
		return append(words("EXPIREAT", key, g.unixTime(1)), condition...)
	case 1:
		return append(words("PEXPIREAT", key, g.unixTime(1000)), condition...)
	case 2:
		return append(words(g.pick("EXPIRE", "PEXPIRE"), g.Strings[0],
			g.pick("0", "-5", "9223372036854775807")), condition...)
	case 3:
		return words(g.pick("RENAME", "RENAMENX"), key, g.among(key, g.Strings[1], "spare"))
	default:
		return words(g.pick("EXPIRETIME", "PEXPIRETIME", "TTL", "PTTL", "PERSIST"), key)
	}
}
