package compiler

import (
	"math/bits"
	"strings"

	"github.com/yuin/gopher-lua/ast"
)

// itemsPerSetList is how many items of a table constructor wait in registers before they are stored.
const itemsPerSetList = 50

// push compiles an expression into a new register.
func (b *builder) push(e ast.Expr) int32 {
	register := b.reserve(1)
	b.fill(e, register)
	return register
}

// register returns a register with the value of an expression. For a plain local, that is the local's own.
func (b *builder) register(e ast.Expr) int32 {
	if identifier, ok := e.(*ast.IdentExpr); ok {
		if v, place := b.resolve(identifier.Value); place.IsRegister && !v.inCell {
			b.reach(e.Line())
			return v.register
		}
	}
	return b.push(e)
}

// operand is like register, but returns a constant for a literal.
func (b *builder) operand(e ast.Expr) int32 {
	var k Constant
	switch e := e.(type) {
	case *ast.NilExpr:
		k.Kind = NilConstant
	case *ast.FalseExpr:
		k.Kind = FalseConstant
	case *ast.TrueExpr:
		k.Kind = TrueConstant
	case *ast.NumberExpr:
		k = Constant{Kind: NumberConstant, Number: b.numbers[e.Value]}
	case *ast.StringExpr:
		k = Constant{Kind: StringConstant, Text: b.name(e.Value)}
	default:
		return b.register(e)
	}
	b.reach(e.Line())
	return b.constant(k)
}

// operands compiles both sides of an operator.
func (b *builder) operands(lhs, rhs ast.Expr) (left, right int32) {
	left = b.operand(lhs)
	b.nest()
	right = b.operand(rhs)
	b.nesting--
	b.readAgain(lhs, left)
	return left, right
}

// readAgain refreshes the copy of a local that is in a cell. Lua reads a local only when the instruction runs, so in
// n + f() it sees what f assigned to n.
func (b *builder) readAgain(e ast.Expr, register int32) {
	if identifier, ok := e.(*ast.IdentExpr); ok {
		if v, place := b.resolve(identifier.Value); place.IsRegister && v.inCell {
			b.emit(OpGetCell, register, v.register, 0)
		}
	}
}

// fill compiles an expression into the highest reserved register, which it may also use on the way.
func (b *builder) fill(e ast.Expr, target int32) {
	b.descend(e)
	b.free = target
	switch e := e.(type) {
	case *ast.IdentExpr:
		b.variable(e.Value, target)
	case *ast.AttrGetExpr:
		object := b.register(e.Object)
		key := b.operand(e.Key)
		b.readAgain(e.Object, object)
		b.describe(e.Object, object)
		b.emit(OpGet, target, object, key)
	case *ast.FuncCallExpr:
		b.call(e, OpCall, 1)
	case *ast.Comma3Expr:
		b.varargs(1)
	case *ast.FunctionExpr:
		b.closure(e, target, false)
	case *ast.TableExpr:
		b.table(e)
	case *ast.ArithmeticOpExpr:
		b.arithmetic(e, target)
	case *ast.StringConcatOpExpr:
		b.concat(e, target)
	case *ast.UnaryMinusOpExpr:
		b.unary(OpNegate, e.Expr, target)
	case *ast.UnaryNotOpExpr:
		b.unary(OpNot, e.Expr, target)
	case *ast.UnaryLenOpExpr:
		b.unary(OpLength, e.Expr, target)
	case *ast.LogicalOpExpr:
		b.fill(e.Lhs, target)
		decided := b.jump(OpTest, e.Operator == "or", target, 0)
		b.fill(e.Rhs, target)
		b.patch(decided, b.pc())
	case *ast.RelationalOpExpr:
		holds := b.comparison(e, true)
		b.emit(OpMove, target, b.constant(Constant{Kind: FalseConstant}), 0)
		b.emit(OpJump, b.pc()+2, 0, 0)
		b.patch(holds, b.pc())
		b.emit(OpMove, target, b.constant(Constant{Kind: TrueConstant}), 0)
	case ast.ConstExpr:
		b.emit(OpMove, target, b.operand(e), 0)
	}
	b.free = target
	b.reserve(1)
	b.depth--
}

