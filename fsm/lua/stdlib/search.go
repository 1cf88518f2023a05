package stdlib

import (
	"strings"

	"quorill/fsm/lua"
	"quorill/fsm/lua/pattern"
)

// A search is a pattern at work on a subject.
type search struct {
	pattern.Matcher
	state      *lua.State
	subject    string
	start, end int // of the last match
}

func newSearch(s *lua.State, subject, text string) search {
	s.Charge(searchSteps)
	return search{Matcher: pattern.New(s, subject, text), state: s, subject: subject}
}

const searchSteps = 10

// next finds the first match from an offset on, or with an anchor only at that offset.
func (m *search) next(from int, isAnchored bool) bool {
	for m.start = from; m.start <= len(m.subject); m.start++ {
		m.state.Charge(1)
		m.end = m.MatchAt(m.start)
		if m.end != pattern.NoMatch || isAnchored {
			return m.end != pattern.NoMatch
		}
	}
	return false
}

// resumeAt returns the offset from which to look for the match after the last.
func (m *search) resumeAt() int { return max(m.end, m.start+1) }

// capture returns a capture. If the pattern has none, the first is the whole match.
func (m *search) capture(i int) lua.Value {
	if i == 0 && m.Captures() == 0 {
		return m.state.CopyString(m.subject[m.start:m.end])
	}
	c := m.Capture(i)
	if c.IsPosition() {
		return lua.Int(c.Start + 1)
	}
	return m.state.CopyString(m.subject[c.Start:c.End])
}

func (m *search) appendCaptures(values []lua.Value, atLeast int) []lua.Value {
	for i := range max(m.Captures(), atLeast) {
		values = append(values, m.capture(i))
	}
	return values
}

func searchArguments(args lua.Args) (subject, text string, from int) {
	subject, text = args.String(1), args.String(2)
	from = absolute(args.OptionalInt(3, 1), len(subject)) - 1
	return subject, text, min(max(from, 0), len(subject))
}

func find(s *lua.State, args lua.Args) []lua.Value {
	subject, text, from := searchArguments(args)
	s.Charge(len(text) / lua.ScannedBytesPerStep)
	if args.At(4).IsTrue() || pattern.IsPlain(text) {
		start := findPlain(s, subject, text, from)
		if start < 0 {
			return s.Return(lua.Nil)
		}
		return s.Return(lua.Int(start+1), lua.Int(start+len(text)))
	}
	text, isAnchored := strings.CutPrefix(text, "^")
	m := newSearch(s, subject, text)
	if !m.next(from, isAnchored) {
		return s.Return(lua.Nil)
	}
	return m.appendCaptures(s.Return(lua.Int(m.start+1), lua.Int(m.end)), 0)
}

// findPlain searches in short stretches, so that it can charge beforehand and yet only for about what it reads.
func findPlain(s *lua.State, subject, text string, from int) int {
	const stretch = 64
	for ; from+len(text) <= len(subject); from += stretch {
		window := subject[from:min(from+stretch+len(text), len(subject))]
		s.Charge(stretch/8 + min(len(text), stretch)/lua.ScannedBytesPerStep)
		if len(text) > stretch {
			// A long text may have to be compared wherever its first byte is.
			s.Charge(strings.Count(window[:stretch], text[:1]) * (len(text) / lua.CopiedBytesPerStep))
		}
		if i := strings.Index(window, text); i >= 0 {
			return from + i
		}
	}
	return -1
}

func match(s *lua.State, args lua.Args) []lua.Value {
	subject, text, from := searchArguments(args)
	text, isAnchored := strings.CutPrefix(text, "^")
	m := newSearch(s, subject, text)
	if !m.next(from, isAnchored) {
		return s.Return(lua.Nil)
	}
	return m.appendCaptures(s.Return(), 1)
}

func gmatch(s *lua.State, args lua.Args) []lua.Value {
	subject, text, from := args.String(1), args.String(2), 0
	iterator := func(s *lua.State, _ lua.Args) []lua.Value {
		m := newSearch(s, subject, text)
		if !m.next(from, false) {
			return nil
		}
		from = m.resumeAt()
		return m.appendCaptures(s.Return(), 1)
	}
	return s.Return(s.NewFunction(iterator, args.At(1), args.At(2)))
}

func gsub(s *lua.State, args lua.Args) []lua.Value {
	subject := args.String(1)
	text, isAnchored := strings.CutPrefix(args.String(2), "^")
	replacement, limit := args.At(3), args.OptionalInt32(4, len(subject)+1)
	if kind := replacement.Kind(); !replacement.IsText() && kind != lua.KindFunction && kind != lua.KindTable {
		args.Errorf(3, "string/function/table expected")
	}
	if isAnchored {
		limit = min(limit, 1)
	}
	m, out := newSearch(s, subject, text), s.NewBuffer()
	count, copied := 0, 0
	for from := 0; count < limit && m.next(from, isAnchored); from = m.resumeAt() {
		out.Add(subject[copied:m.start])
		if replacement.IsText() {
			m.expand(&out, args.String(3))
		} else {
			m.lookUp(&out, replacement)
		}
		copied = m.end
		count++
	}
	out.Add(subject[copied:])
	return s.Return(out.Value(), lua.Int(count))
}

// expand writes a replacement in which %0 to %9 stand for the match and its captures.
func (m *search) expand(out *lua.Buffer, template string) {
	m.state.Charge(1 + len(template))
	for {
		literal, rest, found := strings.Cut(template, "%")
		out.Add(literal)
		switch {
		case !found:
			return
		case rest == "":
			out.AddByte(0) // Lua 5.1 reads the end of the C string
			return
		case rest[0] == '0':
			out.Add(m.subject[m.start:m.end])
		case '1' <= rest[0] && rest[0] <= '9':
			out.AddText(m.capture(int(rest[0] - '1')))
		default:
			out.AddByte(rest[0])
		}
		template = rest[1:]
	}
}

// lookUp writes the replacement that a table or function gives.
func (m *search) lookUp(out *lua.Buffer, source lua.Value) {
	var result lua.Value
	if source.Kind() == lua.KindTable {
		result = m.state.Index(source, m.capture(0))
	} else {
		result = m.state.CallOne(source, m.appendCaptures(m.state.Return(), 1)...)
	}
	switch {
	case !result.IsTrue():
		out.Add(m.subject[m.start:m.end])
	case result.IsText():
		out.AddText(result)
	default:
		m.state.Errorf("invalid replacement value (a %s)", result.Kind())
	}
}
