package queue

import (
	"quorill/fsm/paged"
	"quorill/fsm/store"
)

const priorities = 10

// A priorityOrder is the order of PRIORITY-BY. It has a lane for each priority, the highest first, and the tag is
// the lane's number. A lane's pages are under the prefix and that number.
type priorityOrder struct {
	fieldName string
	stored    [priorities]paged.Map
}

func newPriorityOrder(tx *store.Tx, prefix store.Key, field string) *priorityOrder {
	o := &priorityOrder{fieldName: field}
	for lane := range o.stored {
		o.stored[lane] = paged.NewWideMap(tx, prefix.With(byte(lane)), 0)
	}
	return o
}

func (o *priorityOrder) field() string      { return o.fieldName }
func (o *priorityOrder) entryWork() int64   { return 1 }
func (o *priorityOrder) needsPending() bool { return false }
func (o *priorityOrder) needsAll() bool     { return true }
func (o *priorityOrder) lanes() []paged.Map { return o.stored[:] }
func (o *priorityOrder) maps() []paged.Map  { return o.stored[:] }

func (o *priorityOrder) tagOf(value []byte) uint64 {
	if len(value) == 1 && value[0] >= '0' && value[0] <= '9' {
		return uint64('9' - value[0])
	}
	return priorities - 1
}

func (o *priorityOrder) addHeld(id paged.ID, lane uint64) { o.stored[lane].Put(id, nil) }
func (o *priorityOrder) addPending(paged.ID, uint64)      {}
func (o *priorityOrder) take(id paged.ID, lane uint64)    { o.stored[lane].Remove(id) }
func (o *priorityOrder) finish(paged.ID) bool             { return false }

func (o *priorityOrder) countFirst(more []uint64) int64 {
	var counts [priorities]int64
	for _, lane := range more {
		counts[lane]++
	}
	for lane, count := range counts {
		if n := count + o.stored[lane].Len(); n > 0 {
			return n
		}
	}
	return 0
}