func (b *builder) variable(name string, target int32) {
	v, place := b.resolve(name)
	switch {
	case v == nil:
		b.emit(OpGetGlobal, target, ^b.text(name), 0)
	case place.IsRegister && v.inCell:
		b.emit(OpGetCell, target, place.Index, 0)
	case place.IsRegister:
		b.emit(OpMove, target, place.Index, 0)
	default:
		b.emit(OpCaptured, target, place.Index, 0)
		if v.inCell {
			b.emit(OpGetCell, target, target, 0)
		}
	}
}

// describe records the name of what the next instruction finds in a register, if the expression has a name.
func (b *builder) describe(e ast.Expr, register int32) {
	switch e := e.(type) {
	case *ast.IdentExpr:
		kind := "upvalue"
		if v, place := b.resolve(e.Value); v == nil {
			kind = "global"
		} else if place.IsRegister {
			kind = "local"
		}
		b.addName(register, kind, e.Value)
	case *ast.AttrGetExpr:
		text := "?"
		if key, ok := e.Key.(*ast.StringExpr); ok {
			text = key.Value
		}
		b.addName(register, "field", text)
	}
}

func (b *builder) addName(register int32, kind, text string) {
	b.out.Names = append(b.out.Names, Name{PC: b.pc(), Register: register, Kind: kind, Text: b.name(text)})
}

func (b *builder) unary(op Op, e ast.Expr, target int32) {
	b.nest()
	operand := b.register(e)
	b.nesting--
	if op != OpNot {
		b.describe(e, operand)
	}
	b.emit(op, target, operand, operand)
}

func (b *builder) arithmetic(e *ast.ArithmeticOpExpr, target int32) {
	left, right := b.operands(e.Lhs, e.Rhs)
	b.describe(e.Lhs, left)
	b.describe(e.Rhs, right)
	const operators = "+-*/%^" // in the order of their operations
	b.emit(OpAdd+Op(strings.Index(operators, e.Operator)), target, left, right)
}

// concat joins a whole chain a..b..c with one instruction.
func (b *builder) concat(e *ast.StringConcatOpExpr, target int32) {
	var parts []ast.Expr
	for link, ok := e, true; ok; link, ok = link.Rhs.(*ast.StringConcatOpExpr) {
		parts = append(parts[:max(len(parts)-1, 0)], link.Lhs, link.Rhs)
	}
	if b.nesting+len(parts) > maxNesting {
		fail(b.line, tooDeep)
	}
	for _, part := range parts {
		b.push(part)
	}
	for i, part := range parts {
		b.describe(part, target+int32(i))
	}
	b.emit(OpConcat, target, target, b.free-1)
}

// condition compiles a test. The jumps are taken if the truth of the expression is want.
func (b *builder) condition(e ast.Expr, want bool) (taken jumps) {
	b.descend(e)
	free := b.free
	switch e := e.(type) {
	case *ast.UnaryNotOpExpr:
		taken = b.condition(e.Expr, !want)
	case *ast.RelationalOpExpr:
		taken = b.comparison(e, want)
	case *ast.LogicalOpExpr:
		decisive := e.Operator == "or"
		decided := b.condition(e.Lhs, decisive)
		taken = b.condition(e.Rhs, want)
		if decisive == want {
			taken = append(decided, taken...)
		} else {
			b.patch(decided, b.pc())
		}
	default:
		taken = b.jump(OpTest, want, b.register(e), 0)
	}
	b.free = free
	b.depth--
	return taken
}

func (b *builder) comparison(e *ast.RelationalOpExpr, want bool) jumps {
	left, right := b.operands(e.Lhs, e.Rhs)
	switch e.Operator {
	case "==":
		return b.jump(OpEqual, want, left, right)
	case "~=":
		return b.jump(OpEqual, !want, left, right)
	case "<":
		return b.jump(OpLess, want, left, right)
	case ">":
		return b.jump(OpLess, want, right, left)
	case "<=":
		return b.jump(OpLessOrEqual, want, left, right)
	default:
		return b.jump(OpLessOrEqual, want, right, left)
	}
}

