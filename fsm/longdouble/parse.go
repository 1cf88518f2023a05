package longdouble

import (
	"errors"
	"math/big"
	"strconv"
	"strings"

	"quorill/fsm/meter"
)

// Parse reads a number as Redis does with C's strtold: decimal, hexadecimal or infinite. It refuses
// NaN, spaces, and a number that overflows or that rounds to zero.
func Parse(m *meter.Meter, text []byte) (x Number, ok bool) {
	if len(text) == 0 || len(text) > MaxTextBytes {
		return Number{}, false
	}
	charge(m, len(text))
	unsigned, isNegative := strings.CutPrefix(string(text), "-")
	if !isNegative {
		unsigned = strings.TrimPrefix(unsigned, "+")
	}
	value, ok := parseUnsigned(m, lowerASCII(unsigned))
	if !ok {
		return Number{}, false
	}
	if isNegative {
		value.Neg(value)
	}
	return Number{value}, true
}

func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

func parseUnsigned(m *meter.Meter, text string) (value *big.Float, ok bool) {
	if text == "inf" || text == "infinity" {
		return newFloat().SetInf(false), true
	}
	text, isHex := strings.CutPrefix(text, "0x")
	base, exponentMark := 10, "e"
	if isHex {
		base, exponentMark = 16, "p"
	}
	text, exponentText, hasExponent := strings.Cut(text, exponentMark)
	whole, fraction, _ := strings.Cut(text, ".")
	digits, ok := new(big.Int).SetString(whole+fraction, base)
	if !ok || strings.ContainsAny(text, "+-") {
		return nil, false
	}
	exponent := 0
	if hasExponent {
		exponent, ok = parseExponent(exponentText)
	}
	if !ok || digits.Sign() == 0 {
		return newFloat(), ok
	}

	if isHex {
		value = newFloat().SetInt(digits)
		value.SetMantExp(value, exponent-4*len(fraction))
	} else {
		value = timesPowerOfTen(m, digits, exponent-len(fraction))
	}
	binaryExponent := value.MantExp(nil)
	return value, minExponent <= binaryExponent && binaryExponent <= maxExponent
}

// parseExponent reads an exponent. One that is out of range for any digits is cut to one that still is,
// which bounds the work of scaling by it.
func parseExponent(text string) (exponent int, ok bool) {
	const outOfRange = 40_000
	n, err := strconv.ParseInt(text, 10, 64)
	isHuge := errors.Is(err, strconv.ErrRange) && strings.Trim(text[1:], "0123456789") == ""
	return int(min(max(n, -outOfRange), outOfRange)), err == nil || isHuge
}

// timesPowerOfTen rounds only once, since both operands are exact.
func timesPowerOfTen(m *meter.Meter, digits *big.Int, exponent int) *big.Float {
	magnitude := max(exponent, -exponent)
	charge(m, magnitude)
	exact := new(big.Float).SetInt(digits)
	scale := new(big.Float).SetInt(powerOfTen(magnitude))
	if exponent < 0 {
		return newFloat().Quo(exact, scale)
	}
	return newFloat().Mul(exact, scale)
}
