package stdlib

import "quorill/fsm/lua"

// treeBytesPerSourceByte is about the most memory that compiling takes on the way.
const treeBytesPerSourceByte = 100

func loadString(s *lua.State, args lua.Args) []lua.Value {
	source := args.String(1)
	return compile(s, source, args.OptionalString(2, source))
}

// load compiles the pieces that a function returns.
func load(s *lua.State, args lua.Args) []lua.Value {
	name := args.OptionalString(2, "=(load)")
	reader := args.OfKind(1, lua.KindFunction)
	source := s.NewBuffer()
	for source.Len() <= lua.MaxSourceBytes {
		results, failure := s.PCall(reader)
		piece := lua.Args{Values: results}.At(1)
		if failure != nil {
			source.Value()
			return s.Return(lua.Nil, failure.Value)
		}
		if !piece.IsNil() && !piece.IsText() {
			source.Value()
			return s.Return(lua.Nil, s.CopyString(s.Where(1)+"reader function must return a string"))
		}
		length := source.Len()
		source.AddText(piece)
		if source.Len() == length {
			break
		}
	}
	return compile(s, source.Value().Text(), name)
}

func compile(s *lua.State, source, name string) []lua.Value {
	if len(source) <= lua.MaxSourceBytes {
		s.Charge(lua.CompileSteps(source))
		s.Allocate(len(source) * treeBytesPerSourceByte)
	}
	program, err := lua.Compile(source, name)
	if err != nil {
		return s.Return(lua.Nil, s.CopyString(err.Error()))
	}
	return s.Return(s.Load(program))
}
