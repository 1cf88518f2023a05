package fsm

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

// Aborted returns the reply to an EXEC that changed nothing because of cause.
func Aborted(cause error) error {
	return command.Errorf("EXECABORT Transaction discarded because of: %s", cause)
}

// A transaction is one run of the command that Exec returns: all that a client queued between MULTI
// and EXEC. It is a compound command (compound.go), so it is applied whole or not at all.
type transaction struct {
	executor *executor
	// exec is the call of the transaction itself. It gathers the replies and effects of the commands.
	exec *command.Call

	// watchToken is empty if the client watches no key.
	watchToken []byte
	// encoded holds the commands, and replyCount is how many of them have a reply.
	encoded    []byte
	replyCount int

	reader rangeReader
}

func newTransaction(x *executor, exec *command.Call) transaction {
	return transaction{
		executor:   x,
		exec:       exec,
		watchToken: exec.Args[1],
		replyCount: int(wire.NewReader(exec.Args[2]).Uint()),
		encoded:    exec.Args[3],
		reader:     rangeReader{roomBytes: command.TransactionReadBytes},
	}
}

// run is the transaction's handler. It undoes everything if a command cannot finish.
func (t *transaction) run() error {
	x, exec := t.executor, t.exec
	yielded := exec.YieldIfOver(min(int64(t.replyCount), command.WorkBudget))
	if yielded {
		return nil
	}
	if t.hasHeldCommand() {
		exec.Held = true
		return nil
	}
	x.beginCompound(exec, x.mayUndoScripts() && t.hasScript())
	if x.rules.sweepsUntilClean() {
		isClean := t.sweepForReads()
		if !isClean {
			exec.Yielded = true
			return nil
		}
	}

	exec.Work += int64(t.replyCount)
	isWatchIntact := t.endWatch()
	if x.diskShort && !t.fitsShortDisk() {
		x.keepScripts(exec)
		return Aborted(errDiskShort)
	}
	if !isWatchIntact && !failpoint.On(failpoint.BlindWatch) {
		exec.Out.NullArray()
		return nil
	}

	if x.rules.prefetches() && t.replyCount > prefetchAboveKeys {
		prefetch(exec, t.firstKeys())
	}
	exec.Out.Array(t.replyCount)
	cause := t.runCommands()
	exec.Work += command.WorkOfBytes(command.TransactionReadBytes - t.reader.roomBytes)
	if cause = x.causeToUndo(cause); cause != nil {
		return x.undo(exec, cause)
	}
	return nil
}

// refuse takes the place of run if the transaction met a limit, and has been undone. Like any
// EXEC, it ends the watch.
func (t *transaction) refuse(r refusal) error {
	t.executor.allowance.estimates.commands++
	t.exec.Work += int64(t.replyCount) + r.wastedWork
	t.endWatch()
	return Aborted(r.cause)
}

// hasHeldCommand finds most transactions that must wait for an offer before they begin, which is
// cheaper than dropping the attempt.
func (t *transaction) hasHeldCommand() bool {
	x := t.executor
	if !x.waiters.HasReservations() {
		return false
	}
	c := *t.exec
	c.InTransaction = true
	commands := t.commands()
	for commands.next() {
		c.DB = commands.db
		c.Args = commands.args
		spec, err := x.table.Resolve(c.Args)
		if err == nil && x.isHeld(spec, &c) {
			return true
		}
	}
	return false
}

// sweepForReads sweeps once for each command that would list expired keys, and reports whether that
// was enough. If not, the transaction is to be sent again, since deleting them all could take its
// whole budget.
func (t *transaction) sweepForReads() (isClean bool) {
	x := t.executor
	c := *t.exec
	commands := t.commands()
	for commands.next() {
		c.DB = commands.db
		c.Args = commands.args
		spec, err := x.table.Resolve(c.Args)
		if err != nil || !wouldListExpired(spec, &c) {
			continue
		}
		t.inDB(c.DB, func() { x.types.Sweep(t.exec, keyspace.DefaultSweepWork) })
		if wouldListExpired(spec, &c) {
			return false
		}
	}
	return true
}

// inDB points t.exec at another database for some work, whose effects count as the transaction's.
func (t *transaction) inDB(db int, work func()) {
	own := t.exec.DB
	t.exec.DB = db
	work()
	t.exec.DB = own
}

// endWatch ends the client's watch, if it has one, and reports whether no watched key has changed.
// A key that has expired counts as changed.
func (t *transaction) endWatch() (isIntact bool) {
	if len(t.watchToken) == 0 {
		return true
	}
	for _, key := range keyspace.Watched(t.exec.Tx, t.watchToken) {
		t.inDB(key.DB, func() { t.executor.Expire(t.exec, []byte(key.Name)) })
	}
	return keyspace.Unwatch(t.exec.Tx, t.watchToken)
}

func (t *transaction) hasScript() bool {
	commands := t.commands()
	for commands.next() {
		spec, err := t.executor.table.Resolve(unwrapped(commands.args))
		if err == nil && spec.Is(command.RunsScript) {
			return true
		}
	}
	return false
}

// firstKeys returns the first key of each command, unless the command before has the same.
func (t *transaction) firstKeys() (names [][]byte) {
	commands := t.commands()
	for commands.next() {
		spec, err := t.executor.table.Resolve(commands.args)
		if err != nil {
			continue
		}
		keys := spec.KeysOf(commands.args)
		if len(keys) > 0 && (len(names) == 0 || !bytes.Equal(keys[0], names[len(names)-1])) {
			names = append(names, keys[0])
		}
	}
	return names
}

// runCommands returns an error if a command met a limit or is held, so that all must be undone.
func (t *transaction) runCommands() error {
	x, exec := t.executor, t.exec
	c := new(command.Call)
	room := int64(command.WorkBudget)
	commands := t.commands()
	for commands.next() {
		*c = x.newPart(exec, commands.db, commands.args, exec.Reply)
		c.WorkRoom = max(0, room)
		x.steps.noteTransactionCommand(c.Args)

		err := t.runCommand(c)
		if cause := endPart(exec, c, err); cause != nil {
			return cause
		}
		if !x.rules.isMetered() {
			if err := checkEstimatedTransaction(c); err != nil {
				return err
			}
			room -= c.Work
		}
		if err != nil {
			c.Out.Error(err.Error())
		}
	}
	return nil
}

func (t *transaction) runCommand(c *command.Call) error {
	spec, err := t.executor.prepare(c)
	if spec == nil {
		return err
	}
	if !isRangeRead(spec) {
		return t.executor.dispatch(spec, c)
	}
	fitted, err := t.reader.run(spec, c)
	if !fitted {
		return command.Limitf(
			"ERR its reads would reply with more than the limit of %d bytes; read outside MULTI, or less at a time",
			command.TransactionReadBytes)
	}
	return err
}

// A commandCursor goes through a transaction's commands. It follows the changes of database that
// Select has put among them, and does not stop at those.
type commandCursor struct {
	reader wire.Reader
	// db and args are those of the present command. The next reuses the memory of args.
	db   int
	args [][]byte
}

func (t *transaction) commands() commandCursor {
	return commandCursor{reader: *wire.NewReader(t.encoded), db: t.exec.DB}
}

// next moves to the next command, and reports whether there is one.
func (cc *commandCursor) next() bool {
	for cc.reader.More() {
		cc.args = cc.reader.List(cc.args)
		store.Check(cc.reader.Err())
		if string(cc.args[0]) != selectName {
			return true
		}
		cc.db = int(wire.NewReader(cc.args[1]).Uint())
	}
	return false
}
