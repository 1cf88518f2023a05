// Package stdlib is the part of Lua's standard library that Redis gives scripts: the base functions, string, table,
// math, coroutine and os.clock. Every function charges for its work, and none reaches outside its State.
package stdlib

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// Open adds the libraries to a state that is not sealed yet.
func Open(s *lua.State) {
	openBase(s)
	openString(s)
	openTable(s)
	openMath(s)
	openCoroutine(s)
	s.NewLibrary("os", []lua.Entry{{Name: "clock", Func: clock}})
}

func openBase(s *lua.State) {
	s.SetGlobal("_G", s.Globals().Value())
	s.SetGlobal("_VERSION", lua.String("Lua 5.1"))
	s.Globals().SetFuncs([]lua.Entry{
		{Name: "assert", Func: assert},
		{Name: "collectgarbage", Func: collectGarbage},
		{Name: "error", Func: raise},
		{Name: "gcinfo", Func: usedKilobytes},
		{Name: "getmetatable", Func: getMetatable},
		{Name: "ipairs", Func: iteratorOf(s.NewFunction(nextItem), lua.Int(0))},
		{Name: "load", Func: load},
		{Name: "loadstring", Func: loadString},
		{Name: "next", Func: next},
		{Name: "pairs", Func: iteratorOf(s.NewFunction(next), lua.Nil)},
		{Name: "pcall", Func: pcall},
		{Name: "rawequal", Func: rawEqual},
		{Name: "rawget", Func: rawGet},
		{Name: "rawset", Func: rawSet},
		{Name: "select", Func: selectArguments},
		{Name: "setmetatable", Func: setMetatable},
		{Name: "tonumber", Func: toNumber},
		{Name: "tostring", Func: toString},
		{Name: "type", Func: typeName},
		{Name: "unpack", Func: unpack},
		{Name: "xpcall", Func: xpcall},
	})
}

// clock counts steps, since replicas must agree. So a script that waits for it does end.
func clock(s *lua.State, _ lua.Args) []lua.Value {
	const stepsPerSecond = 1e8
	return s.Return(lua.Number(float64(s.Steps()) / stepsPerSecond))
}

func assert(s *lua.State, args lua.Args) []lua.Value {
	if !args.Any(1).IsTrue() {
		s.Errorf("%s", args.OptionalString(2, "assertion failed!"))
	}
	return args.Values
}

func raise(s *lua.State, args lua.Args) []lua.Value {
	value, level := args.At(1), args.OptionalInt32(2, 1)
	if value.IsText() && level > 0 {
		s.Charge(min(level, lua.MaxValues))
		message := s.NewBuffer()
		message.Add(s.Where(level))
		message.AddText(value)
		value = message.Value()
	}
	s.Raise(value)
	return nil
}

// pcall is Redis's, which gives the message of an error reply in place of its table.
func pcall(s *lua.State, args lua.Args) []lua.Value {
	results, failure := s.PCall(args.Any(1), args.Values[1:]...)
	if failure == nil {
		return prepend(s, lua.True, results)
	}
	if failure.Value.Kind() != lua.KindTable {
		return s.Return(lua.False, failure.Value)
	}
	message := s.Index(failure.Value, lua.String("err"))
	if message.IsText() {
		return s.Return(lua.False, message)
	}
	return s.Return(lua.False, failure.Value, message)
}

func xpcall(s *lua.State, args lua.Args) []lua.Value {
	handler := args.Any(2)
	results, failure := s.PCall(args.At(1))
	if failure == nil {
		return prepend(s, lua.True, results)
	}
	// An error in the handler goes to the handler too.
	const maxAttempts = 200
	for i := 0; i < maxAttempts && handler.Kind() == lua.KindFunction; i++ {
		results, failure = s.PCall(handler, failure.Value)
		if failure == nil {
			return s.Return(lua.False, lua.Args{Values: results}.At(1))
		}
	}
	return s.Return(lua.False, lua.String("error in error handling"))
}

func prepend(s *lua.State, first lua.Value, rest []lua.Value) []lua.Value {
	s.Charge(len(rest))
	return append(s.Return(first), rest...)
}

// collectGarbage has nothing to control, since memory is counted apart from Go's collector.
func collectGarbage(s *lua.State, args lua.Args) []lua.Value {
	const defaultSetting = 200
	switch option := args.OptionalString(1, "collect"); option {
	case "count":
		return s.Return(lua.Number(float64(s.UsedBytes()) / 1024))
	case "step":
		return s.Return(lua.True)
	case "setpause", "setstepmul":
		return s.Return(lua.Int(defaultSetting))
	case "collect", "stop", "restart":
	default:
		args.Errorf(1, "invalid option '%s'", option)
	}
	return s.Return(lua.Int(0))
}

func usedKilobytes(s *lua.State, _ lua.Args) []lua.Value {
	return s.Return(lua.Int(int(s.UsedBytes() / 1024)))
}

