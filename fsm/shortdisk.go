package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// While a disk is short, adding jobs is refused, and workers must be able to go on, since only they free
// space. But workers also write: locks, results, and notes of what they have taken. So there are three rules:
//
//   - A single command is refused if it is marked command.Grows.
//   - A script is judged after it has run, so that none stops half way. It is undone if it has only added.
//   - A transaction is refused if any of its commands would be, unless it may be the note that a worker
//     makes of a job which it has just popped. That job would otherwise be lost.

const errDiskShort command.Error = "OOM command not allowed while a node's disk is nearly full; " +
	"reads, acks, XTRIM and DEL still work"

// adds reports whether a short disk refuses a single command.
func adds(spec *command.Spec, args [][]byte) bool {
	return spec.Is(command.Grows) && (spec.OnlyReplaces == nil || !spec.OnlyReplaces(args))
}

// A growth says what kinds of write some scripts have run.
type growth struct{ hasAdded, hasRemoved bool }

func (g *growth) note(spec *command.Spec, args [][]byte) {
	switch {
	case spec.Is(command.Grows):
		g.hasAdded = g.hasAdded || adds(spec, args)
	case spec.Is(command.Write) && spec.Group != "pubsub" && !setsExpiry(spec):
		g.hasRemoved = true
	}
}

func (g *growth) onlyAdded() bool { return g.hasAdded && !g.hasRemoved }

func setsExpiry(spec *command.Spec) bool {
	switch spec.Name {
	case "expire", "pexpire", "expireat", "pexpireat", "persist", "getex":
		return true
	default:
		return false
	}
}

// maxPopCredits is enough for the workers that have popped a job and have yet to note it.
const maxPopCredits = 1000

// popCredits counts the pops from lists, while a disk was short, for which no transaction has yet been let
// through. The record is one varint.
type popCredits struct{ tx *store.Tx }

func popCreditsKey() store.Key { return keyspace.Root().With(0xfc) }

func (p popCredits) count() uint64 { return wire.NewReader(p.tx.Get(popCreditsKey())).Uint() }

func (p popCredits) set(count uint64) {
	if count == 0 {
		p.tx.Delete(popCreditsKey())
	} else {
		p.tx.Set(popCreditsKey(), wire.AppendUint(nil, min(count, maxPopCredits)))
	}
}

// runOnShortDisk calls a command's handler, and gives a credit if it has popped from a list.
func (x *executor) runOnShortDisk(spec *command.Spec, c *command.Call) error {
	changesBefore := x.tx.Changes
	err := spec.Run(c)
	hasPopped := spec.Group == "list" && spec.Is(command.Takes|command.Blocking) && x.tx.Changes > changesBefore
	if hasPopped && x.rules.creditsPops() {
		credits := popCredits{x.tx}
		credits.set(credits.count() + 1)
	}
	return err
}

// admitToShortDisk reports whether a transaction may run although a disk is short. One that adds only to
// hashes and sorted sets may, for one credit.
func (t *transaction) admitToShortDisk() bool {
	x := t.executor
	needsCredit := false
	commands := t.commands()
	for commands.next() {
		spec, err := x.table.Resolve(commands.args)
		if err != nil || spec.Since > t.exec.Behaviour || !adds(spec, commands.args) {
			continue
		}
		if spec.Group != "hash" && spec.Group != "sorted-set" {
			return false
		}
		needsCredit = true
	}
	if !needsCredit {
		return true
	}
	credits := popCredits{x.tx}
	count := credits.count()
	if count > 0 {
		credits.set(count - 1)
	}
	return count > 0
}
