package server

import (
	"context"
	"errors"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/wire"
	"quorill/server/socket"
)

const errTooMuchBlocked command.Error = "ERR blocked commands of this size would pass the limit of 16 MiB " +
	"for one node; wait on fewer or shorter keys"

// A pipeline gathers a client's consecutive commands into runs, sends each run to the cluster, and
// writes the replies in order.
//
// It has one run in flight at a time, and sends nothing more once a command has got no outcome.
// So the commands that are applied are always a prefix of those that the client sent.
type pipeline struct {
	executor      executor
	behaviour     behaviourVersion
	failNode      func(error)
	blockedBudget *socket.Budget
	stats         *stats

	socket   *clientSocket
	requests *requestReader
	replies  *replyWriter
	session  *session
	blocker  *blocker

	// pending has the commands that have been gathered and not yet submitted.
	pending run
	// taker serves all runs that take an item without blocking. It is made at the first.
	taker *forward.Taker
	// readsNotToTry counts the range reads that are still to stay out of the log, after one proved long.
	readsNotToTry int
	// lastWriteIndex is the log index of the client's last write, or zero.
	lastWriteIndex uint64
	// failedAt is when a command got no outcome, or zero.
	failedAt time.Time
}

// hasFailed reports whether a command has got no outcome from the cluster. Every later command is
// then refused, and the connection is soon closed so that the client tries another node.
func (p *pipeline) hasFailed() bool { return !p.failedAt.IsZero() }

func (p *pipeline) markFailed() { p.failedAt = time.Now() }

// requireBehaviour returns the reply to a command that came with a behaviour version which the
// cluster has not reached, or nil. During a rolling upgrade the leader may run an older release,
// which would call the command unknown. The commands of the first release need no check: every
// build knows them, and the state machine itself refuses a write that comes too early.
func (p *pipeline) requireBehaviour(version uint64) error {
	if version <= command.FirstRelease || p.hasFailed() || p.behaviour.Upgraded(version) {
		return nil
	}
	p.submit()
	err := p.behaviour.CheckUpgrade(version)
	if errors.Is(err, forward.ErrClusterDown) {
		p.markFailed()
	}
	return err
}

// accepts reports whether a command of the state machine can join the pending run.
func (p *pipeline) accepts(spec *command.Spec, args [][]byte) bool {
	if spec.Is(command.Write) {
		return p.pending.acceptsWrite()
	}
	return p.pending.acceptsRead(spec, args) || p.shouldTryRead(spec)
}

// shouldTryRead reports whether a range read should be tried in the log, behind the pending writes.
// That is worth its cost to the replicas only if more commands follow, which can then share the commit.
func (p *pipeline) shouldTryRead(spec *command.Spec) bool {
	r := &p.pending
	if !r.isWrite || !r.hasRoom() || r.triedReads == maxTriedReads || !fsm.CanTryRead(spec) {
		return false
	}
	if p.readsNotToTry > 0 {
		p.readsNotToTry--
		return false
	}
	return p.requests.input.Pipelining() && p.behaviour.Upgraded(command.SafeDelivery)
}

// add appends a command to the pending run, which must accept it or be empty.
func (p *pipeline) add(spec *command.Spec, args [][]byte) {
	if p.pending.isWrite && !spec.Is(command.Write) && fsm.CanTryRead(spec) {
		args = fsm.TryRead(args)
		p.pending.triedReads++
	}
	p.pending.add(spec, args, spec.Is(command.Write), &p.session.settings)
	if spec.Is(command.Takes) {
		p.markTaking()
	}
}

// markTaking has the pending run withdrawn if it is kept waiting and the client leaves.
func (p *pipeline) markTaking() {
	if p.taker == nil {
		p.taker = forward.NewTaker(nil, p.socket.isConnected)
	}
	p.pending.taker = p.taker
}

// addInternal appends one of the state machine's internal writes, which stands in for the command
// that the client has just sent.
func (p *pipeline) addInternal(args [][]byte) {
	if !p.pending.acceptsWrite() {
		p.submit()
	}
	const isWrite = true
	p.pending.add(p.session.lastCommand.Load(), args, isWrite, &p.session.settings)
}

