package stdlib

import "quorill/fsm/lua"

func openCoroutine(s *lua.State) {
	s.NewLibrary("coroutine", []lua.Entry{
		{Name: "create", Func: createCoroutine},
		{Name: "resume", Func: resume},
		{Name: "running", Func: runningCoroutine},
		{Name: "status", Func: coroutineStatus},
		{Name: "wrap", Func: wrapCoroutine},
		{Name: "yield", Func: lua.Yield},
	})
}

func newCoroutine(s *lua.State, args lua.Args) *lua.Thread {
	if !args.At(1).IsLuaFunction() {
		args.Errorf(1, "Lua function expected")
	}
	return s.NewThread(args.At(1))
}

func coroutineArgument(args lua.Args) *lua.Thread {
	t := args.At(1).Thread()
	if t == nil {
		args.Errorf(1, "coroutine expected")
	}
	return t
}

func createCoroutine(s *lua.State, args lua.Args) []lua.Value {
	return s.Return(newCoroutine(s, args).Value())
}

func resume(s *lua.State, args lua.Args) []lua.Value {
	results, failure := coroutineArgument(args).Resume(args.Values[1:])
	if failure != nil {
		return s.Return(lua.False, failure.Value)
	}
	return prepend(s, lua.True, results)
}

func wrapCoroutine(s *lua.State, args lua.Args) []lua.Value {
	t := newCoroutine(s, args)
	wrapper := func(s *lua.State, args lua.Args) []lua.Value {
		results, failure := t.Resume(args.Values)
		if failure == nil {
			return results
		}
		if message, ok := failure.Value.ToText(); ok {
			s.Errorf("%s", message)
		}
		s.Raise(failure.Value)
		return nil
	}
	return s.Return(s.NewFunction(wrapper, t.Value()))
}

func runningCoroutine(s *lua.State, _ lua.Args) []lua.Value {
	if t := s.Coroutine(); t != nil {
		return s.Return(t.Value())
	}
	return s.Return(lua.Nil)
}

func coroutineStatus(s *lua.State, args lua.Args) []lua.Value {
	return s.Return(lua.String(coroutineArgument(args).Status()))
}
