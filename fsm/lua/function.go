package lua

import "slices"

// A Func is a function written in Go. It returns its results through State.Return, or in any slice.
type Func func(s *State, args Args) []Value

// A function is a closure of Lua code, or a Func.
type function struct {
	header
	code     *code
	native   Func
	captured []Value
}

// A cell holds a variable that is both captured and assigned to. Closures copy any other.
type cell struct {
	header
	value Value
}

func (s *State) newFunction(captures int) *function {
	s.Allocate(functionBytes + captures*valueBytes)
	f := takeObject(&s.arenas, &s.functions)
	f.header, f.captured = s.newHeader(), s.values.take(captures)
	return f
}

func (f *function) value() Value { return objectValue(KindFunction, f, f.serial) }

// NewFunction returns a Func as a value. If the Func refers to any values, they must be listed as kept.
func (s *State) NewFunction(native Func, kept ...Value) Value {
	s.hold(goClosureBytes)
	f := s.newFunction(len(kept))
	f.native = native
	copy(f.captured, kept)
	return f.value()
}

// Load returns the main function of a program.
func (s *State) Load(p *Program) Value {
	s.hold(p.sizeBytes)
	f := s.newFunction(0)
	f.code = p.main
	return f.value()
}

// Return returns the results of a Func, without allocating if they are few.
func (s *State) Return(results ...Value) []Value {
	if len(results) > len(s.results) {
		return slices.Clone(results)
	}
	return s.results[:copy(s.results[:], results)]
}

func (s *State) newCell(v Value) Value {
	s.Allocate(cellBytes)
	c := &cell{header: s.newHeader(), value: v}
	return objectValue(kindCell, c, c.serial)
}
