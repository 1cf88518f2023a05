package lua

// A State is an environment of globals, and the machine that runs programs in it. It is for one goroutine.
type State struct {
	budget
	arenas

	globals         *Table
	stringMetatable *Table
	isSealed        bool

	lastSerial, sealedSerial uint32
	censuses                 uint32

	main, current *Thread
	goDepth       int    // of calls from Go that have not returned
	raised        *Error // while it unwinds Go's stack
	results       [4]Value
	runGlobals    []runGlobal
	runData       []any
}

// A runGlobal is a global that has another value during one run.
type runGlobal struct {
	place  *Value
	sealed Value
}

// NewState returns a state with no globals.
func NewState() *State {
	s := &State{budget: unlimited()}
	s.globals = s.NewTable(0, 0)
	s.stringMetatable = s.NewTable(0, 0)
	s.main = &Thread{header: s.newHeader(), state: s}
	s.current = s.main
	return s
}

// Globals returns the table of globals.
func (s *State) Globals() *Table { return s.globals }

// SetGlobal sets a global. During a run, it must be one that was set before Seal, and gets its old value back after.
func (s *State) SetGlobal(name string, v Value) {
	if !s.isSealed {
		s.globals.SetField(name, v)
		return
	}
	i := s.globals.find(String(name).withHash())
	if i < 0 {
		panic("lua: the global " + name + " was not set before the state was sealed")
	}
	place := &s.globals.slots[i].value
	s.runGlobals = append(s.runGlobals, runGlobal{place: place, sealed: *place})
	*place = v
}

// An Entry is one function of a library.
type Entry struct {
	Name string
	Func Func
}

// NewLibrary makes a table of functions, and sets it as a global.
func (s *State) NewLibrary(name string, entries []Entry) *Table {
	library := s.NewTable(0, len(entries))
	library.SetFuncs(entries)
	s.SetGlobal(name, library.Value())
	return library
}

// SetFuncs adds functions to a table.
func (t *Table) SetFuncs(entries []Entry) {
	for _, entry := range entries {
		t.SetField(entry.Name, t.state.NewFunction(entry.Func))
	}
}

// Seal makes every table that the globals reach read-only, and makes it an error to read a global that is not set.
func (s *State) Seal() {
	guard := s.NewTable(0, 1)
	guard.SetField("__index", s.NewFunction(refuseMissingGlobal))
	s.globals.metatable = guard
	s.globals.Freeze()
	s.stringMetatable.Freeze()
	s.isSealed = true
	s.sealedSerial = s.lastSerial
	s.arenas = newArenas()
}

func refuseMissingGlobal(s *State, args Args) []Value {
	name, ok := args.At(2).ToText()
	if !ok {
		s.Errorf("Second argument to luaProtectedTableError must be a string or number")
	}
	s.Errorf("Script attempted to access nonexistent global variable '%s'", name)
	return nil
}

// Freeze makes a table read-only, with every table that it reaches. A library does that, before the state is sealed, to
// any table that it keeps outside the globals.
func (t *Table) Freeze() {
	if t == nil || t.isReadOnly {
		return
	}
	t.isReadOnly = true
	t.metatable.Freeze()
	for key, value := range t.All() {
		key.Table().Freeze()
		value.Table().Freeze()
	}
}

// Run runs work within limits, on a sealed state. The tables and functions that it makes are valid only until it ends.
// The error is a *LimitError, or an *Error that no PCall caught.
func (s *State) Run(limits Limits, work func()) (err error) {
	if !s.isSealed {
		panic("lua: a state must be sealed before it runs")
	}
	s.budget = newBudget(limits)
	defer s.reset()
	defer func() {
		// Only this package's own panics are recovered, so that any other keeps its stack trace.
		switch {
		case s.exhausted != nil:
			_ = recover()
			err = s.exhausted
		case s.raised != nil:
			_ = recover()
			err = s.raised.detached()
		}
	}()
	work()
	s.settle()
	return nil
}

func (s *State) reset() {
	for i := len(s.runGlobals) - 1; i >= 0; i-- {
		*s.runGlobals[i].place = s.runGlobals[i].sealed
	}
	clear(s.runData)
	s.runGlobals, s.runData = s.runGlobals[:0], s.runData[:0]
	s.arenas.reset()
	s.main.reset()
	s.current, s.goDepth, s.raised = s.main, 0, nil
	clear(s.results[:])
	s.lastSerial = s.sealedSerial
	s.budget = unlimited()
}

// RunData returns the run's own value of type T, which starts as zero. A library keeps its settings there.
func RunData[T any](s *State) *T {
	for _, data := range s.runData {
		if data, ok := data.(*T); ok {
			return data
		}
	}
	data := new(T)
	s.runData = append(s.runData, data)
	return data
}
