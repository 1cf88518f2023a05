// Package fsmtest makes seeded random commands for tests. They share a few keys, groups and
// IDs, so that they affect each other. Their replies depend neither on the clock nor on a
// deliberate difference from Redis, so they can be compared with Redis's.
package fsmtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Seeds are the flags that choose a test's seeds.
type Seeds struct{ first, count *int }

// SeedFlags registers -seed and -seeds.
func SeedFlags(defaultCount int) Seeds {
	return Seeds{flag.Int("seed", 1, "the first seed"), flag.Int("seeds", defaultCount, "how many seeds to try")}
}

// Run runs test once for each seed, and says how to replay a failure.
func (s Seeds) Run(t *testing.T, test func(*testing.T, *Generator)) {
	for seed := *s.first; seed < *s.first+*s.count; seed++ {
		passed := t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, New(uint64(seed))) })
		if !passed {
			t.Fatalf("to replay, add: -run '^%s$' -seed %d -seeds 1", t.Name(), seed)
		}
	}
}

// A Generator is an endless series of commands.
type Generator struct {
	*rand.Rand
	// These are the names in use. Keys are mostly streams.
	Keys, Groups, Lists, Strings, Hashes, Sets []string
	// queued holds commands that must come next.
	queued [][]string
	// topMillis is about the highest ID so far.
	topMillis int
	// fillPercent is the share of commands that just append or deliver. The higher it is, the rarer
	// are the commands that undo their work.
	fillPercent int
	// collectionPercent is the share of commands on hashes, sets and sorted sets, and of scripts.
	collectionPercent int
}

// New returns the generator for a seed. Seeds differ in how long streams grow.
func New(seed uint64) *Generator {
	return &Generator{
		Rand: rand.New(rand.NewPCG(seed, 0)), Keys: []string{"a", "b", "c\x00\xff\r\n"}, Groups: []string{"g", "h"},
		Lists: []string{"l", "m"}, Strings: []string{"k", "n"}, topMillis: 3, fillPercent: []int{10, 40, 70}[seed%3],
		Hashes: []string{"h", "h2"}, Sets: []string{"s", "s2", "integers"},
		collectionPercent: []int{5, 70}[seed%2],
	}
}

func (g *Generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *Generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *Generator) maybe(percent int, args ...string) []string {
	if g.chance(percent) {
		return args
	}
	return nil
}

func (g *Generator) rarely() bool { return g.IntN(g.fillPercent*g.fillPercent/50) == 0 }

func (g *Generator) number(below int) string { return fmt.Sprint(g.IntN(below)) }

func (g *Generator) key() string { return g.pick(append(g.Keys, g.Keys[0], g.Keys[0])...) }

func (g *Generator) group() string { return g.pick(g.Groups...) }

func (g *Generator) consumer() string { return g.pick("w1", "w2", "w3", "") }

func (g *Generator) id() string {
	ms := g.IntN(g.topMillis + 2)
	if g.chance(60) {
		ms = max(0, g.topMillis+1-g.IntN(12))
	}
	return fmt.Sprint(ms, g.pick("", "-0", "-0", "-1", "-2"))
}

func (g *Generator) ids() []string {
	ids := make([]string, 1+g.IntN(5))
	for i := range ids {
		ids[i] = g.id()
	}
	return ids
}

func (g *Generator) bound(open string) string { return g.pick(open, g.id(), g.id(), "("+g.id()) }

func (g *Generator) count(percent int) []string {
	return g.maybe(percent, "COUNT", g.pick("0", "1", "2", "3", "7", "150"))
}

// minIdle returns an idle time. Deliveries are either fresh or months old, so it selects the same
// ones on any clock.
func (g *Generator) minIdle() string { return g.pick("0", "0", "1000000000") }

func (g *Generator) fields() []string {
	value := g.pick("v", "", "7", "\x00\r\n\xff", strings.Repeat("m", 90))
	if g.chance(3) {
		value = strings.Repeat("L", 1000+g.IntN(50))
	}
	return append([]string{g.pick("f", "job"), value}, g.maybe(20, "f", g.number(99))...)
}