// replyStatus answers with a status, after the replies to the pending commands. If those are
// writes, the status goes through the log with them. A pipeline of transactions then needs one
// commit, and not one for each MULTI.
func (p *pipeline) replyStatus(status string) {
	// A cluster that the first release has only just founded can be below that release's behaviour
	// version. Its state machine would answer with an error in place of the status.
	if p.pending.len() > 0 && p.pending.isWrite && p.behaviour.Upgraded(command.FirstRelease) {
		p.addInternal(fsm.LiteralReply([]byte("+" + status + "\r\n")))
		return
	}
	p.submit()
	if !p.replies.closing {
		p.replies.Status(status)
	}
}

// replyError answers with an error, after the replies to the pending commands.
func (p *pipeline) replyError(err error) {
	p.submit()
	if !p.replies.closing {
		p.replies.Error(err.Error())
	}
}

// submitBlocking ends the pending run with a command that may wait for ever, and submits it.
// Commands after it would only be handed back and sent again. The memory that the run holds while
// it waits is bounded: a large command goes alone, and is charged to a budget.
func (p *pipeline) submitBlocking(spec *command.Spec, args [][]byte) error {
	sizeBytes := wire.ListBytes(args)
	if len(p.pending.commands.Encoded)+sizeBytes > unbudgetedCommandBytes {
		p.submit()
	}
	if sizeBytes > unbudgetedCommandBytes {
		if !p.blockedBudget.TryAcquire(sizeBytes) {
			return errTooMuchBlocked
		}
		defer p.blockedBudget.Release(sizeBytes)
	}
	p.add(spec, args)
	if spec.Is(command.Write) {
		p.pending.taker = forward.NewTaker(spec.KeysOf(args), p.socket.isConnected)
	}
	p.requests.releaseArgs()
	p.submit()
	return nil
}

// addExec appends a transaction. takes says whether one of its commands takes an item.
func (p *pipeline) addExec(exec [][]byte, takes bool) {
	p.addInternal(exec)
	if takes {
		p.markTaking()
	}
}

// submitExec submits the pending commands, and then a transaction by itself. It writes the
// replies, and returns what became of the transaction.
func (p *pipeline) submitExec(exec [][]byte, takes bool) execOutcome {
	p.submit()
	p.addExec(exec, takes)
	outcome := execNoOutcome
	p.pending.onWriteReply = func(reply *command.Reply) { outcome = parseExecOutcome(reply) }
	p.submit()
	return outcome
}

// submit sends the pending commands to the cluster, and writes their replies. The cluster may run
// only the first few, as when one blocks or the log entry is full, so the rest are sent again.
func (p *pipeline) submit() {
	if p.pending.len() == 0 {
		return
	}
	if p.pending.len() > 1 {
		p.replies.output.Buffering = true
	}
	// Commands are dropped from a copy, so that pending keeps the start of its buffers for reuse.
	left := p.pending
	for left.len() > 0 && !p.replies.closing {
		switch {
		case p.hasFailed():
			p.failFirst(&left, left.len(), forward.ErrClusterDown)
		case left.isWrite:
			p.submitWrites(&left)
		default:
			p.submitReads(&left)
		}
	}
	p.pending.reset()
}

// submitWrites makes one attempt at a run of writes, and drops the commands that it has answered.
func (p *pipeline) submitWrites(r *run) {
	if read, isHandedBack := r.commands.LeadingTriedRead(); isHandedBack {
		p.readsNotToTry = untriedReadsAfterMiss
		p.submitReads(&run{commands: read, specs: r.specs[:1]})
		r.dropFirst(1)
		return
	}
	began := time.Now()
	written, err := p.executor.Submit(r.commands, r.taker)
	if err != nil {
		p.failFirst(r, r.len(), err)
		return
	}
	p.observe(r, written.Ran, began)
	r.dropFirst(written.Ran)
	// The earlier replies go out before any wait. A client that is slow to take them
	// delays its timeout, but it would not see that reply any sooner.
	p.sendWriteReply(r, written)
	if written.Waiter != nil {
		p.awaitBlockedWrite(r, written.Waiter)
	}
}

