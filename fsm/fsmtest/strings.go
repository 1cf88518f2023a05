package fsmtest

import (
	"fmt"
	"slices"
	"strings"
)

// offset is a position in a string, often near a change in its layout.
func (g *Generator) offset(perByte int) int {
	return max(0, perByte*[]int{0, 0, 0, 128, 8192, 24576}[g.IntN(6)]+g.IntN(6*perByte)-3*perByte)
}

func (g *Generator) signedOffset(perByte int) string {
	return fmt.Sprint(g.offset(perByte) * (1 - 2*g.IntN(2)))
}

func (g *Generator) patch() string {
	return strings.Repeat(g.pick("", "a", "\x00", "\xff", "\x5a\x81"), []int{1, 1, 3, 130, 9000}[g.IntN(5)])
}

func (g *Generator) float() string {
	if g.chance(50) {
		return fmt.Sprint(g.pick("", "-"), g.number(1000), ".", g.number(1_000_000_000), "e", g.IntN(44)-25)
	}
	return g.pick("1", "0.1", "-0.1", "1e3", "+.5", "5.", "0x1.8p1", "1e-30", "1e30", "inf", "nan", "1e5000", "1e")
}

func (g *Generator) amount() string {
	return g.pick("1", "5", "-9", "100", "-200", "65535", "9223372036854775807", "-9223372036854775808")
}

// onStringParts works on strings of its own, which grow long.
func (g *Generator) onStringParts() []string {
	name := func() string { return g.among("bits", "bits", "mask", "sparse") }
	key := name()
	unit := g.maybe(50, g.pick("BYTE", "BIT", "BIT"))
	perByte := 1
	if slices.Contains(unit, "BIT") {
		perByte = 8
	}
	span := append(words(g.signedOffset(perByte), g.signedOffset(perByte)), unit...)
	switch g.IntN(14) {
	case 0:
		return words(g.pick("APPEND", "APPEND", "SET", "GETSET"), key, g.patch())
	case 1:
		return words("SETRANGE", key, fmt.Sprint(g.offset(1)), g.patch())
	case 2:
		return words(g.pick("GETRANGE", "SUBSTR"), key, g.signedOffset(1), g.signedOffset(1))
	case 3:
		return words("SETBIT", key, fmt.Sprint(g.offset(8)), g.number(2))
	case 4:
		return words("GETBIT", key, fmt.Sprint(g.offset(8)))
	case 5:
		return append(words("BITCOUNT", key), g.maybe(80, span...)...)
	case 6, 7:
		return append(words("BITPOS", key, g.number(2)), span[:g.IntN(len(span)+1)]...)
	case 8:
		operator := g.pick("AND", "OR", "XOR", "NOT", "DIFF", "DIFF1", "ANDOR", "ONE")
		return slices.Concat(words("BITOP", operator, g.pick("bits", "mask"), key), g.maybe(70, name()), g.maybe(30, name()))
	case 9:
		return words(g.pick("GET", "GETDEL", "DIGEST", "STRLEN"), key)
	case 10:
		return append(words("BITFIELD_RO", key, "GET"), g.field()...)
	default:
		return g.bitfield(key)
	}
}

func (g *Generator) field() []string {
	encoding := g.pick("u1", "u4", "u8", "u16", "u63", "i1", "i5", "i8", "i16", "i63", "i64")
	return words(encoding, g.pick(fmt.Sprint(g.offset(8)), "#"+g.number(4)))
}

func (g *Generator) bitfield(key string) []string {
	args := words("BITFIELD", key)
	for range 1 + g.IntN(3) {
		// Redis misjudges an overflow whose operand is the lowest integer.
		operand := strings.Replace(g.amount(), "-9223372036854775808", "-4611686018427387904", 1)
		change := slices.Concat(words(g.pick("SET", "INCRBY")), g.field(), words(operand))
		args = slices.Concat(args, g.maybe(50, "OVERFLOW", g.pick("WRAP", "SAT", "FAIL")), change,
			g.maybe(30, append(words("GET"), g.field()...)...))
	}
	return args
}

// onCounters has the commands on numbers, and the other newer ones on short strings.
func (g *Generator) onCounters() []string {
	key := g.among("counter", "counter", "sum")
	number := g.amount
	by := "BYINT"
	if key == "sum" {
		number, by = g.float, "BYFLOAT"
	}
	switch g.IntN(8) {
	case 0, 1:
		return words("INCRBYFLOAT", "sum", g.float())
	case 2:
		return words(g.pick("GETDEL", "PEXPIRETIME"), key)
	case 3:
		// With a time that has passed, Redis stores keys that DBSIZE still counts.
		expiry := [][]string{nil, {"KEEPTTL"}, {"PXAT", "4000000000500"}, {"EX", "0"}}[g.IntN(4)]
		return slices.Concat(words("MSETEX", "2", g.pick(g.Strings...), g.text(), "word", g.word()),
			g.maybe(40, g.pick("NX", "XX")), expiry)
	case 4:
		g.queued = append(g.queued, slices.Concat(words("LCS", "word", "other"), g.maybe(20, "LEN"),
			g.maybe(60, "IDX"), g.maybe(30, "MINMATCHLEN", g.number(4)), g.maybe(30, "WITHMATCHLEN")))
		return words("MSET", "word", g.word(), "other", g.word())
	default:
		return slices.Concat(words("INCREX", key), g.maybe(80, by, number()), g.maybe(40, "SATURATE"),
			g.maybe(30, "LBOUND", number()), g.maybe(30, "UBOUND", number()), g.expiry("PERSIST"), g.maybe(15, "ENX"))
	}
}

func (g *Generator) word() (word string) {
	for range g.IntN(20) {
		word += g.pick("a", "b", "c")
	}
	return word
}
