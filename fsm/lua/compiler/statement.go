package compiler

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

func (b *builder) block(body []ast.Stmt) {
	scope := len(b.locals)
	b.statements(body)
	b.closeScope(scope)
}

func (b *builder) statements(body []ast.Stmt) {
	b.nest()
	for _, s := range body {
		b.reach(s.Line())
		b.statement(s)
		b.reach(s.LastLine())
		b.free = int32(len(b.locals))
	}
	b.nesting--
}

func (b *builder) statement(s ast.Stmt) {
	switch s := s.(type) {
	case *ast.LocalAssignStmt:
		b.local(s)
	case *ast.AssignStmt:
		b.assignment(s)
	case *ast.FuncCallStmt:
		if !b.expand(s.Expr, 0) {
			fail(b.line, "syntax error near ')'")
		}
	case *ast.FuncDefStmt:
		b.definition(s)
	case *ast.DoBlockStmt:
		b.block(s.Stmts)
	case *ast.IfStmt:
		b.branches(s)
	case *ast.WhileStmt:
		b.loop(func() { b.while(s) })
	case *ast.RepeatStmt:
		b.loop(func() { b.repeat(s) })
	case *ast.NumberForStmt:
		b.loop(func() { b.numericFor(s) })
	case *ast.GenericForStmt:
		b.loop(func() { b.genericFor(s) })
	case *ast.ReturnStmt:
		b.results(s.Exprs)
	case *ast.BreakStmt:
		if b.breaks == nil {
			fail(b.line, "no loop to break")
		}
		*b.breaks = append(*b.breaks, b.jump(OpJump, false, 0, 0)...)
	default: // the scanner lets no goto or label through
		fail(b.line, "syntax error")
	}
}

func (b *builder) local(s *ast.LocalAssignStmt) {
	// The parser gives "local function f" and "local f = function" one shape, but a last line only to the former.
	if s.LastLine() != 0 {
		v := b.declare(s.Names[0], b.reserve(1))
		if !v.inCell {
			b.fill(s.Exprs[0], v.register)
			return
		}
		b.emit(OpSetCell, v.register, b.push(s.Exprs[0]), 0)
		return
	}
	if len(b.locals)+len(s.Names) > maxLocals {
		b.failLimit(maxLocals, "local variables")
	}
	first := b.free
	b.pushExactly(s.Exprs, len(s.Names))
	b.declareAll(s.Names, first)
}

func (b *builder) declareAll(names []string, first int32) {
	for i, name := range names {
		b.declare(name, first+int32(i))
	}
}

// A destination is the left side of an assignment. For a field, its table and key have been evaluated.
type destination struct {
	expr        ast.Expr
	object, key int32
}

func (b *builder) destination(e ast.Expr) destination {
	d := destination{expr: e}
	if field, ok := e.(*ast.AttrGetExpr); ok {
		d.object = b.register(field.Object)
		d.key = b.operand(field.Key)
	}
	return d
}

func (b *builder) assignment(s *ast.AssignStmt) {
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 {
		d := b.destination(s.Lhs[0])
		value := b.operand(s.Rhs[0])
		if field, ok := d.expr.(*ast.AttrGetExpr); ok {
			b.readAgain(field.Object, d.object)
			b.readAgain(field.Key, d.key)
		}
		b.store(d, value)
		return
	}
	// Tables and keys are copied, since the statement may also assign to the locals that hold them.
	destinations := make([]destination, len(s.Lhs))
	for i, e := range s.Lhs {
		destinations[i].expr = e
		if field, ok := e.(*ast.AttrGetExpr); ok {
			destinations[i].object = b.push(field.Object)
			destinations[i].key = b.push(field.Key)
		}
	}
	first := b.free
	b.pushExactly(s.Rhs, len(s.Lhs))
	for i, d := range slices.Backward(destinations) {
		b.store(d, first+int32(i))
	}
}

func (b *builder) store(d destination, value int32) {
	if field, ok := d.expr.(*ast.AttrGetExpr); ok {
		b.describe(field.Object, d.object)
		b.emit(OpSet, d.object, d.key, value)
		return
	}
	name := d.expr.(*ast.IdentExpr).Value
	v, place := b.resolve(name)
	if v == nil {
		b.emit(OpSetGlobal, 0, ^b.text(name), value)
		return
	}
	v.isAssigned = true
	b.noteUse(v)
	switch {
	case !place.IsRegister:
		cell := b.reserve(1)
		b.emit(OpCaptured, cell, place.Index, 0)
		b.emit(OpSetCell, cell, value, 0)
		b.free = cell
	case v.inCell:
		b.emit(OpSetCell, v.register, value, 0)
	default:
		b.emit(OpMove, v.register, value, 0)
	}
}

