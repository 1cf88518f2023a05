package stdlib

import "quorill/fsm/lua"

// moveSteps is the price of reading an item and storing it elsewhere.
const moveSteps = 2

func openTable(s *lua.State) {
	s.NewLibrary("table", []lua.Entry{
		{Name: "concat", Func: concat},
		{Name: "foreach", Func: forEach},
		{Name: "foreachi", Func: forEachItem},
		{Name: "getn", Func: tableLength},
		{Name: "maxn", Func: largestIndex},
		{Name: "insert", Func: insert},
		{Name: "remove", Func: remove},
		{Name: "setn", Func: setLength},
		{Name: "sort", Func: sortTable},
	})
}

func concat(s *lua.State, args lua.Args) []lua.Value {
	separator := args.OptionalString(2, "")
	t, first := args.Table(1), args.OptionalInt32(3, 1)
	last := lastIndex(args, 4, t)
	out := s.NewBuffer()
	for i := first; i <= last; i++ {
		s.Charge(moveSteps)
		item := t.GetInt(i)
		if !item.IsText() {
			s.Errorf("invalid value (%s) at index %d in table for 'concat'", item.Kind(), i)
		}
		out.AddText(item)
		if i < last {
			out.Add(separator)
		}
	}
	return s.Return(out.Value())
}

func forEach(s *lua.State, args lua.Args) []lua.Value {
	t, visit := args.Table(1), args.OfKind(2, lua.KindFunction)
	for key, value := t.Next(lua.Nil); !key.IsNil(); key, value = t.Next(key) {
		if result := s.CallOne(visit, key, value); !result.IsNil() {
			return s.Return(result)
		}
	}
	return nil
}

func forEachItem(s *lua.State, args lua.Args) []lua.Value {
	t, visit := args.Table(1), args.OfKind(2, lua.KindFunction)
	for i := range t.Len() {
		if result := s.CallOne(visit, lua.Int(i+1), t.GetInt(i+1)); !result.IsNil() {
			return s.Return(result)
		}
	}
	return nil
}

func tableLength(s *lua.State, args lua.Args) []lua.Value {
	return s.Return(lua.Int(args.Table(1).Len()))
}

func setLength(s *lua.State, args lua.Args) []lua.Value {
	args.Table(1)
	s.Errorf("'setn' is obsolete")
	return nil
}

func largestIndex(s *lua.State, args lua.Args) []lua.Value {
	largest := 0.0
	for key := range args.Table(1).All() {
		if key.Kind() == lua.KindNumber && key.Float() > largest {
			largest = key.Float()
		}
	}
	return s.Return(lua.Number(largest))
}

func insert(s *lua.State, args lua.Args) []lua.Value {
	t := args.Table(1)
	end := t.Len() + 1
	switch args.Len() {
	case 2:
		t.SetInt(end, args.At(2))
	case 3:
		position := args.Int32(2)
		s.Charge(moveSteps * max(end-position, 0))
		for i := end; i > position; i-- {
			t.SetInt(i, t.GetInt(i-1))
		}
		t.SetInt(position, args.At(3))
	default:
		s.Errorf("wrong number of arguments to 'insert'")
	}
	return nil
}

func remove(s *lua.State, args lua.Args) []lua.Value {
	t := args.Table(1)
	last := t.Len()
	position := args.OptionalInt32(2, last)
	if position < 1 || position > last {
		return nil
	}
	s.Charge(moveSteps * (last - position))
	removed := t.GetInt(position)
	for i := position; i < last; i++ {
		t.SetInt(i, t.GetInt(i+1))
	}
	t.SetInt(last, lua.Nil)
	return s.Return(removed)
}
