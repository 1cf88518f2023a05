package lua

import (
	"math"

	"quorill/fsm/lua/compiler"
	"quorill/fsm/lua/number"
)

func operand(registers, constants []Value, x int32) Value {
	if x < 0 {
		return constants[^x]
	}
	return registers[x]
}

// execute runs Lua code until only so many frames are left, or the thread yields.
func (t *Thread) execute(floor int) {
	for len(t.frames) > floor && t.status != suspended {
		f := &t.frames[len(t.frames)-1]
		in := t.executeSimple(f)
		start := int(f.base + in.A)
		switch in.Op {
		case compiler.OpCall:
			t.call(start, t.count(in.B, start+1), in.C, in.A)
		case compiler.OpTailCall:
			t.tailCall(start, t.count(in.B, start+1), in.A)
		case compiler.OpReturn:
			t.leave(t.stack[start : start+t.count(in.B, start)])
		case compiler.OpIterate:
			copy(t.stack[start:], t.stack[start-3:start])
			t.call(start, int(in.B), in.C, noRegister)
		case compiler.OpVarargs:
			t.deliver(start, t.stack[f.base-f.extraArguments:f.base], in.B)
		case compiler.OpSetList:
			t.stack[start].Table().setList(int(in.C), t.stack[start+1:start+1+t.count(in.B, start+1)])
		default:
			t.executeOperator(f, in)
		}
	}
}

// count returns the number of values that an instruction takes from start on.
func (t *Thread) count(n int32, start int) int {
	if n == compiler.Multiple {
		return t.takeResults(start)
	}
	return int(n)
}

// executeSimple is the machine's inner loop. It runs instructions for as long as they cannot move the stack or the
// frames, and returns the first that might: a call, or an operator whose operands need a conversion or a metamethod.
func (t *Thread) executeSimple(f *frame) *compiler.Instruction {
	s := t.state
	instructions, k := f.function.code.Code, f.function.code.constants
	r := t.stack[f.base:]
	for {
		in := &instructions[f.pc]
		f.pc++
		s.fuel--
		if s.fuel < 0 {
			s.checkpoint()
		}
		switch in.Op {
		case compiler.OpMove:
			r[in.A] = operand(r, k, in.B)
		case compiler.OpNil:
			s.Charge(int(in.B) / 4)
			clear(r[in.A : in.A+in.B])
		case compiler.OpCaptured:
			r[in.A] = f.function.captured[in.B]
		case compiler.OpNewCell:
			r[in.A] = s.newCell(r[in.A])
		case compiler.OpGetCell:
			r[in.A] = r[in.B].cell().value
		case compiler.OpSetCell:
			r[in.A].cell().value = operand(r, k, in.B)
		case compiler.OpGetGlobal:
			v := s.globals.Get(k[in.B])
			if v.IsNil() {
				return in
			}
			r[in.A] = v
		case compiler.OpGet:
			table := r[in.B].Table()
			if table == nil {
				return in
			}
			v := table.Get(operand(r, k, in.C))
			if v.IsNil() && table.metatable != nil {
				return in
			}
			r[in.A] = v
		case compiler.OpSet:
			table := r[in.A].Table()
			if table == nil || table.metatable != nil {
				return in
			}
			table.Set(operand(r, k, in.B), operand(r, k, in.C))
		case compiler.OpNewTable:
			r[in.A] = s.NewTable(int(in.B), int(in.C)).Value()
		case compiler.OpAdd, compiler.OpSubtract, compiler.OpMultiply, compiler.OpDivide, compiler.OpModulo:
			b, c := operand(r, k, in.B), operand(r, k, in.C)
			if !b.isNumber() || !c.isNumber() {
				return in
			}
			result := basicArithmetic(in.Op, b.Float(), c.Float())
			if math.IsNaN(result) {
				return in
			}
			r[in.A] = Number(result)
		case compiler.OpNot:
			r[in.A] = Bool(!r[in.B].IsTrue())
		case compiler.OpLength:
			table := r[in.B].Table()
			if table == nil {
				return in
			}
			r[in.A] = Int(table.Len())
		case compiler.OpJump:
			f.pc = int(in.A)
		case compiler.OpTest:
			f.jumpIf(in, r[in.B].IsTrue())
		case compiler.OpEqual:
			b, c := operand(r, k, in.B), operand(r, k, in.C)
			if b.is(KindTable) && c.is(KindTable) {
				return in
			}
			f.jumpIf(in, s.RawEqual(b, c))
		case compiler.OpLess, compiler.OpLessOrEqual:
			b, c := operand(r, k, in.B), operand(r, k, in.C)
			if !b.isNumber() || !c.isNumber() {
				return in
			}
			f.jumpIf(in, b.Float() < c.Float() || in.Op == compiler.OpLessOrEqual && b.Float() == c.Float())
		case compiler.OpForPrepare:
			s.prepareLoop(r[in.B : in.B+3])
			f.pc = int(in.A)
		case compiler.OpForLoop:
			loop := r[in.B : in.B+4]
			step, limit := loop[2].Float(), loop[1].Float()
			counter := loop[0].Float() + step
			if step > 0 && counter <= limit || !(step > 0) && limit <= counter {
				loop[0], loop[3] = Number(counter), Number(counter)
				f.pc = int(in.A)
			}
		case compiler.OpIterateLoop:
			if !r[in.B].IsNil() {
				r[in.B-1] = r[in.B]
				f.pc = int(in.A)
			}
		case compiler.OpClosure:
			s.makeClosure(f.function, r, in)
		default:
			return in
		}
	}
}

