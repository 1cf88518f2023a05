package stdlib

import (
	"slices"

	"quorill/fsm/lua"
)

func openString(s *lua.State) {
	library := s.NewLibrary("string", []lua.Entry{
		{Name: "byte", Func: stringBytes},
		{Name: "char", Func: stringOfBytes},
		{Name: "dump", Func: dump},
		{Name: "find", Func: find},
		{Name: "format", Func: format},
		{Name: "gmatch", Func: gmatch},
		{Name: "gsub", Func: gsub},
		{Name: "len", Func: stringLength},
		{Name: "lower", Func: changeCase('A', 'a')},
		{Name: "match", Func: match},
		{Name: "rep", Func: repeat},
		{Name: "reverse", Func: reverse},
		{Name: "sub", Func: substring},
		{Name: "upper", Func: changeCase('a', 'A')},
	})
	library.SetField("gfind", library.Field("gmatch"))
	s.Metatable(lua.String("")).SetField("__index", library.Value())
}

// absolute turns a position that counts from the end into one that counts from 1. It returns 0 for one before the start.
func absolute(position, length int) int {
	if position < 0 {
		return max(position+length+1, 0)
	}
	return position
}

// slice returns the bytes from first to last, of which either may be out of range.
func slice(text string, first, last int) string {
	first, last = max(first, 1), min(last, len(text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func substring(s *lua.State, args lua.Args) []lua.Value {
	text := args.String(1)
	first, last := absolute(args.Int(2), len(text)), absolute(args.OptionalInt(3, -1), len(text))
	return s.Return(s.CopyString(slice(text, first, last)))
}

func stringBytes(s *lua.State, args lua.Args) []lua.Value {
	text := args.String(1)
	first := absolute(args.OptionalInt(2, 1), len(text))
	text = slice(text, first, absolute(args.OptionalInt(3, first), len(text)))
	if len(text)+args.Len() > lua.MaxValues {
		s.Errorf("stack overflow (string slice too long)")
	}
	s.Charge(2 * len(text))
	results := slices.Grow(s.Return(), len(text))
	for i := range len(text) {
		results = append(results, lua.Int(int(text[i])))
	}
	return results
}

func stringOfBytes(s *lua.State, args lua.Args) []lua.Value {
	s.Charge(args.Len())
	out := s.NewBuffer()
	for i := 1; i <= args.Len(); i++ {
		c := args.Int32(i)
		if c < 0 || c > 255 {
			args.Errorf(i, "invalid value")
		}
		out.AddByte(byte(c))
	}
	return s.Return(out.Value())
}

// dump has nothing to give: Redis loads no bytecode either.
func dump(s *lua.State, args lua.Args) []lua.Value {
	args.OfKind(1, lua.KindFunction)
	s.Errorf("unable to dump given function")
	return nil
}

func stringLength(s *lua.State, args lua.Args) []lua.Value {
	return s.Return(lua.Int(len(args.String(1))))
}

// changeCase turns the alphabet that starts at one letter into that which starts at another.
func changeCase(from, to byte) lua.Func {
	const letters = 26
	return func(s *lua.State, args lua.Args) []lua.Value {
		text := args.String(1)
		s.Charge(len(text) / lua.ScannedBytesPerStep)
		out := s.NewBuffer()
		changed := out.Extend(len(text))
		for i := range changed {
			changed[i] = text[i]
			if offset := text[i] - from; offset < letters {
				changed[i] = to + offset
			}
		}
		return s.Return(out.Value())
	}
}

func reverse(s *lua.State, args lua.Args) []lua.Value {
	text := args.String(1)
	s.Charge(len(text) / lua.ScannedBytesPerStep)
	out := s.NewBuffer()
	reversed := out.Extend(len(text))
	copy(reversed, text)
	slices.Reverse(reversed)
	return s.Return(out.Value())
}

func repeat(s *lua.State, args lua.Args) []lua.Value {
	text, count := args.String(1), max(args.Int32(2), 0)
	out := s.NewBuffer()
	repeated := out.Extend(len(text) * count)
	for filled := copy(repeated, text); filled < len(repeated); {
		filled += copy(repeated[filled:], repeated[:filled])
	}
	return s.Return(out.Value())
}
