package script

import (
	"bytes"
	"strconv"

	"quorill/fsm/lua"
)

func newStrings(s *lua.State, items [][]byte) lua.Value {
	t := s.NewTable(len(items), 0)
	for i, item := range items {
		t.SetInt(i+1, s.NewString(item))
	}
	return t.Value()
}

// newTagged returns a table with one field, which is how Lua holds a type of reply that it lacks.
func newTagged(s *lua.State, tag string, v lua.Value) lua.Value {
	t := s.NewTable(0, 1)
	t.SetField(tag, v)
	return t.Value()
}

func newError(s *lua.State, text string) lua.Value { return newTagged(s, "err", s.CopyString(text)) }

// newCommandError is newError for a command that has failed. Redis gives those one more field.
func newCommandError(s *lua.State, text string) lua.Value {
	v := newError(s, text)
	v.Table().SetField("ignore_error_stats_update", lua.True)
	return v
}

// A replyReader turns the reply of a script's command into a Lua value. The reply is this build's own, so
// it is well formed.
type replyReader struct {
	state *lua.State
	rest  []byte
}

func (r *replyReader) isAtError() bool { return r.rest[0] == '-' }

func (r *replyReader) read() lua.Value {
	s := r.state
	kind, line := r.readLine()
	switch kind {
	case '+':
		return newTagged(s, "ok", s.NewString(line))
	case '-':
		return newCommandError(s, string(line))
	case ':':
		return lua.Number(float64(parseInt(line)))
	case ',':
		s.Charge(lua.FormatSteps)
		f, _ := strconv.ParseFloat(string(line), 64)
		return newTagged(s, "double", lua.Number(f))
	case '_':
		return lua.Nil
	}
	length := int(parseInt(line))
	switch {
	case length < 0:
		return lua.False
	case kind == '$':
		return s.NewString(r.readBytes(length))
	case kind == '=':
		return r.readVerbatim(length)
	case kind == '%':
		return newTagged(s, "map", r.readPairs(length, r.read))
	case kind == '~':
		return newTagged(s, "set", r.readPairs(length, func() lua.Value { return lua.True }))
	default:
		return r.readArray(length)
	}
}

func (r *replyReader) readLine() (kind byte, line []byte) {
	end := bytes.IndexByte(r.rest, '\r')
	kind, line = r.rest[0], r.rest[1:end]
	r.rest = r.rest[end+len("\r\n"):]
	return kind, line
}

func (r *replyReader) readBytes(length int) []byte {
	b := r.rest[:length]
	r.rest = r.rest[length+len("\r\n"):]
	return b
}

func parseInt(digits []byte) int64 {
	n, _ := strconv.ParseInt(string(digits), 10, 64)
	return n
}

func (r *replyReader) readArray(length int) lua.Value {
	t := r.state.NewTable(length, 0)
	for i := range length {
		t.SetInt(i+1, r.read())
	}
	return t.Value()
}

func (r *replyReader) readPairs(count int, readValue func() lua.Value) lua.Value {
	t := r.state.NewTable(0, 0)
	for range count {
		key := r.read()
		t.Set(key, readValue())
	}
	return t.Value()
}

func (r *replyReader) readVerbatim(length int) lua.Value {
	format, text, _ := bytes.Cut(r.readBytes(length), []byte(":"))
	fields := newTagged(r.state, "string", r.state.NewString(text))
	fields.Table().SetField("format", r.state.NewString(format))
	return newTagged(r.state, "verbatim_string", fields)
}