func (b *builder) definition(s *ast.FuncDefStmt) {
	name, isMethod := s.Name.Func, s.Name.Func == nil
	if isMethod {
		name = &ast.AttrGetExpr{Object: s.Name.Receiver, Key: &ast.StringExpr{Value: s.Name.Method}}
	}
	d := b.destination(name)
	function := b.reserve(1)
	b.closure(s.Func, function, isMethod)
	b.store(d, function)
	b.out.Lines[b.pc()-1] = int32(s.Line())
}

// branches compiles an if with all its elseifs, which the parser nests, in one loop.
func (b *builder) branches(s *ast.IfStmt) {
	var done jumps
	for {
		skipped := b.condition(s.Condition, false)
		b.block(s.Then)
		if len(s.Else) > 0 {
			done = append(done, b.jump(OpJump, false, 0, 0)...)
		}
		b.patch(skipped, b.pc())
		if len(s.Else) != 1 {
			break
		}
		next, ok := s.Else[0].(*ast.IfStmt)
		if !ok {
			break
		}
		s = next
	}
	b.block(s.Else)
	b.patch(done, b.pc())
}

// loop gives a loop its scope, and a place for its breaks to go.
func (b *builder) loop(compile func()) {
	outer, scope := b.breaks, len(b.locals)
	b.breaks = new(jumps)
	compile()
	b.patch(*b.breaks, b.pc())
	b.breaks = outer
	b.closeScope(scope)
}

func (b *builder) while(s *ast.WhileStmt) {
	start := b.pc()
	done := b.condition(s.Condition, false)
	b.statements(s.Stmts)
	b.emit(OpJump, start, 0, 0)
	b.patch(done, b.pc())
}

func (b *builder) repeat(s *ast.RepeatStmt) {
	start := b.pc()
	b.statements(s.Stmts)
	b.patch(b.condition(s.Condition, false), start)
}

func (b *builder) numericFor(s *ast.NumberForStmt) {
	counter := b.push(s.Init)
	b.push(s.Limit)
	if s.Step != nil {
		b.push(s.Step)
	} else {
		b.emit(OpMove, b.reserve(1), b.constant(Constant{Kind: NumberConstant, Number: 1}), 0)
	}
	b.declareAll([]string{"(for index)", "(for limit)", "(for step)"}, counter)
	entry := b.jump(OpForPrepare, false, counter, 0)
	start := b.pc()
	b.declare(s.Name, b.reserve(1))
	b.statements(s.Stmts)
	b.patch(entry, b.pc())
	b.emitAt(s.Line(), OpForLoop, start, counter, 0)
}

func (b *builder) genericFor(s *ast.GenericForStmt) {
	const controls = 3
	iterator := b.free
	b.pushExactly(s.Exprs, controls)
	b.declareAll([]string{"(for generator)", "(for state)", "(for control)"}, iterator)
	entry := b.jump(OpJump, false, 0, 0)
	start := b.pc()

	// The call needs room for a copy of the three controls, even if the loop has fewer variables.
	first := b.reserve(controls)
	b.free = first
	b.declareAll(s.Names, b.reserve(len(s.Names)))
	b.statements(s.Stmts)
	b.patch(entry, b.pc())
	b.emitAt(s.Line(), OpIterate, first, controls-1, int32(len(s.Names)))
	b.emitAt(s.Line(), OpIterateLoop, start, first, 0)
}

func (b *builder) results(list []ast.Expr) {
	first := b.free
	if len(list) == 1 {
		if call, ok := list[0].(*ast.FuncCallExpr); ok && isMultiple(call) {
			b.call(call, OpTailCall, Multiple)
			b.emit(OpReturn, first, Multiple, 0)
			return
		}
		if !isMultiple(list[0]) {
			b.emit(OpReturn, b.register(list[0]), 1, 0)
			return
		}
	}
	b.emit(OpReturn, first, b.pushAll(list), 0)
}
