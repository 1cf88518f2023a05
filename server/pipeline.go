package server

import (
	"context"
	"errors"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/wire"
)

const errTooMuchBlocked command.Error = "ERR blocked commands of this size would pass the limit of 16 MiB for one node; wait on fewer or shorter keys"

// A run is consecutive commands of a pipeline that go to the cluster together. A
// connection has one in flight at a time, so what is applied is always a prefix.
type run struct {
	fsm.Commands
	count int
	// specs has the client's command for each.
	specs  []*command.Spec
	writes bool
	// taker is set if the last is a write that may block.
	taker *forward.Taker
}

// takes lets small reads ride in the log among writes, which spares a mixed
// pipeline a round trip at every turn.
func (r *run) takes(spec *command.Spec, args [][]byte) bool {
	isSmall := spec.Is(command.Fast) && len(args) <= maxRidingArguments
	return len(r.Encoded) < maxRunBytes && (r.writes == spec.Is(command.Write) || r.writes && isSmall)
}

func (r *run) add(spec *command.Spec, args [][]byte, s session) {
	if r.count == 0 {
		r.DB, r.Protocol, r.writes = s.db, s.protocol, spec.Is(command.Write)
	}
	r.Add(args)
	r.count, r.specs = r.count+1, append(r.specs, spec)
}

func (r *run) drop(n int) {
	if r.count, r.specs = r.count-n, r.specs[n:]; r.count > 0 {
		_, r.Commands = r.Split(n)
	}
}

// needUpgrade keeps newer commands from a leader that would quote them as unknown.
func (c *conn) needUpgrade(to uint64) error {
	if c.server.node.Replica.Upgraded(to) {
		return nil
	}
	c.submit()
	err := c.server.node.Replica.CheckUpgrade(to)
	if errors.Is(err, forward.ErrClusterDown) {
		c.failedAt = time.Now()
	}
	return err
}

// addWrite adds one of the state machine's internal commands to the run.
func (c *conn) addWrite(args [][]byte) {
	write := &command.Spec{Flags: command.Write}
	if !c.run.takes(write, args) {
		c.submit()
	}
	c.run.add(write, args, c.session)
	c.run.specs[c.run.count-1] = c.lastCommand.Load()
}

// say answers with a status. Behind writes it goes through the log with them, so that
// a pipeline of transactions needs one commit and not one for each.
func (c *conn) say(status string) {
	if c.run.count > 0 && c.run.writes && c.server.node.Replica.Upgraded(command.AllQueues) {
		c.addWrite(fsm.Say([]byte("+" + status + "\r\n")))
	} else if c.submit(); !c.closing {
		c.out.Status(status)
	}
}

// submitBlocking ends a run with a command that may wait for ever. What follows
// would only be dropped and sent again, and what it holds meanwhile must be bounded.
func (c *conn) submitBlocking(spec *command.Spec, args [][]byte) error {
	size := wire.ListBytes(args)
	if len(c.run.Encoded)+size > freeRunBytes {
		c.submit()
	}
	if size > freeRunBytes {
		if !c.server.blockedBudget.TryTake(size) {
			return errTooMuchBlocked
		}
		defer c.server.blockedBudget.Give(size)
	}
	c.run.add(spec, args, c.session)
	if spec.Is(command.Write) {
		c.run.taker = forward.NewTaker(spec.KeysOf(args), c.connected)
	}
	c.dropArgs()
	c.submit()
	return nil
}

// submit runs the commands gathered so far, and writes their replies.
func (c *conn) submit() {
	r := c.run
	if r.count == 0 {
		return
	}
	c.output.Buffering = c.output.Buffering || r.count > 1
	for r.count > 0 && !c.closing {
		switch {
		case !c.failedAt.IsZero():
			c.fail(&r, r.count, forward.ErrClusterDown)
		case r.writes:
			c.submitWrites(&r)
		default:
			c.submitReads(&r)
		}
	}
	if c.run = (run{Commands: fsm.Commands{Encoded: c.run.Encoded[:0]}, specs: c.run.specs[:0]}); cap(c.run.Encoded) > freeRunBytes {
		c.run = run{}
	}
}

// fail answers the first n commands with err, and has the connection closed so
// that the client tries another node.
func (c *conn) fail(r *run, n int, err error) {
	if _, isReply := errors.AsType[command.Error](err); !isReply {
		c.closing = true // the node has failed, perhaps in the middle of a reply
		return
	}
	c.server.failed.Add(int64(n))
	for range n {
		c.out.Error(err.Error())
	}
	if r.drop(n); c.failedAt.IsZero() {
		c.failedAt = time.Now()
	}
}

func (c *conn) submitWrites(r *run) {
	began := time.Now()
	written, err := c.server.node.Origin.Submit(r.Commands, r.taker)
	if err != nil {
		c.fail(r, r.count, err)
		return
	}
	c.observe(r, written.Ran, began)
	r.drop(written.Ran)
	// The earlier replies go out before any wait. A client that is slow to take them
	// delays the timeout, as it would not see the reply anyway.
	c.deliver(written)
	waiter := written.Waiter
	if waiter == nil {
		return
	}
	c.await(r, waiter.TimeoutMillis, func(ctx context.Context) (bool, error) {
		c.idly(func() { written, err = waiter.Wait(ctx) })
		return written.Reply != nil, err
	})
	if written.Reply != nil {
		c.deliver(written)
	}
}

func (c *conn) deliver(written forward.Written) {
	defer written.Reply.Close()
	c.lastWrite, c.ranTransaction = written.Index, isArray(written.Reply)
	if err := written.Reply.Send(c.out); err != nil {
		c.server.node.Fail(err)
		c.closing = true
	}
}

func (c *conn) submitReads(r *run) {
	node, began := c.server.node, time.Now()
	read, err := node.Origin.Read(r.Commands, c.out)
	switch {
	case err != nil:
		c.fail(r, r.count, err)
	case !read.Blocked:
		c.observe(r, r.count, began)
		r.drop(r.count)
	default:
		r.drop(read.Ran)
		c.await(r, read.TimeoutMillis, func(ctx context.Context) (bool, error) {
			awaitChange := func() { node.Origin.AwaitChange(ctx, read.Again) }
			for c.idly(awaitChange); ctx.Err() == nil; c.idly(awaitChange) {
				if again, err := node.Origin.Read(read.Again, c.out); err != nil || !again.Blocked {
					return err == nil, err
				}
			}
			return false, nil
		})
	}
}

// await blocks on the run's first command, and answers it if wait does not.
func (c *conn) await(r *run, timeoutMillis int64, wait func(context.Context) (answered bool, err error)) {
	switch err := c.blockOn(timeoutMillis, wait); {
	case err == nil, c.closing:
	case errors.Is(err, forward.ErrTimedOut):
		c.out.NullArray()
	case errors.Is(err, errUnblocked), errors.Is(err, errOverflow):
		c.out.Error(err.Error())
	default:
		c.fail(r, 1, err)
		return
	}
	r.drop(1)
}
