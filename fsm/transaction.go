package fsm

import (
	"bytes"
	"errors"
	"io"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

// Aborted returns the reply to an EXEC that changed nothing because of cause.
func Aborted(cause error) error {
	return command.Errorf("EXECABORT Transaction discarded because of: %s", cause)
}

// A transaction is one run of the command that Exec returns: all that a client queued between MULTI
// and EXEC. It is a single step, so it is applied whole or not at all, and waiters are served only
// after it.
type transaction struct {
	executor *executor
	// exec is the call of the transaction itself. It gathers the replies and effects of the commands.
	exec *command.Call

	// watchToken is empty if the client watches no key.
	watchToken []byte
	// encoded holds the commands, and replyCount is how many of them have a reply.
	encoded    []byte
	replyCount int

	// readRoomBytes is how much its range reads may still reply.
	readRoomBytes int
}

func newTransaction(x *executor, exec *command.Call) transaction {
	return transaction{
		executor:      x,
		exec:          exec,
		watchToken:    exec.Args[1],
		replyCount:    int(wire.NewReader(exec.Args[2]).Uint()),
		encoded:       exec.Args[3],
		readRoomBytes: command.TransactionReadBytes,
	}
}

// run is the transaction's handler. It drops the attempt if a command cannot finish.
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
	if x.rules.sweepsUntilClean() {
		isClean := t.sweepForReads()
		if !isClean {
			exec.Yielded = true
			return nil
		}
	}

	exec.Work += int64(t.replyCount)
	isWatchIntact := t.endWatch()
	if x.diskShort && t.hasGrowingCommand() {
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
	err := t.runCommands()
	exec.Work += command.WorkOfBytes(command.TransactionReadBytes - t.readRoomBytes)
	if err != nil {
		panic(abort{cause: err, wastedWork: x.allowance.costOfAbort(exec, x.waiters.Len())})
	}
	return nil
}

// refuse takes the place of run if the transaction met a limit in an earlier attempt. Like any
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

// hasGrowingCommand reports whether a short disk would refuse any of the commands.
func (t *transaction) hasGrowingCommand() bool {
	commands := t.commands()
	for commands.next() {
		spec, err := t.executor.table.Resolve(commands.args)
		if err == nil && spec.Is(command.Grows) && spec.Since <= t.exec.Behaviour {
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

// runCommands returns an error if a command met a limit or is held, so that all must be undone. Any
// other error is only that command's reply, as in Redis.
func (t *transaction) runCommands() error {
	x, exec := t.executor, t.exec
	c := new(command.Call)
	room := int64(command.WorkBudget)
	commands := t.commands()
	for ordinal := 0; commands.next(); ordinal++ {
		*c = x.newCall(commands.db, commands.args, exec.Reply, max(0, room))
		c.Ordinal = ordinal
		c.InTransaction = true
		c.FreedBefore = exec.FreedBefore
		x.steps.noteTransactionCommand(c.Args)

		err := t.runCommand(c)
		exec.Work += c.Work
		if _, isLimit := errors.AsType[command.LimitError](err); isLimit {
			return err
		}
		if c.Held {
			return errHeld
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
		exec.Signalled = append(exec.Signalled, c.Signalled...)
		exec.Emptied = append(exec.Emptied, c.Emptied...)
		exec.Published = append(exec.Published, c.Published...)
	}
	return nil
}

func (t *transaction) runCommand(c *command.Call) error {
	spec, err := t.executor.prepare(c)
	if spec == nil {
		return err
	}
	if spec.Is(command.Read) && !spec.Is(command.Fast) {
		return t.runRangeRead(spec, c)
	}
	return t.executor.dispatch(spec, c)
}

// runRangeRead runs a read whose reply may be large. It cannot be streamed, since later commands may
// change what it reads, so its size is limited. Every replica measures the reply, whether it sends it
// or not, so that all agree on whether it is too large.
func (t *transaction) runRangeRead(spec *command.Spec, c *command.Call) error {
	reply := c.Reply
	sink := &limitedSink{reply: reply, roomBytes: t.readRoomBytes}
	// Without a Reply, the handler writes all of its output, as it does outside the log.
	c.Reply = nil
	c.Out = resp.NewStream(c.Out.Protocol, sink)
	c.Out.Meter = c.Tx.Meter

	err := spec.Run(c)
	if flushErr := c.Out.Flush(); flushErr != nil {
		err = command.Limitf(
			"ERR its reads would reply with more than the limit of %d bytes; read outside MULTI, or less at a time",
			command.TransactionReadBytes)
	}

	t.readRoomBytes = sink.roomBytes
	c.Reply = reply
	c.Out = reply.Out()
	return err
}

// A limitedSink passes output to a reply, and fails once there is more than roomBytes.
type limitedSink struct {
	reply     *command.Reply
	roomBytes int
}

func (s *limitedSink) Write(b []byte) (int, error) {
	s.roomBytes -= len(b)
	if s.roomBytes < 0 {
		return 0, io.ErrShortBuffer
	}
	if !s.reply.Discard {
		// The bytes were charged on their way here, on every replica.
		out := s.reply.Out()
		out.Meter.Without(func() { out.Raw(b) })
	}
	return len(b), nil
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
