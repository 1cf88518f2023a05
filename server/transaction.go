package server

import (
	"strings"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/wire"
	"quorill/server/socket"
)

// stepSlackBytes is how much each command of a transaction may grow, beyond the limit on its size,
// when an internal command takes its place.
const stepSlackBytes = 32

// A transactor runs a client's transactions. It queues the commands after MULTI on this node, and
// at EXEC sends them to the log as one internal command.
type transactor struct {
	commands *command.Table
	// runLocal runs a command that has its handler in the server.
	runLocal func(spec *command.Spec, args [][]byte) error
	budget   *socket.Budget
	maxBytes int

	replies   *replyWriter
	session   *session
	pipeline  *pipeline
	publisher *publisher
	watcher   watcher

	// open is nil except between MULTI and its EXEC or DISCARD.
	open *transaction
}

// A transaction is what a client has queued since MULTI.
type transaction struct {
	queued fsm.Commands
	count  int
	// hasLocal is set if one of the commands has its handler in the server.
	hasLocal bool
	// takes is set if one of the commands takes an item.
	takes bool
	// aborted is set once a command has been refused. EXEC will fail, so nothing is kept.
	aborted bool
	// budgetedBytes have been acquired from the budget for transactions.
	budgetedBytes int
}

func (t *transactor) multi([][]byte) error {
	if t.open != nil {
		return command.Error("ERR MULTI calls can not be nested")
	}
	t.open = new(transaction)
	t.session.update(func(s *settings) { s.inMulti = true })
	t.pipeline.replyStatus("OK")
	return nil
}

func (t *transactor) discard([][]byte) error {
	if t.open == nil {
		return command.Error("ERR DISCARD without MULTI")
	}
	t.reset()
	t.replies.OK()
	return nil
}

func (t *transactor) watch(args [][]byte) error {
	if t.open != nil {
		return command.Error("ERR WATCH inside MULTI is not allowed")
	}
	return t.watcher.add(args[1:])
}

func (t *transactor) unwatch([][]byte) error {
	t.watcher.clear()
	t.replies.OK()
	return nil
}

// queues reports whether a command is to be queued, and not run now.
func (t *transactor) queues(spec *command.Spec) bool {
	return t.open != nil && !spec.Is(command.Unqueued)
}

// enqueue adds a command to the open transaction. The caller must pass an error to reject.
func (t *transactor) enqueue(spec *command.Spec, args [][]byte) error {
	if spec.Is(command.NoTransaction) {
		return command.Error("ERR Command not allowed inside a transaction")
	}
	if tx := t.open; !tx.aborted {
		if err := t.reserve(tx, wire.ListBytes(args)); err != nil {
			return err
		}
		tx.queued.Add(args)
		tx.count++
		tx.takes = tx.takes || spec.Is(command.Takes|command.Blocking)
		tx.hasLocal = tx.hasLocal || isLocal(spec)
	}
	t.pipeline.replyStatus("QUEUED")
	return nil
}

// reserve checks that tx may take one more command, and acquires the memory for it.
func (t *transactor) reserve(tx *transaction, commandBytes int) error {
	totalBytes := len(tx.queued.Encoded) + commandBytes
	if totalBytes > t.maxBytes {
		return t.tooLargeError()
	}
	if tx.count == command.MaxTransactionCommands {
		return command.Errorf("ERR a transaction may hold at most %d commands", command.MaxTransactionCommands)
	}
	extraBytes := totalBytes - unbudgetedCommandBytes - tx.budgetedBytes
	if extraBytes <= 0 {
		return nil
	}
	if !t.budget.TryAcquire(extraBytes) {
		return command.Errorf("ERR this node's open transactions would pass the limit of %d MiB; try again",
			transactionBudgetBytes>>20)
	}
	tx.budgetedBytes += extraBytes
	return nil
}

func (t *transactor) tooLargeError() error {
	return command.Errorf("ERR the transaction is larger than --max-request-bytes, %d bytes; "+
		"split it, or pipeline without MULTI", t.maxBytes)
}

