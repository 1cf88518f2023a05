package stream

import (
	"cmp"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// This file helps the commands that take a list of IDs, such as XACK and XDEL.

const (
	// pageWork is the work of loading and rewriting a page.
	pageWork = paged.PageBytes / command.BytesPerWork
	// fewIDs is how many IDs are small work even if each lies in a page of its own.
	fewIDs = command.SmallWork / pageWork
)

// affordsIDs is command.Call.TryReserveWork for a command that visits ids, in that order, in each container.
func affordsIDs(c *command.Call, ids []paged.ID, containers ...container) (bool, error) {
	if len(ids) <= fewIDs && !c.InTransaction || beforeFirstRelease(c) {
		return true, nil
	}
	if c.Behaviour < command.SafeDelivery {
		return affordsIDsUnmetered(c, ids, containers)
	}
	return c.TryReserveWork(int64(len(ids)), "give fewer IDs at a time")
}

// sortIDs sorts the IDs of a command whose effect does not depend on their order, so that it visits
// each page once.
func sortIDs(c *command.Call, ids []paged.ID) {
	if !beforeFirstRelease(c) {
		slices.SortFunc(ids, paged.ID.Compare)
	}
}

// sortedPositions is sortIDs for a command whose reply has an item for each ID, in the order given.
func sortedPositions(c *command.Call, ids []paged.ID) []int {
	positions := make([]int, len(ids))
	for i := range positions {
		positions[i] = i
	}
	if !beforeFirstRelease(c) {
		slices.SortFunc(positions, func(a, b int) int { return cmp.Or(ids[a].Compare(ids[b]), a-b) })
	}
	return positions
}

// A remover gathers entries to delete, in the order of sortIDs, so that each page is changed once.
type remover struct {
	stream *Stream
	ids    []paged.ID
}

// remove has an entry deleted, at the latest by finish, and reports whether it was live.
func (r *remover) remove(id paged.ID) bool {
	s := r.stream
	if beforeFirstRelease(s.Call) {
		removed := s.Entries.Remove(id)
		if removed {
			s.maxDeleted = paged.Higher(s.maxDeleted, id)
		}
		return removed
	}
	_, live := s.Entries.Get(id)
	repeated := len(r.ids) > 0 && r.ids[len(r.ids)-1] == id
	if !live || repeated {
		return false
	}
	r.ids = append(r.ids, id)
	return true
}

func (r *remover) finish() {
	pagesCut := r.stream.Delete(r.ids)
	// The pages count as freed records, so that a log entry of many small deletes has a bound too.
	r.stream.Tx.Discards += pagesCut * pageWork / command.DiscardWork
}
