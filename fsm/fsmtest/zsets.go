package fsmtest

import (
	"fmt"
	"slices"
	"strings"
)

// Ranges of names have a meaning only if all members have one score, so they get a key of their own.
const lexKey = "zlex"

func (g *Generator) sortedSet() string {
	if g.chance(3) {
		return g.Name()
	}
	return g.pick("z", "z", "z", "z2", "zbig", "zbig")
}

// sortedMember returns a name that is mostly short. Some are too long for a page, and share their start.
func (g *Generator) sortedMember() string {
	switch {
	case g.chance(3):
		return strings.Repeat("M", 500+g.IntN(3)*12) + g.number(4)
	case g.chance(40):
		return "m" + g.number(600)
	default:
		return g.pick("a", "b", "c", "ab", "a\x00", "", "\xff", "1", "10", "2")
	}
}

// score returns no negative zero, which Redis keeps only in large sets.
func (g *Generator) score() string {
	switch {
	case g.chance(15):
		return g.pick("inf", "-inf", "+inf", "1e21", "1.5e-7", "9007199254740993", "0x10", "-2.5e300")
	case g.chance(18):
		return fmt.Sprint(1.7e9 + 1e8*g.Float64())
	case g.chance(20):
		return fmt.Sprint(float64(g.IntN(100)-30) / 10)
	default:
		return g.number(g.IntN(40) + 1)
	}
}

func (g *Generator) scoreBound(open string) string {
	return g.pick(open, g.score(), g.score(), "("+g.score())
}

func (g *Generator) lexBound(open string) string {
	return g.pick(open, open, "-", "+", "["+g.sortedMember(), "["+g.sortedMember(), "("+g.sortedMember())
}

func (g *Generator) sortedRank() string {
	return g.pick("0", "-1", fmt.Sprint(g.IntN(12)-6), fmt.Sprint(g.IntN(600)-300))
}

func (g *Generator) rangeLimit() []string {
	return g.maybe(40, "LIMIT", g.pick("0", "0", "1", "70", "-1"), g.pick("0", "1", "3", "90", "-1"))
}

func (g *Generator) onSortedSets() []string {
	if g.chance(12) {
		return g.onNames()
	}
	makers := []func() []string{g.zadd, g.zadd, g.zadd, g.sortedWrite, g.sortedRead, g.sortedRange, g.combination}
	return g.maybeCorrupt(makers[g.IntN(len(makers))]())
}

// manyMembers returns enough pairs to split pages.
func (g *Generator) manyMembers(score func() string) (pairs []string) {
	for range g.IntN(300) + 1 {
		pairs = append(pairs, score(), "m"+g.number(600))
	}
	return pairs
}

func (g *Generator) zadd() []string {
	if g.chance(8) {
		return append(words("ZADD", "zbig"), g.manyMembers(g.score)...)
	}
	args := slices.Concat(words("ZADD", g.sortedSet()), g.maybe(20, g.pick("NX", "XX")), g.maybe(20, g.pick("GT", "LT")),
		g.maybe(30, "CH"), g.maybe(15, "INCR"))
	for range 1 + g.IntN(2)*g.IntN(5) {
		args = append(args, g.score(), g.sortedMember())
	}
	return args
}

func (g *Generator) oneOf(choices ...[]string) []string { return choices[g.IntN(len(choices))] }

func (g *Generator) sortedWrite() []string {
	key := g.sortedSet()
	return g.oneOf(
		words("ZINCRBY", key, g.score(), g.sortedMember()),
		words("ZREM", key, g.sortedMember(), g.sortedMember()),
		append(words(g.pick("ZPOPMIN", "ZPOPMAX"), key), g.maybe(50, g.pick("0", "1", "3", "80"))...),
		append(words("ZMPOP", "2", key, g.sortedSet(), g.pick("MIN", "MAX")), g.count(50)...),
		words("ZREMRANGEBYRANK", key, g.sortedRank(), g.sortedRank()),
		words("ZREMRANGEBYSCORE", key, g.score(), g.scoreBound("+inf")),
	)
}