func (f *frame) jumpIf(in *compiler.Instruction, condition bool) {
	if condition == in.Want {
		f.pc = int(in.A)
	}
}

// checkpoint runs between instructions, at the end of a batch of steps.
func (s *State) checkpoint() {
	s.settle()
	if s.isCensusDue() {
		s.takeCensus()
	}
}

// basicArithmetic may return any NaN.
func basicArithmetic(op compiler.Op, a, b float64) float64 {
	switch op {
	case compiler.OpAdd:
		return a + b
	case compiler.OpSubtract:
		return a - b
	case compiler.OpMultiply:
		return a * b
	case compiler.OpDivide:
		return a / b
	default:
		return a - float64(math.Floor(a/b)*b)
	}
}

func (s *State) prepareLoop(controls []Value) {
	for i, role := range [...]string{"initial value", "limit", "step"} {
		f, ok := s.ToNumber(controls[i])
		if !ok {
			s.Failf("'for' %s must be a number", role)
		}
		controls[i] = Number(f)
	}
	first, step := controls[0].Float(), controls[2].Float()
	controls[0] = Number(number.Canonical(first-step, first, step))
}

// makeClosure sets the register first, so that a local function can capture itself.
func (s *State) makeClosure(outer *function, r []Value, in *compiler.Instruction) {
	c := outer.code.nested[in.B]
	f := s.newFunction(len(c.Captures))
	f.code = c
	r[in.A] = f.value()
	for i, capture := range c.Captures {
		if capture.IsRegister {
			f.captured[i] = r[capture.Index]
		} else {
			f.captured[i] = outer.captured[capture.Index]
		}
	}
}

// executeOperator runs an instruction that may call a metamethod, after which f and the stack may have moved.
func (t *Thread) executeOperator(f *frame, in *compiler.Instruction) {
	s, target := t.state, f.base+in.A
	r, k := t.stack[f.base:], f.function.code.constants
	var result Value
	switch in.Op {
	case compiler.OpGetGlobal:
		result = s.Index(s.globals.Value(), k[in.B])
	case compiler.OpSetGlobal:
		s.assign(s.globals.Value(), k[in.B], operand(r, k, in.C), noRegister)
		return
	case compiler.OpGet:
		result = s.index(r[in.B], operand(r, k, in.C), in.B)
	case compiler.OpSet:
		s.assign(r[in.A], operand(r, k, in.B), operand(r, k, in.C), in.A)
		return
	case compiler.OpMethod:
		r[in.A+1] = r[in.B]
		result = s.index(r[in.B], operand(r, k, in.C), in.B)
	case compiler.OpLength:
		if !r[in.B].is(KindString) {
			s.failOperand("get length of", r[in.B], in.B)
		}
		result = Int(r[in.B].length())
	case compiler.OpConcat:
		result = t.concat(f.base, in.B, in.C)
	case compiler.OpEqual, compiler.OpLess, compiler.OpLessOrEqual:
		holds := s.compare(in.Op, operand(r, k, in.B), operand(r, k, in.C))
		t.frames[len(t.frames)-1].jumpIf(in, holds)
		return
	default:
		result = s.arithmetic(in, operand(r, k, in.B), operand(r, k, in.C))
	}
	t.stack[target] = result
}