func (g *Generator) trim() []string {
	switch {
	case g.chance(15):
		// With ~ the number kept may differ from Redis's, unless it is all.
		return append([]string{"MAXLEN", "~", "99999999"}, g.maybe(50, "LIMIT", g.number(5))...)
	case g.rarely():
		return [][]string{{"MAXLEN", g.number(12)}, {"MINID", g.id()}}[g.IntN(2)]
	case g.chance(50):
		return slices.Concat([]string{"MAXLEN"}, g.maybe(30, "="),
			[]string{fmt.Sprint(g.topMillis/2 + g.IntN(g.topMillis))})
	default:
		return []string{"MINID", g.number(1 + g.topMillis/4)}
	}
}

// Next returns the next command. Some are wrong in a random way.
func (g *Generator) Next() []string {
	if len(g.queued) == 0 && g.chance(5) {
		g.queued = g.onFutureStream()
	}
	if len(g.queued) > 0 {
		next := g.queued[0]
		g.queued = g.queued[1:]
		return next
	}
	if g.chance(g.collectionPercent) {
		makers := []func() []string{g.onHashes, g.onSets, g.onSortedSets, g.onSortedSets, g.script}
		return makers[g.IntN(len(makers))]()
	}
	if g.chance(g.fillPercent * 2 / 3) {
		if g.chance(15) {
			return []string{"XREADGROUP", "GROUP", g.group(), g.consumer(),
				"COUNT", fmt.Sprint(1 + g.IntN(9)), "STREAMS", g.key(), ">"}
		}
		g.topMillis += g.IntN(2)
		return append([]string{"XADD", g.key(), fmt.Sprint(g.topMillis, "-*")}, g.fields()...)
	}
	makers := []func() []string{g.write, g.write, g.read, g.manage, g.consume, g.consume, g.inspect, g.onKeys,
		g.ackOrDelete, g.ackOrDelete, g.onLists, g.onLists, g.onLists, g.onStrings, g.onExpiry,
		g.onStringParts, g.onCounters}
	args := g.maybeCorrupt(makers[g.IntN(len(makers))]())
	if g.chance(10) {
		args[0] = strings.ToLower(args[0])
	}
	return args
}

// Transaction returns the commands of one transaction.
func (g *Generator) Transaction() (steps [][]string) {
	for n := g.IntN(6); len(steps) < n || len(g.queued) > 0; {
		if g.chance(10) && len(g.queued) == 0 {
			steps = append(steps, g.maybeCorrupt(g.Blocking()))
		} else {
			steps = append(steps, g.Next())
		}
	}
	return steps
}

// Between reports whether the generator is between two sequences of commands that belong together,
// so that the caller may put in commands of its own.
func (g *Generator) Between() bool { return len(g.queued) == 0 }

// maybeCorrupt makes some commands wrong. It leaves those with ~, for which the number kept may differ
// from Redis's, and those with a digest, since Redis sends two replies if that is too short.
func (g *Generator) maybeCorrupt(args []string) []string {
	if g.chance(20) && !slices.Contains(args, "~") && !slices.Contains(args, "IFDEQ") && !slices.Contains(args, "IFDNE") {
		return g.corrupt(args)
	}
	return args
}

// corrupt replaces, deletes or inserts an argument, or cuts the command short.
func (g *Generator) corrupt(args []string) []string {
	junk := g.pick(
		"", "x", "-1", "0", "+1", "01", " 1", "1.5", "-", "+", "$", ">", "(", "(-", "0-0", "(0-0", "1-", "-1-1",
		"1-2-3", "1-x", "0-*", "18446744073709551616", "-9223372036854775809", "COUNT", "LIMIT", "MAXLEN", "MINID",
		"STREAMS", "FORCE", "JUSTID", "NOACK", "MKSTREAM", "ENTRIESREAD", "FULL", "NOMKSTREAM", "=", "IDS", "ACKED",
		"KEEPREF", "RETRYCOUNT", "RANK", "LEFT", "NX", "XX", "GT")
	at := 1 + g.IntN(len(args))
	switch {
	case at < len(args) && g.chance(50):
		return slices.Replace(args, at, at+1, junk)
	case at < len(args) && g.chance(40):
		return slices.Delete(args, at, at+1)
	case g.chance(30):
		return args[:at]
	default:
		return slices.Insert(args, at, junk)
	}
}
