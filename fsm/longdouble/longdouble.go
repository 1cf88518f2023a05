// Package longdouble reproduces the x87 long double, in which Redis computes INCRBYFLOAT and its kin on
// amd64. It uses only integer arithmetic, so the results are the same on every processor.
package longdouble

import (
	"bytes"
	"math/big"
	"strings"

	"quorill/fsm/meter"
)

// MaxTextBytes is the length of the longest number that Redis reads.
const MaxTextBytes = 5<<10 - 1

// A number is a mantissa in [0.5, 1), of so many bits, times two to the power of an exponent.
const (
	mantissaBits = 64
	maxExponent  = 16384
	// Numbers with a lower exponent than minExponent round to zero. Those just above it have fewer bits
	// in hardware than here, which no printed result can show.
	minExponent = -16444
)

// printedDecimals is the number of digits after the point to which a result is rounded.
const printedDecimals = 17

// A Number is a long double other than NaN. The zero value is 0.
type Number struct{ value *big.Float }

func newFloat() *big.Float { return new(big.Float).SetPrec(mantissaBits) }

func (x Number) float() *big.Float {
	if x.value == nil {
		return newFloat()
	}
	return x.value
}

// Max returns the highest finite number.
func Max() Number {
	mantissa := newFloat().SetUint64(1<<mantissaBits - 1)
	return Number{mantissa.SetMantExp(mantissa, maxExponent-mantissaBits)}
}

// IsInf reports whether x is infinite.
func (x Number) IsInf() bool { return x.float().IsInf() }

// Compare returns -1, 0 or 1 as x is below, equal to or above y.
func (x Number) Compare(y Number) int { return x.float().Cmp(y.float()) }

// Neg returns -x.
func (x Number) Neg() Number { return Number{newFloat().Neg(x.float())} }

// Add returns x+y. If either is infinite or the sum overflows, the result is infinite.
func (x Number) Add(y Number) Number {
	if x.IsInf() {
		return x
	}
	sum := newFloat().Add(x.float(), y.float())
	if sum.MantExp(nil) > maxExponent {
		sum.SetInf(sum.Signbit())
	}
	return Number{sum}
}

// charge counts a conversion between text and a number that has so many digits.
func charge(m *meter.Meter, digits int) { m.Charge(meter.Item + digits) }

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// Format returns a finite x as Redis stores it: with no exponent, and no zeros at the end of its fraction.
func (x Number) Format(m *meter.Meter) []byte {
	mantissa := newFloat()
	exponent := x.float().MantExp(mantissa)
	charge(m, max(0, exponent/3))
	scaled, _ := mantissa.SetMantExp(mantissa, mantissaBits).Int(nil)
	scaled.Abs(scaled)
	scaled.Mul(scaled, powerOfTen(printedDecimals))
	shiftAndRound(scaled, exponent-mantissaBits)

	var text []byte
	if x.float().Signbit() && scaled.Sign() != 0 {
		text = append(text, '-')
	}
	digits := scaled.String()
	digits = strings.Repeat("0", max(0, printedDecimals+1-len(digits))) + digits
	point := len(digits) - printedDecimals
	text = append(text, digits[:point]...)
	text = append(text, '.')
	text = append(text, digits[point:]...)
	return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
}

// shiftAndRound multiplies n, which is not negative, by two to the power of exponent. It rounds to the
// nearest integer, and a tie to the even one.
func shiftAndRound(n *big.Int, exponent int) {
	if exponent >= 0 {
		n.Lsh(n, uint(exponent))
		return
	}
	halfBit := -exponent - 1
	isHalfOrMore := n.Bit(halfBit) == 1
	isTie := n.TrailingZeroBits() == uint(halfBit)
	n.Rsh(n, uint(-exponent))
	if isHalfOrMore && (!isTie || n.Bit(0) == 1) {
		n.Add(n, big.NewInt(1))
	}
}