// reject returns the reply to a command that was neither run nor queued. As in Redis, that aborts
// the open transaction, if there is one, and a rejected EXEC also ends it.
func (t *transactor) reject(args [][]byte, cause error) error {
	if command.Is(args[0], "exec") {
		t.pipeline.submit()
		t.reset()
		return fsm.Aborted(command.Error(strings.TrimPrefix(cause.Error(), "ERR ")))
	}
	if t.open != nil {
		t.budget.Release(t.open.budgetedBytes)
		*t.open = transaction{aborted: true}
	}
	return cause
}

// reset ends the transaction and the watch. If there is a watch, the pending commands must have
// been submitted.
func (t *transactor) reset() {
	if t.open != nil {
		t.budget.Release(t.open.budgetedBytes)
		t.open = nil
		t.session.update(func(s *settings) { s.inMulti = false })
	}
	t.watcher.clear()
}

func (t *transactor) exec([][]byte) error {
	tx := t.open
	if tx == nil {
		return command.Error("ERR EXEC without MULTI")
	}
	defer t.reset()
	// The watch is detached first, so that an UNWATCH among the queued commands has no effect.
	watchToken := t.watcher.detach()
	steps, settingsAfter, err := t.prepare(tx)
	if err != nil {
		t.pipeline.submit()
		t.watcher.release(watchToken)
		return err
	}

	exec := fsm.Exec(watchToken, steps, tx.count)
	if settingsAfter != t.session.settings {
		// A command such as SELECT takes effect only if the transaction commits, and the client's
		// next command depends on it.
		if t.pipeline.submitExec(exec, tx.takes) == execCommitted {
			t.session.replace(settingsAfter)
		}
		return nil
	}
	t.pipeline.addExec(exec, tx.takes)
	if tx.budgetedBytes > 0 {
		// The memory must be out of use before reset returns it to the budget.
		t.pipeline.submit()
	}
	return nil
}

// prepare returns the steps that the state machine is to run for a transaction, and the settings
// that the session is to have if it commits. The session itself is left as it was.
func (t *transactor) prepare(tx *transaction) (steps fsm.Commands, after settings, err error) {
	before := t.session.settings
	if tx.aborted {
		return steps, before, command.Error("EXECABORT Transaction discarded because of previous errors.")
	}
	if !tx.hasLocal {
		return tx.queued, before, nil
	}
	steps, err = t.replaceLocalCommands(tx.queued)
	after = t.session.settings
	t.session.replace(before)
	if err != nil {
		return steps, before, fsm.Aborted(err)
	}
	return steps, after, nil
}

// replaceLocalCommands returns the queued commands, with internal ones in place of those that the
// state machine does not know.
func (t *transactor) replaceLocalCommands(queued fsm.Commands) (steps fsm.Commands, err error) {
	// All the PUBLISH commands of a transaction share one budget for matching patterns.
	matching := t.publisher.newMatchingBudget()
	reader := wire.NewReader(queued.Encoded)
	for reader.More() && err == nil {
		args := reader.List(nil)
		// The table does not have the internal command with which restrictKeys wraps another.
		spec, _ := t.commands.Resolve(args)
		switch {
		case spec == nil || !isLocal(spec):
			steps.Add(args)
		case spec.Name == "publish", spec.Name == "spublish":
			var publication [][]byte
			publication, err = t.publisher.prepare(matching, args)
			steps.Add(publication)
			clear(publication) // it must not keep the queued commands alive
		default:
			t.addLocalStep(&steps, spec, args)
		}
		if len(steps.Encoded) > t.maxBytes+stepSlackBytes*command.MaxTransactionCommands {
			err = t.tooLargeError()
		}
	}
	return steps, err
}

// addLocalStep runs a local command now, and adds a step that only repeats its reply. That is safe
// before the transaction commits, because a local command that has any effect beyond the session's
// settings is marked command.NoTransaction.
func (t *transactor) addLocalStep(steps *fsm.Commands, spec *command.Spec, args [][]byte) {
	t.pipeline.submit() // a command such as WAIT asks about the earlier writes
	dbBefore := t.session.settings.db
	reply := t.replies.capture(func() {
		if err := t.runLocal(spec, args); err != nil {
			t.replies.Error(err.Error())
		}
	})
	steps.Add(fsm.LiteralReply(reply))
	if db := t.session.settings.db; db != dbBefore {
		steps.Add(fsm.Select(db))
	}
}
