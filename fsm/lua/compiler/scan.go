package compiler

import (
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"quorill/fsm/lua/number"
)

// maxOpenOperators bounds the operators that wait for their right side, and with them the parser's stack. It is
// looser than maxNesting, since the scanner's count is only an upper bound.
const maxOpenOperators = 5 * maxNesting

// maxSlowNumbers keeps the time to compile in proportion to the length of the source.
const maxSlowNumbers = 1000

// CountSlowNumbers returns at least the number of literals that Compile will find slow to parse. It also counts what
// only looks like one, in a string or comment.
func CountSlowNumbers(source string) (count int) {
	for i := 0; i < len(source) && count < maxSlowNumbers; i++ {
		startsNumber := isDigit(source[i]) && (i == 0 || !isAlphanumeric(source[i-1]))
		if startsNumber && number.IsSlowToParse(source[i:]) {
			count++
		}
	}
	return count
}

// A scanner copies source for the parser, with the same tokens on the same lines. On the way it does what the parser's
// own lexer does not do as Lua 5.1 does: it drops comments, checks numbers and strings, lets "goto" be a name, refuses
// stray separators, and bounds nesting.
type scanner struct {
	source    string
	at, line  int
	out       strings.Builder
	gotoAlias string
	numbers   map[string]float64 // by the text that the parser is given

	previous      string
	levels        []level
	openOperators int
	slowNumbers   int
}

// A level is a bracket or block that is open.
type level struct {
	opener        string
	line          int
	awaitsDo      bool
	openOperators int // outside it
}

func scan(source string) *scanner {
	s := &scanner{source: source, line: 1, previous: ";", numbers: map[string]float64{}}
	s.out.Grow(len(source))
	for s.at < len(source) {
		s.next()
	}
	return s
}

func (s *scanner) next() {
	start, rest := s.at, s.source[s.at:]
	switch c := rest[0]; {
	case isNewline(c):
		s.newline()
		s.out.WriteByte('\n')
		return
	case number.IsSpace(c):
		s.at++
		s.out.WriteByte(' ')
		return
	case strings.HasPrefix(rest, "--"):
		s.comment()
		return
	case isDigit(c), c == '.' && isDigit(s.peek(1)):
		s.number()
		return
	case isLetter(c):
		s.skip(isAlphanumeric)
	case c == '"', c == '\'':
		s.quoted(c)
	case s.longBracketLevel() >= 0:
		s.long("string")
	case strings.HasPrefix(rest, "..."):
		s.at += 3
	case strings.HasPrefix(rest, ".."), strings.IndexByte("=~<>", c) >= 0 && s.peek(1) == '=':
		s.at += 2
	case c < ' ' || c == 0x7f:
		fail(s.line, "unexpected symbol near 'char(%d)'", c)
	default:
		s.at++
	}
	s.token(s.source[start:s.at])
}

func (s *scanner) token(text string) {
	s.checkSequence(text)
	s.trackNesting(text)
	s.previous = text
	if text == "goto" {
		text = s.aliasOfGoto()
	}
	s.out.WriteString(text)
}

// checkSequence refuses pairs of tokens that the parser would accept.
func (s *scanner) checkSequence(text string) {
	isStray := false
	switch text {
	case ":":
		isStray = s.previous == ":"
	case ",":
		isStray = s.previous == "," || s.previous == ";"
	case ";":
		switch s.previous {
		case ",", ";", "do", "then", "else", "repeat":
			isStray = true
		}
	}
	if isStray {
		fail(s.line, "unexpected symbol near '%s'", text)
	}
}

func (s *scanner) trackNesting(text string) {
	switch text {
	case "do":
		if last := len(s.levels) - 1; last >= 0 && s.levels[last].awaitsDo {
			s.levels[last].awaitsDo = false
			break
		}
		fallthrough
	case "(", "[", "{", "if", "for", "while", "function", "repeat":
		s.levels = append(s.levels, level{
			opener: text, line: s.line, awaitsDo: text == "for" || text == "while", openOperators: s.openOperators,
		})
	case ")", "]", "}", "end", "until":
		if last := len(s.levels) - 1; last >= 0 {
			s.openOperators = s.levels[last].openOperators
			s.levels = s.levels[:last]
		}
	case "..", "^":
		s.openOperators++
	case "-", "#", "not":
		if s.previous == "-" || s.previous == "#" || s.previous == "not" {
			s.openOperators++
		}
	case ",", "=", "and", "or", "then", "return":
		s.openOperators = 0
		if last := len(s.levels) - 1; last >= 0 {
			s.openOperators = s.levels[last].openOperators
		}
	}
	if len(s.levels) >= maxNesting || s.openOperators > maxOpenOperators {
		fail(s.line, tooDeep)
	}
}

