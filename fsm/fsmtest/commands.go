package fsmtest

import (
	"fmt"
	"slices"
)

func words(args ...string) []string { return args }

func (g *Generator) write() []string {
	switch n := g.IntN(10); {
	case n < 4:
		id := g.pick(g.id(), fmt.Sprint(g.topMillis, "-*"), fmt.Sprint(g.topMillis+1))
		return slices.Concat(words("XADD", g.key()), g.maybe(20, "NOMKSTREAM"), g.maybe(10, g.pick("KEEPREF", "ACKED")),
			g.maybe(40, g.trim()...), words(id), g.fields())
	case n < 8:
		return append(words("XDEL", g.key()), g.ids()...)
	case n < 9:
		return slices.Concat(words("XTRIM", g.key()), g.trim(), g.maybe(50, g.pick("KEEPREF", "ACKED", "ACKED")))
	default:
		return slices.Concat(words("XSETID", g.key(), g.id()),
			g.maybe(40, "ENTRIESADDED", g.number(2*g.topMillis)), g.maybe(30, "MAXDELETEDID", g.id()))
	}
}

func (g *Generator) streams(position func() string) []string {
	if g.chance(75) {
		return words("STREAMS", g.key(), position())
	}
	return words("STREAMS", g.key(), g.key(), position(), position())
}

func (g *Generator) read() []string {
	switch g.IntN(4) {
	case 0:
		return append(words("XRANGE", g.key(), g.bound("-"), g.bound("+")), g.count(70)...)
	case 1:
		return append(words("XREVRANGE", g.key(), g.bound("+"), g.bound("-")), g.count(70)...)
	case 2:
		return words("XLEN", g.key())
	default:
		return slices.Concat(words("XREAD"), g.count(70),
			g.streams(func() string { return g.pick(g.id(), g.id(), "0", "$", "+") }))
	}
}

func (g *Generator) manage() []string {
	position, entriesRead := g.pick("0", "$", g.id()), g.maybe(25, "ENTRIESREAD", g.number(g.topMillis))
	switch n := g.IntN(10); {
	case n < 2:
		return append(words("XGROUP", "SETID", g.key(), g.group(), position), entriesRead...)
	case n < 3 && g.rarely():
		return words("XGROUP", "DESTROY", g.key(), g.group())
	case n < 5:
		return words("XGROUP", "CREATECONSUMER", g.key(), g.group(), g.consumer())
	case n < 6:
		return words("XGROUP", "DELCONSUMER", g.key(), g.group(), g.consumer())
	default:
		return slices.Concat(words("XGROUP", "CREATE", g.key(), g.group(), position), g.maybe(50, "MKSTREAM"), entriesRead)
	}
}

func (g *Generator) consume() []string {
	switch n := g.IntN(10); {
	case n < 4:
		return slices.Concat(words("XREADGROUP", "GROUP", g.group(), g.consumer()), g.count(80),
			g.maybe(15, "NOACK"), g.maybe(30, "CLAIM", g.minIdle()),
			g.streams(func() string { return g.pick(">", ">", ">", "0", g.id()) }))
	case n < 7:
		return append(words("XACK", g.key(), g.group()), g.ids()...)
	case n < 9:
		return slices.Concat(words("XCLAIM", g.key(), g.group(), g.consumer(), g.minIdle()), g.ids(),
			g.maybe(25, "IDLE", "5000000000"), g.maybe(10, "TIME", "1000"), g.maybe(20, "RETRYCOUNT", g.number(9)),
			g.maybe(30, "FORCE"), g.maybe(30, "JUSTID"), g.maybe(10, "LASTID", g.id()))
	default:
		return slices.Concat(words("XAUTOCLAIM", g.key(), g.group(), g.consumer(), g.minIdle(), g.bound("-")),
			g.count(70), g.maybe(30, "JUSTID"))
	}
}

