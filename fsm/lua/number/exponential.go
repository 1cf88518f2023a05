package number

import "math"

// FunctionSteps is the price of one call of an elementary function.
const FunctionSteps = 250

// Beyond ±maxExponent, e to that power is infinite or zero.
const maxExponent = 750

func ln2() wide  { return wide{0.6931471805599453, 2.3190468138462996e-17} }
func ln10() wide { return wide{2.302585092994046, -2.1707562233822494e-16} }

// exponential returns e to the power x, as a fraction and a power of two.
func exponential(x wide) (fraction wide, exponent int) {
	twos := math.Round(x.high / math.Ln2)
	rest := x.subtract(ln2().multiply(widen(twos)))
	return factorialSeries(widen(1), rest, 0, 1), int(twos)
}

func roundedExponential(x wide) float64 {
	switch {
	case x.high > maxExponent:
		return math.Inf(1)
	case x.high < -maxExponent:
		return 0
	}
	fraction, exponent := exponential(x)
	return math.Ldexp(fraction.high, exponent)
}

// logarithm takes a positive, finite x.
func logarithm(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = fraction+fraction, exponent-1
	}
	ratio := exactSum(fraction, -1).divide(exactSum(fraction, 1))
	half := oddSeries(ratio, ratio.multiply(ratio))
	return half.add(half).add(ln2().multiply(widen(float64(exponent))))
}

// Exp returns e to the power x.
func Exp(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return roundedExponential(widen(x))
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	switch {
	case x < 0:
		return -NaN() // as the C library has it
	case x == 0:
		return math.Inf(-1)
	case !IsFinite(x):
		return x
	}
	return logarithm(x).high
}

// Log10 returns the decimal logarithm.
func Log10(x float64) float64 {
	if x <= 0 || !IsFinite(x) {
		return Log(x)
	}
	return logarithm(x).divide(ln10()).high
}

// maxWholePower is the largest exponent for which Pow multiplies.
const maxWholePower = 512

// PowSteps is the price of Pow with this exponent.
func PowSteps(y float64) int {
	if y == math.Trunc(y) && math.Abs(y) <= maxWholePower {
		return FunctionSteps / 8
	}
	return 2 * FunctionSteps
}

// Pow returns x to the power y.
func Pow(x, y float64) float64 {
	isWhole := y == math.Trunc(y)
	switch {
	case x == 0 || x == 1 || y == 0 || !IsFinite(x) || !IsFinite(y):
		return Canonical(math.Pow(x, y), x, y) // these cases are exact
	case x < 0 && !isWhole:
		return NaN()
	case x < 0 && math.Abs(y) < 1<<53 && int64(y)%2 != 0:
		return -Pow(-x, y)
	case x < 0:
		return Pow(-x, y)
	case isWhole && math.Abs(y) <= maxWholePower:
		return wholePower(x, int(y))
	}
	log := logarithm(x)
	if estimate := log.high * y; math.Abs(estimate) > maxExponent {
		return roundedExponential(widen(estimate))
	}
	return roundedExponential(log.multiply(widen(y)))
}

// wholePower multiplies, so that a result that fits is exact, and one halfway between two floats goes to the even one.
func wholePower(x float64, n int) float64 {
	fraction, exponent := math.Frexp(x)
	power, square := widen(1), widen(fraction)
	for rest := max(n, -n); rest > 0; rest >>= 1 {
		if rest&1 == 1 {
			power = power.multiply(square)
		}
		square = square.multiply(square)
	}
	if n < 0 {
		power = widen(1).divide(power)
	}
	return math.Ldexp(power.high, exponent*n)
}

// hyperbolic returns sinh and cosh of a non-negative x, as fractions and a power of two that they share.
func hyperbolic(x float64) (sinh, cosh wide, exponent int) {
	if x < 0.5 {
		square := exactProduct(x, x)
		return factorialSeries(widen(x), square, 1, 2), factorialSeries(widen(1), square, 0, 2), 0
	}
	rising, exponent := exponential(widen(min(x, maxExponent)))
	falling := widen(1).divide(rising).scale(-2 * exponent)
	return rising.subtract(falling), rising.add(falling), exponent - 1
}

// Sinh returns the hyperbolic sine.
func Sinh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	sinh, _, exponent := hyperbolic(math.Abs(x))
	return math.Copysign(math.Ldexp(sinh.high, exponent), x)
}

// Cosh returns the hyperbolic cosine.
func Cosh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	_, cosh, exponent := hyperbolic(math.Abs(x))
	return math.Ldexp(cosh.high, exponent)
}

// Tanh returns the hyperbolic tangent.
func Tanh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	sinh, cosh, _ := hyperbolic(math.Abs(x))
	return math.Copysign(sinh.divide(cosh).high, x)
}
