package number

import "math"

// A wide number is the sum of two floats, and so has about 106 bits. The elementary functions compute with these and
// round once, which gives the nearest float in all but the rarest cases, as the C library does. Only operations that
// IEEE 754 defines exactly are used, and math.FMA is one of them even where the processor lacks it.
type wide struct{ high, low float64 }

func widen(f float64) wide { return wide{high: f} }

// exactSum returns a+b with its rounding error.
func exactSum(a, b float64) wide {
	sum := a + b
	fromB := sum - a
	return wide{sum, (a - (sum - fromB)) + (b - fromB)}
}

// exactProduct returns a*b with its rounding error.
func exactProduct(a, b float64) wide {
	product := float64(a * b)
	return wide{product, math.FMA(a, b, -product)}
}

func (a wide) negate() wide { return wide{-a.high, -a.low} }

func (a wide) add(b wide) wide {
	high, low := exactSum(a.high, b.high), exactSum(a.low, b.low)
	sum := exactSum(high.high, high.low+low.high)
	return exactSum(sum.high, sum.low+low.low)
}

func (a wide) subtract(b wide) wide { return a.add(b.negate()) }

func (a wide) multiply(b wide) wide {
	product := exactProduct(a.high, b.high)
	cross := float64(a.high*b.low) + float64(a.low*b.high)
	return exactSum(product.high, product.low+cross)
}

func (a wide) divide(b wide) wide {
	quotient := float64(a.high / b.high)
	remainder := a.subtract(b.multiply(widen(quotient)))
	return exactSum(quotient, float64(remainder.high/b.high))
}

func (a wide) sqrt() wide {
	if a.high == 0 {
		return a
	}
	root := math.Sqrt(a.high)
	remainder := a.subtract(exactProduct(root, root))
	return exactSum(root, float64(remainder.high/(root+root)))
}

// scale multiplies by a power of two.
func (a wide) scale(exponent int) wide {
	return wide{math.Ldexp(a.high, exponent), math.Ldexp(a.low, exponent)}
}

// isNegligible reports whether a term of a series is too small to change its sum.
func (a wide) isNegligible(sum wide) bool { return math.Abs(a.high) <= math.Abs(sum.high)*0x1p-100 }

// factorialSeries returns first + first*x/(n+1)…(n+stride) + first*x²/(n+1)…(n+2*stride) and so on. The series of exp,
// sin, cos and sinh all have this form.
func factorialSeries(first, x wide, n, stride int) wide {
	sum := first
	for term := first; !term.isNegligible(sum); {
		divisor := 1
		for range stride {
			n++
			divisor *= n
		}
		term = term.multiply(x).divide(widen(float64(divisor)))
		sum = sum.add(term)
	}
	return sum
}

// oddSeries returns first + first*x/3 + first*x²/5 and so on, which is the form of atan and atanh.
func oddSeries(first, x wide) wide {
	sum := first
	for n, power := 3, first; !power.isNegligible(sum); n += 2 {
		power = power.multiply(x)
		sum = sum.add(power.divide(widen(float64(n))))
	}
	return sum
}
