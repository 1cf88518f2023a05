package lua

import (
	"quorill/fsm/lua/compiler"
	"quorill/fsm/lua/number"
)

// maxHandlerChain is how many tables one access may follow through __index or __newindex.
const maxHandlerChain = 100

// Metatable returns the metatable of a table or of all strings, or nil.
func (s *State) Metatable(v Value) *Table {
	switch v.Kind() {
	case KindTable:
		return v.Table().metatable
	case KindString:
		return s.stringMetatable
	}
	return nil
}

// Metamethod returns a field of a value's metatable, or nil.
func (s *State) Metamethod(v Value, name string) Value {
	if metatable := s.Metatable(v); metatable != nil {
		return metatable.Field(name)
	}
	return Nil
}

// Index returns object[key], with metamethods.
func (s *State) Index(object, key Value) Value { return s.index(object, key, noRegister) }

func (s *State) index(object, key Value, register int32) Value {
	for range maxHandlerChain {
		table := object.Table()
		if table != nil {
			if v := table.Get(key); !v.IsNil() {
				return v
			}
		}
		handler := s.Metamethod(object, "__index")
		switch {
		case handler.is(KindFunction):
			return s.CallOne(handler, object, key)
		case !handler.IsNil():
			object, register = handler, noRegister
		case table != nil:
			return Nil
		default:
			s.failOperand("index", object, register)
		}
	}
	s.Failf("loop in gettable")
	return Nil
}

func (s *State) assign(object, key, value Value, register int32) {
	for range maxHandlerChain {
		table, handler := object.Table(), s.Metamethod(object, "__newindex")
		if table != nil {
			table.checkWritable()
			table.checkKey(key)
		}
		switch {
		case table != nil && (handler.IsNil() || !table.Get(key).IsNil()):
			table.Set(key, value)
			return
		case handler.is(KindFunction):
			s.Call(handler, object, key, value)
			return
		case handler.IsNil():
			s.failOperand("index", object, register)
		}
		object, register = handler, noRegister
	}
	s.Failf("loop in settable")
}

// ToNumber returns a number, or the number that a string spells.
func (s *State) ToNumber(v Value) (float64, bool) {
	if v.is(KindString) {
		s.Charge(number.ParseSteps(v.Text()))
	}
	return v.ToNumber()
}

func (s *State) arithmetic(in *compiler.Instruction, a, b Value) Value {
	x, isFirstNumber := s.ToNumber(a)
	y, isSecondNumber := s.ToNumber(b)
	if isFirstNumber && isSecondNumber {
		switch in.Op {
		case compiler.OpNegate:
			return Number(-x)
		case compiler.OpPower:
			s.Charge(number.PowSteps(y))
			return Number(number.Pow(x, y))
		}
		return Number(number.Canonical(basicArithmetic(in.Op, x, y), x, y))
	}
	names := [...]string{"__add", "__sub", "__mul", "__div", "__mod", "__pow", "__unm"}
	handler := s.eitherMetamethod(a, b, names[in.Op-compiler.OpAdd])
	if handler.IsNil() {
		culprit, register := a, in.B
		if isFirstNumber {
			culprit, register = b, in.C
		}
		s.failOperand("perform arithmetic on", culprit, register)
	}
	return s.CallOne(handler, a, b)
}

func (s *State) eitherMetamethod(a, b Value, name string) Value {
	if handler := s.Metamethod(a, name); !handler.IsNil() {
		return handler
	}
	return s.Metamethod(b, name)
}

// concat joins the registers from first to last. It works from the right, and joins each run of strings and numbers at
// once.
func (t *Thread) concat(base, first, last int32) Value {
	s := t.state
	for last > first {
		r := t.stack[base:]
		from := last + 1
		for from > first && r[from-1].IsText() {
			from--
		}
		if from < last {
			r[from] = s.join(r[from : last+1])
			last = from
			continue
		}
		last--
		handler := s.eitherMetamethod(r[last], r[last+1], "__concat")
		if handler.IsNil() {
			if r[last].IsText() {
				last++
			}
			s.failOperand("concatenate", r[last], last)
		}
		result := s.CallOne(handler, r[last], r[last+1])
		t.stack[base+last] = result
	}
	return t.stack[base+first]
}

func (s *State) join(parts []Value) Value {
	const longestNumber = len("-1.2345678901234e-308")
	size := 0
	for _, part := range parts {
		if part.isNumber() {
			s.Charge(FormatSteps)
			size += longestNumber
		} else {
			size += part.length()
		}
	}
	s.Allocate(stringBytes + size)
	joined := s.strings.take(size)
	for _, part := range parts {
		if part.isNumber() {
			joined = number.Append(joined, part.Float())
		} else {
			joined = append(joined, part.Text()...)
		}
	}
	return ownedString(joined)
}

// RawEqual compares without metamethods.
func (b *budget) RawEqual(x, y Value) bool {
	switch {
	case x.isNumber() || y.isNumber():
		return x.pointer == y.pointer && x.Float() == y.Float()
	case x.bits>>lengthShift != y.bits>>lengthShift:
		return false
	case x.is(KindString):
		b.Charge(x.length() / CopiedBytesPerStep)
		return x.Text() == y.Text()
	}
	return x == y
}

// Less is the < operator.
func (s *State) Less(a, b Value) bool { return s.compare(compiler.OpLess, a, b) }

func (s *State) compare(op compiler.Op, a, b Value) bool {
	orEqual := op == compiler.OpLessOrEqual
	switch {
	case op == compiler.OpEqual:
		if s.RawEqual(a, b) {
			return true
		}
		holds, _ := s.compareByHandler(a, b, "__eq")
		return holds
	case a.Kind() != b.Kind():
		s.Failf("attempt to compare %s with %s", a.Kind(), b.Kind())
	case a.isNumber():
		return a.Float() < b.Float() || orEqual && a.Float() == b.Float()
	case a.is(KindString):
		s.Charge(min(a.length(), b.length()) / CopiedBytesPerStep)
		if orEqual {
			return a.Text() <= b.Text()
		}
		return a.Text() < b.Text()
	}
	if orEqual {
		if holds, ok := s.compareByHandler(a, b, "__le"); ok {
			return holds
		}
		a, b = b, a // a <= b is taken as not (b < a)
	}
	holds, ok := s.compareByHandler(a, b, "__lt")
	if !ok {
		s.Failf("attempt to compare two %s values", a.Kind())
	}
	return holds != orEqual
}

// compareByHandler calls a metamethod if both values have the same one.
func (s *State) compareByHandler(a, b Value, name string) (holds, ok bool) {
	handler := s.Metamethod(a, name)
	if handler.IsNil() || !s.RawEqual(handler, s.Metamethod(b, name)) {
		return false, false
	}
	return s.CallOne(handler, a, b).IsTrue(), true
}
