// Package cjson is Lua's cjson library as Redis has it. Its settings last for one run, where Redis keeps them for later
// scripts.
package cjson

import (
	"math"
	"slices"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// arrayMark is the field of a metatable that makes its table an array, even if that is empty.
const arrayMark = "__is_cjson_array"

// maxDepth bounds the recursion, whatever the settings allow.
const maxDepth = 4000

// The states of a switch, in the order of their names. Only that for invalid numbers can be asNull.
const (
	off = iota
	on
	asNull
)

type settings struct {
	encodeDepth, decodeDepth               int
	encodeInvalid, decodeInvalid           int
	convertSparse, sparseRatio, sparseSafe int
	precision, keepBuffer, markArrays      int
}

func defaults() settings {
	return settings{
		encodeDepth: 1000, decodeDepth: 1000, decodeInvalid: on,
		sparseRatio: 2, sparseSafe: 10, precision: number.Precision, keepBuffer: on,
	}
}

// Open adds the library to a state that is not sealed yet.
func Open(s *lua.State) {
	arrayMetatable := s.NewTable(0, 1)
	arrayMetatable.SetField(arrayMark, lua.True)
	arrayMetatable.Freeze()
	s.SetGlobal("cjson", module{settings: settingsOfRun, arrayMetatable: arrayMetatable}.table(s))
}

func settingsOfRun(s *lua.State) *settings {
	current := lua.RunData[settings](s)
	if *current == (settings{}) {
		*current = defaults()
	}
	return current
}

// A module is the global cjson, or one that cjson.new made.
type module struct {
	settings       func(*lua.State) *settings
	arrayMetatable *lua.Table
}

func (m module) table(s *lua.State) lua.Value {
	t := s.NewTable(0, 0)
	t.SetFuncs([]lua.Entry{
		{Name: "encode", Func: m.encode},
		{Name: "decode", Func: m.decode},
		{Name: "decode_array_with_array_mt", Func: m.option(on, func(c *settings) *int { return &c.markArrays })},
		{Name: "encode_sparse_array", Func: m.sparseArrays},
		{Name: "encode_max_depth", Func: m.limit(math.MaxInt32, func(c *settings) *int { return &c.encodeDepth })},
		{Name: "decode_max_depth", Func: m.limit(math.MaxInt32, func(c *settings) *int { return &c.decodeDepth })},
		{Name: "encode_number_precision", Func: m.limit(number.Precision, func(c *settings) *int { return &c.precision })},
		{Name: "encode_keep_buffer", Func: m.option(on, func(c *settings) *int { return &c.keepBuffer })},
		{Name: "encode_invalid_numbers", Func: m.option(asNull, func(c *settings) *int { return &c.encodeInvalid })},
		{Name: "decode_invalid_numbers", Func: m.option(on, func(c *settings) *int { return &c.decodeInvalid })},
		{Name: "new", Func: m.another},
	})
	t.SetField("null", lua.Null)
	t.SetField("_NAME", lua.String("cjson"))
	t.SetField("_VERSION", lua.String("2.1.0"))
	return t.Value()
}

func (m module) another(s *lua.State, _ lua.Args) []lua.Value {
	own := defaults()
	m.settings = func(*lua.State) *settings { return &own }
	return s.Return(m.table(s))
}

func (m module) option(highest int, field func(*settings) *int) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value {
		allowArguments(args, 1)
		return s.Return(setSwitch(args, 1, field(m.settings(s)), highest))
	}
}

func (m module) limit(highest int, field func(*settings) *int) lua.Func {
	return func(s *lua.State, args lua.Args) []lua.Value {
		allowArguments(args, 1)
		return s.Return(setInteger(args, 1, field(m.settings(s)), 1, highest))
	}
}

func (m module) sparseArrays(s *lua.State, args lua.Args) []lua.Value {
	allowArguments(args, 3)
	c := m.settings(s)
	return s.Return(
		setSwitch(args, 1, &c.convertSparse, on),
		setInteger(args, 2, &c.sparseRatio, 0, math.MaxInt32),
		setInteger(args, 3, &c.sparseSafe, 0, math.MaxInt32),
	)
}

func allowArguments(args lua.Args, n int) {
	if args.Len() > n {
		args.Errorf(n+1, "found too many arguments")
	}
}

// setSwitch changes a setting if the argument is given, and returns the setting.
func setSwitch(args lua.Args, i int, setting *int, highest int) lua.Value {
	names := []string{"off", "on", "null"}
	switch v := args.At(i); {
	case v.IsNil():
	case v.Kind() == lua.KindBool && v.IsTrue():
		*setting = on
	case v.Kind() == lua.KindBool:
		*setting = off
	default:
		chosen := slices.Index(names[:highest+1], args.String(i))
		if chosen < 0 {
			args.Errorf(i, "invalid option '%s'", args.String(i))
		}
		*setting = chosen
	}
	if *setting == asNull {
		return lua.String(names[asNull])
	}
	return lua.Bool(*setting == on)
}

// setInteger is setSwitch for a number.
func setInteger(args lua.Args, i int, setting *int, lowest, highest int) lua.Value {
	n := args.OptionalInt32(i, *setting)
	if n < lowest || n > highest {
		args.Errorf(1, "expected integer between %d and %d", lowest, highest)
	}
	*setting = n
	return lua.Int(n)
}

func onlyArgument(args lua.Args) lua.Value {
	if args.Len() != 1 {
		args.Errorf(1, "expected 1 argument")
	}
	return args.At(1)
}
