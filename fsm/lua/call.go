package lua

import "quorill/fsm/lua/compiler"

// These limits are Lua's own.
const (
	maxFrames = 20_000
	// maxGoDepth bounds calls from Go to Lua, which are the only ones that use Go's stack.
	maxGoDepth = 200
	// MaxValues is the most arguments and results that a Func may have together.
	MaxValues = 8000
)

// A frame is one call in progress. On its thread's stack are
//
//	start: the function | its arguments, if it is variadic | base: its registers, or a Func's arguments | end
//
// and the results replace all of that, from start on.
type frame struct {
	function         *function
	pc               int
	start, base, end int32
	extraArguments   int32 // these lie just below base
	wanted           int32 // the number of results, or Multiple
	tailCalls        int32 // how many frames it has replaced, up to maxFrames
}

func (f *frame) line() int { return int(f.function.code.Lines[max(f.pc-1, 0)]) }

// Call calls a function, and returns its results. They are valid until the next call.
//
// Memory is reclaimed during a call. So of the tables and functions that a Func has, it may use afterwards only its own
// arguments, those of this call, and what is reachable from them.
func (s *State) Call(callee Value, args ...Value) []Value {
	t := s.current
	s.enterGo()
	t.goCalls++

	// A copy of the function and its arguments stays below the call, which may overwrite its own.
	kept := t.firstFree()
	start := kept + 1 + len(args)
	t.reserve(start + 1 + len(args))
	s.Charge(callSteps + len(args))
	copy(t.stack[kept+1:], args)
	t.stack[kept] = callee
	copy(t.stack[start:], t.stack[kept:start])

	floor := len(t.frames)
	if t.call(start, len(args), compiler.Multiple, noRegister) {
		t.execute(floor)
	}
	t.goCalls--
	s.goDepth--
	return t.stack[start : start+t.takeResults(start)]
}

// CallOne is Call for one result.
func (s *State) CallOne(callee Value, args ...Value) Value {
	if results := s.Call(callee, args...); len(results) > 0 {
		return results[0]
	}
	return Nil
}

// PCall is Call, but returns a Lua error.
func (s *State) PCall(callee Value, args ...Value) (results []Value, failure *Error) {
	failure = s.protect(func() { results = s.Call(callee, args...) })
	return results, failure
}

func (s *State) enterGo() {
	if s.goDepth >= maxGoDepth {
		s.Failf("C stack overflow")
	}
	s.goDepth++
}

// call starts a call of the value at start. It runs a Func at once. For Lua code it adds a frame and returns true.
func (t *Thread) call(start, arguments int, wanted, register int32) (isLua bool) {
	f := t.stack[start].function()
	if f == nil {
		f = t.insertCallHandler(start, arguments, register)
		arguments++
	}
	if f.code != nil {
		t.enter(f, start, arguments, wanted)
		return true
	}
	s, base, end := t.state, start+1, start+1+arguments
	s.Charge(callSteps)
	t.pushFrame(frame{function: f, start: int32(start), base: int32(base), end: int32(end), wanted: wanted})
	results := f.native(s, Args{Values: t.stack[base:end:end], state: s})
	if t.status == suspended {
		t.yielded = results
	} else {
		t.leave(results)
	}
	return false
}

// insertCallHandler puts the __call metamethod of a value in front of it.
func (t *Thread) insertCallHandler(start, arguments int, register int32) *function {
	handler := t.state.Metamethod(t.stack[start], "__call")
	if !handler.is(KindFunction) {
		t.state.failOperand("call", t.stack[start], register)
	}
	t.reserve(start + arguments + 2)
	t.state.Charge(arguments)
	copy(t.stack[start+1:], t.stack[start:start+1+arguments])
	t.stack[start] = handler
	return handler.function()
}

// enter adds the frame of a Lua function.
func (t *Thread) enter(f *function, start, arguments int, wanted int32) {
	c := f.code
	base, extra := start+1, 0
	if c.IsVariadic {
		base += arguments
		extra = max(arguments-c.Parameters, 0)
	}
	t.reserve(base + c.Registers)
	t.state.Charge(callSteps + c.Parameters/4)
	if c.IsVariadic {
		copy(t.stack[base:], t.stack[start+1:base-extra])
		t.setArgTable(c, base, extra)
	}
	for i := arguments; i < c.Parameters; i++ {
		t.stack[base+i] = Value{}
	}
	t.pushFrame(frame{
		function: f, start: int32(start), base: int32(base), end: int32(base + c.Registers),
		extraArguments: int32(extra), wanted: wanted,
	})
}

// setArgTable sets the local "arg", which every variadic function but the main one has after its parameters.
func (t *Thread) setArgTable(c *code, base, extra int) {
	if c == c.program.main {
		return
	}
	t.stack[base+c.Parameters] = Value{}
	if c.NeedsArgTable {
		table := t.state.NewTable(extra, 1)
		table.setList(0, t.stack[base-extra:base])
		table.SetField("n", Int(extra))
		t.stack[base+c.Parameters] = table.Value()
	}
}

// tailCall is call in place of the running function. A Func is called in the ordinary way, so that its errors have a
// line.
func (t *Thread) tailCall(start, arguments int, register int32) {
	f := t.stack[start].function()
	if f == nil {
		f = t.insertCallHandler(start, arguments, register)
		arguments++
	}
	if f.code == nil {
		t.call(start, arguments, compiler.Multiple, register)
		return
	}
	old := t.popFrame()
	t.state.Charge(arguments / 4)
	copy(t.stack[old.start:], t.stack[start:start+1+arguments])
	t.enter(f, int(old.start), arguments, old.wanted)
	t.frames[len(t.frames)-1].tailCalls = min(old.tailCalls+1, maxFrames)
}

// leave ends the running call.
func (t *Thread) leave(results []Value) {
	f := t.popFrame()
	t.deliver(int(f.start), results, f.wanted)
}

// deliver puts values on the stack, cut or padded to the wanted number.
func (t *Thread) deliver(start int, values []Value, wanted int32) {
	count := int(wanted)
	if wanted == compiler.Multiple {
		count = len(values)
		t.top = start + count
		t.reserve(t.top)
	}
	if count == 1 && len(values) > 0 {
		t.stack[start] = values[0]
		return
	}
	t.state.Charge(count / 2)
	target := t.stack[start : start+count]
	clear(target[copy(target, values):])
}

// takeResults returns how many values there are from start on, after Multiple were delivered.
func (t *Thread) takeResults(start int) int {
	count := t.top - start
	t.top = 0
	return count
}
