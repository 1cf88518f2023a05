package stream

import (
	"cmp"
	"slices"

	"quorill/fsm/command"
)

const (
	// pageWork is what loading and rewriting a page counts for.
	pageWork = pageBytes / command.BytesPerWork
	// fewIDs are small work wherever they lie.
	fewIDs = command.SmallWork / pageWork
)

const adviceOnIDs = "give fewer IDs at a time: one that lies far from the last counts for 32"

// paged is a stream or an idSet.
type paged interface {
	// pageSpan returns IDs that share id's page. It depends on the state alone, not on caches.
	pageSpan(id entryID) span
}

// affordsIDs is Call.Affords for a command that visits ids, in that order, in each of
// some runs of pages. Behaviour version 3 has no meter, and estimates the changes of page.
func affordsIDs(c *command.Call, ids []entryID, runs ...paged) (bool, error) {
	if len(ids) <= fewIDs && !c.InTransaction || c.Behaviour < command.FirstRelease {
		return true, nil
	}
	work := int64(len(ids))
	if c.Behaviour >= command.SafeDelivery {
		return c.Affords(work, "give fewer IDs at a time")
	}
	for _, run := range runs {
		if work <= c.WorkRoom {
			work = max(work, turningWork(run, ids, c.WorkRoom))
		}
	}
	return c.Affords(work, adviceOnIDs)
}

// affordsIDs is for a command that looks up each ID in every group.
func (gs groupSet) affordsIDs(c *command.Call, ids []entryID) (bool, error) {
	if len(ids)*len(gs) <= fewIDs && !c.InTransaction || c.Behaviour != command.FirstRelease {
		return true, nil
	}
	work := int64(0)
	for _, g := range gs {
		if work <= c.WorkRoom {
			work += turningWork(&g.pending, ids, c.WorkRoom-work)
		}
	}
	return c.Affords(work, adviceOnIDs+" in every group")
}

// turningWork is that of changing pages for ids. It stops counting once past room.
func turningWork(run paged, ids []entryID, room int64) (work int64) {
	if len(ids) < 2 {
		return 0
	}
	held := run.pageSpan(ids[0])
	for _, id := range ids[1:] {
		if work > room {
			break
		} else if id.less(held.first) || held.last.less(id) {
			held, work = run.pageSpan(id), work+pageWork
		}
	}
	return work
}

// inOrder sorts the IDs of a command whose effect does not depend on their order.
func inOrder(c *command.Call, ids []entryID) []entryID {
	if c.Behaviour >= command.FirstRelease {
		slices.SortFunc(ids, entryID.compare)
	}
	return ids
}

// positionsInOrder is inOrder for a reply that has an item for each ID.
func positionsInOrder(c *command.Call, ids []entryID) []int {
	positions := make([]int, len(ids))
	for i := range positions {
		positions[i] = i
	}
	if c.Behaviour >= command.FirstRelease {
		slices.SortFunc(positions, func(a, b int) int { return cmp.Or(ids[a].compare(ids[b]), a-b) })
	}
	return positions
}

// A remover deletes entries that it is given inOrder, with one change to each page.
type remover struct {
	stream *stream
	ids    []entryID
}

// remove reports whether the entry was live.
func (r *remover) remove(id entryID) bool {
	s := r.stream
	if s.call.Behaviour < command.FirstRelease {
		return s.remove(id)
	} else if _, live := s.entry(id); !live || len(r.ids) > 0 && r.ids[len(r.ids)-1] == id {
		return false
	}
	r.ids = append(r.ids, id)
	return true
}

func (r *remover) finish() {
	// Counted as freeing, so that a log entry of many small deletes has a bound too.
	r.stream.tx.Discards += r.stream.removeEach(r.ids) * pageWork / command.DiscardWork
}
