package cstruct

import (
	"math"
	"strconv"
	"strings"

	"quorill/fsm/lua"
)

// The sizes are those of C on a 64-bit processor.
const (
	intBytes         = 4
	longBytes        = 8
	maxIntegerBytes  = 32
	defaultAlignment = 8

	fieldSteps = 4
)

// A field is one option of a format that stands for data.
type field struct {
	option byte
	size   int // zero if it depends on the data
}

func (f field) isSigned() bool { return f.option >= 'a' }

// A format reads the fields of a format string, and follows the options between them.
type format struct {
	state       *lua.State
	args        lua.Args
	rest        string
	isBigEndian bool
	alignment   int
}

func newFormat(s *lua.State, args lua.Args) format {
	text := args.String(1)
	s.Charge(len(text) * fieldSteps)
	text, _, _ = strings.Cut(text, "\x00")
	return format{state: s, args: args, rest: text, alignment: 1}
}

func (f *format) next() (field, bool) {
	for f.rest != "" {
		option := f.rest[0]
		f.rest = f.rest[1:]
		switch option {
		case 'b', 'B', 'x':
			return field{option, 1}, true
		case 'h', 'H':
			return field{option, 2}, true
		case 'f':
			return field{option, 4}, true
		case 'l', 'L', 'T', 'd':
			return field{option, longBytes}, true
		case 's':
			return field{option, 0}, true
		case 'c':
			return field{option, f.number(1)}, true
		case 'i', 'I':
			size := f.number(intBytes)
			if size > maxIntegerBytes {
				f.state.Errorf("integral size %d is larger than limit of %d", size, maxIntegerBytes)
			}
			return field{option, size}, true
		case '<', '>':
			f.isBigEndian = option == '>'
		case '!':
			f.alignment = f.number(defaultAlignment)
			if f.alignment == 0 || f.alignment&(f.alignment-1) != 0 {
				f.state.Errorf("alignment %d is not a power of 2", f.alignment)
			}
		case ' ':
		default:
			f.args.Errorf(1, "invalid format option '%s'", []byte{option})
		}
	}
	return field{}, false
}

func (f *format) number(otherwise int) int {
	digits := f.rest[:len(f.rest)-len(strings.TrimLeft(f.rest, "0123456789"))]
	if digits == "" {
		return otherwise
	}
	f.rest = f.rest[len(digits):]
	n, err := strconv.Atoi(digits)
	if err != nil || n > math.MaxInt32 {
		f.state.Errorf("integral size overflow")
	}
	return n
}

// padding returns how many bytes align a field that would start at an offset.
func (f *format) padding(field field, offset int) int {
	if field.size == 0 || field.option == 'c' {
		return 0
	}
	size := min(field.size, f.alignment)
	return (size - offset&(size-1)) & (size - 1)
}

// place returns where the byte of a number that is i from its low end goes.
func (f *format) place(i, size int) int {
	if f.isBigEndian {
		return size - 1 - i
	}
	return i
}