func (g *Generator) sortedRead() []string {
	key := g.sortedSet()
	return g.oneOf(
		words(g.pick("ZCARD", "TYPE"), key),
		words("ZSCORE", key, g.sortedMember()),
		words("ZMSCORE", key, g.sortedMember(), g.sortedMember()),
		append(words(g.pick("ZRANK", "ZREVRANK"), key, g.sortedMember()), g.maybe(40, "WITHSCORE")...),
		words("ZCOUNT", key, g.scoreBound("-inf"), g.scoreBound("+inf")),
		slices.Concat(words("ZRANDMEMBER", key, g.pick("0", "2", "-3", "900")), g.maybe(40, "WITHSCORES")),
	)
}

func (g *Generator) sortedRange() []string {
	key, low, high := g.sortedSet(), g.scoreBound("-inf"), g.scoreBound("+inf")
	withScores := g.maybe(60, "WITHSCORES")
	byRank := slices.Concat(words(key, g.sortedRank(), g.sortedRank()), g.maybe(30, "REV"))
	byScore := slices.Concat(g.oneOf(words(key, low, high, "BYSCORE"), words(key, high, low, "REV", "BYSCORE")),
		g.rangeLimit())
	return g.oneOf(
		slices.Concat(words("ZRANGE"), g.oneOf(byRank, byScore), withScores),
		slices.Concat(words("ZRANGESTORE", "z2"), g.oneOf(byRank, byScore)),
		slices.Concat(words("ZREVRANGE", key, g.sortedRank(), g.sortedRank()), withScores),
		slices.Concat(words("ZRANGEBYSCORE", key, low, high), g.rangeLimit(), withScores),
		slices.Concat(words("ZREVRANGEBYSCORE", key, high, low), withScores, g.rangeLimit()),
	)
}

func (g *Generator) onNames() []string {
	low, high := g.lexBound("-"), g.lexBound("+")
	if g.chance(30) {
		many := g.manyMembers(func() string { return "0" })
		return append(words("ZADD", lexKey, "0", g.sortedMember(), "0", g.sortedMember()), g.maybe(20, many...)...)
	}
	return g.oneOf(
		words("ZLEXCOUNT", lexKey, low, g.pick(high, high, high, "a", "", "+x")),
		words("ZREMRANGEBYLEX", lexKey, "["+g.sortedMember(), "("+g.sortedMember()),
		append(words("ZRANGEBYLEX", lexKey, low, high), g.rangeLimit()...),
		append(words("ZREVRANGEBYLEX", lexKey, high, low), g.rangeLimit()...),
		append(words("ZRANGE", lexKey, high, low, "BYLEX", "REV"), g.rangeLimit()...),
	)
}

func (g *Generator) combination() []string {
	count := 1 + g.IntN(3) + 9*(g.IntN(10)/9)
	keys, weights := words(fmt.Sprint(count)), words("WEIGHTS")
	for range count {
		keys = append(keys, g.pick(g.sortedSet(), g.sortedSet(), g.sortedSet(), lexKey))
		weights = append(weights, g.pick("1", "2", "0.1", "3.5", "inf"))
	}
	options := slices.Concat(g.maybe(40, weights...), g.maybe(50, "AGGREGATE", g.pick("SUM", "MIN", "MAX", "COUNT")))
	withScores := g.maybe(70, "WITHSCORES")
	return g.oneOf(
		slices.Concat(words(g.pick("ZUNION", "ZINTER")), keys, options, withScores),
		slices.Concat(words(g.pick("ZUNIONSTORE", "ZINTERSTORE"), "z2"), keys, options),
		slices.Concat(words("ZDIFF"), keys, withScores),
		slices.Concat(words("ZDIFFSTORE", "z2"), keys),
		slices.Concat(words("ZINTERCARD"), keys, g.maybe(40, "LIMIT", g.number(4))),
	)
}

func (g *Generator) blockingSortedPop() []string {
	return g.oneOf(
		words(g.pick("BZPOPMIN", "BZPOPMAX"), g.sortedSet(), g.sortedSet(), "0"),
		append(words("BZMPOP", "0", "2", g.sortedSet(), g.sortedSet(), g.pick("MIN", "MAX")), g.count(50)...),
	)
}
