package compiler

import (
	"fmt"
	"slices"
)

// A builder writes the code of one function. Its locals are in the lowest registers, in order of declaration, and
// temporary values are stacked above them.
type builder struct {
	*compiler
	out       *Function
	outer     *builder
	firstLine int

	locals    []*variable
	captured  []*variable
	constants map[Constant]int32
	free      int32  // the first unused register
	breaks    *jumps // of the innermost loop
}

type variable struct {
	name                   string
	ordinal                int
	register               int32
	isCaptured, isAssigned bool
	inCell                 bool
	owner                  *builder
	// shadowed is the variable of the same name that this one hides, if any.
	shadowed *variable
}

// jumps are instructions whose target is still to be set.
type jumps []int32

func (b *builder) pc() int32 { return int32(len(b.out.Code)) }

func (b *builder) emit(op Op, a, second, third int32) {
	b.out.Code = append(b.out.Code, Instruction{Op: op, A: a, B: second, C: third})
	b.out.Lines = append(b.out.Lines, int32(b.line))
}

// emitAt emits an instruction that belongs to an earlier line.
func (b *builder) emitAt(line int, op Op, a, second, third int32) {
	b.emit(op, a, second, third)
	b.out.Lines[b.pc()-1] = int32(line)
}

func (b *builder) jump(op Op, want bool, second, third int32) jumps {
	b.emit(op, 0, second, third)
	b.out.Code[b.pc()-1].Want = want
	return jumps{b.pc() - 1}
}

func (b *builder) patch(list jumps, target int32) {
	for _, pc := range list {
		b.out.Code[pc].A = target
	}
}

// reserve takes n registers, and returns the first.
func (b *builder) reserve(n int) int32 {
	first := b.free
	if int(first)+n >= maxRegisters {
		fail(b.line, "function or expression too complex")
	}
	b.free += int32(n)
	b.out.Registers = max(b.out.Registers, int(b.free))
	return first
}

// constant returns the operand that stands for k.
func (b *builder) constant(k Constant) int32 {
	index, found := b.constants[k]
	if !found {
		index = int32(len(b.out.Constants))
		b.constants[k] = index
		b.out.Constants = append(b.out.Constants, k)
	}
	return ^index
}

func (b *builder) text(s string) int32 {
	return b.constant(Constant{Kind: StringConstant, Text: b.name(s)})
}

// declare brings a local into scope. Its register must already hold its first value.
func (b *builder) declare(name string, register int32) *variable {
	if len(b.locals) == maxLocals {
		b.failLimit(maxLocals, "local variables")
	}
	v := &variable{name: name, ordinal: b.variables, register: register, inCell: b.cells[b.variables]}
	v.owner = b
	v.shadowed = b.visible[name]
	b.visible[name] = v
	b.variables++
	b.locals = append(b.locals, v)
	if v.inCell {
		b.emit(OpNewCell, register, 0, 0)
	}
	return v
}

// closeScope forgets all but the first n locals.
func (b *builder) closeScope(n int) {
	for _, v := range slices.Backward(b.locals[n:]) {
		b.visible[v.name] = v.shadowed
	}
	b.locals = b.locals[:n]
	b.free = int32(n)
}

// resolve finds the variable of a name, which is nil for a global, and says where this function has it.
func (b *builder) resolve(name string) (*variable, Capture) {
	v := b.visible[name]
	if v == nil {
		return nil, Capture{}
	}
	if v.owner == b {
		return v, Capture{IsRegister: true, Index: v.register}
	}
	if i := slices.Index(b.captured, v); i >= 0 {
		return v, Capture{Index: int32(i)}
	}
	_, place := b.outer.resolve(name)
	if len(b.captured) == maxCaptures {
		b.failLimit(maxCaptures, "upvalues")
	}
	v.isCaptured = true
	b.noteUse(v)
	b.captured = append(b.captured, v)
	b.out.Captures = append(b.out.Captures, place)
	return v, Capture{Index: int32(len(b.captured) - 1)}
}

func (b *builder) noteUse(v *variable) {
	if v.isCaptured && v.isAssigned {
		b.cells[v.ordinal] = true
	}
}

func (b *builder) failLimit(limit int, what string) {
	function := "main function"
	if b.outer != nil {
		function = fmt.Sprintf("function at line %d", b.firstLine)
	}
	fail(b.line, "%s has more than %d %s", function, limit, what)
}
