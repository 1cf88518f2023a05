package paged

import (
	"cmp"
	"container/heap"
	"iter"
	"math/bits"
	"slices"

	"quorill/fsm/meter"
)

// mergeBatchItems is how many items of each tree a merge holds at a time.
const mergeBatchItems = 64

// A MergedName is a name that one or more of the merged Dicts have.
type MergedName struct {
	Name Text
	// First is the position of the first Dict that has it, and Count the number that do.
	First, Count int
}

// Merge yields each name of the Dicts once, in the order of their hashes. They must not change meanwhile.
func Merge(m *meter.Meter, dicts []*Dict) iter.Seq[MergedName] {
	return func(yield func(MergedName) bool) {
		var inputs mergeHeap
		for position, d := range dicts {
			if input := (&mergeInput{dict: d, position: position}); input.refill() {
				inputs = append(inputs, input)
			}
		}
		heap.Init(&inputs)
		for len(inputs) > 0 {
			lowest := inputs[0].batch[0]
			merged := MergedName{Name: lowest.Name, First: inputs[0].position}
			for merged.Count == 0 || len(inputs) > 0 && compareByHash(inputs[0].batch[0], lowest) == 0 {
				m.Charge(bits.Len(uint(len(inputs))) * meter.Step)
				merged.Count++
				inputs.advance()
			}
			if !yield(merged) {
				return
			}
		}
	}
}

func compareByHash(a, b Item) int {
	if a.Order != b.Order {
		return cmp.Compare(a.Order, b.Order)
	}
	return a.Name.Compare(b.Name.Bytes())
}

// A mergeInput goes through one Dict in the order of hashes.
type mergeInput struct {
	dict     *Dict
	position int
	// batch holds the next items, and loaded counts all that have been put in it.
	batch, buffer []Item
	loaded        int64
}

// refill loads the next batch, and reports whether there was one.
func (in *mergeInput) refill() bool {
	if in.loaded == in.dict.Len() {
		return false
	}
	in.buffer = in.buffer[:0]
	for it := range in.dict.From(in.loaded) {
		in.buffer = append(in.buffer, it)
		if in.dict.isTree && len(in.buffer) == mergeBatchItems {
			break
		}
	}
	if !in.dict.isTree {
		in.dict.records.tx.Meter.Charge(len(in.buffer) * bits.Len(uint(len(in.buffer))) * meter.Step)
		for i, it := range in.buffer {
			in.buffer[i].Order = hashOf(it.Name.Bytes())
		}
		slices.SortFunc(in.buffer, compareByHash)
	}
	in.batch = in.buffer
	in.loaded += int64(len(in.batch))
	return true
}

// A mergeHeap orders the inputs by their next items, and then by their positions.
type mergeHeap []*mergeInput

func (h mergeHeap) Len() int { return len(h) }

func (h mergeHeap) Less(i, j int) bool {
	return cmp.Or(compareByHash(h[i].batch[0], h[j].batch[0]), h[i].position-h[j].position) < 0
}

func (h mergeHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h *mergeHeap) Push(input any) { *h = append(*h, input.(*mergeInput)) }

func (h *mergeHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// advance moves past the lowest item.
func (h *mergeHeap) advance() {
	in := (*h)[0]
	in.batch = in.batch[1:]
	if len(in.batch) > 0 || in.refill() {
		heap.Fix(h, 0)
	} else {
		heap.Pop(h)
	}
}
