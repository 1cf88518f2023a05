// Package pattern matches Lua 5.1's patterns, by backtracking, and charges for every step. It knows nothing of Lua's
// values.
package pattern

import "strings"

const (
	maxCaptures = 32
	// maxDepth bounds the recursion, which goes one level deeper for each capture and repetition in the pattern.
	maxDepth = 5000

	escape = '%'
)

// A Host pays for matching, and is told of a malformed pattern. Neither method need return, and Errorf must not.
type Host interface {
	Charge(steps int)
	Errorf(format string, args ...any)
}

// A Capture is a part of the subject.
type Capture struct {
	Start, End int
}

// The End of a capture that is still open, and of one that is only a position.
const (
	open     = -1
	position = -2
)

// IsPosition reports whether the capture was written "()".
func (c Capture) IsPosition() bool { return c.End == position }

// NoMatch is the end of a match that failed.
const NoMatch = -1

// A Matcher matches one pattern against one subject.
type Matcher struct {
	host             Host
	subject, pattern string
	captures         []Capture
	depth            int
}

// New returns a matcher. As in Lua 5.1, a pattern ends at its first zero byte. An anchor is for the caller to remove.
func New(host Host, subject, pattern string) Matcher {
	host.Charge(len(pattern) / 8)
	pattern, _, _ = strings.Cut(pattern, "\x00")
	return Matcher{host: host, subject: subject, pattern: pattern}
}

// IsPlain reports whether a pattern has no special characters.
func IsPlain(pattern string) bool {
	pattern, _, _ = strings.Cut(pattern, "\x00")
	return !strings.ContainsAny(pattern, "^$*+?.([%-")
}

// MatchAt returns the end of the match that starts at an offset, or NoMatch.
func (m *Matcher) MatchAt(start int) int {
	m.captures = m.captures[:0]
	return m.match(start, 0)
}

// Captures returns the number of captures in the last match.
func (m *Matcher) Captures() int { return len(m.captures) }

// Capture returns one of them, counting from zero.
func (m *Matcher) Capture(i int) Capture {
	if i >= len(m.captures) {
		m.host.Errorf("invalid capture index")
	}
	if m.captures[i].End == open {
		m.host.Errorf("unfinished capture")
	}
	return m.captures[i]
}

// match matches the pattern from p on against the subject from s on.
func (m *Matcher) match(s, p int) int {
	if m.depth == maxDepth {
		m.host.Errorf("pattern too complex")
	}
	m.depth++
	for s != NoMatch && p < len(m.pattern) {
		s, p = m.matchItem(s, p)
	}
	m.depth--
	return s
}

// matchItem matches one item, and returns the places after it. An item that may have to backtrack matches the rest of
// the pattern too.
func (m *Matcher) matchItem(s, p int) (nextS, nextP int) {
	m.host.Charge(2)
	done := len(m.pattern)
	switch c, following := m.pattern[p], m.patternAt(p+1); {
	case c == '(' && following == ')':
		return m.openCapture(s, p+2, position), done
	case c == '(':
		return m.openCapture(s, p+1, open), done
	case c == ')':
		return m.closeCapture(s, p+1), done
	case c == '$' && p+1 == done:
		return matchIf(s == len(m.subject), s), done
	case c == escape && following == 'b':
		return m.matchBalanced(s, p+2), p + 4
	case c == escape && following == 'f':
		return m.matchFrontier(s, p+2)
	case c == escape && isDigit(following):
		return m.matchAgain(s, int(following)-'1'), p + 2
	}
	end := m.classEnd(p)
	class := m.pattern[p:end]
	switch m.patternAt(end) {
	case '?':
		if m.has(class, s) {
			if matched := m.match(s+1, end+1); matched != NoMatch {
				return matched, done
			}
		}
		return s, end + 1
	case '*':
		return m.matchLongest(class, s, 0, end+1), done
	case '+':
		return m.matchLongest(class, s, 1, end+1), done
	case '-':
		return m.matchShortest(class, s, end+1), done
	}
	return matchIf(m.has(class, s), s+1), end
}

