package lua

import "quorill/fsm/lua/compiler"

// A Thread is a stack of calls: that of a run, or of a coroutine. A coroutine needs no goroutine, since Lua 5.1 cannot
// yield across a call from Go.
type Thread struct {
	header
	state  *State
	stack  []Value
	frames []frame
	// top is the end of the values that an instruction has left for the next, if their number was not known.
	top     int
	deepest int // the most frames that it has had
	goCalls int

	status  status
	resumer *Thread
	yielded []Value
}

type status uint8

const (
	active status = iota // running, or waiting for a coroutine that it resumed
	suspended
	dead
)

// Value returns the thread as a value.
func (t *Thread) Value() Value { return objectValue(KindThread, t, t.serial) }

// firstFree returns the first place on the stack that no frame uses.
func (t *Thread) firstFree() int {
	if len(t.frames) == 0 {
		return 0
	}
	return int(t.frames[len(t.frames)-1].end)
}

// reserve makes the stack at least so long. Its length is what is charged, and its capacity may be from an earlier run.
func (t *Thread) reserve(length int) {
	if length > len(t.stack) {
		t.grow(length)
	}
}

func (t *Thread) grow(length int) {
	const least = 32
	length = max(length, 2*len(t.stack), least)
	t.state.Allocate((length - len(t.stack)) * valueBytes)
	if length > cap(t.stack) {
		t.stack = append(make([]Value, 0, length), t.stack...)
	}
	t.stack = t.stack[:length]
}

func (t *Thread) pushFrame(f frame) {
	if len(t.frames) == t.deepest {
		if t.deepest == maxFrames {
			t.state.Failf("stack overflow")
		}
		t.state.Allocate(frameBytes)
		t.deepest++
	}
	t.frames = append(t.frames, f)
}

func (t *Thread) popFrame() frame {
	last := len(t.frames) - 1
	f := t.frames[last]
	t.frames[last].function = nil
	t.frames = t.frames[:last]
	return f
}

// luaFrame returns the frame so many calls up, or nil if that is not of Lua code. Frames that tail calls have replaced
// count as levels.
func (t *Thread) luaFrame(level int) *frame {
	for i := len(t.frames) - 1; i >= 0 && level >= 0; i-- {
		f := &t.frames[i]
		if level == 0 && f.function.code != nil {
			return f
		}
		level -= 1 + int(f.tailCalls)
	}
	return nil
}

// reset empties the main thread for the next run, and keeps its memory unless that is large.
func (t *Thread) reset() {
	const keptLength = 4096
	clear(t.stack)
	clear(t.frames)
	if len(t.stack) > keptLength || t.deepest > keptLength {
		t.stack, t.frames = nil, nil
	}
	*t = Thread{header: t.header, state: t.state, stack: t.stack[:0], frames: t.frames[:0]}
}

// NewThread returns a coroutine that will run a Lua function.
func (s *State) NewThread(body Value) *Thread {
	s.Allocate(threadBytes)
	t := &Thread{header: s.newHeader(), state: s, status: suspended, top: 1}
	t.reserve(1)
	t.stack[0] = body
	return t
}

// Coroutine returns the running coroutine, or nil if there is none.
func (s *State) Coroutine() *Thread {
	if s.current == s.main {
		return nil
	}
	return s.current
}

// Status returns what coroutine.status does.
func (t *Thread) Status() string {
	switch {
	case t.status == suspended:
		return "suspended"
	case t.status == dead:
		return "dead"
	case t == t.state.current:
		return "running"
	}
	return "normal"
}

// Resume runs a coroutine until it yields, returns or fails.
func (t *Thread) Resume(args []Value) (results []Value, failure *Error) {
	s := t.state
	switch {
	case t.status != suspended:
		return nil, &Error{Value: s.CopyString("cannot resume " + t.Status() + " coroutine")}
	case s.goDepth >= maxGoDepth:
		return nil, &Error{Value: String("C stack overflow")}
	}
	s.Charge(2*callSteps + len(args))
	s.goDepth++
	t.status, t.resumer, s.current = active, s.current, t
	failure = s.protect(func() { t.proceed(args) })
	s.current, t.resumer = t.resumer, nil
	s.goDepth--

	if t.status == suspended {
		results, t.yielded = t.yielded, nil
		return results, nil
	}
	if failure == nil {
		results = t.stack[:t.takeResults(0)]
	}
	t.status, t.stack, t.frames, t.deepest = dead, nil, nil, 0
	return results, failure
}

func (t *Thread) proceed(args []Value) {
	if len(t.frames) > 0 {
		t.leave(args) // these are the results of its yield
	} else {
		t.top = 0
		t.reserve(1 + len(args))
		copy(t.stack[1:], args)
		t.call(0, len(args), compiler.Multiple, noRegister)
	}
	t.execute(0)
}

// Yield is the Func that suspends the running coroutine.
func Yield(s *State, args Args) []Value {
	if s.current == s.main || s.current.goCalls > 0 {
		s.Failf("attempt to yield across metamethod/C-call boundary")
	}
	s.current.status = suspended
	return args.Values
}
