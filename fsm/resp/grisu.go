package resp

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// Redis prints doubles with Grisu2 (Loitsch, "Printing Floating-Point Numbers Quickly and Accurately with
// Integers", 2010). For about one number in a thousand its digits are not the shortest ones, which strconv
// would give. Some clients compare scores as text, so this file follows the same algorithm.

// A wideFloat is fraction times two to the exponent.
type wideFloat struct {
	fraction uint64
	exponent int
}

func (f wideFloat) normalized() wideFloat {
	shift := bits.LeadingZeros64(f.fraction)
	return wideFloat{f.fraction << shift, f.exponent - shift}
}

// times returns the product, rounded to 64 bits.
func (f wideFloat) times(other wideFloat) wideFloat {
	high, low := bits.Mul64(f.fraction, other.fraction)
	return wideFloat{high + low>>63, f.exponent + other.exponent + 64}
}

// powersOfTen has every powerStep-th power from ten to the firstPower on. It is never changed.
var powersOfTen = computePowersOfTen()

const firstPower, powerStep = -348, 8

func computePowersOfTen() (powers [87]wideFloat) {
	for i := range powers {
		exact, _ := new(big.Rat).SetString("1e" + strconv.Itoa(firstPower+i*powerStep))
		power := new(big.Float).SetPrec(64).SetRat(exact)
		powers[i].exponent = power.MantExp(power) - 64
		powers[i].fraction, _ = power.SetMantExp(power, 64).Uint64()
	}
	return powers
}

// scaleFor returns a power of ten that brings a normalized number with this exponent to one from -60 to -32,
// so that its whole part fits 32 bits. Two powers may do so, and they can give different digits. The
// search starts from the same estimate as Redis's, so it ends at the same one.
func scaleFor(exponent int) (scale wideFloat, power int) {
	const lowest, highest = -60, -32
	estimate := int(float64(-exponent-len(powersOfTen)) * (math.Ln2 / math.Ln10))
	at := (estimate - firstPower) / powerStep
	for exponent+powersOfTen[at].exponent+64 < lowest {
		at++
	}
	for exponent+powersOfTen[at].exponent+64 > highest {
		at--
	}
	return powersOfTen[at], firstPower + at*powerStep
}

// roundingInterval returns a positive double, and the points half way to its neighbours. All three have
// the same exponent.
func roundingInterval(f float64) (low, value, high wideFloat) {
	const fractionBits, bias = 52, 1075
	const hiddenBit = 1 << fractionBits
	raw := math.Float64bits(f)
	value = wideFloat{raw % hiddenBit, 1 - bias}
	if biased := int(raw >> fractionBits); biased != 0 {
		value = wideFloat{value.fraction + hiddenBit, biased - bias}
	}
	high = wideFloat{2*value.fraction + 1, value.exponent - 1}.normalized()
	low = wideFloat{2*value.fraction - 1, value.exponent - 1}
	if value.fraction == hiddenBit {
		low = wideFloat{4*value.fraction - 1, value.exponent - 2} // doubles are denser below a power of two
	}
	low = wideFloat{low.fraction << (low.exponent - high.exponent), high.exponent}
	return low, value.normalized(), high
}

// grisuDigits returns decimal digits that, times ten to the exponent, read back as f, which is positive and
// finite. It cuts digits from the top of f's rounding interval until what is left lies within the interval.
func grisuDigits(buffer []byte, f float64) (digits []byte, exponent int) {
	low, value, high := roundingInterval(f)
	scale, power := scaleFor(high.exponent)
	high = high.times(scale)
	// The products may be off by one, so the interval is narrowed by that at both ends.
	top := high.fraction - 1
	cut := digitCutter{
		width:   top - (low.times(scale).fraction + 1),
		toValue: top - value.times(scale).fraction,
		rest:    top,
	}
	one := uint64(1) << -high.exponent

	digits = buffer
	exponent = -power
	divisor := uint64(1)
	for top/one/divisor >= 10 {
		divisor *= 10
		exponent++
	}
	for ; divisor > 0; divisor /= 10 {
		digits = cut.next(digits, divisor*one)
		if cut.rest <= cut.width {
			return cut.round(digits, divisor*one), exponent
		}
		exponent--
	}
	for ; ; exponent-- {
		cut = digitCutter{width: 10 * cut.width, toValue: 10 * cut.toValue, rest: 10 * cut.rest}
		digits = cut.next(digits, one)
		if cut.rest < cut.width {
			return cut.round(digits, one), exponent
		}
	}
}

// A digitCutter holds distances down from the top of a rounding interval: to its bottom, to the number
// itself, and to the digits so far.
type digitCutter struct{ width, toValue, rest uint64 }

// next appends the digit whose place is worth unit, unless it is a leading zero.
func (c *digitCutter) next(digits []byte, unit uint64) []byte {
	digit := byte(c.rest / unit)
	c.rest %= unit
	if digit == 0 && len(digits) == 0 {
		return digits
	}
	return append(digits, '0'+digit)
}

// round lowers the last digit for as long as that brings it closer to the number, within the interval.
func (c *digitCutter) round(digits []byte, unit uint64) []byte {
	for c.rest < c.toValue && c.width-c.rest >= unit {
		lowered := c.rest + unit
		if lowered >= c.toValue && lowered-c.toValue >= c.toValue-c.rest {
			break
		}
		digits[len(digits)-1]--
		c.rest = lowered
	}
	return digits
}
