// Package cstruct is Lua's struct library as Redis has it, which packs values as C lays them out. The native byte order
// is little-endian on every processor.
package cstruct

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// Open adds the library to a state that is not sealed yet.
func Open(s *lua.State) {
	s.NewLibrary("struct", []lua.Entry{
		{Name: "pack", Func: pack},
		{Name: "unpack", Func: unpack},
		{Name: "size", Func: size},
	})
}

func size(s *lua.State, args lua.Args) []lua.Value {
	f, total := newFormat(s, args), 0
	for field, ok := f.next(); ok; field, ok = f.next() {
		switch {
		case field.option == 's':
			args.Errorf(1, "option 's' has no fixed size")
		case field.option == 'c' && field.size == 0:
			args.Errorf(1, "option 'c0' has no fixed size")
		}
		total += f.padding(field, total) + field.size
	}
	return s.Return(lua.Int(total))
}

func pack(s *lua.State, args lua.Args) []lua.Value {
	f, out := newFormat(s, args), s.NewBuffer()
	// Redis reports the first missing argument as nil.
	s.Charge(args.Len())
	args.Values = append(slices.Clip(args.Values), lua.Nil)
	i := 2
	for field, ok := f.next(); ok; field, ok = f.next() {
		out.Extend(f.padding(field, out.Len()))
		switch field.option {
		case 'x':
			out.AddByte(0)
			continue
		case 's':
			out.Add(args.String(i))
			out.AddByte(0)
		case 'c':
			text := args.String(i)
			if len(text) < field.size {
				args.Errorf(i+1, "string too short") // Redis too names the next argument
			}
			out.Add(text[:cmp.Or(field.size, len(text))])
		default:
			bits, bytes := encode(field, args.Number(i)), out.Extend(field.size)
			for j := range bytes {
				bytes[f.place(j, len(bytes))] = byte(bits >> (8 * j))
			}
		}
		i++
	}
	return s.Return(out.Value())
}

func encode(field field, x float64) uint64 {
	switch field.option {
	case 'f':
		return uint64(number.ToFloat32Bits(x))
	case 'd':
		return math.Float64bits(x)
	}
	return number.ToUint64(x)
}

func decode(field field, bits uint64) float64 {
	switch {
	case field.option == 'f':
		return number.FromFloat32Bits(uint32(bits))
	case field.option == 'd':
		x := math.Float64frombits(bits)
		return number.Canonical(x, x, x)
	case field.isSigned():
		unused := 64 - 8*min(field.size, longBytes)
		return float64(int64(bits) << unused >> unused)
	}
	return float64(bits)
}

// unpack returns the values, and then the position after them.
func unpack(s *lua.State, args lua.Args) []lua.Value {
	f, data, at := newFormat(s, args), args.String(2), args.OptionalInt(3, 1)-1
	if at == -1 {
		args.Errorf(3, "offset must be 1 or greater")
	}
	take := func(n int) string {
		if at < 0 || n < 0 || n > len(data)-at {
			args.Errorf(2, "data string too short")
		}
		at += n
		return data[at-n : at]
	}
	results := s.Return()
	for field, ok := f.next(); ok; field, ok = f.next() {
		take(f.padding(field, at))
		bytes := take(field.size)
		if len(results)+args.Len()+2 > lua.MaxValues {
			s.Errorf("stack overflow (too many results)")
		}
		switch {
		case field.option == 'x':
		case field.option == 's':
			length := strings.IndexByte(data[at:], 0)
			if length < 0 {
				s.Charge(len(data) / lua.CopiedBytesPerStep)
				s.Errorf("unfinished string in data")
			}
			results = append(results, s.CopyString(take(length + 1)[:length]))
		case field.option == 'c' && field.size == 0:
			bytes = take(previousSize(s, results))
			results[len(results)-1] = s.CopyString(bytes)
		case field.option == 'c':
			results = append(results, s.CopyString(bytes))
		default:
			var bits uint64
			for j := range len(bytes) {
				bits |= uint64(bytes[f.place(j, len(bytes))]) << (8 * j)
			}
			results = append(results, lua.Number(decode(field, bits)))
		}
	}
	return append(results, lua.Int(at+1))
}

// previousSize returns the last result, which "c0" takes as its length and replaces.
func previousSize(s *lua.State, results []lua.Value) int {
	if len(results) > 0 {
		if f, ok := s.ToNumber(results[len(results)-1]); ok {
			return int(number.ToUint64(f))
		}
	}
	s.Errorf("format 'c0' needs a previous size")
	return 0
}
