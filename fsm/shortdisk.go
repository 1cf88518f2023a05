package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// While a disk is short, adding jobs is refused, and workers must be able to go on, since only they free
// space. But workers also write: locks, results, and notes of what they have taken. So there are three rules:
//
//   - A single command is refused if it is marked command.Grows, unless it is one of the workerWrites.
//   - A transaction is refused before it runs, if any of its commands would be.
//   - A script is judged after it has run, so that none stops half way. It is undone if it has only added.
//
// None of them keeps any state, so it does not matter which connection a worker uses, nor whether it took
// its job before the disk turned short.

const errDiskShort command.Error = "OOM command not allowed while a node's disk is nearly full; " +
	"reads, acks, XTRIM and DEL still work"

// A growth says what kinds of write some commands have made on a short disk.
type growth struct {
	// hasAdded is set by a write that the disk refuses, and hasRemoved by one that takes or removes something.
	hasAdded, hasRemoved bool
	// isWorkers is set by a write that shows all the others to be a worker's too.
	isWorkers bool
}

// noteGrowth adds to g a command that is about to run in a database.
func (x *executor) noteGrowth(g *growth, spec *command.Spec, db int, args [][]byte) {
	if !spec.Is(command.Write) || spec.Group == "pubsub" || setsExpiry(spec) {
		return
	}
	var known *workerWrite
	if x.rules.knowsWorkers() {
		known = findWorkerWrite(spec, write{args: args, db: keyspace.Open(x.tx, db), nowMicros: x.nowMicros})
	}
	switch {
	case known != nil:
		g.isWorkers = g.isWorkers || known.coversAll
	case !spec.Is(command.Grows):
		g.hasRemoved = true
	case spec.OnlyReplaces == nil || !spec.OnlyReplaces(args):
		g.hasAdded = true
	}
}

// onlyAdded reports whether a script with this growth is to be undone.
func (g *growth) onlyAdded() bool { return g.hasAdded && !g.hasRemoved && !g.isWorkers }

func setsExpiry(spec *command.Spec) bool {
	switch spec.Name {
	case "expire", "pexpire", "expireat", "pexpireat", "persist", "getex":
		return true
	default:
		return false
	}
}

// fitsShortDisk reports whether a single command may run although a disk is short.
func (x *executor) fitsShortDisk(spec *command.Spec, c *command.Call) bool {
	var g growth
	x.noteGrowth(&g, spec, c.DB, c.Args)
	return !g.hasAdded
}

// fitsShortDisk reports whether a transaction may run although a disk is short. To remove something is not
// enough here, since many producers trim their queue as they add to it.
func (t *transaction) fitsShortDisk() bool {
	x := t.executor
	var g growth
	commands := t.commands()
	for commands.next() {
		spec, err := x.table.Resolve(commands.args)
		if err == nil && spec.Since <= t.exec.Behaviour {
			x.noteGrowth(&g, spec, commands.db, commands.args)
		}
	}
	return !g.hasAdded || g.isWorkers
}
