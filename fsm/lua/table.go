package lua

import (
	"iter"
	"math"

	"quorill/fsm/lua/number"
)

// A Table is a Lua table. Its methods ignore the metatable, and charge for their work and memory.
//
// It is organised as Lua's own is: an array for the keys from 1 up, and a hash table whose collision chains run through
// its free slots. Scripts can see that, in the order of pairs and in the length of an array with holes.
type Table struct {
	header
	state      *State
	array      []Value
	slots      []slot // none, or a power of two
	metatable  *Table
	lastFree   int32 // all slots from here on are in use
	isReadOnly bool
}

// A slot keeps its key when its value becomes nil, so that a traversal can go on from a deleted key.
type slot struct {
	key, value Value
	next       int32 // one more than the index of the chain's next slot, or zero
}

// NewTable returns a table with room for so many items and other fields.
func (s *State) NewTable(items, fields int) *Table {
	s.Allocate(tableBytes)
	t := takeObject(&s.arenas, &s.tables)
	t.header, t.state = s.newHeader(), s
	if items > 0 || fields > 0 {
		t.resize(items, fields)
	}
	return t
}

// Value returns the table as a value.
func (t *Table) Value() Value { return objectValue(KindTable, t, t.serial) }

// Metatable returns the metatable, or nil.
func (t *Table) Metatable() *Table { return t.metatable }

// SetMetatable sets the metatable, or with nil removes it.
func (t *Table) SetMetatable(metatable *Table) {
	t.checkWritable()
	t.metatable = metatable
}

// Get returns the value of a key.
func (t *Table) Get(key Value) Value {
	if i, ok := t.arrayIndex(key); ok {
		return t.array[i]
	}
	if len(t.slots) == 0 {
		return Value{}
	}
	if i := t.find(t.normalize(key)); i >= 0 {
		return t.slots[i].value
	}
	return Value{}
}

// GetInt returns t[i].
func (t *Table) GetInt(i int) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return t.Get(Int(i))
}

// Field returns t[name].
func (t *Table) Field(name string) Value { return t.Get(String(name)) }

// Set stores a value. It raises an error if the table is read-only, or the key is nil or NaN.
func (t *Table) Set(key, value Value) {
	t.checkWritable()
	*t.place(key) = value
}

// SetInt sets t[i].
func (t *Table) SetInt(i int, value Value) { t.Set(Int(i), value) }

// SetField sets t[name].
func (t *Table) SetField(name string, value Value) { t.Set(String(name), value) }

func (t *Table) checkWritable() {
	if t.isReadOnly {
		t.state.Failf("Attempt to modify a readonly table")
	}
}

func (t *Table) arrayIndex(key Value) (int, bool) {
	if key.isNumber() {
		if f := key.Float(); f >= 1 && f <= float64(len(t.array)) {
			i := int(f)
			return i - 1, float64(i) == f
		}
	}
	return 0, false
}

// normalize returns a key in the form that slots hold: a string has its hash.
func (t *Table) normalize(key Value) Value {
	if key.hash() == 0 && key.is(KindString) {
		t.state.Charge(1 + key.length()/ScannedBytesPerStep)
		return key.withHash()
	}
	return key
}

// home returns the slot at which a key's chain starts.
func (t *Table) home(key Value) int {
	mask := uint32(len(t.slots) - 1)
	if !key.isNumber() {
		return int(key.hash() & mask)
	}
	if key.Float() == 0 {
		return 0
	}
	return int((uint32(key.bits) + uint32(key.bits>>32)) % (mask | 1))
}

// find returns the slot of a normalized key, or -1. Each collision is charged, since a script can choose keys that
// collide.
func (t *Table) find(key Value) int {
	if len(t.slots) == 0 {
		return -1
	}
	for i := t.home(key); i >= 0; i = int(t.slots[i].next) - 1 {
		other := t.slots[i].key
		switch {
		case key.isNumber():
			if other.isNumber() && other.Float() == key.Float() {
				return i
			}
		case other.bits == key.bits && t.state.RawEqual(other, key):
			return i
		}
		t.state.Charge(1)
	}
	return -1
}

