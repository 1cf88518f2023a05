package stdlib

import "quorill/fsm/lua"

// A sorter is a quicksort with a median of three. It picks its pivots as Lua does, since the sort is not stable and
// scripts can see the order of equal items. Go's own sort might also change between releases.
type sorter struct {
	state *lua.State
	table *lua.Table
	order lua.Value
}

func sortTable(s *lua.State, args lua.Args) []lua.Value {
	q := sorter{state: s, table: args.Table(1), order: args.At(2)}
	if !q.order.IsNil() {
		args.OfKind(2, lua.KindFunction)
	}
	q.sort(1, q.table.Len())
	return nil
}

// less compares the items at two indexes.
func (q sorter) less(i, j int) bool {
	q.state.Charge(2 * moveSteps)
	a, b := q.table.GetInt(i), q.table.GetInt(j)
	if q.order.IsNil() {
		return q.state.Less(a, b)
	}
	return q.state.CallOne(q.order, a, b).IsTrue()
}

func (q sorter) swap(i, j int) {
	a, b := q.table.GetInt(i), q.table.GetInt(j)
	q.table.SetInt(i, b)
	q.table.SetInt(j, a)
}

// sort recurses only into the smaller part, so its depth is logarithmic.
func (q sorter) sort(low, high int) {
	for low < high {
		middle := (low + high) / 2
		q.orderThree(low, middle, high)
		if high-low <= 2 {
			return
		}
		split := q.partition(low, middle, high)
		if split-low < high-split {
			q.sort(low, split-1)
			low = split + 1
		} else {
			q.sort(split+1, high)
			high = split - 1
		}
	}
}

func (q sorter) orderThree(low, middle, high int) {
	if q.less(high, low) {
		q.swap(low, high)
	}
	switch {
	case middle == low:
	case q.less(middle, low):
		q.swap(middle, low)
	case q.less(high, middle):
		q.swap(middle, high)
	}
}

// partition returns the index at which the middle item ends up.
func (q sorter) partition(low, middle, high int) int {
	pivot := high - 1
	q.swap(middle, pivot)
	i, j := low, pivot
	for {
		for i++; q.less(i, pivot); i++ {
			q.check(i <= high)
		}
		for j--; q.less(pivot, j); j-- {
			q.check(j >= low)
		}
		if j < i {
			q.swap(pivot, i)
			return i
		}
		q.swap(i, j)
	}
}

func (q sorter) check(isInRange bool) {
	if !isInRange {
		q.state.Errorf("invalid order function for sorting")
	}
}
