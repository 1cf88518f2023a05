package fsm

import (
	"errors"
	"io"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// Aborted returns the reply to an EXEC that changed nothing because of cause.
func Aborted(cause error) error {
	return command.Errorf("EXECABORT Transaction discarded because of: %s", cause)
}

// transactions is an application's record of the EXECs in its log entry.
//
// A transaction that meets a limit half way must leave no trace, or LRANGE and then
// DEL could lose a list. That is rare, so nothing is kept to undo it: the log entry
// is spoilt, and is applied again with that transaction refused.
type transactions struct {
	begun    int
	refusals map[int]refusal
	spoilt   bool
	// executed counts the log entry's commands so far.
	executed int64
	// readRoomBytes is what the present transaction's range reads may still reply.
	readRoomBytes int
}

type refusal struct {
	cause error
	// work is what was wasted on the application that met it.
	work int64
}

// waste is that of stopping now, in exec. A full stream may refuse many transactions in a
// row, so a cheap refusal must leave the log entry room for others.
func (a *application) waste(exec *command.Call) int64 {
	const commandWork, reloadWork = 8, 4
	if exec.Behaviour < command.QueueService {
		return command.MaxLogEntryWork
	}
	return a.spent() + exec.Work + commandWork*a.executed + reloadWork*int64(len(a.waiters.byID))
}

// abandon undoes what a spoilt application did outside its Tx. The alarms can
// stay: the next one does the same to them, up to where this one stopped.
func (a *application) abandon() {
	for _, receipt := range a.Receipts {
		for _, outcome := range receipt.Outcomes {
			outcome.Reply.Close()
		}
	}
	a.waiters = loadWaiters(a.tx.Base().Read())
}

func (a *application) transact(c *command.Call) error {
	token, replies, steps := c.Args[1], int(wire.NewReader(c.Args[2]).Uint()), c.Args[3]
	if c.Yields(min(int64(replies), command.WorkBudget)) {
		return nil
	}
	a.begun++
	c.Work += int64(replies)
	unbroken := len(token) == 0 || a.endWatch(c, token)
	switch refusal := a.refusals[a.begun]; {
	case refusal.cause != nil:
		c.Work += refusal.work
		return Aborted(refusal.cause)
	case a.entry.DiskShort && a.grows(steps):
		return Aborted(errDiskShort)
	case !unbroken:
		c.Out.NullArray()
		return nil
	}
	c.Out.Array(replies)
	if err := a.runSteps(c, steps); err != nil {
		if a.refusals == nil {
			a.refusals = map[int]refusal{}
		}
		a.refusals[a.begun], a.spoilt = refusal{err, a.waste(c)}, true
	}
	return nil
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
		err := a.execute(c)
		exec.Work += c.Work
		if _, limit := errors.AsType[command.LimitError](err); limit {
			return err
		} else if c.Yielded || c.Freed() > command.DiscardWork*command.WorkBudget+command.LogEntryWork {
			return command.Limitf("ERR its commands would together handle more than the limit of %d items; split it", command.WorkBudget)
		} else if err != nil {
			c.Out.Error(err.Error())
		}
		room -= c.Work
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
	} else if !m.reply.Unheard {
		m.reply.Out().Raw(b)
	}
	return len(b), nil
}
