package stream

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// This file has what is needed only to replay the log entries of release 0.1.0 by their own rules.

// beforeFirstRelease reports whether c is in a log entry of behaviour version 1; command.FirstRelease
// says why those exist. Such an entry is applied as follows.
//
//   - The options and commands that came with Redis 8 are refused (see command.Call.Needs).
//   - Deliveries get no serial numbers, and FatalCount is a count like any other.
//   - A waiter's lane is just its group's name.
//   - Lists of IDs are handled one by one, in the order given, and their work is not estimated.
//   - XAUTOCLAIM is limited by the work budget alone, and XINFO and XPENDING count no records.
func beforeFirstRelease(c *command.Call) bool { return c.Behaviour < command.FirstRelease }

// Behaviour version 3 has no meter. It estimates the work of a list of IDs from how often the list
// moves from one page to another.

const adviceOnFarIDs = "give fewer IDs at a time: one that lies far from the last counts for 32"

// A container is a paged.Sequence or a paged.Map.
type container interface {
	PageSpan(id paged.ID) paged.Span
}

// affordsIDsUnmetered is affordsIDs for behaviour version 3.
func affordsIDsUnmetered(c *command.Call, ids []paged.ID, containers []container) (bool, error) {
	work := int64(len(ids))
	for _, visited := range containers {
		if work <= c.WorkRoom {
			work = max(work, pageChangeWork(visited, ids, c.WorkRoom))
		}
	}
	return c.TryReserveWork(work, adviceOnFarIDs)
}

// affordsIDsInGroups is command.Call.TryReserveWork for a command that looks up each ID in every group. Only
// behaviour version 3 needs it.
func affordsIDsInGroups(c *command.Call, ids []paged.ID, groups GroupSet) (bool, error) {
	if len(ids)*len(groups) <= fewIDs && !c.InTransaction || c.Behaviour != command.FirstRelease {
		return true, nil
	}
	work := int64(0)
	for _, g := range groups {
		if work <= c.WorkRoom {
			work += pageChangeWork(&g.Pending, ids, c.WorkRoom-work)
		}
	}
	return c.TryReserveWork(work, adviceOnFarIDs+" in every group")
}

// pageChangeWork returns the work of moving between pages to visit ids. It stops counting once past room.
func pageChangeWork(visited container, ids []paged.ID, room int64) (work int64) {
	if len(ids) < 2 {
		return 0
	}
	page := visited.PageSpan(ids[0])
	for _, id := range ids[1:] {
		if work > room {
			break
		}
		if !page.Contains(id) {
			page = visited.PageSpan(id)
			work += pageWork
		}
	}
	return work
}