// call leaves its results from the first free register on. It does not reserve them.
func (b *builder) call(e *ast.FuncCallExpr, op Op, results int32) {
	function := b.free
	if e.Receiver == nil {
		b.push(e.Func)
	} else {
		receiver := b.register(e.Receiver)
		b.describe(e.Receiver, receiver)
		b.emit(OpMethod, function, receiver, b.text(e.Method))
		b.free = function
		b.reserve(2)
	}
	line := b.line
	arguments := Multiple
	if b.pushAll(e.Args) != Multiple {
		arguments = int(b.free - function - 1)
	}
	if e.Receiver == nil {
		b.describe(e.Func, function)
	} else {
		b.addName(function, "method", e.Method)
	}
	b.emitAt(line, op, function, int32(arguments), results)
	b.free = function
}

func (b *builder) varargs(results int32) {
	if !b.out.IsVariadic {
		fail(b.line, "cannot use '...' outside a vararg function near '...'")
	}
	b.out.NeedsArgTable = false
	b.emit(OpVarargs, b.free, results, 0)
}

// expand compiles an expression that can have any number of values, and reports false for any other.
func (b *builder) expand(e ast.Expr, results int32) bool {
	if !isMultiple(e) {
		return false
	}
	b.descend(e)
	if call, ok := e.(*ast.FuncCallExpr); ok {
		b.call(call, OpCall, results)
	} else {
		b.varargs(results)
	}
	b.depth--
	return true
}

func isMultiple(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// pushAll compiles a list into new registers, and returns the number of values or Multiple.
func (b *builder) pushAll(list []ast.Expr) int32 {
	for i, e := range list {
		if i == len(list)-1 && b.expand(e, Multiple) {
			return Multiple
		}
		b.push(e)
	}
	return int32(len(list))
}

// pushExactly compiles a list into n new registers, dropping values or adding nils.
func (b *builder) pushExactly(list []ast.Expr, n int) {
	first := b.free
	missing := n - len(list)
	for i, e := range list {
		if i == len(list)-1 && missing > 0 && b.expand(e, int32(missing+1)) {
			missing = 0
			break
		}
		b.push(e)
	}
	if missing > 0 {
		b.emit(OpNil, b.free, int32(missing), 0)
	}
	b.free = first
	b.reserve(n)
}

func (b *builder) closure(e *ast.FunctionExpr, target int32, isMethod bool) {
	b.out.Nested = append(b.out.Nested, b.function(b, e, isMethod))
	b.emit(OpClosure, target, int32(len(b.out.Nested)-1), 0)
}

func (b *builder) table(e *ast.TableExpr) {
	table, creation := b.reserve(1), b.pc()
	b.emit(OpNewTable, table, 0, 0)
	var items, stored, fields int32
	store := func(count int32) {
		b.emit(OpSetList, table, count, stored)
		stored = items
		b.free = table + 1
	}
	for i, field := range e.Fields {
		if items-stored == itemsPerSetList {
			store(itemsPerSetList)
		}
		switch {
		case field.Key != nil:
			free := b.free
			key := b.operand(field.Key)
			b.emit(OpSet, table, key, b.operand(field.Value))
			b.free = free
			fields++
		case i == len(e.Fields)-1 && b.expand(field.Value, Multiple):
			store(Multiple)
		default:
			b.push(field.Value)
			items++
		}
	}
	if items > stored {
		store(items - stored)
	}
	b.out.Code[creation].B = roundSize(items)
	b.out.Code[creation].C = roundSize(fields)
}

// roundSize rounds up to four significant bits, as Lua does with the sizes of a constructor. The length of a table with
// holes and the order of its keys depend on those sizes.
func roundSize(n int32) int32 {
	shift := max(bits.Len32(uint32(n))-4, 0)
	return (n + 1<<shift - 1) >> shift << shift
}
