// Package number converts and computes Lua's numbers as C does on amd64, with the same bits on every processor.
//
// Go leaves three things to the processor: the sign of a new NaN, a conversion to an integer that is out of range, and
// whether x*y+z is rounded once or twice. Much of its math package differs too. So this package sets the first two
// itself, converts every product with float64() before adding to it, and computes its own elementary functions.
package number

import (
	"math"
	"strconv"
	"strings"
)

const (
	// Precision is the number of digits with which Lua prints a number.
	Precision = 14

	quietNaN = 0x7ff8 << 48
	signBit  = 1 << 63
)

// NaN returns the result of an invalid operation, such as 0/0. On amd64 it is negative.
func NaN() float64 { return math.Float64frombits(signBit | quietNaN) }

// Canonical returns the result of an operation on a and b. If that is a NaN, it is the one that amd64 gives.
func Canonical(result, a, b float64) float64 {
	if !math.IsNaN(result) {
		return result
	}
	return nanOf(a, b)
}

func nanOf(a, b float64) float64 {
	switch {
	case math.IsNaN(a):
		return math.Float64frombits(math.Float64bits(a) | quietNaN)
	case math.IsNaN(b):
		return math.Float64frombits(math.Float64bits(b) | quietNaN)
	}
	return NaN()
}

// ToInt64 truncates f. If it is out of range or NaN, the result is the least integer.
func ToInt64(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// ToUint64 is C's conversion to an unsigned integer, in which negative numbers wrap around.
func ToUint64(f float64) uint64 {
	if f >= 1<<63 {
		return uint64(ToInt64(f-(1<<63))) ^ signBit
	}
	return uint64(ToInt64(f))
}

// ToFloat32Bits rounds f to single precision. A NaN keeps only its sign.
func ToFloat32Bits(f float64) uint32 {
	if math.IsNaN(f) {
		return uint32(math.Float64bits(f)>>32)&(1<<31) | 0x7fc00000
	}
	return math.Float32bits(float32(f))
}

// FromFloat32Bits is the inverse of ToFloat32Bits.
func FromFloat32Bits(bits uint32) float64 {
	f := float64(math.Float32frombits(bits))
	if math.IsNaN(f) {
		return math.Float64frombits(uint64(bits>>31)<<63 | quietNaN)
	}
	return f
}

// IsFinite reports whether f is neither infinite nor NaN.
func IsFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// Append appends f as Lua prints it.
func Append(b []byte, f float64) []byte {
	if n := ToInt64(f); float64(n) == f && n != 0 && -1e14 < n && n < 1e14 {
		return strconv.AppendInt(b, n, 10)
	}
	return AppendFormat(b, f, 'g', Precision)
}

// AppendFormat appends f as C's printf does for the verb e, f or g.
func AppendFormat(b []byte, f float64, verb byte, precision int) []byte {
	if IsFinite(f) {
		return strconv.AppendFloat(b, f, verb, precision, 64)
	}
	if math.Signbit(f) {
		b = append(b, '-')
	}
	if math.IsNaN(f) {
		return append(b, "nan"...)
	}
	return append(b, "inf"...)
}

// IsSpace is C's isspace.
func IsSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// Trim returns what C sees of a number's text: the part before any zero byte, without the space around it.
func Trim(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	for s != "" && IsSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && IsSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

// Parse converts text to a number as Lua does.
func Parse(s string) (float64, bool) {
	s = Trim(s)
	f, length := ParsePrefix(s)
	return f, length > 0 && length == len(s)
}

// ParsePrefix reads the longest number at the start of s, as C's strtod does. The length is zero if there is none.
func ParsePrefix(s string) (f float64, length int) {
	sign, start := 1.0, 0
	if s != "" && (s[0] == '-' || s[0] == '+') {
		start = 1
		if s[0] == '-' {
			sign = -1
		}
	}
	f, length = parseUnsigned(s[start:])
	if length == 0 {
		return 0, 0
	}
	return math.Copysign(f, sign), start + length
}

func parseUnsigned(s string) (float64, int) {
	if hasPrefixFold(s, "0x") {
		if length, hasExponent := measure(s[2:], 16, 'p'); length > 0 {
			text := s[:2+length]
			if !hasExponent {
				text += "p0"
			}
			return parseMeasured(text), 2 + length
		}
	}
	if length, _ := measure(s, 10, 'e'); length > 0 {
		return parseMeasured(s[:length]), length
	}
	switch {
	case hasPrefixFold(s, "infinity"):
		return math.Inf(1), len("infinity")
	case hasPrefixFold(s, "inf"):
		return math.Inf(1), len("inf")
	case hasPrefixFold(s, "nan"):
		return NaN(), len("nan")
	}
	return 0, 0
}

func parseMeasured(text string) float64 {
	f, _ := strconv.ParseFloat(text, 64) // the syntax is known to be right, and an overflow gives infinity
	return f
}

// measure returns the length of the digits, fraction and exponent at the start of s.
func measure(s string, base int, exponentLetter byte) (length int, hasExponent bool) {
	digits := countDigits(s, base)
	length = digits
	if length < len(s) && s[length] == '.' {
		digits += countDigits(s[length+1:], base)
		length = digits + 1
	}
	if digits == 0 {
		return 0, false
	}
	if length == len(s) || s[length]|0x20 != exponentLetter {
		return length, false
	}
	exponent := length + 1
	if exponent < len(s) && (s[exponent] == '-' || s[exponent] == '+') {
		exponent++
	}
	if n := countDigits(s[exponent:], 10); n > 0 {
		return exponent + n, true
	}
	return length, false
}

func countDigits(s string, base int) int {
	n := 0
	for n < len(s) && Digit(s[n]) < base {
		n++
	}
	return n
}

// Digit returns the value of a digit or letter, and for any other byte a value that no base allows.
func Digit(c byte) int {
	switch {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'z':
		return int(c|0x20-'a') + 10
	}
	return math.MaxInt
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// ParseSteps is the price of parsing text.
func ParseSteps(text string) int {
	const exactDigits = 15
	steps := 4 + len(text)/2
	if len(text) > exactDigits {
		steps += 2 * min(len(text), longestOrdinary)
	}
	if IsSlowToParse(text) {
		steps += SlowParseSteps
	}
	return steps
}

// SlowParseSteps is the extra price of a number that IsSlowToParse.
const SlowParseSteps = 4000

const longestOrdinary = 40

// IsSlowToParse reports whether text starts with a very long number, or one whose exponent has three digits. Rounding
// such a number can take arithmetic on hundreds of digits.
func IsSlowToParse(text string) bool {
	if len(text) < len("1e100") {
		return false
	}
	text = strings.TrimLeft(text, "+- \t\n\v\f\r")
	length, hasExponent := measure(text, 10, 'e')
	return length > longestOrdinary || hasExponent && countDigits(text[length-3:length], 10) == 3
}
