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

// affordsIDs is Call.Affords for a command that visits ids, in that order, in each of
// some runs of pages. What it costs depends on how often it must change pages.
func affordsIDs(c *command.Call, ids []entryID, runs ...*pages) (bool, error) {
	if len(ids) <= fewIDs || c.Behaviour < command.QueueService {
		return true, nil
	}
	work := int64(len(ids))
	for _, ps := range runs {
		if work <= c.WorkRoom {
			work = max(work, pageWork*ps.visits(ids, c.WorkRoom/pageWork+1))
		}
	}
	return c.Affords(work, "give fewer IDs at a time: one that lies far from the last counts for 32")
}

// visits counts the pages that are loaded for ids, until it has found enough.
func (ps *pages) visits(ids []entryID, enough int64) (n int64) {
	held := after(maxID())
	for _, id := range ids {
		if held.empty() || id.less(held.first) || held.last.less(id) {
			if n++; n == enough {
				break
			}
			if held = (span{id, maxID()}); !ps.ceiling.less(id) {
				if p := ps.holding(id); p.sealed {
					held.last = p.last
				}
			}
		}
	}
	return n
}

// inOrder sorts the IDs of a command whose effect does not depend on their order.
func inOrder(c *command.Call, ids []entryID) []entryID {
	if c.Behaviour >= command.QueueService {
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
	if c.Behaviour >= command.QueueService {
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
	if s.call.Behaviour < command.QueueService {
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
