package fsm

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// In Redis a push serves its waiter before the next command runs. Here that takes one more
// commit, so a command.AfterWaiters command is held until the offers that were made before
// it have ended. Otherwise an LPOP after an RPUSH would take a blocked client's element.

// isHeld reports whether a command must wait for an offer numbered upTo or lower. oldestOn
// gives a key's oldest offer, or zero.
func isHeld(table *command.Table, db int, args [][]byte, upTo uint64, oldestOn func(command.Key) uint64) bool {
	spec, err := table.Resolve(args)
	if err != nil || !spec.Is(command.AfterWaiters) {
		return false
	}
	return slices.ContainsFunc(spec.KeysOf(args), func(name []byte) bool {
		oldest := oldestOn(command.Key{DB: db, Name: string(name)})
		return oldest != 0 && oldest <= upTo
	})
}

// anyIsHeld is isHeld for encoded commands, which may be the steps of a transaction.
func anyIsHeld(table *command.Table, db int, encoded []byte, upTo uint64, oldestOn func(command.Key) uint64) bool {
	var args [][]byte
	for r := wire.NewReader(encoded); r.More(); {
		args = r.List(args)
		if r.Err() != nil {
			return false // running the commands reports it
		}
		if string(args[0]) == selectName {
			db = int(wire.NewReader(args[1]).Uint())
		} else if isHeld(table, db, args, upTo, oldestOn) {
			return true
		}
	}
	return false
}

// holds reports whether one of a request's commands must wait. A request that has been
// held waits for no later offer, so that it cannot starve.
func (a *application) holds(r Request, args [][]byte) bool {
	if len(a.waiters.offers.all) == 0 {
		return false
	}
	upTo, oldestOn := a.holdLimit(r), a.waiters.offers.oldestOn
	if string(args[0]) == execName {
		return anyIsHeld(a.table, r.DB, args[3], upTo, oldestOn)
	}
	spec := a.table.Find(args[0])
	if spec != nil && spec.MayBlock(args) {
		return false // its gate puts it in line
	}
	return isHeld(a.table, r.DB, args, upTo, oldestOn)
}

func (a *application) holdLimit(r Request) uint64 {
	if r.Offer != 0 {
		return r.Offer
	}
	return a.next.Waits
}

// HoldsReads reports whether reads must wait for an offer. upTo is the Progress.Waits from
// when they arrived.
func (m *Machine) HoldsReads(reads Commands, upTo uint64) bool {
	summary := m.offerSummary.Load()
	if summary == nil {
		return false
	}
	return anyIsHeld(m.table, reads.DB, reads.Encoded, upTo, func(key command.Key) uint64 { return summary.oldest[key] })
}