// awaitBlockedWrite waits for the run's first command, which is parked in the replicated state.
func (p *pipeline) awaitBlockedWrite(r *run, waiter *forward.Waiter) {
	var written forward.Written
	p.blockOnFirst(r, waiter.TimeoutMillis, func(ctx context.Context) (answered bool, err error) {
		p.replies.whileUnlocked(func() { written, err = waiter.Wait(ctx) })
		return written.Reply != nil, err
	})
	if written.Reply != nil {
		p.sendWriteReply(r, written)
	}
}

func (p *pipeline) sendWriteReply(r *run, written forward.Written) {
	defer written.Reply.Close()
	p.lastWriteIndex = written.Index
	if r.onWriteReply != nil {
		r.onWriteReply(written.Reply)
	}
	// A large reply is loaded from disk as it is sent, so this can meet a storage error.
	if err := written.Reply.Send(p.replies.Writer); err != nil {
		p.failNode(err)
		p.replies.closing = true
	}
}

// submitReads makes one attempt at a run of reads, and drops the commands that it has answered.
func (p *pipeline) submitReads(r *run) {
	began := time.Now()
	read, err := p.executor.Read(r.commands, p.replies.Writer)
	switch {
	case err != nil:
		p.failFirst(r, r.len(), err)
	case read.Blocked:
		r.dropFirst(read.Ran)
		p.blockOnFirst(r, read.TimeoutMillis, func(ctx context.Context) (bool, error) {
			return p.repeatBlockedRead(ctx, read.Again)
		})
	default:
		p.observe(r, r.len(), began)
		r.dropFirst(r.len())
	}
}

// repeatBlockedRead runs a read again after each change to its keys, until it finds something or
// ctx ends.
func (p *pipeline) repeatBlockedRead(ctx context.Context, again fsm.Commands) (answered bool, err error) {
	for {
		p.replies.whileUnlocked(func() { p.executor.AwaitChange(ctx, again) })
		if ctx.Err() != nil {
			return false, nil
		}
		read, err := p.executor.Read(again, p.replies.Writer)
		if err != nil {
			return false, err
		}
		if !read.Blocked {
			return true, nil
		}
	}
}

// blockOnFirst blocks the client on the run's first command, and then drops that command. If wait
// gets no answer, the reply says why.
func (p *pipeline) blockOnFirst(r *run, timeoutMillis int64, wait waitFunc) {
	err := p.blocker.block(timeoutMillis, wait)
	switch {
	case err == nil, p.replies.closing:
	case errors.Is(err, forward.ErrTimedOut):
		p.replies.NullArray()
	case errors.Is(err, errUnblocked), errors.Is(err, errOverflow):
		p.replies.Error(err.Error())
	default:
		p.failFirst(r, 1, err)
		return
	}
	r.dropFirst(1)
}

// failFirst answers the first n commands with err, drops them, and marks the pipeline as failed.
func (p *pipeline) failFirst(r *run, n int, err error) {
	if _, isReply := errors.AsType[command.Error](err); !isReply {
		// The node has failed, perhaps in the middle of a reply, so nothing more can be written.
		p.replies.closing = true
		return
	}
	p.stats.commandsFailed.Add(int64(n))
	for range n {
		p.replies.Error(err.Error())
	}
	r.dropFirst(n)
	if !p.hasFailed() {
		p.markFailed()
	}
}

// observe records the time that the first n commands of a run took together.
func (p *pipeline) observe(r *run, n int, began time.Time) {
	took := time.Since(began)
	p.stats.observeCommands(r.specs[:n], took)
	if n > 0 && took >= p.stats.slowlog.threshold {
		p.stats.slowlog.add(r, took, p.socket.remoteAddr(), p.session.settings.name)
	}
}
