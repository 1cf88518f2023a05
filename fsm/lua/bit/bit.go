// Package bit is Lua's bit library as Redis has it: operations on signed 32-bit integers.
package bit

import (
	"math"
	"math/bits"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// Open adds the library to a state that is not sealed yet.
func Open(s *lua.State) {
	s.NewLibrary("bit", []lua.Entry{
		{Name: "tobit", Func: unary(func(x uint32) uint32 { return x })},
		{Name: "bnot", Func: unary(func(x uint32) uint32 { return ^x })},
		{Name: "bswap", Func: unary(bits.ReverseBytes32)},
		{Name: "band", Func: fold(func(x, y uint32) uint32 { return x & y })},
		{Name: "bor", Func: fold(func(x, y uint32) uint32 { return x | y })},
		{Name: "bxor", Func: fold(func(x, y uint32) uint32 { return x ^ y })},
		{Name: "lshift", Func: shift(func(x uint32, n int) uint32 { return x << n })},
		{Name: "rshift", Func: shift(func(x uint32, n int) uint32 { return x >> n })},
		{Name: "arshift", Func: shift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) })},
		{Name: "rol", Func: shift(bits.RotateLeft32)},
		{Name: "ror", Func: shift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) })},
		{Name: "tohex", Func: toHex},
	})
}

// argument rounds a number, and returns its low 32 bits. The addition puts those at the low end of the float.
func argument(args lua.Args, i int) uint32 {
	f := args.Number(i)
	return uint32(math.Float64bits(number.Canonical(f+(1<<52+1<<51), f, f)))
}

func result(s *lua.State, x uint32) []lua.Value { return s.Return(lua.Int(int(int32(x)))) }

func unary(f func(uint32) uint32) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value { return result(s, f(argument(args, 1))) }
}

func fold(f func(x, y uint32) uint32) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value {
		s.Charge(args.Len())
		x := argument(args, 1)
		for i := args.Len(); i > 1; i-- {
			x = f(x, argument(args, i))
		}
		return result(s, x)
	}
}

func shift(f func(x uint32, n int) uint32) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value {
		return result(s, f(argument(args, 1), int(argument(args, 2)%32)))
	}
}

// toHex gives so many digits, in capitals if that number is negative.
func toHex(s *lua.State, args lua.Args) []lua.Value {
	var text [8]byte
	x, length, digits := argument(args, 1), len(text), "0123456789abcdef"
	if args.Len() > 1 {
		length = int(int32(argument(args, 2)))
	}
	if length < 0 {
		length, digits = -length, "0123456789ABCDEF"
	}
	for i := range text {
		text[len(text)-1-i] = digits[x>>(4*i)&0xf]
	}
	return s.Return(s.NewString(text[max(len(text)-length, 0):]))
}
