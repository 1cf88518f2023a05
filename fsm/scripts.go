package fsm

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/meter"
	"quorill/fsm/script"
)

// This file is the executor's side of scripts: it runs their commands, and keeps them within bounds.
// Package script has the commands themselves, such as EVAL.

// These limits are for one script, or for all those of a transaction. Package lua has more.
const (
	// A script starts with one meter.Budget, like any command, and each argument of a command that it
	// runs gives it earnedWork more. So a loop that only computes ends soon, and one that goes through
	// a whole queue can finish. It never has more than one budget in hand, nor maxScriptWork in all.
	earnedWork    = 250
	maxScriptWork = 8 * meter.Budget

	maxScriptCommands = 1_000_000
	// maxScriptHeldBytes is for the records, messages and replies that stay in memory until the commit.
	maxScriptHeldBytes = 128 << 20
	// maxScriptReadBytes is for the reply of one command, which the script gets whole.
	maxScriptReadBytes = command.TransactionReadBytes
)

const errScriptWork command.LimitError = "ERR this script needs more than the limit of work for one script, " +
	"and has changed nothing; look for an endless loop, or do less in each call"

// scriptUsage is what the scripts of one compound command have done so far.
type scriptUsage struct {
	commands int
	// heldBytesBefore is what the Tx held at the start. effectBytes is what they hold outside it.
	heldBytesBefore, effectBytes int
	growth
}

func (u *scriptUsage) noteEffects(effects *command.Effects) {
	const overheadBytes = 64
	for _, key := range effects.Signalled {
		u.effectBytes += overheadBytes + len(key.Name)
	}
	for _, m := range effects.Published {
		u.effectBytes += overheadBytes + len(m.Channel) + len(m.Payload)
	}
}

// mayUndoScripts reports whether a script could be held or refused half way for a reason that many
// others in the log entry would share.
func (x *executor) mayUndoScripts() bool { return x.waiters.HasReservations() || x.diskShort }

// runScriptAlone runs a script that is in no transaction.
func (x *executor) runScriptAlone(spec *command.Spec, c *command.Call) error {
	x.beginCompound(c, x.mayUndoScripts())
	err := x.runScript(spec, c)
	if cause := x.causeToUndo(undoCause(c, err)); cause != nil {
		return x.undo(c, cause)
	}
	return err
}

// runScript calls the handler of a command such as EVAL.
func (x *executor) runScript(spec *command.Spec, c *command.Call) error {
	x.allowance.beginScript()
	replyBytesBefore := c.Out.Len()
	if err := spec.Run(c); err != nil {
		return err
	}
	x.compound.scripts.effectBytes += c.Out.Len() - replyBytesBefore
	if !c.InTransaction {
		return nil // the meter has bounded this one reply
	}
	return x.checkScriptLimits()
}

func (x *executor) checkScriptLimits() error {
	u := &x.compound.scripts
	if u.commands > maxScriptCommands {
		return command.Limitf("ERR this script runs more than the limit of %d commands, and has changed nothing",
			maxScriptCommands)
	}
	if x.tx.HeldBytes()-u.heldBytesBefore+u.effectBytes > maxScriptHeldBytes {
		return command.Limitf("ERR the data that this script reads and writes needs more than the limit of %d MiB "+
			"of memory, and it has changed nothing; do less in each call", maxScriptHeldBytes>>20)
	}
	return nil
}

// RunForScript is a method of command.Host.
func (x *executor) RunForScript(whole *command.Call, part command.ScriptPart) (cause error) {
	c := &x.scriptPart
	*c = x.newPart(whole, part.DB, part.Args, part.Reply)
	c.MayUse = whole.MayUse
	c.Reply.AllowanceBytes = maxScriptReadBytes
	usage := &x.compound.scripts
	usage.commands++
	if x.diskShort && !part.MayOnlyAdd {
		x.noteGrowth(&usage.growth, part.Spec, part.DB, part.Args)
	}
	x.allowance.earn(earnedWork*int64(len(part.Args)), maxScriptWork)

	err := x.runScriptPart(part.Spec, c)
	if cause := endPart(whole, c, err); cause != nil {
		return cause
	}
	if err != nil {
		c.Out.Error(err.Error())
	}
	usage.noteEffects(&c.Effects)
	x.noteProgress()
	return x.checkScriptLimits()
}

func (x *executor) runScriptPart(spec *command.Spec, c *command.Call) (err error) {
	if !x.admit(spec, c) {
		return nil
	}
	fitted := true
	if isRangeRead(spec) {
		x.scriptReader.roomBytes = maxScriptReadBytes
		fitted, err = x.scriptReader.run(spec, c)
	} else {
		err = spec.Run(c)
	}
	if fitted && !c.Reply.HasDeferred() {
		return err
	}
	x.scriptReader = rangeReader{}
	return command.Limitf("ERR a command of this script would reply with more than the limit of %d MiB, "+
		"and the script has changed nothing; read less at a time", maxScriptReadBytes>>20)
}

// noteProgress tells the machine's owner, now and then, that a long script is still advancing.
func (x *executor) noteProgress() {
	if work := x.allowance.totalWork(); work-x.workAtProgress >= busyWork {
		x.workAtProgress = work
		x.onLongWork()
	}
}

// keepScripts stores the scripts that a refused command has brought. A client library sends a script's
// text once, and then only its hash, whatever the reply was.
func (x *executor) keepScripts(c *command.Call) {
	if string(c.Args[0]) != execName {
		x.keepScript(c.Args)
		return
	}
	// Each is hashed and written outside any budget, so their number is limited.
	const maxKept = 100
	t := newTransaction(x, c)
	commands := t.commands()
	var kept [][]byte
	for commands.next() && len(kept) < maxKept {
		text, isEval := script.TextOf(unwrapped(commands.args))
		if isEval && !slices.ContainsFunc(kept, func(other []byte) bool { return slices.Equal(other, text) }) {
			x.keepScript(commands.args)
			kept = append(kept, text)
		}
	}
}

func (x *executor) keepScript(args [][]byte) {
	if text, isEval := script.TextOf(unwrapped(args)); isEval && x.rules.runsScripts() {
		script.Keep(x.tx, text)
	}
}
