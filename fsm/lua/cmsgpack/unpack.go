package cmsgpack

import (
	"math"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// maxUnpackDepth bounds the recursion, at about the depth where Redis runs out of stack.
const maxUnpackDepth = lua.MaxValues / 2

type unpacker struct {
	state *lua.State
	rest  string
}

func unpackAll(s *lua.State, args lua.Args) []lua.Value { return unpack(s, args, 0, 0) }

func unpackOne(s *lua.State, args lua.Args) []lua.Value {
	return unpack(s, args, 1, args.OptionalInt32(2, 0))
}

func unpackSome(s *lua.State, args lua.Args) []lua.Value {
	return unpack(s, args, args.Int32(2), args.OptionalInt32(3, 0))
}

// unpack returns all the values if there is neither a limit nor an offset. Otherwise the first result is the offset of
// the next value, or -1 at the end.
func unpack(s *lua.State, args lua.Args, limit, offset int) []lua.Value {
	input := args.String(1)
	switch {
	case offset < 0 || limit < 0:
		s.Errorf("Invalid request to unpack with offset of %d and limit of %d.", offset, len(input))
	case offset > len(input):
		s.Errorf("Start offset %d greater than input length %d.", offset, len(input))
	}
	isWhole := limit == 0 && offset == 0
	u := unpacker{state: s, rest: input[offset:]}
	results := s.Return(lua.Int(-1))
	for u.rest != "" && (isWhole || len(results) <= limit) {
		if len(results) >= lua.MaxValues {
			s.Errorf("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		results = append(results, u.value(0))
	}
	if isWhole {
		return results[1:]
	}
	if u.rest != "" {
		results[0] = lua.Int(len(input) - len(u.rest))
	}
	return results
}

func (u *unpacker) take(n uint64) string {
	if n > uint64(len(u.rest)) {
		u.state.Errorf("Missing bytes in input.")
	}
	taken := u.rest[:n]
	u.rest = u.rest[n:]
	return taken
}

func (u *unpacker) unsigned(width uint64) uint64 {
	var n uint64
	for _, c := range []byte(u.take(width)) {
		n = n<<8 | uint64(c)
	}
	return n
}

func (u *unpacker) value(depth int) lua.Value {
	u.state.Charge(valueSteps)
	if depth > maxUnpackDepth {
		u.state.Errorf("stack overflow (in function mp_decode_to_lua_array)")
	}
	switch tag := u.unsigned(1); {
	case tag < fixMap || tag >= negativeFixInt:
		return lua.Int(int(int8(tag)))
	case tag < fixArray:
		return u.fields(tag-fixMap, depth)
	case tag < fixString:
		return u.items(tag-fixArray, depth)
	case tag < nilTag:
		return u.state.CopyString(u.take(tag - fixString))
	case tag == nilTag:
		return lua.Nil
	case tag == falseTag || tag == trueTag:
		return lua.Bool(tag == trueTag)
	case tag == float32Tag:
		return lua.Number(number.FromFloat32Bits(uint32(u.unsigned(4))))
	case tag == float64Tag:
		f := math.Float64frombits(u.unsigned(8))
		return lua.Number(number.Canonical(f, f, f))
	case uint8Tag <= tag && tag < int8Tag:
		return lua.Number(float64(int64(u.unsigned(1 << (tag - uint8Tag))))) // Redis too reads 64 bits as signed
	case int8Tag <= tag && tag < int8Tag+4:
		width := uint64(1) << (tag - int8Tag)
		unused := 64 - 8*width
		return lua.Number(float64(int64(u.unsigned(width)) << unused >> unused))
	case tag >= map16Tag:
		return u.fields(u.unsigned(2<<(tag-map16Tag)), depth)
	case tag >= array16Tag:
		return u.items(u.unsigned(2<<(tag-array16Tag)), depth)
	case tag >= string8Tag:
		return u.state.CopyString(u.take(u.unsigned(1 << (tag - string8Tag))))
	}
	u.state.Errorf("Bad data format in input.")
	return lua.Nil
}

func (u *unpacker) items(count uint64, depth int) lua.Value {
	t := u.state.NewTable(0, 0)
	for i := range int(count) {
		t.SetInt(i+1, u.value(depth+1))
	}
	return t.Value()
}

func (u *unpacker) fields(count uint64, depth int) lua.Value {
	t := u.state.NewTable(0, 0)
	for range count {
		key := u.value(depth + 1)
		t.Set(key, u.value(depth+1))
	}
	return t.Value()
}
