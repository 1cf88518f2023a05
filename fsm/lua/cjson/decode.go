package cjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// The kinds of token, by the names that error messages give them. A token that is not valid has the reason as its kind.
const (
	objectBegin  = "T_OBJ_BEGIN"
	objectEnd    = "T_OBJ_END"
	arrayBegin   = "T_ARR_BEGIN"
	arrayEnd     = "T_ARR_END"
	stringToken  = "T_STRING"
	numberToken  = "T_NUMBER"
	booleanToken = "T_BOOLEAN"
	nullToken    = "T_NULL"
	colon        = "T_COLON"
	comma        = "T_COMMA"
	end          = "T_END"
)

type token struct {
	kind   string
	offset int
	value  lua.Value // nil unless the token is a whole value
}

type decoder struct {
	*settings
	state          *lua.State
	arrayMetatable *lua.Table
	text           string
	at             int
}

func (m module) decode(s *lua.State, args lua.Args) []lua.Value {
	onlyArgument(args)
	text := args.String(1)
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0) {
		s.Errorf("JSON parser does not support UTF-16 or UTF-32")
	}
	s.Charge(len(text) / lua.ScannedBytesPerStep)
	text, _, _ = strings.Cut(text, "\x00")
	d := decoder{settings: m.settings(s), state: s, arrayMetatable: m.arrayMetatable, text: text}
	v := d.value(d.next(), 0)
	d.expect(d.next(), end, "the end")
	return s.Return(v)
}

func (d *decoder) expect(t token, kind, description string) {
	if t.kind != kind {
		d.fail(t, description)
	}
}

func (d *decoder) fail(t token, expected string) {
	d.state.Errorf("Expected %s but found %s at character %d", expected, t.kind, t.offset+1)
}

func (d *decoder) value(t token, depth int) lua.Value {
	if !t.value.IsNil() {
		return t.value
	}
	if t.kind != objectBegin && t.kind != arrayBegin {
		d.fail(t, "value")
	}
	depth++
	if depth > min(d.decodeDepth, maxDepth) {
		d.state.Errorf("Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	table := d.state.NewTable(0, 0)
	if t.kind == objectBegin {
		d.object(table, depth)
	} else {
		d.array(table, depth)
	}
	return table.Value()
}

func (d *decoder) object(table *lua.Table, depth int) {
	key := d.next()
	if key.kind == objectEnd {
		return
	}
	for ; ; key = d.next() {
		d.expect(key, stringToken, "object key string")
		d.expect(d.next(), colon, "colon")
		table.Set(key.value, d.value(d.next(), depth))
		after := d.next()
		if after.kind == objectEnd {
			return
		}
		d.expect(after, comma, "comma or object end")
	}
}

func (d *decoder) array(table *lua.Table, depth int) {
	if d.markArrays == on {
		table.SetMetatable(d.arrayMetatable)
	}
	item := d.next()
	if item.kind == arrayEnd {
		return
	}
	for i := 1; ; i++ {
		table.SetInt(i, d.value(item, depth))
		after := d.next()
		if after.kind == arrayEnd {
			return
		}
		d.expect(after, comma, "comma or array end")
		item = d.next()
	}
}

func (d *decoder) next() token {
	d.state.Charge(valueSteps)
	for d.at < len(d.text) && strings.IndexByte(" \t\r\n", d.text[d.at]) >= 0 {
		d.at++
	}
	rest := d.text[d.at:]
	if rest == "" {
		return d.take(end, 0, lua.Nil)
	}
	if i := strings.IndexByte("{}[]:,", rest[0]); i >= 0 {
		return d.take([...]string{objectBegin, objectEnd, arrayBegin, arrayEnd, colon, comma}[i], 1, lua.Nil)
	}
	switch c := rest[0]; {
	case c == '"':
		return d.string()
	case strings.HasPrefix(rest, "true"):
		return d.take(booleanToken, len("true"), lua.True)
	case strings.HasPrefix(rest, "false"):
		return d.take(booleanToken, len("false"), lua.False)
	case strings.HasPrefix(rest, "null"):
		return d.take(nullToken, len("null"), lua.Null)
	case c == '-' || '0' <= c && c <= '9' || d.decodeInvalid == on && isInvalidNumber(rest):
		return d.number(rest)
	}
	return d.invalid("invalid token")
}

func (d *decoder) take(kind string, length int, value lua.Value) token {
	d.at += length
	return token{kind: kind, offset: d.at - length, value: value}
}

func (d *decoder) invalid(reason string) token { return token{kind: reason, offset: d.at} }

func (d *decoder) number(rest string) token {
	f, length := number.ParsePrefix(rest)
	d.state.Charge(number.ParseSteps(rest[:length]))
	if length == 0 || d.decodeInvalid == off && isInvalidNumber(rest) {
		return d.invalid("invalid number")
	}
	return d.take(numberToken, length, lua.Number(f))
}

// isInvalidNumber reports whether text starts with a number that C allows and JSON does not.
func isInvalidNumber(text string) bool {
	if text[0] == '+' {
		return true
	}
	text = strings.TrimPrefix(text, "-")
	if len(text) >= 2 && text[0] == '0' {
		return text[1] == 'x' || text[1] == 'X' || number.Digit(text[1]) < 10
	}
	word := text[:min(len(text), len("inf"))]
	return strings.EqualFold(word, "inf") || strings.EqualFold(word, "nan")
}

func (d *decoder) string() token {
	start, out := d.at, d.state.NewBuffer()
	d.at++
	for {
		length := strings.IndexAny(d.text[d.at:], `"\`)
		if length < 0 {
			d.at = len(d.text)
			return d.invalid("unexpected end of string")
		}
		out.Add(d.text[d.at : d.at+length])
		d.at += length
		if d.text[d.at] == '"' {
			d.at++
			return token{kind: stringToken, offset: start, value: out.Value()}
		}
		if reason := d.escape(&out); reason != "" {
			return d.invalid(reason)
		}
	}
}

const unicodeEscapeLength = len(`\u0000`)

// escape decodes one escape, or returns why it is not valid.
func (d *decoder) escape(out *lua.Buffer) (reason string) {
	d.state.Charge(valueSteps)
	rest := d.text[d.at:]
	if !strings.HasPrefix(rest, `\u`) {
		if len(rest) < 2 || strings.IndexByte(escapeLetters, rest[1]) < 0 {
			return "invalid escape code"
		}
		out.AddByte(escapedBytes[strings.IndexByte(escapeLetters, rest[1])])
		d.at += 2
		return ""
	}
	r, length := codeUnit(rest), unicodeEscapeLength
	if utf16.IsSurrogate(r) {
		r, length = utf16.DecodeRune(r, codeUnit(rest[length:])), 2*length
		if r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return "invalid unicode escape code"
	}
	utf8.EncodeRune(out.Extend(utf8.RuneLen(r)), r)
	d.at += length
	return ""
}

// codeUnit returns the value of the \uXXXX at the start of text, or -1.
func codeUnit(text string) rune {
	if len(text) < unicodeEscapeLength || !strings.HasPrefix(text, `\u`) {
		return -1
	}
	n, err := strconv.ParseUint(text[2:unicodeEscapeLength], 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}