func getMetatable(s *lua.State, args lua.Args) []lua.Value {
	metatable := s.Metatable(args.Any(1))
	if metatable == nil {
		return s.Return(lua.Nil)
	}
	if substitute := metatable.Field("__metatable"); !substitute.IsNil() {
		return s.Return(substitute)
	}
	return s.Return(metatable.Value())
}

func setMetatable(s *lua.State, args lua.Args) []lua.Value {
	t, metatable := args.Table(1), args.At(2)
	if args.Len() < 2 || !metatable.IsNil() && metatable.Kind() != lua.KindTable {
		args.Errorf(2, "nil or table expected")
	}
	if !s.Metamethod(t.Value(), "__metatable").IsNil() {
		s.Errorf("cannot change a protected metatable")
	}
	t.SetMetatable(metatable.Table())
	return args.Values[:1]
}

func iteratorOf(step, start lua.Value) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value { return s.Return(step, args.Table(1).Value(), start) }
}

func next(s *lua.State, args lua.Args) []lua.Value {
	key, value := args.Table(1).Next(args.At(2))
	if key.IsNil() {
		return s.Return(lua.Nil)
	}
	return s.Return(key, value)
}

func nextItem(s *lua.State, args lua.Args) []lua.Value {
	i := args.Int32(2) + 1
	if value := args.Table(1).GetInt(i); !value.IsNil() {
		return s.Return(lua.Int(i), value)
	}
	return nil
}

func rawEqual(s *lua.State, args lua.Args) []lua.Value {
	return s.Return(lua.Bool(s.RawEqual(args.Any(1), args.Any(2))))
}

func rawGet(s *lua.State, args lua.Args) []lua.Value { return s.Return(args.Table(1).Get(args.Any(2))) }

func rawSet(_ *lua.State, args lua.Args) []lua.Value {
	args.Table(1).Set(args.Any(2), args.Any(3))
	return args.Values[:1]
}

func selectArguments(s *lua.State, args lua.Args) []lua.Value {
	if strings.HasPrefix(args.At(1).Text(), "#") {
		return s.Return(lua.Int(args.Len() - 1))
	}
	i := args.Int32(1)
	if i < 0 {
		i += args.Len()
	}
	if i < 1 {
		args.Errorf(1, "index out of range")
	}
	return args.Values[min(i, args.Len()):]
}

func unpack(s *lua.State, args lua.Args) []lua.Value {
	t, first := args.Table(1), args.OptionalInt32(2, 1)
	count := lastIndex(args, 3, t) - first + 1
	if count+args.Len() > lua.MaxValues {
		s.Errorf("too many results to unpack")
	}
	s.Charge(2 * max(count, 0))
	results := slices.Grow(s.Return(), max(count, 0))
	for i := range count {
		results = append(results, t.GetInt(first+i))
	}
	return results
}

// lastIndex returns an argument whose default is the length of a table.
func lastIndex(args lua.Args, i int, t *lua.Table) int {
	if args.At(i).IsNil() {
		return t.Len()
	}
	return args.Int32(i)
}

func typeName(s *lua.State, args lua.Args) []lua.Value {
	return s.Return(lua.String(args.Any(1).Kind().String()))
}

func toString(s *lua.State, args lua.Args) []lua.Value {
	v := args.Any(1)
	if handler := s.Metamethod(v, "__tostring"); !handler.IsNil() {
		return s.Return(s.CallOne(handler, v))
	}
	switch v.Kind() {
	case lua.KindString:
		return s.Return(v)
	case lua.KindNumber:
		return s.Return(s.CopyString(args.String(1)))
	case lua.KindNil:
		return s.Return(lua.String("nil"))
	case lua.KindBool:
		return s.Return(lua.String(strconv.FormatBool(v.IsTrue())))
	case lua.KindUserdata:
		return s.Return(lua.String("userdata: (nil)"))
	}
	s.Charge(lua.FormatSteps)
	return s.Return(s.CopyString(fmt.Sprintf("%s: 0x%08x", v.Kind(), v.Serial())))
}

func toNumber(s *lua.State, args lua.Args) []lua.Value {
	var f float64
	var ok bool
	if base := args.OptionalInt32(2, 10); base == 10 {
		f, ok = s.ToNumber(args.Any(1))
	} else {
		text := args.String(1)
		if base < 2 || base > 36 {
			args.Errorf(2, "base out of range")
		}
		s.Charge(len(text))
		f, ok = parseUnsigned(number.Trim(text), base)
	}
	if !ok {
		return s.Return(lua.Nil)
	}
	return s.Return(lua.Number(f))
}

// parseUnsigned follows C's strtoul: a negative number wraps around, and one that is too large gives the largest.
func parseUnsigned(text string, base int) (float64, bool) {
	text, isNegative := strings.CutPrefix(text, "-")
	if !isNegative {
		text = strings.TrimPrefix(text, "+")
	}
	if base == 16 && len(text) > 2 && strings.EqualFold(text[:2], "0x") {
		text = text[2:]
	}
	for i := range len(text) {
		if number.Digit(text[i]) >= base {
			return 0, false
		}
	}
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil {
		return math.MaxUint64, text != ""
	}
	if isNegative {
		n = -n
	}
	return float64(n), true
}