func matchIf(condition bool, end int) int {
	if condition {
		return end
	}
	return NoMatch
}

func (m *Matcher) patternAt(p int) byte { return byteAt(m.pattern, p) }

// byteAt returns zero outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// has reports whether the subject has a byte of the class at s.
func (m *Matcher) has(class string, s int) bool {
	m.host.Charge(1 + len(class)/2)
	return s < len(m.subject) && inClass(class, m.subject[s])
}

func (m *Matcher) matchLongest(class string, s, least, rest int) int {
	end := s
	for m.has(class, end) {
		end++
	}
	for ; end >= s+least; end-- {
		if matched := m.match(end, rest); matched != NoMatch {
			return matched
		}
	}
	return NoMatch
}

func (m *Matcher) matchShortest(class string, s, rest int) int {
	for ; ; s++ {
		if matched := m.match(s, rest); matched != NoMatch || !m.has(class, s) {
			return matched
		}
	}
}

func (m *Matcher) openCapture(s, rest, end int) int {
	if len(m.captures) == maxCaptures {
		m.host.Errorf("too many captures")
	}
	m.captures = append(m.captures, Capture{Start: s, End: end})
	matched := m.match(s, rest)
	if matched == NoMatch {
		m.captures = m.captures[:len(m.captures)-1]
	}
	return matched
}

func (m *Matcher) closeCapture(s, rest int) int {
	i := len(m.captures) - 1
	for i >= 0 && m.captures[i].End != open {
		i--
	}
	if i < 0 {
		m.host.Errorf("invalid pattern capture")
	}
	m.captures[i].End = s
	matched := m.match(s, rest)
	if matched == NoMatch {
		m.captures[i].End = open
	}
	return matched
}

// matchAgain matches the text of an earlier capture.
func (m *Matcher) matchAgain(s, i int) int {
	if i < 0 || i >= len(m.captures) || m.captures[i].End == open {
		m.host.Errorf("invalid capture index")
	}
	if m.captures[i].IsPosition() {
		return NoMatch
	}
	text := m.subject[m.captures[i].Start:m.captures[i].End]
	m.host.Charge(len(text) / 32)
	return matchIf(strings.HasPrefix(m.subject[s:], text), s+len(text))
}

func (m *Matcher) matchBalanced(s, p int) int {
	if p+2 > len(m.pattern) {
		m.host.Errorf("unbalanced pattern")
	}
	opener, closer := m.pattern[p], m.pattern[p+1]
	if byteAt(m.subject, s) != opener {
		return NoMatch
	}
	depth := 1
	for s++; s < len(m.subject); s++ {
		m.host.Charge(1)
		switch m.subject[s] {
		case closer:
			depth--
			if depth == 0 {
				return s + 1
			}
		case opener:
			depth++
		}
	}
	return NoMatch
}

func (m *Matcher) matchFrontier(s, p int) (nextS, nextP int) {
	if m.patternAt(p) != '[' {
		m.host.Errorf("missing '[' after '%%f' in pattern")
	}
	end := m.classEnd(p)
	class := m.pattern[p:end]
	m.host.Charge(len(class))
	return matchIf(!inClass(class, byteAt(m.subject, s-1)) && inClass(class, byteAt(m.subject, s)), s), end
}

// classEnd returns the end of the single byte, escape or set that starts at p.
func (m *Matcher) classEnd(p int) int {
	switch m.pattern[p] {
	case escape:
		if p+1 == len(m.pattern) {
			m.host.Errorf("malformed pattern (ends with '%%')")
		}
		return p + 2
	case '[':
		return m.setEnd(p)
	}
	return p + 1
}

func (m *Matcher) setEnd(start int) int {
	first := start + 1
	if m.patternAt(first) == '^' {
		first++
	}
	for p := first; p < len(m.pattern); p++ {
		switch {
		case m.pattern[p] == escape:
			p++
		case m.pattern[p] == ']' && p > first:
			return p + 1
		}
	}
	m.host.Charge(len(m.pattern) - start)
	m.host.Errorf("malformed pattern (missing ']')")
	return 0
}
