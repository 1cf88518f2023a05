// Package compiler turns Lua 5.1 source into code for a register machine. It parses with gopher-lua's parser, after
// a scan of its own that mends where that parser differs from Lua. It knows nothing of values or of running code,
// and is safe for concurrent use.
package compiler

import (
	"fmt"

	"github.com/yuin/gopher-lua/ast"
)

// These limits are Lua's own.
const (
	maxNesting   = 200
	maxLocals    = 200
	maxCaptures  = 60
	maxRegisters = 250
)

// maxTreeDepth bounds the compiler's recursion over chains such as a+b+c or a.b.c, which are not nested in the source.
const maxTreeDepth = 10_000

const tooDeep = "chunk has too many syntax levels"

// An Error says why source is not valid.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Message) }

func fail(line int, format string, args ...any) {
	panic(&Error{Line: line, Message: fmt.Sprintf(format, args...)})
}

// A compiler holds what all the functions of one source share.
type compiler struct {
	line           int // the furthest that has been compiled
	nesting, depth int
	gotoAlias      string
	numbers        map[string]float64
	// cells has the variables, by order of declaration, that are both captured and assigned to.
	cells     map[int]bool
	variables int
	// visible has the variable that each name stands for here, so that finding it does not search all the scopes.
	visible map[string]*variable
}

// Compile returns the main function of the source, or an *Error.
func Compile(source string) (main *Function, err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Error:
			err = failure
		default:
			panic(failure)
		}
	}()
	scanned := scan(source)
	body := parseBlock(scanned)
	chunk := &ast.FunctionExpr{ParList: &ast.ParList{HasVargs: true}, Stmts: body}

	// A variable's declaration is compiled before its uses show that it needs a cell. So a second pass follows if the
	// first found any such.
	cells := map[int]bool{}
	pass := func() *Function {
		c := &compiler{line: 1, cells: cells, gotoAlias: scanned.gotoAlias, numbers: scanned.numbers}
		c.visible = map[string]*variable{}
		return c.function(nil, chunk, false)
	}
	main = pass()
	if len(cells) > 0 {
		main = pass()
	}
	return main, nil
}

// name returns an identifier as the source spelled it.
func (c *compiler) name(identifier string) string {
	if identifier == c.gotoAlias && identifier != "" {
		return "goto"
	}
	return identifier
}

func (c *compiler) reach(line int) { c.line = max(c.line, line) }

// nest enters a construct that Lua counts as a level of syntax.
func (c *compiler) nest() {
	c.nesting++
	if c.nesting > maxNesting {
		fail(c.line, tooDeep)
	}
}

// descend enters a node of the tree.
func (c *compiler) descend(node ast.PositionHolder) {
	c.reach(node.Line())
	c.depth++
	if c.depth > maxTreeDepth {
		fail(c.line, tooDeep)
	}
}

func (c *compiler) function(outer *builder, e *ast.FunctionExpr, isMethod bool) *Function {
	out := &Function{IsVariadic: e.ParList.HasVargs}
	b := &builder{compiler: c, out: out, outer: outer, firstLine: e.Line(), constants: map[Constant]int32{}}
	if isMethod {
		b.declare("self", b.reserve(1))
	}
	for _, name := range e.ParList.Names {
		b.declare(name, b.reserve(1))
	}
	out.Parameters = len(b.locals)
	if out.IsVariadic && outer != nil {
		out.NeedsArgTable = true
		b.declare("arg", b.reserve(1))
	}
	b.block(e.Stmts)
	b.closeScope(0)
	c.reach(e.LastLine())
	b.emit(OpReturn, 0, 0, 0)
	return out
}
