package lua

import "math"

// A header starts every object that can refer to others.
type header struct {
	serial uint32
	census uint32 // the last that counted it
}

func (s *State) newHeader() header {
	s.lastSerial++
	return header{serial: s.lastSerial}
}

// A string up to this length is counted once for each reference, which saves remembering it.
const shortStringBytes = 64

// A census adds up the memory that a run can still reach. Go's collector frees the rest, but when it does so differs
// between replicas, so it cannot decide whether a script passes its limit.
type census struct {
	state    *State
	bytes    int64
	pending  []Value
	strings  map[*byte]struct{}
	programs map[*Program]struct{}
}

// takeCensus runs only between instructions, when all that matters is on a stack or in a buffer.
func (s *State) takeCensus() {
	s.censuses++
	s.censusAtBytes = math.MaxInt64
	c := census{state: s, strings: map[*byte]struct{}{}, programs: map[*Program]struct{}{}}
	c.visit(s.main.Value())
	for t := s.current; t != nil; t = t.resumer {
		c.visit(t.Value())
	}
	for _, global := range s.runGlobals {
		c.visit(*global.place)
	}
	for len(c.pending) > 0 {
		last := len(c.pending) - 1
		object := c.pending[last]
		c.pending = c.pending[:last]
		c.count(object)
	}
	clear(s.results[:])
	s.dropGarbage(s.censuses)
	s.setLiveBytes(c.bytes)
}

func (c *census) visit(v Value) {
	var h *header
	switch v.Kind() {
	case KindString:
		c.countString(v)
		return
	case KindTable:
		if v.Table().isReadOnly {
			return
		}
		h = &v.Table().header
	case KindFunction:
		h = &v.function().header
	case KindThread:
		h = &v.Thread().header
	case kindCell:
		h = &v.cell().header
	default:
		return
	}
	if h.census != c.state.censuses {
		h.census = c.state.censuses
		c.pending = append(c.pending, v)
	}
}

func (c *census) visitAll(values []Value) {
	c.state.Charge(len(values))
	c.bytes += int64(len(values)) * valueBytes
	for _, v := range values {
		c.visit(v)
	}
}

func (c *census) countString(v Value) {
	if v.length() > shortStringBytes {
		c.state.Charge(2 * allocationSteps)
		if _, isCounted := c.strings[(*byte)(v.pointer)]; isCounted {
			return
		}
		c.strings[(*byte)(v.pointer)] = struct{}{}
	}
	c.bytes += int64(stringBytes + v.length())
}

func (c *census) count(object Value) {
	c.state.Charge(allocationSteps)
	switch object.Kind() {
	case KindTable:
		c.countTable(object.Table())
	case KindFunction:
		c.countFunction(object.function())
	case KindThread:
		c.countThread(object.Thread())
	default:
		c.bytes += cellBytes
		c.visit(object.cell().value)
	}
}

func (c *census) countTable(t *Table) {
	c.state.Charge(2 * len(t.slots))
	c.bytes += tableBytes + int64(len(t.slots))*slotBytes
	c.visitAll(t.array)
	for i := range t.slots {
		c.visit(t.slots[i].key)
		c.visit(t.slots[i].value)
	}
	if t.metatable != nil {
		c.visit(t.metatable.Value())
	}
}

func (c *census) countFunction(f *function) {
	c.bytes += functionBytes
	c.visitAll(f.captured)
	if f.code == nil {
		c.bytes += goClosureBytes
		return
	}
	if _, isCounted := c.programs[f.code.program]; !isCounted {
		c.programs[f.code.program] = struct{}{}
		c.bytes += int64(f.code.program.sizeBytes)
	}
}

func (c *census) countThread(t *Thread) {
	c.bytes += threadBytes + int64(t.deepest)*frameBytes
	clear(t.stack[min(max(t.firstFree(), t.top), len(t.stack)):])
	c.visitAll(t.stack)
}
