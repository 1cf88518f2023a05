package lua

import (
	"fmt"

	"quorill/fsm/lua/compiler"
	"quorill/fsm/lua/number"
)

// Args are the arguments of a Func. Its methods number them from 1, and raise Lua's errors for one of the wrong type.
type Args struct {
	Values []Value
	state  *State
}

// Len returns the number of arguments.
func (a Args) Len() int { return len(a.Values) }

// At returns an argument, or nil if there are fewer.
func (a Args) At(i int) Value {
	if i > len(a.Values) {
		return Value{}
	}
	return a.Values[i-1]
}

// Any returns an argument that must be given, but may be nil.
func (a Args) Any(i int) Value {
	if i > len(a.Values) {
		a.Errorf(i, "value expected")
	}
	return a.Values[i-1]
}

// Number returns a number, or a string as one.
func (a Args) Number(i int) float64 {
	f, ok := a.state.ToNumber(a.At(i))
	if !ok {
		a.TypeError(i, "number")
	}
	return f
}

// Int returns a number without its fraction.
func (a Args) Int(i int) int { return int(number.ToInt64(a.Number(i))) }

// OptionalInt is Int for an argument that may be nil or missing.
func (a Args) OptionalInt(i, otherwise int) int {
	if a.At(i).IsNil() {
		return otherwise
	}
	return a.Int(i)
}

// Int32 is Int for a function that takes C's int, which keeps the low 32 bits.
func (a Args) Int32(i int) int { return int(int32(a.Int(i))) }

// OptionalInt32 is Int32 for an argument that may be nil or missing.
func (a Args) OptionalInt32(i, otherwise int) int { return int(int32(a.OptionalInt(i, otherwise))) }

// String returns a string, or a number as one.
func (a Args) String(i int) string {
	v := a.At(i)
	if v.isNumber() {
		a.state.Charge(FormatSteps)
	}
	text, ok := v.ToText()
	if !ok {
		a.TypeError(i, "string")
	}
	return text
}

// OptionalString is String for an argument that may be nil or missing.
func (a Args) OptionalString(i int, otherwise string) string {
	if a.At(i).IsNil() {
		return otherwise
	}
	return a.String(i)
}

// Table returns a table.
func (a Args) Table(i int) *Table { return a.OfKind(i, KindTable).Table() }

// OfKind returns an argument that must be of one kind.
func (a Args) OfKind(i int, kind Kind) Value {
	if a.At(i).Kind() != kind {
		a.TypeError(i, kind.String())
	}
	return a.At(i)
}

// TypeError raises the error for an argument of the wrong type.
func (a Args) TypeError(i int, expected string) {
	got := "no value"
	if i <= len(a.Values) {
		got = a.At(i).Kind().String()
	}
	a.Errorf(i, "%s expected, got %s", expected, got)
}

// Errorf raises an error about an argument. It names the function as the caller did.
func (a Args) Errorf(i int, format string, args ...any) {
	name := compiler.Name{Text: "?"}
	if caller := a.state.current.luaFrame(1); caller != nil {
		c := caller.function.code
		switch in := c.Code[caller.pc-1]; in.Op {
		case compiler.OpIterate:
			name.Text = "(for generator)"
		case compiler.OpCall, compiler.OpTailCall:
			if found, ok := c.nameAt(caller.pc-1, in.A); ok {
				name = found
			}
		}
	}
	reason := fmt.Sprintf(format, args...)
	if name.Kind == "method" {
		i--
		if i == 0 {
			a.state.Errorf("calling '%s' on bad self (%s)", name.Text, reason)
		}
	}
	a.state.Errorf("bad argument #%d to '%s' (%s)", i, name.Text, reason)
}
