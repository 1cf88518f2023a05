package server

import (
	"bytes"
	"crypto/rand"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
	"quorill/fsm/wire"
)

// A transaction is what a client has queued since MULTI.
type transaction struct {
	queued fsm.Commands
	count  int
	// hasLocal is set if the state machine does not know one of the commands.
	hasLocal bool
	// doomed is set once a command has been refused. Nothing is kept from then on.
	doomed     bool
	takenBytes int
}

// A watchlist is a client's WATCH. The keys themselves are in the replicated state.
type watchlist struct {
	token           fsm.Token
	keys, sizeBytes int
}

func (c *conn) multi([][]byte) error {
	if c.transaction != nil {
		return command.Error("ERR MULTI calls can not be nested")
	}
	c.transaction = new(transaction)
	c.change(func(s *session) { s.inMulti = true })
	c.say("OK")
	return nil
}

func (c *conn) queue(spec *command.Spec, args [][]byte) error {
	t := c.transaction
	size := len(t.queued.Encoded) + wire.ListBytes(args)
	extra := max(0, size-freeRunBytes-t.takenBytes)
	switch {
	case spec.Is(command.NoTransaction):
		return command.Error("ERR Command not allowed inside a transaction")
	case t.doomed:
	case size > c.server.config.MaxRequestBytes:
		return c.errTransactionSize()
	case t.count == command.MaxSteps:
		return command.Errorf("ERR a transaction may hold at most %d commands", command.MaxSteps)
	case extra > 0 && !c.server.transactionBudget.TryTake(extra):
		return command.Errorf("ERR this node's open transactions would pass the limit of %d MiB; try again", transactionBudgetBytes>>20)
	default:
		t.queued.Add(args)
		t.count, t.takenBytes, t.hasLocal = t.count+1, t.takenBytes+extra, t.hasLocal || spec.Run == nil
	}
	c.say("QUEUED")
	return nil
}

func (c *conn) errTransactionSize() error {
	return command.Errorf("ERR the transaction is larger than --max-request-bytes, %d bytes; split it, or pipeline without MULTI", c.server.config.MaxRequestBytes)
}

// refuse returns the reply to a command that was neither run nor queued.
func (c *conn) refuse(args [][]byte, cause error) error {
	if command.Is(args[0], "exec") {
		c.submit()
		c.discardAll()
		return fsm.Aborted(command.Error(bytes.TrimPrefix([]byte(cause.Error()), []byte("ERR "))))
	}
	if t := c.transaction; t != nil {
		c.server.transactionBudget.Give(t.takenBytes)
		*t = transaction{doomed: true}
	}
	return cause
}

// discardAll ends the transaction and the watch. The writes so far must have been submitted.
func (c *conn) discardAll() {
	if t := c.transaction; t != nil {
		c.server.transactionBudget.Give(t.takenBytes)
		c.transaction = nil
		c.change(func(s *session) { s.inMulti = false })
	}
	c.dropWatch()
}

func (c *conn) discard([][]byte) error {
	if c.transaction == nil {
		return command.Error("ERR DISCARD without MULTI")
	}
	c.discardAll()
	c.out.OK()
	return nil
}

func (c *conn) exec([][]byte) (err error) {
	t, w := c.transaction, c.watchlist
	if t == nil {
		return command.Error("ERR EXEC without MULTI")
	}
	steps, after := t.queued, c.session
	if t.doomed {
		err = command.Error("EXECABORT Transaction discarded because of previous errors.")
	} else if err = c.needUpgrade(command.AllQueues); err == nil && t.hasLocal {
		steps, after, err = c.answerLocalSteps(t.queued)
	}
	changesSession := after != c.session
	if err != nil || changesSession {
		c.submit()
	}
	if err == nil {
		var token *fsm.Token
		if c.watchlist = nil; w != nil {
			token = &w.token
		}
		c.addWrite(fsm.Exec(token, steps, t.count))
	}
	if c.ranTransaction = false; changesSession || t.takenBytes > 0 {
		c.submit()
	}
	if changesSession && c.ranTransaction {
		c.change(func(s *session) { *s = after })
	}
	c.discardAll()
	return err
}

// isArray reports whether a reply starts with an array that is not nil.
func isArray(reply *command.Reply) bool {
	start, _ := reply.Encoded()
	return len(start) > 1 && start[0] == '*' && start[1] != '-'
}

// answerLocalSteps works out beforehand the replies that do not come from the state,
// and returns the session that holds if the transaction is not aborted. Commands with
// any other effect are NoTransaction.
func (c *conn) answerLocalSteps(queued fsm.Commands) (steps fsm.Commands, after session, err error) {
	before, out, watchlist := c.session, c.out, c.watchlist
	matching := meter.NewBudget()
	for r := wire.NewReader(queued.Encoded); r.More() && err == nil; {
		args := r.List(nil)
		switch spec, _ := c.server.commands.Resolve(args); {
		case spec == nil || spec.Run != nil: // nil for one that is confined
			steps.Add(args)
		case spec.Name == "publish":
			var publication [][]byte
			publication, err = c.publication(matching, args)
			steps.Add(publication)
		default:
			c.submit() // it may ask about the earlier writes
			db := c.session.db
			c.out, c.watchlist = &resp.Writer{Protocol: out.Protocol}, nil
			if refusal := c.server.commands.handlers[spec](c, args); refusal != nil {
				c.out.Error(refusal.Error())
			}
			if steps.Add(fsm.Say(c.out.Take())); c.session.db != db {
				steps.Add(fsm.Select(c.session.db))
			}
			c.out, c.watchlist = out, watchlist
		}
		// The slack is for the small additions above.
		if len(steps.Encoded) > c.server.config.MaxRequestBytes+32*command.MaxSteps {
			err = c.errTransactionSize()
		}
	}
	after = c.session
	if c.change(func(s *session) { *s = before }); err != nil {
		return steps, before, fsm.Aborted(err)
	}
	return steps, after, nil
}

func (c *conn) watch(args [][]byte) error {
	if c.transaction != nil {
		return command.Error("ERR WATCH inside MULTI is not allowed")
	}
	begins := c.watchlist == nil
	if begins {
		c.watchlist = newWatchlist()
	}
	w, err := c.watchlist, c.needUpgrade(command.AllQueues)
	for _, name := range args[1:] {
		if w.keys, w.sizeBytes = w.keys+1, w.sizeBytes+len(name); err == nil {
			err = command.CheckName("key", name)
		}
	}
	if w.keys > maxWatchedKeys || w.sizeBytes > maxWatchedBytes {
		err = command.Errorf("ERR a connection may watch at most %d keys, with %d bytes of names", maxWatchedKeys, maxWatchedBytes)
	}
	if err != nil {
		// A watch that was never stored counts as broken, so an EXEC that is already on
		// its way will do nothing.
		c.submit()
		c.dropWatch()
		c.watchlist = newWatchlist()
		return err
	}
	c.addWrite(w.token.Watch(begins, args[1:]))
	return nil
}

func newWatchlist() *watchlist {
	w := new(watchlist)
	_, _ = rand.Read(w.token[:]) // it never fails
	return w
}

func (c *conn) unwatch([][]byte) error {
	c.dropWatch()
	c.out.OK()
	return nil
}

func (c *conn) dropWatch() {
	if c.watchlist != nil {
		commands := fsm.Commands{Protocol: resp.RESP2}
		commands.Add(c.watchlist.token.Unwatch())
		c.server.node.Origin.Post(commands)
		c.watchlist = nil
	}
}
