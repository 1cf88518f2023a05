package fsm

import (
	"bytes"
	"errors"
	"io"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

// Aborted returns the reply to an EXEC that changed nothing because of cause.
func Aborted(cause error) error {
	return command.Errorf("EXECABORT Transaction discarded because of: %s", cause)
}

// waste is that of dropping the attempt now, in exec. A full stream may refuse many
// transactions in a row, so a cheap refusal must leave the log entry room for others.
func (a *application) waste(exec *command.Call) int64 {
	if a.meter == nil {
		return a.estimatedWaste(exec)
	}
	return a.meter.Spent() + meter.Lookup*int64(len(a.waiters.byID)) // the waiters are loaded again
}

// An exec is the arguments of the command that Exec returns.
type exec struct {
	token, steps []byte
	replies      int
}

func parseExec(c *command.Call) exec {
	return exec{token: c.Args[1], replies: int(wire.NewReader(c.Args[2]).Uint()), steps: c.Args[3]}
}

func (a *application) refuseTransaction(c *command.Call, r refusal) error {
	e := parseExec(c)
	a.executed++
	c.Work += int64(e.replies) + r.work
	if len(e.token) > 0 {
		a.endWatch(c, e.token)
	}
	return Aborted(r.cause)
}

func (a *application) transact(c *command.Call) error {
	e := parseExec(c)
	if c.Yields(min(int64(e.replies), command.WorkBudget)) {
		return nil
	}
	if a.anyStepIsHeld(c, e.steps) {
		c.Held = true
		return nil
	}
	if a.meter != nil && !a.sweepForSteps(c, e.steps) {
		c.Yielded = true
		return nil
	}
	c.Work += int64(e.replies)
	unbroken := len(e.token) == 0 || a.endWatch(c, e.token)
	switch {
	case a.entry.DiskShort && a.grows(e.steps):
		return Aborted(errDiskShort)
	case !unbroken && !failpoint.On(failpoint.BlindWatch):
		c.Out.NullArray()
		return nil
	}
	if a.meter != nil && e.replies > manyKeys {
		prefetch(c, a.firstKeys(e.steps))
	}
	c.Out.Array(e.replies)
	if err := a.runSteps(c, e.steps); err != nil {
		panic(abort{err, a.waste(c)})
	}
	return nil
}

// sweepForSteps deletes expired keys if a step would list them, and reports whether it has
// deleted enough. If not, the transaction is sent again: they could take its whole budget.
func (a *application) sweepForSteps(exec *command.Call, steps []byte) bool {
	own := exec.DB
	defer func() { exec.DB = own }()
	c := *exec
	c.Args = nil
	for r := wire.NewReader(steps); r.More(); {
		c.Args = r.List(c.Args)
		store.Check(r.Err())
		if string(c.Args[0]) == selectName {
			c.DB = int(wire.NewReader(c.Args[1]).Uint())
			exec.DB = c.DB
		} else if spec, err := a.table.Resolve(c.Args); err == nil && needsSweep(spec, &c) {
			a.types.Sweep(exec, keyspace.DefaultSweepWork)
			if needsSweep(spec, &c) {
				return false
			}
		}
	}
	return true
}

// endWatch reports whether the watch was unbroken, by expiry too.
func (a *application) endWatch(c *command.Call, token []byte) bool {
	own := c.DB
	for _, key := range keyspace.Watched(c.Tx, token) {
		c.DB = key.DB
		a.types.Expire(c, [][]byte{[]byte(key.Name)})
	}
	c.DB = own
	return keyspace.Unwatch(c.Tx, token)
}

func (a *application) grows(steps []byte) bool {
	var args [][]byte
	for r := wire.NewReader(steps); r.More(); {
		args = r.List(args)
		store.Check(r.Err())
		if spec, err := a.table.Resolve(args); err == nil && spec.Is(command.Grows) && spec.Since <= a.next.Behaviour {
			return true
		}
	}
	return false
}

// firstKeys returns the first key of each step, unless the step before has the same.
func (a *application) firstKeys(steps []byte) (names [][]byte) {
	var args [][]byte
	for r := wire.NewReader(steps); r.More(); {
		args = r.List(args)
		store.Check(r.Err())
		spec, err := a.table.Resolve(args)
		if err != nil {
			continue
		}
		if keys := spec.KeysOf(args); len(keys) > 0 && (len(names) == 0 || !bytes.Equal(keys[0], names[len(names)-1])) {
			names = append(names, keys[0])
		}
	}
	return names
}

// runSteps returns an error if a step met a limit. Waiters are served only afterwards.
func (a *application) runSteps(exec *command.Call, steps []byte) error {
	var args [][]byte
	c, db, room := new(command.Call), exec.DB, int64(command.WorkBudget)
	a.readRoomBytes = command.TransactionReadBytes
	defer func() { exec.Work += command.WorkOfBytes(command.TransactionReadBytes - a.readRoomBytes) }()
	for r := wire.NewReader(steps); r.More(); {
		args = r.List(args)
		if store.Check(r.Err()); string(args[0]) == selectName {
			db = int(wire.NewReader(args[1]).Uint())
			continue
		}
		*c = a.newCall(db, args, exec.Reply, false)
		c.InTransaction, c.WorkRoom, c.FreedBefore = true, max(0, room), exec.FreedBefore
		a.present.args, a.present.inTransaction = args, true
		err := a.execute(c)
		exec.Work += c.Work
		switch _, limit := errors.AsType[command.LimitError](err); {
		case limit:
			return err
		case c.Held:
			return errHeld
		case a.meter == nil && exceedsEstimate(c):
			return command.Limitf("ERR its commands would together handle more than the limit of %d items; split it", command.WorkBudget)
		case err != nil:
			c.Out.Error(err.Error())
		}
		if a.meter == nil {
			room -= c.Work
		}
		exec.Signalled, exec.Emptied = append(exec.Signalled, c.Signalled...), append(exec.Emptied, c.Emptied...)
		exec.Published = append(exec.Published, c.Published...)
	}
	return nil
}

// readWithin runs a range read of a transaction. Every replica measures its reply,
// heard or not, so that all agree on whether it is too large.
func (a *application) readWithin(spec *command.Spec, c *command.Call) error {
	reply := c.Reply
	c.Reply, c.Out = nil, resp.NewStream(c.Out.Protocol, measured{reply, &a.readRoomBytes})
	c.Out.Meter = a.meter
	err := spec.Run(c)
	if c.Out.Flush() != nil {
		err = command.Limitf("ERR its reads would reply with more than the limit of %d bytes; read outside MULTI, or less at a time", command.TransactionReadBytes)
	}
	c.Reply, c.Out = reply, reply.Out()
	return err
}

type measured struct {
	reply     *command.Reply
	roomBytes *int
}

func (m measured) Write(b []byte) (int, error) {
	if *m.roomBytes -= len(b); *m.roomBytes < 0 {
		return 0, io.ErrShortBuffer
	} else if !m.reply.Discard {
		out := m.reply.Out()
		out.Meter.Without(func() { out.Raw(b) })
	}
	return len(b), nil
}
