package fsm

import "quorill/fsm/command"

// Before behaviour version 4 there was no meter, and handlers counted the items that they
// handled. Log entries of that time are replayed by those counts, or a command that yielded
// then would run twice.

// estimates are a log entry's counts so far.
type estimates struct{ items, executed int64 }

func (a *application) estimatedWork() int64 {
	if a.next.Behaviour < command.FirstRelease {
		return a.items + int64(a.tx.RangeDeletes)*command.RangeDeleteWork
	}
	return a.items + command.FreeingWork(a.tx)
}

func (a *application) estimatedRoom() int64 {
	switch spent := a.estimatedWork(); {
	case spent < command.LogEntryWork:
		return command.WorkBudget
	case spent < command.MaxLogEntryWork:
		return command.SmallWork
	default:
		return 0
	}
}

// admitByEstimate stops a log entry that has freed very much, as almost any command may
// have something more to free.
func (a *application) admitByEstimate(spec *command.Spec, c *command.Call) bool {
	mayYield := c.Behaviour >= command.FirstRelease && !c.InTransaction && !c.Woken && !spec.Is(command.Internal)
	return !mayYield || c.FreedBefore < command.MaxLogEntryWork || !c.Yields(1)
}

// estimatedWaste is that of dropping the attempt now, in exec.
func (a *application) estimatedWaste(exec *command.Call) int64 {
	const commandWork, reloadWork = 8, 4
	if exec.Behaviour < command.FirstRelease {
		return command.MaxLogEntryWork
	}
	return a.estimatedWork() + exec.Work + commandWork*a.executed + reloadWork*int64(len(a.waiters.byID))
}

// exceedsEstimate reports whether a transaction has gone too far with its step c.
func exceedsEstimate(c *command.Call) bool {
	return c.Yielded || c.Freed() > command.DiscardWork*command.WorkBudget+command.LogEntryWork
}
