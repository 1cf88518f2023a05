package stdlib

import (
	"math"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

const (
	radiansPerDegree = math.Pi / 180
	defaultSeed      = 0x1234abcd
)

func openMath(s *lua.State) {
	library := s.NewLibrary("math", []lua.Entry{
		{Name: "abs", Func: unary(math.Abs, 0)},
		{Name: "acos", Func: unary(number.Acos, number.FunctionSteps)},
		{Name: "asin", Func: unary(number.Asin, number.FunctionSteps)},
		{Name: "atan", Func: unary(number.Atan, number.FunctionSteps)},
		{Name: "atan2", Func: atan2},
		{Name: "ceil", Func: exact(math.Ceil)},
		{Name: "cos", Func: circular(number.Cos)},
		{Name: "cosh", Func: unary(number.Cosh, number.FunctionSteps)},
		{Name: "deg", Func: exact(func(x float64) float64 { return x / radiansPerDegree })},
		{Name: "exp", Func: unary(number.Exp, number.FunctionSteps)},
		{Name: "floor", Func: exact(math.Floor)},
		{Name: "fmod", Func: fmod},
		{Name: "frexp", Func: frexp},
		{Name: "ldexp", Func: ldexp},
		{Name: "log", Func: unary(number.Log, number.FunctionSteps)},
		{Name: "log10", Func: unary(number.Log10, number.FunctionSteps)},
		{Name: "max", Func: extreme(func(x, best float64) bool { return x > best })},
		{Name: "min", Func: extreme(func(x, best float64) bool { return x < best })},
		{Name: "modf", Func: modf},
		{Name: "pow", Func: pow},
		{Name: "rad", Func: exact(func(x float64) float64 { return x * radiansPerDegree })},
		{Name: "random", Func: random},
		{Name: "randomseed", Func: randomSeed},
		{Name: "sin", Func: circular(number.Sin)},
		{Name: "sinh", Func: unary(number.Sinh, number.FunctionSteps)},
		{Name: "sqrt", Func: exact(math.Sqrt)},
		{Name: "tan", Func: circular(number.Tan)},
		{Name: "tanh", Func: unary(number.Tanh, number.FunctionSteps)},
	})
	library.SetField("mod", library.Field("fmod"))
	library.SetField("pi", lua.Number(math.Pi))
	library.SetField("huge", lua.Number(math.Inf(1)))
}

func unary(f func(float64) float64, steps int) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value {
		s.Charge(steps)
		return s.Return(lua.Number(f(args.Number(1))))
	}
}

// exact is for a function whose results are the same on all processors, but for the bits of a NaN.
func exact(f func(float64) float64) lua.Func {
	return unary(func(x float64) float64 { return number.Canonical(f(x), x, x) }, 0)
}

func circular(f func(float64) float64) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value {
		x := args.Number(1)
		s.Charge(number.AngleSteps(x))
		return s.Return(lua.Number(f(x)))
	}
}

func extreme(isBetter func(x, best float64) bool) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value {
		s.Charge(args.Len())
		best := args.Number(1)
		for i := 2; i <= args.Len(); i++ {
			if x := args.Number(i); isBetter(x, best) {
				best = x
			}
		}
		return s.Return(lua.Number(best))
	}
}

// twoNumbers checks the second argument first, as Redis does.
func twoNumbers(args lua.Args) (first, second float64) {
	second = args.Number(2)
	return args.Number(1), second
}

func atan2(s *lua.State, args lua.Args) []lua.Value {
	s.Charge(number.FunctionSteps)
	return s.Return(lua.Number(number.Atan2(twoNumbers(args))))
}

func pow(s *lua.State, args lua.Args) []lua.Value {
	x, y := twoNumbers(args)
	s.Charge(number.PowSteps(y))
	return s.Return(lua.Number(number.Pow(x, y)))
}

func fmod(s *lua.State, args lua.Args) []lua.Value {
	x, y := twoNumbers(args)
	// The division takes one round for each bit of the quotient.
	_, xExponent := math.Frexp(x)
	_, yExponent := math.Frexp(y)
	s.Charge(2 * max(xExponent-yExponent, 0))
	return s.Return(lua.Number(number.Canonical(math.Mod(x, y), x, y)))
}

func frexp(s *lua.State, args lua.Args) []lua.Value {
	fraction, exponent := math.Frexp(args.Number(1))
	return s.Return(lua.Number(fraction), lua.Int(exponent))
}

func ldexp(s *lua.State, args lua.Args) []lua.Value {
	exponent := args.Int32(2)
	return s.Return(lua.Number(math.Ldexp(args.Number(1), exponent)))
}

func modf(s *lua.State, args lua.Args) []lua.Value {
	x := args.Number(1)
	whole, fraction := math.Trunc(x), 0.0
	if !math.IsInf(x, 0) {
		fraction = x - whole
	}
	return s.Return(lua.Number(number.Canonical(whole, x, x)), lua.Number(math.Copysign(number.Canonical(fraction, x, x), x)))
}

// A generator is POSIX's lrand48, which Redis uses for math.random.
type generator struct {
	state    uint64
	isSeeded bool
}

// SeedRandom seeds math.random for the rest of a run. Without it, every run starts as a new Redis does.
func SeedRandom(s *lua.State, seed int32) {
	*lua.RunData[generator](s) = generator{state: uint64(uint32(seed))<<16 | 0x330e, isSeeded: true}
}

func randomSeed(s *lua.State, args lua.Args) []lua.Value {
	SeedRandom(s, int32(args.Int32(1)))
	return nil
}

func random(s *lua.State, args lua.Args) []lua.Value {
	g := lua.RunData[generator](s)
	if !g.isSeeded {
		SeedRandom(s, defaultSeed)
	}
	g.state = (g.state*0x5deece66d + 0xb) & (1<<48 - 1)
	fraction := float64(g.state>>17%math.MaxInt32) / math.MaxInt32

	low := 1
	switch args.Len() {
	case 0:
		return s.Return(lua.Number(fraction))
	case 1:
	case 2:
		low = args.Int32(1)
	default:
		s.Errorf("wrong number of arguments")
	}
	high := args.Int32(args.Len())
	if low > high {
		args.Errorf(args.Len(), "interval is empty")
	}
	return s.Return(lua.Number(math.Floor(fraction*float64(high-low+1)) + float64(low)))
}
