package queue

import (
	"iter"

	"quorill/fsm/paged"
)

// A holding implements stream.Backlog for a group's policy. Most policies need no backlog, and then have none.
type holding struct{ backlog *backlog }

func (h holding) HeldCount() int64 {
	if h.backlog == nil {
		return 0
	}
	return h.backlog.tags.Len()
}

func (h holding) OldestHeld() paged.ID {
	if h.HeldCount() == 0 {
		return paged.MaxID()
	}
	return h.backlog.tags.Lowest()
}

func (h holding) Holds(id paged.ID) bool { return h.backlog != nil && h.backlog.tags.Has(id) }

func (h holding) TrimmedCount() (n int64) {
	for id := range h.backlog.maybeTrimmed() {
		if _, live := h.backlog.group.Entry(id); live || n == tailWork {
			break
		}
		n++
	}
	return n
}

func (h holding) Arranges() bool { return h.backlog != nil && h.backlog.order != nil }

// Arrange always has room for the entries that appends have left, and also drops trimmed ones.
func (h holding) Arrange(room int64) (work int64) {
	if h.backlog == nil {
		return 0
	}
	room = max(room, tailWork)
	work = h.backlog.purgeTrimmed(room)
	if h.Arranges() {
		work += h.backlog.arrange(room)
	}
	return work
}

func (h holding) ReadyCount() (n int64) {
	lanes := h.backlog.lanes()
	for i := range lanes {
		n += lanes[i].Len()
	}
	return n
}

func (h holding) Ready(upTo paged.ID) iter.Seq[paged.ID] { return h.backlog.ready(upTo) }

// Taken is the stream.GroupEvents.Taken of the policy.
func (h holding) Taken(id paged.ID) {
	if h.backlog != nil {
		h.backlog.take(id)
	}
}
