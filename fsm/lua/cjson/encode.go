package cjson

import (
	"math"
	"strconv"
	"strings"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// valueSteps is the price of encoding or decoding one value, beyond its bytes.
const valueSteps = 6

// These bytes are written as a backslash and the letter at the same place.
const (
	escapedBytes  = "\"\\/\b\f\n\r\t"
	escapeLetters = `"\/bfnrt`
)

type encoder struct {
	*settings
	state *lua.State
	out   lua.Buffer
}

func (m module) encode(s *lua.State, args lua.Args) []lua.Value {
	e := encoder{settings: m.settings(s), state: s, out: s.NewBuffer()}
	e.value(onlyArgument(args), 0)
	return s.Return(e.out.Value())
}

func (e *encoder) fail(v lua.Value, reason string) {
	e.state.Errorf("Cannot serialise %s: %s", v.Kind(), reason)
}

func (e *encoder) value(v lua.Value, depth int) {
	e.state.Charge(valueSteps)
	switch v.Kind() {
	case lua.KindString:
		e.string(v.Text())
	case lua.KindNumber:
		e.number(v)
	case lua.KindBool:
		e.out.Add(strconv.FormatBool(v.IsTrue()))
	case lua.KindNil, lua.KindUserdata:
		e.out.Add("null")
	case lua.KindTable:
		e.table(v.Table(), depth+1)
	default:
		e.fail(v, "type not supported")
	}
}

func (e *encoder) number(v lua.Value) {
	e.state.Charge(lua.FormatSteps)
	switch f := v.Float(); {
	case number.IsFinite(f) || e.encodeInvalid == on && !math.IsNaN(f):
		var digits [32]byte
		e.out.AddBytes(number.AppendFormat(digits[:0], f, 'g', e.precision))
	case e.encodeInvalid == on:
		e.out.Add("nan")
	case e.encodeInvalid == asNull:
		e.out.Add("null")
	default:
		e.fail(v, "must not be NaN or Inf")
	}
}

func (e *encoder) string(text string) {
	const hex = "0123456789abcdef"
	e.state.Charge(len(text) / lua.ScannedBytesPerStep)
	e.out.AddByte('"')
	written := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' && c != '/' && c != 0x7f {
			continue
		}
		e.state.Charge(2)
		e.out.Add(text[written:i])
		written = i + 1
		if at := strings.IndexByte(escapedBytes, c); at >= 0 {
			e.out.AddBytes([]byte{'\\', escapeLetters[at]})
		} else {
			e.out.AddBytes([]byte{'\\', 'u', '0', '0', hex[c>>4], hex[c&0xf]})
		}
	}
	e.out.Add(text[written:])
	e.out.AddByte('"')
}

func (e *encoder) table(t *lua.Table, depth int) {
	if depth > min(e.encodeDepth, maxDepth) {
		e.state.Errorf("Cannot serialise, excessive nesting (%d)", depth)
	}
	if e.state.Metamethod(t.Value(), arrayMark).IsTrue() {
		e.array(t, t.Len(), depth)
	} else if length := e.arrayLength(t); length > 0 {
		e.array(t, length, depth)
	} else {
		e.object(t, depth)
	}
}

// arrayLength returns the largest key of a table that is to be an array, and otherwise zero.
func (e *encoder) arrayLength(t *lua.Table) int {
	largest, items := 0, 0
	for key := range t.All() {
		f := key.Float()
		if key.Kind() != lua.KindNumber || f < 1 || f > math.MaxInt32 || f != math.Floor(f) {
			return 0
		}
		largest = max(largest, int(f))
		items++
	}
	if e.sparseRatio == 0 || largest <= items*e.sparseRatio || largest <= e.sparseSafe {
		return largest
	}
	if e.convertSparse == off {
		e.fail(t.Value(), "excessively sparse array")
	}
	return 0
}

func (e *encoder) array(t *lua.Table, length, depth int) {
	e.out.AddByte('[')
	for i := 1; i <= length; i++ {
		if i > 1 {
			e.out.AddByte(',')
		}
		e.value(t.GetInt(i), depth)
	}
	e.out.AddByte(']')
}

func (e *encoder) object(t *lua.Table, depth int) {
	e.out.AddByte('{')
	separator := ""
	for key, value := range t.All() {
		e.out.Add(separator)
		separator = ","
		switch key.Kind() {
		case lua.KindString:
			e.string(key.Text())
		case lua.KindNumber:
			e.out.AddByte('"')
			e.number(key)
			e.out.AddByte('"')
		default:
			e.fail(key, "table key must be a number or string")
		}
		e.out.AddByte(':')
		e.value(value, depth)
	}
	e.out.AddByte('}')
}