// aliasOfGoto returns a name that the parser does not reserve, and that no name or string of the source equals.
func (s *scanner) aliasOfGoto() string {
	if s.gotoAlias != "" {
		return s.gotoAlias
	}
	// Only a text that holds its own hash could collide.
	s.gotoAlias = "goto_" + strconv.FormatUint(xxhash.Sum64String(s.source), 16)
	return s.gotoAlias
}

func (s *scanner) comment() {
	s.at += 2
	s.out.WriteByte(' ')
	if s.longBracketLevel() < 0 {
		s.skip(func(c byte) bool { return !isNewline(c) })
		return
	}
	firstLine := s.line
	s.long("comment")
	s.out.WriteString(strings.Repeat("\n", s.line-firstLine))
}

// number reads as much as Lua does, and writes the value in a form that the parser reads as one token.
func (s *scanner) number() {
	start := s.at
	s.skip(func(c byte) bool { return isDigit(c) || c == '.' })
	if s.peek(0)|0x20 == 'e' && (s.peek(1) == '+' || s.peek(1) == '-') {
		s.at += 2
	}
	s.skip(isAlphanumeric)
	text := s.source[start:s.at]
	if number.IsSlowToParse(text) {
		s.slowNumbers++
		if s.slowNumbers > maxSlowNumbers {
			fail(s.line, "chunk has more than %d very long, large or small numbers", maxSlowNumbers)
		}
	}
	value, ok := number.Parse(text)
	if !ok {
		fail(s.line, "malformed number near '%s'", text)
	}
	text = strconv.FormatFloat(value, 'g', -1, 64)
	if text == "+Inf" {
		text = "1e999"
	}
	s.numbers[text] = value
	s.out.WriteByte(' ')
	s.token(text)
	s.out.WriteByte(' ')
}

func (s *scanner) quoted(quote byte) {
	start := s.at
	for s.at++; s.peek(0) != quote; {
		switch c := s.peek(0); {
		case s.at >= len(s.source):
			fail(s.line, "unfinished string near '<eof>'")
		case isNewline(c):
			fail(s.line, "unfinished string near '%s'", s.source[start:s.at])
		case c != '\\':
			s.at++
		case isNewline(s.peek(1)):
			s.at++
			s.newline()
		case isDigit(s.peek(1)) && isDigit(s.peek(2)) && isDigit(s.peek(3)) && s.source[s.at+1:s.at+4] > "255":
			fail(s.line, "escape sequence too large near '%s'", s.source[start:s.at])
		default:
			s.at += 2
		}
	}
	s.at++
}

// longBracketLevel returns the number of equal signs in the long bracket that opens here, or -1 if none does.
func (s *scanner) longBracketLevel() int {
	if s.peek(0) != '[' {
		return -1
	}
	n := 0
	for s.peek(n+1) == '=' {
		n++
	}
	if s.peek(n+1) != '[' {
		return -1
	}
	return n
}

func (s *scanner) long(what string) {
	closer := "]" + strings.Repeat("=", s.longBracketLevel()) + "]"
	s.at += len(closer)
	for !strings.HasPrefix(s.source[s.at:], closer) {
		switch {
		case s.at >= len(s.source):
			fail(s.line, "unfinished long %s near '<eof>'", what)
		case isNewline(s.peek(0)):
			s.newline()
		default:
			s.at++
		}
	}
	s.at += len(closer)
}

// newline passes one line break, which may be CR and LF in either order.
func (s *scanner) newline() {
	if isNewline(s.peek(1)) && s.peek(1) != s.peek(0) {
		s.at++
	}
	s.at++
	s.line++
}

func (s *scanner) skip(belongs func(byte) bool) {
	for s.at < len(s.source) && belongs(s.source[s.at]) {
		s.at++
	}
}

// peek returns a byte ahead, or zero past the end.
func (s *scanner) peek(offset int) byte {
	if s.at+offset >= len(s.source) {
		return 0
	}
	return s.source[s.at+offset]
}

func isNewline(c byte) bool      { return c == '\n' || c == '\r' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isLetter(c byte) bool       { return c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }
