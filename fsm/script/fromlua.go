package script

import (
	"math"
	"slices"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
)

const (
	// argumentChunkBytes is how much memory is allocated at once for the arguments of a script's commands.
	argumentChunkBytes = 4 << 10
	// maxReusedArguments is the longest list of arguments whose memory is kept for the next script.
	maxReusedArguments = 256
	// maxReplyDepth ends the reply for a table that contains itself.
	maxReplyDepth = 1000
)

// An argumentBuffer turns Lua values into the arguments of commands. It never writes over an argument's
// bytes, because a handler may keep them, as it may those in a log entry.
type argumentBuffer struct {
	// free is empty, and has the unused part of the latest chunk as its capacity.
	free []byte
	args [][]byte
}

// convert returns a list that is valid until the next call.
func (b *argumentBuffer) convert(s *lua.State, values lua.Args) ([][]byte, error) {
	if values.Len() == 0 {
		return nil, command.Error("ERR Please specify at least one argument for this redis lib call")
	}
	s.Charge(values.Len())
	sizeBytes := 0
	for _, v := range values.Values {
		switch v.Kind() {
		case lua.KindString:
			sizeBytes += len(v.Text())
		case lua.KindNumber:
			s.Charge(lua.FormatSteps)
			sizeBytes += resp.MaxDoubleBytes
		default:
			return nil, command.Error("ERR Lua redis lib command arguments must be strings or integers")
		}
	}
	s.Allocate(sizeBytes)

	b.args = b.args[:0]
	for _, v := range values.Values {
		b.args = append(b.args, b.copyOf(v))
	}
	return b.args, nil
}

// copyOf gives a large argument memory of its own. So one that a handler keeps does not keep the others too.
func (b *argumentBuffer) copyOf(v lua.Value) []byte {
	maxBytes := max(len(v.Text()), resp.MaxDoubleBytes)
	if maxBytes > argumentChunkBytes/4 {
		return slices.Clip([]byte(v.Text()))
	}
	if maxBytes > cap(b.free) {
		b.free = make([]byte, 0, argumentChunkBytes)
	}
	arg := appendArgument(b.free, v)
	b.free = arg[len(arg):]
	return slices.Clip(arg)
}

// appendArgument keeps every digit of a number, unlike Lua's tostring.
func appendArgument(b []byte, v lua.Value) []byte {
	switch {
	case v.Kind() == lua.KindString:
		return append(b, v.Text()...)
	case v.Float() == 0:
		return append(b, '0') // whatever its sign
	case math.IsNaN(v.Float()):
		return number.Append(b, v.Float())
	default:
		return resp.AppendDouble(b, v.Float())
	}
}

// release lets go of the memory of large commands.
func (b *argumentBuffer) release() {
	clear(b.args[:cap(b.args)])
	if cap(b.args) > maxReusedArguments {
		b.args = nil
	}
}

// toInteger returns a number without its fraction, or zero for what is no number.
func toInteger(s *lua.State, v lua.Value) (n int64, isNumber bool) {
	f, isNumber := s.ToNumber(v)
	if !isNumber {
		return 0, false
	}
	return number.ToInt64(f), true
}

// untilZero cuts a text as C does.
func untilZero(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

// writeError charges for the whole text, since trimming reads what it does not write.
func writeError(out *resp.Writer, text string) {
	out.Meter.Charge(len(text) / meter.ReplyBytesPerUnit)
	out.Error(strings.TrimRight(untilZero(text), "\r\n"))
}

// A replyWriter writes the value that a script has returned.
type replyWriter struct {
	out *resp.Writer
	// hasBooleans is set if the script has chosen RESP3. Otherwise true is 1, and false is null.
	hasBooleans bool
}

func (w replyWriter) write(v lua.Value, depth int) {
	switch kind := v.Kind(); {
	case depth > maxReplyDepth:
		w.out.Error("ERR reached lua stack limit")
	case kind == lua.KindString:
		w.out.String(v.Text())
	case kind == lua.KindNumber:
		w.out.Int(number.ToInt64(v.Float()))
	case kind == lua.KindBool && (w.hasBooleans || v.IsTrue()):
		w.writeBoolean(v.IsTrue())
	case kind == lua.KindTable:
		w.writeTable(v.Table(), depth+1)
	default:
		w.out.Null()
	}
}

func (w replyWriter) writeBoolean(v bool) {
	if w.hasBooleans {
		w.out.Boolean(v)
	} else {
		w.out.Bool(v)
	}
}

func (w replyWriter) writeTable(t *lua.Table, depth int) {
	const lookupsWork = 2
	w.out.Meter.Charge(lookupsWork)
	if w.writeTaggedScalar(t) {
		return
	}
	if pairs := t.Field("map").Table(); pairs != nil {
		w.out.Map(countPairs(pairs))
		for key, value := range pairs.All() {
			w.write(key, depth)
			w.write(value, depth)
		}
		return
	}
	if members := t.Field("set").Table(); members != nil {
		w.out.Set(countPairs(members))
		for member := range members.All() {
			w.write(member, depth)
		}
		return
	}
	length := 0
	for !t.GetInt(length + 1).IsNil() {
		length++
	}
	w.out.Meter.Charge(length / stepsPerUnit)
	w.out.Array(length)
	for i := range length {
		w.write(t.GetInt(i+1), depth)
	}
}

// writeTaggedScalar reports whether a table stands for a single value, and if so writes that.
func (w replyWriter) writeTaggedScalar(t *lua.Table) bool {
	if text := t.Field("err"); text.Kind() == lua.KindString {
		writeError(w.out, text.Text())
		return true
	}
	if text := t.Field("ok"); text.Kind() == lua.KindString {
		w.out.Status(untilZero(text.Text()))
		return true
	}
	if double := t.Field("double"); double.Kind() == lua.KindNumber {
		w.out.Double(double.Float())
		return true
	}
	if digits := t.Field("big_number"); digits.Kind() == lua.KindString {
		w.out.BigNumber(strings.ReplaceAll(strings.ReplaceAll(digits.Text(), "\r", " "), "\n", " "))
		return true
	}
	fields := t.Field("verbatim_string").Table()
	if fields == nil {
		return false
	}
	format, text := fields.Field("format"), fields.Field("string")
	if format.Kind() != lua.KindString || text.Kind() != lua.KindString {
		return false
	}
	w.out.Verbatim(format.Text(), text.Text())
	return true
}

func countPairs(t *lua.Table) (count int) {
	for range t.All() {
		count++
	}
	return count
}
