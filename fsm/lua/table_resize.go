package lua

import (
	"math/bits"
	"slices"
)

// maxArrayBits bounds the keys that may go into a table's array.
const maxArrayBits = 26

// rehash makes room for one more key. The array gets the largest power of two of which more than half would be in
// use, so a lone large index costs one slot.
func (t *Table) rehash(newKey Value) {
	t.state.Charge(rehashSteps + len(t.array)/2 + len(t.slots))
	var wholeKeys [maxArrayBits + 1]int // by the power of two that each is rounded up to
	total := 0
	count := func(n int) {
		total++
		if n > 0 {
			wholeKeys[bits.Len(uint(n-1))]++
		}
	}
	for i, value := range t.array {
		if !value.IsNil() {
			count(i + 1)
		}
	}
	for i := range t.slots {
		if !t.slots[i].value.IsNil() {
			count(wholeKey(t.slots[i].key))
		}
	}
	count(wholeKey(newKey))

	arraySize, inArray, soFar := 0, 0, 0
	for power := 0; power <= maxArrayBits && 1<<power/2 < total; power++ {
		soFar += wholeKeys[power]
		if soFar > 1<<power/2 {
			arraySize, inArray = 1<<power, soFar
		}
	}
	t.resize(arraySize, total-inArray)
}

func (t *Table) resize(arraySize, fields int) {
	s := t.state
	oldArray, oldSlots := t.array, t.slots
	if arraySize != len(oldArray) {
		s.Allocate(arraySize * valueBytes)
		t.array = s.values.take(arraySize)
		copy(t.array, oldArray)
	}
	t.slots = nil
	if fields > 0 {
		size := 1 << bits.Len(uint(fields-1))
		s.Allocate(size * slotBytes)
		t.slots = s.slots.take(size)
	}
	t.lastFree = int32(len(t.slots))

	for i := arraySize; i < len(oldArray); i++ {
		if !oldArray[i].IsNil() {
			*t.place(Int(i + 1)) = oldArray[i]
		}
	}
	for _, old := range slices.Backward(oldSlots) {
		if !old.value.IsNil() {
			*t.place(old.key) = old.value
		}
	}
	// The old parts may be in an arena, from where they would keep their contents alive.
	clear(oldSlots)
	if arraySize != len(oldArray) {
		clear(oldArray)
	}
}

// setList stores the items of a constructor, which come after so many others.
func (t *Table) setList(before int, items []Value) {
	t.state.Charge(len(items))
	if size := before + len(items); size > len(t.array) {
		t.resize(size, len(t.slots))
	}
	copy(t.array[before:], items)
}
