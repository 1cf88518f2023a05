package lua

import (
	"fmt"
	"strconv"
)

// An Error is a value that was raised, with the place of the Lua code that raised it or called the Func that did.
// Where there is no such code, the place is "=[C]" and -1.
type Error struct {
	Value  Value
	Source string
	Line   int
}

func (e *Error) Error() string {
	if text, ok := e.Value.ToText(); ok {
		return text
	}
	return "an error of type " + e.Value.Kind().String()
}

// detached returns an error that is valid after its run.
func (e *Error) detached() *Error {
	return &Error{Value: String(e.Error()), Source: e.Source, Line: e.Line}
}

// Raise raises a Lua error.
func (s *State) Raise(v Value) {
	s.Charge(errorSteps)
	e := &Error{Value: v}
	if e.Source, e.Line = s.Position(0); e.Line < 0 {
		e.Source, e.Line = s.Position(1)
	}
	s.raised = e
	panic(e)
}

// Errorf raises a message from a Func, with the place of its caller in front.
func (s *State) Errorf(format string, args ...any) {
	s.raiseMessage(s.Where(1) + fmt.Sprintf(format, args...))
}

// Failf raises a message as the machine does: with a place only if Lua code is running, and with none from a Func.
func (s *State) Failf(format string, args ...any) {
	s.raiseMessage(s.Where(0) + fmt.Sprintf(format, args...))
}

func (s *State) raiseMessage(message string) {
	s.Charge(len(message) / ScannedBytesPerStep) // it may quote a long argument
	s.Raise(s.CopyString(message))
}

// Position returns the source and line at which a function is. Level 0 is the running one, and 1 its caller.
func (s *State) Position(level int) (source string, line int) {
	f := s.current.luaFrame(level)
	if f == nil {
		return "=[C]", -1
	}
	return f.function.code.program.source, f.line()
}

// Where returns a Position as the prefix of a message, which is empty for a Func.
func (s *State) Where(level int) string {
	f := s.current.luaFrame(level)
	if f == nil {
		return ""
	}
	return f.function.code.program.displayName + ":" + strconv.Itoa(f.line()) + ": "
}

// noRegister is for an operand that has no name.
const noRegister = -1

// failOperand reports a value of the wrong type, by name if the running instruction has one for the register.
func (s *State) failOperand(action string, v Value, register int32) {
	if f := s.current.luaFrame(0); f != nil && register >= 0 {
		if name, ok := f.function.code.nameAt(f.pc-1, register); ok {
			s.Failf("attempt to %s %s '%s' (a %s value)", action, name.Kind, name.Text, v.Kind())
		}
	}
	s.Failf("attempt to %s a %s value", action, v.Kind())
}

// protect runs work, and recovers a Lua error and nothing else.
func (s *State) protect(work func()) (failure *Error) {
	t, goDepth, bufferedBytes := s.current, s.goDepth, s.bufferedBytes
	frames, goCalls := len(t.frames), t.goCalls
	defer func() {
		if s.raised == nil {
			return
		}
		_ = recover()
		failure, s.raised = s.raised, nil
		s.goDepth, s.bufferedBytes = goDepth, bufferedBytes
		frames = min(frames, len(t.frames)) // a coroutine returns from the frames in which it was resumed
		clear(t.frames[frames:])
		t.frames, t.goCalls, t.top = t.frames[:frames], goCalls, 0
	}()
	work()
	return nil
}