func (g *Generator) countedIDs() []string {
	ids := g.ids()
	return append(words("IDS", fmt.Sprint(len(ids))), ids...)
}

func (g *Generator) ackOrDelete() []string {
	policy := g.maybe(75, g.pick("KEEPREF", "DELREF", "ACKED"))
	switch g.IntN(3) {
	case 0:
		return slices.Concat(words("XDELEX", g.key()), policy, g.countedIDs())
	case 1:
		return slices.Concat(words("XACKDEL", g.key(), g.group()), policy, g.countedIDs())
	default:
		return slices.Concat(words("XNACK", g.key(), g.group(), g.pick("SILENT", "FAIL", "FATAL")), g.countedIDs(),
			g.maybe(20, "RETRYCOUNT", g.number(9)), g.maybe(30, "FORCE"))
	}
}

// onFutureStream works on a stream whose IDs are ahead of any clock, so that * gives
// the same everywhere. It has no dangling pending entries, which DELREF treats differently.
func (g *Generator) onFutureStream() [][]string {
	const key, ms = "future", "99999999999999"
	trim := words(g.pick("DELREF", "ACKED"), "MAXLEN", g.number(30))
	var next []string
	once := [][]string{{"IDMP", g.consumer(), g.number(12)}, {"IDMPAUTO", g.consumer()}}[g.IntN(2)]
	switch g.IntN(12) {
	case 0:
		next = append(words("XCFGSET", key),
			g.maybeCorrupt(words("IDMP-DURATION", g.pick("5000", "6000"), "IDMP-MAXSIZE", g.pick("3", "3", "3", "8")))...)
	case 1:
		next = words("XINFO", "STREAM", key, "FULL", "COUNT", "0")
	case 2:
		next = words("XGROUP", "CREATE", key, g.group(), "0")
	case 3, 4:
		next = words("XREADGROUP", "GROUP", g.group(), g.consumer(), "COUNT", "9", "STREAMS", key, ">")
	case 5:
		next = words("XACK", key, g.group(), ms+"-"+g.number(40), ms+"-"+g.number(90))
	case 6:
		next = append(words("XTRIM", key), trim...)
	default:
		next = slices.Concat(words("XADD", key), once, g.maybe(30, trim...), words("*"), g.fields())
	}
	return [][]string{{"XADD", key, ms + "-0", "f", "v"}, next}
}

func (g *Generator) inspect() []string {
	switch g.IntN(7) {
	case 0:
		return words("XPENDING", g.key(), g.group())
	case 1, 2:
		return slices.Concat(words("XPENDING", g.key(), g.group()), g.maybe(30, "IDLE", g.minIdle()),
			words(g.bound("-"), g.bound("+"), g.pick("0", "3", "200")), g.maybe(40, g.consumer()))
	case 3:
		return words("XINFO", "STREAM", g.key())
	case 4:
		return append(words("XINFO", "STREAM", g.key(), "FULL"), g.count(50)...)
	case 5:
		return words("XINFO", "GROUPS", g.key())
	default:
		return words("XINFO", "CONSUMERS", g.key(), g.group())
	}
}

func (g *Generator) onKeys() []string {
	switch n := g.IntN(12); {
	case n == 0 && g.rarely():
		return append(words(g.pick("DEL", "UNLINK"), g.key()), g.maybe(30, g.key())...)
	case n == 1 && g.rarely() && g.chance(20):
		return append(words(g.pick("FLUSHDB", "FLUSHALL")), g.maybe(30, g.pick("SYNC", "ASYNC"))...)
	case n < 4:
		return words("EXISTS", g.key(), g.key(), "missing")
	case n < 6:
		return words("TYPE", g.key())
	case n < 8:
		return words("DBSIZE")
	default:
		pattern := ""
		for range 1 + g.IntN(4) {
			pattern += g.pick("*", "*", "?", "a", "c", "[", "]", "^", "-", `\`, "[a-c]", "[^a]", "\n")
		}
		return words("KEYS", pattern)
	}
}
