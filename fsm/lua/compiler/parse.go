package compiler

import (
	"errors"
	"fmt"
	"strings"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// parseBlock parses scanned source. The parser says where it failed but not what it wanted, so only the most common
// mistakes get Lua's exact words.
func parseBlock(scanned *scanner) []ast.Stmt {
	body, err := parse.Parse(strings.NewReader(scanned.out.String()), "")
	if err == nil {
		return body
	}
	syntax, ok := errors.AsType[*parse.Error](err)
	if !ok {
		panic(err)
	}
	line, token, problem := syntax.Pos.Line, syntax.Token, "unexpected symbol"
	switch {
	case line == parse.EOF:
		line, token, problem = scanned.line, "<eof>", scanned.missingAtEnd()
	case token == "": // the parser gives no text for a dot
		token = "."
	case token == scanned.gotoAlias:
		token = "goto"
	}
	if syntax.Message == "parse error" { // a statement is an expression, and no call
		problem = "'=' expected"
	}
	fail(line, "%s near '%s'", problem, token)
	return nil
}

// missingAtEnd says what is wrong with source that ends too soon.
func (s *scanner) missingAtEnd() string {
	const wantExpression = " ( [ = , + - * / % ^ # .. == ~= < <= > >= and or not if elseif while until in "
	if len(s.levels) == 0 || strings.Contains(wantExpression, " "+s.previous+" ") {
		return "unexpected symbol"
	}
	open := s.levels[len(s.levels)-1]
	closer, found := map[string]string{"(": ")", "[": "]", "{": "}", "repeat": "until"}[open.opener]
	if !found {
		closer = "end"
	}
	if open.line == s.line {
		return fmt.Sprintf("'%s' expected", closer)
	}
	return fmt.Sprintf("'%s' expected (to close '%s' at line %d)", closer, open.opener, open.line)
}