// place returns where the value of a key is kept, and adds the key if need be.
func (t *Table) place(key Value) *Value {
	if i, ok := t.arrayIndex(key); ok {
		return &t.array[i]
	}
	t.checkKey(key)
	key = t.normalize(key)
	if i := t.find(key); i >= 0 {
		return &t.slots[i].value
	}
	if added := t.insert(key); added != nil {
		return &added.value
	}
	t.rehash(key)
	return t.place(key)
}

func (t *Table) checkKey(key Value) {
	switch {
	case key.IsNil():
		t.state.Failf("table index is nil")
	case key.isNumber() && math.IsNaN(key.Float()):
		t.state.Failf("table index is NaN")
	}
}

// insert gives a new key a slot, and returns nil if there is no room.
func (t *Table) insert(key Value) *slot {
	if len(t.slots) == 0 {
		return nil
	}
	t.state.Charge(insertSteps)
	home := t.home(key)
	target := &t.slots[home]
	if !target.value.IsNil() {
		free := t.takeFreeSlot()
		if free < 0 {
			return nil
		}
		if previous := t.home(target.key); previous == home {
			t.slots[free].next = target.next
			target.next = int32(free + 1)
			target = &t.slots[free]
		} else {
			// The occupant belongs to another chain, and moves out.
			for int(t.slots[previous].next) != home+1 {
				t.state.Charge(1)
				previous = int(t.slots[previous].next) - 1
			}
			t.slots[previous].next = int32(free + 1)
			t.slots[free] = *target
			*target = slot{}
		}
	}
	target.key = key
	return target
}

func (t *Table) takeFreeSlot() int {
	for t.lastFree > 0 {
		t.lastFree--
		if t.slots[t.lastFree].key.IsNil() {
			return int(t.lastFree)
		}
	}
	return -1
}

// Len is the # operator: an index whose value is not nil and is followed by nil, or zero if t[1] is nil.
func (t *Table) Len() int {
	present, absent := 0, len(t.array)
	if absent == 0 || !t.array[absent-1].IsNil() {
		if len(t.slots) == 0 {
			return absent
		}
		present, absent = absent, absent+1
		for !t.GetInt(absent).IsNil() {
			t.state.Charge(1)
			present, absent = absent, 2*absent
			if absent > math.MaxInt32 {
				return t.countItems()
			}
		}
	}
	for absent-present > 1 {
		t.state.Charge(1)
		middle := (present + absent) / 2
		if t.GetInt(middle).IsNil() {
			absent = middle
		} else {
			present = middle
		}
	}
	return present
}

func (t *Table) countItems() int {
	n := 0
	for !t.GetInt(n + 1).IsNil() {
		t.state.Charge(1)
		n++
	}
	return n
}

// Next returns the entry after a key, or the first if the key is nil. At the end it returns a nil key.
func (t *Table) Next(key Value) (nextKey, value Value) {
	position := 0
	if i, ok := t.arrayIndex(key); ok {
		position = i + 1
	} else if !key.IsNil() {
		i := t.find(t.normalize(key))
		if i < 0 {
			t.state.Failf("invalid key to 'next'")
		}
		position = len(t.array) + i + 1
	}
	nextKey, value, _ = t.entryFrom(position)
	return nextKey, value
}

// All yields the entries in the order of Next. The loop must not add keys.
func (t *Table) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		key, value, position := t.entryFrom(0)
		for !key.IsNil() && yield(key, value) {
			key, value, position = t.entryFrom(position + 1)
		}
	}
}

// entryFrom returns the first entry at or after a position, which counts the array and then the slots.
func (t *Table) entryFrom(position int) (key, value Value, found int) {
	for ; position < len(t.array); position++ {
		t.state.Charge(1)
		if value := t.array[position]; !value.IsNil() {
			return Int(position + 1), value, position
		}
	}
	for ; position < len(t.array)+len(t.slots); position++ {
		t.state.Charge(1)
		if slot := &t.slots[position-len(t.array)]; !slot.value.IsNil() {
			return slot.key, slot.value, position
		}
	}
	return Value{}, Value{}, position
}

// wholeKey returns a key that an array could hold, or zero.
func wholeKey(key Value) int {
	if key.isNumber() {
		if n := number.ToInt64(key.Float()); float64(n) == key.Float() && 1 <= n && n <= 1<<maxArrayBits {
			return int(n)
		}
	}
	return 0
}
