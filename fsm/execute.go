package fsm

import (
	"errors"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/rights"
	"quorill/fsm/store"
	"quorill/fsm/waiters"
	"quorill/fsm/wire"
)

// An executor runs single commands in a log entry, whether they come from a request, a waiter,
// a transaction or a script. It knows nothing of origins or outcomes. It is also the command.Host.
type executor struct {
	table *command.Table
	types keyspace.Types

	// These are fixed for the log entry.
	tx        *store.Tx
	rules     rules
	nowMicros int64
	diskShort bool
	outages   outages

	steps     *steps
	allowance *allowance
	waiters   *waiters.Index
	// holdLimit is that of the request's command that is running. Waiters are never held.
	holdLimit waiters.HoldLimit

	compound compound
	// scriptPart and scriptReader are for the command that a script is running. Their memory is reused.
	scriptPart   command.Call
	scriptReader rangeReader
	// onLongWork is Machine.OnLongWork, and workAtProgress the log entry's work at its last call.
	onLongWork     func()
	workAtProgress int64

	// published and clientWork add up over the log entry, for Applied.
	published  []command.Message
	clientWork int64
	// provedLong is set if the latest step yielded because an earlier attempt found it long.
	provedLong bool
}

// newCall prepares a command that writes to reply, and may do up to workRoom.
func (x *executor) newCall(db int, args [][]byte, reply *command.Reply, workRoom int64) command.Call {
	if reply.Discard {
		reply.Out().Reset()
	}
	return command.Call{
		Args: args, DB: db, Tx: x.tx, NowMicros: x.nowMicros, Out: reply.Out(), Reply: reply, Host: x,
		WorkRoom: workRoom, Behaviour: uint64(x.rules), FreedBefore: command.FreeingWork(x.tx),
	}
}

// runStep runs the command of the current step within its budget, unless an earlier attempt has
// refused it. It reports whether the reply is an error.
func (x *executor) runStep(c *command.Call) (failed bool) {
	spentBefore := x.allowance.meter.Spent()
	r, isRefused := x.steps.beginCommand()
	x.provedLong = isRefused && errors.Is(r.cause, errYields)
	var err error
	if isRefused {
		err = x.refuse(c, r)
	} else {
		err = x.execute(c)
	}
	x.tx.ReleaseSavepoint()
	x.noteProgress()
	work := x.allowance.endCommand(c, spentBefore)
	if !isTimerCommand(c.Args[0]) {
		x.clientWork += work
	}
	if err != nil {
		c.Out.Error(err.Error())
	}
	x.published = append(x.published, c.Published...)
	return err != nil
}

// refuse answers a command that could not finish, and has been undone.
func (x *executor) refuse(c *command.Call, r refusal) error {
	x.allowance.addWasted(r.wastedWork)
	switch {
	case errors.Is(r.cause, errHeld):
		c.Held = true
		return nil
	case errors.Is(r.cause, errYields):
		c.Yielded = true
		return nil
	}
	x.keepScripts(c)
	if string(c.Args[0]) == execName {
		t := newTransaction(x, c)
		return t.refuse(r)
	}
	return r.cause
}

// execute runs a command, unless it must yield or is held. An error is to be its reply.
func (x *executor) execute(c *command.Call) error {
	spec, err := x.prepare(c)
	if spec == nil {
		return err
	}
	return x.dispatch(spec, c)
}

// prepare does all that comes before a command's handler. It returns no spec if the command is not
// to run: there is then an error for the reply, or else c.Yielded or c.Held is set.
func (x *executor) prepare(c *command.Call) (*command.Spec, error) {
	x.allowance.estimates.commands++
	spec, err := resolve(x.table, c.Args)
	if err != nil {
		return nil, err
	}
	if spec.Since > c.Behaviour {
		return nil, command.ErrNotUpgraded
	}
	if x.diskShort && !c.InTransaction && !x.fitsShortDisk(spec, c) {
		return nil, errDiskShort
	}
	switch spec.Name {
	case withinName:
		unwrapWithin(c)
		return x.prepare(c)
	case asName:
		c.Rights = c.Args[1]
		c.Args = unwrapped(c.Args)
		return x.prepare(c)
	}
	if !x.admit(spec, c) {
		return nil, nil
	}
	return spec, nil
}

// admit makes a command's keys ready for its handler. If it reports false, c.Yielded or c.Held is set.
func (x *executor) admit(spec *command.Spec, c *command.Call) bool {
	if !x.allowance.admit(spec, c) {
		return false
	}
	if spec.Name == execName || spec.Is(command.RunsScript) {
		return true // the rest is done for each of its commands
	}
	if x.isHeld(spec, c) {
		c.Held = true
		return false
	}
	if x.rules.prefetches() && len(c.Args) > prefetchAboveKeys {
		prefetch(c, spec.KeysOf(c.Args))
	}
	x.deleteExpired(spec, c)
	return true
}

// dispatch calls the handler of a command that has been prepared.
func (x *executor) dispatch(spec *command.Spec, c *command.Call) error {
	switch {
	case spec.Name == execName:
		t := newTransaction(x, c)
		return t.run()
	case spec.Name == tryReadName:
		return x.tryRead(c)
	case spec.Is(command.RunsScript) && c.InTransaction:
		return x.runScript(spec, c)
	case spec.Is(command.RunsScript):
		return x.runScriptAlone(spec, c)
	default:
		return spec.Run(c)
	}
}

func (x *executor) isHeld(spec *command.Spec, c *command.Call) bool {
	return !spec.Is(command.RunsScript) && x.waiters.Holds(spec, c, x.holdLimit)
}

// unwrapWithin turns a call of what Within returned into one of the command inside.
func unwrapWithin(c *command.Call) {
	patterns := rights.Patterns{List: wire.NewReader(c.Args[1]).List(nil)}
	c.Args = c.Args[2:]
	c.MayUse = func(name []byte) bool { return patterns.Match(c.Tx.Meter, name) }
}

// More keys than prefetchAboveKeys are quicker to look up all at once, in order.
const prefetchAboveKeys = 256

func prefetch(c *command.Call, names [][]byte) {
	if len(names) > prefetchAboveKeys {
		keyspace.Of(c).Prefetch(names)
	}
}

// deleteExpired deletes the expired keys that a command would meet, so that handlers need not
// think of expiry.
func (x *executor) deleteExpired(spec *command.Spec, c *command.Call) {
	if !keyspace.Of(c).Due(c.NowMillis()) {
		return
	}
	x.types.Expire(c, spec.KeysOf(c.Args))
	if spec.Is(command.AnyKey) {
		x.types.Sweep(c, keyspace.DefaultSweepWork)
	}
	if !x.rules.sweepsUntilClean() {
		return
	}
	// In the log, only a compound command can have a read that lists keys, and its budget ends this loop.
	for wouldListExpired(spec, c) {
		mayGoOn := c.Spend(1)
		if !mayGoOn {
			return
		}
		x.types.Sweep(c, keyspace.DefaultSweepWork)
	}
}

// wouldListExpired reports whether a read such as KEYS needs another sweep before it runs.
func wouldListExpired(spec *command.Spec, c *command.Call) bool {
	return spec.MeetsExpired != nil && keyspace.Of(c).Due(c.NowMillis()) && spec.MeetsExpired(c)
}
