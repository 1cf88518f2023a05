package number

import (
	"math"
	"math/big"
)

const (
	// An angle from hugeAngle on is reduced with big numbers.
	hugeAngle = 1 << 40
	// hugeAngleBits covers the whole part of any float, and the digits that cancel, with 106 bits to spare.
	hugeAngleBits = 1280
	// An angle below tinyAngle equals its sine and its tangent.
	tinyAngle = 0x1p-30
)

func halfPi() wide { return wide{1.5707963267948966, 6.123233995736766e-17} }

// halfPiTail is what halfPi leaves out.
const halfPiTail = -1.4973849048591698e-33

// AngleSteps is the price of Sin, Cos or Tan.
func AngleSteps(x float64) int {
	if math.Abs(x) >= hugeAngle {
		return 100 * FunctionSteps
	}
	return 2 * FunctionSteps
}

// reduce splits a non-negative angle into right angles, modulo four, and a rest of at most half a right angle.
func reduce(x float64) (quadrant int, rest wide) {
	if x >= hugeAngle {
		return reduceHuge(x)
	}
	n := math.Round(x / halfPi().high)
	rest = widen(x)
	for _, part := range []float64{halfPi().high, halfPi().low, halfPiTail} {
		rest = rest.subtract(exactProduct(n, part))
	}
	return int(int64(n) & 3), rest
}

// reduceHuge computes in fixed point, and gets π from Machin's formula, π/4 = 4 atan(1/5) - atan(1/239).
func reduceHuge(x float64) (quadrant int, rest wide) {
	eighthTurn := new(big.Int).Lsh(atanOfInverse(5), 2)
	eighthTurn.Sub(eighthTurn, atanOfInverse(239))
	angle, _ := new(big.Float).SetMantExp(big.NewFloat(x), hugeAngleBits).Int(nil)
	angle.Add(angle, eighthTurn)
	n, remainder := new(big.Int).QuoRem(angle, new(big.Int).Lsh(eighthTurn, 1), new(big.Int))

	exact := new(big.Float).SetInt(remainder.Sub(remainder, eighthTurn))
	exact.SetMantExp(exact, -hugeAngleBits)
	rest.high, _ = exact.Float64()
	rest.low, _ = exact.Sub(exact, big.NewFloat(rest.high)).Float64()
	return int(n.Bit(1)<<1 | n.Bit(0)), rest
}

func atanOfInverse(n int64) *big.Int {
	sum, term, factor := new(big.Int), new(big.Int), big.NewInt(-n*n)
	power := new(big.Int).Lsh(big.NewInt(1), hugeAngleBits)
	power.Quo(power, big.NewInt(n))
	for odd := int64(1); power.Sign() != 0; odd += 2 {
		sum.Add(sum, term.Quo(power, big.NewInt(odd)))
		power.Quo(power, factor)
	}
	return sum
}

// sine returns the sine of so many right angles plus the rest.
func sine(quadrant int, rest wide) wide {
	square := rest.multiply(rest).negate()
	var result wide
	if quadrant&1 == 0 {
		result = factorialSeries(rest, square, 1, 2)
	} else {
		result = factorialSeries(widen(1), square, 0, 2)
	}
	if quadrant&2 != 0 {
		return result.negate()
	}
	return result
}

// Sin returns the sine.
func Sin(x float64) float64 {
	switch {
	case !IsFinite(x):
		return nanOf(x, x)
	case math.Abs(x) < tinyAngle:
		return x
	case x < 0:
		return -Sin(-x)
	}
	return sine(reduce(x)).high
}

// Cos returns the cosine.
func Cos(x float64) float64 {
	if !IsFinite(x) {
		return nanOf(x, x)
	}
	quadrant, rest := reduce(math.Abs(x))
	return sine(quadrant+1, rest).high
}

// Tan returns the tangent.
func Tan(x float64) float64 {
	switch {
	case !IsFinite(x) || math.Abs(x) < tinyAngle:
		return Sin(x)
	case x < 0:
		return -Tan(-x)
	}
	quadrant, rest := reduce(x)
	return sine(quadrant, rest).divide(sine(quadrant+1, rest)).high
}

// angle returns the direction of a point whose y is not negative.
func angle(y, x wide) wide {
	switch {
	case x.high < 0:
		return halfPi().scale(1).subtract(angle(y, x.negate()))
	case y.high > x.high:
		return halfPi().subtract(angle(x, y))
	}
	// Halving the angle twice makes the series short.
	one, tangent := widen(1), y.divide(x)
	if tangent.high < tinyAngle {
		return tangent
	}
	for range 2 {
		tangent = tangent.divide(one.add(one.add(tangent.multiply(tangent)).sqrt()))
	}
	return oddSeries(tangent, tangent.multiply(tangent).negate()).scale(2)
}

// Atan2 returns the direction of the point (x, y).
func Atan2(y, x float64) float64 {
	if x == 0 || y == 0 || !IsFinite(x) || !IsFinite(y) {
		return Canonical(math.Atan2(y, x), x, y) // these cases are constants
	}
	// Only the ratio matters, and near 1 nothing overflows.
	_, exponent := math.Frexp(max(math.Abs(x), math.Abs(y)))
	return math.Copysign(angle(widen(math.Abs(y)).scale(-exponent), widen(x).scale(-exponent)).high, y)
}

// Atan returns the inverse tangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// otherLeg returns the square root of 1-x².
func otherLeg(x float64) wide { return exactSum(1, x).multiply(exactSum(1, -x)).sqrt() }

// Asin returns the inverse sine.
func Asin(x float64) float64 {
	if math.IsNaN(x) || math.Abs(x) > 1 {
		return nanOf(x, -NaN())
	}
	return math.Copysign(angle(widen(math.Abs(x)), otherLeg(x)).high, x)
}

// Acos returns the inverse cosine.
func Acos(x float64) float64 {
	if math.IsNaN(x) || math.Abs(x) > 1 {
		return nanOf(x, -NaN())
	}
	return angle(otherLeg(x), widen(x)).high
}
