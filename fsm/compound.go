package fsm

import (
	"errors"
	"io"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// A transaction and a script are compound commands: each is one step that runs other commands, its
// parts. A part can neither wait nor yield, and waiters are served only after the whole. If a part is
// held or meets one of Quorill's own limits, the whole must leave no trace.

// A compound is what the executor knows of the compound command that is running. A transaction and the
// scripts in it are one compound.
type compound struct {
	// parts counts those that have begun.
	parts int
	// replyMark and stepCount say where the reply and the steps stood at the savepoint, if there is one.
	replyMark command.ReplyMark
	stepCount int

	scripts scriptUsage
}

// beginCompound starts a compound command. A savepoint slows it down, so mayBeUndone should be set only
// if undoing is likely enough that dropping the attempt each time would cost more.
func (x *executor) beginCompound(whole *command.Call, mayBeUndone bool) {
	x.compound = compound{scripts: scriptUsage{heldBytesBefore: x.tx.HeldBytes()}}
	if mayBeUndone {
		x.tx.SetSavepoint()
		x.compound.replyMark = whole.Reply.Mark()
		x.compound.stepCount = x.steps.count
	}
}

// causeToUndo returns why a compound command that has ended must be undone, or nil. cause is what
// stopped it, if anything did.
func (x *executor) causeToUndo(cause error) error {
	if cause == nil && x.diskShort && x.compound.scripts.onlyAdded() {
		return errDiskShort
	}
	return cause
}

// undo takes back all that a compound command has done, by the savepoint or by dropping the attempt,
// and refuses the command.
func (x *executor) undo(whole *command.Call, cause error) error {
	// A timer that has run within it may have been skipped, and the record of that is not only in the Tx.
	if x.steps.count != x.compound.stepCount || !x.tx.RollBack() {
		panic(abort{cause: cause, wastedWork: x.allowance.costOfAbort(whole, x.waiters.Len())})
	}
	whole.Reply.Rewind(x.compound.replyMark)
	whole.Effects = command.Effects{}
	return x.refuse(whole, refusal{cause: cause})
}

// newPart prepares a command that whole is to run.
func (x *executor) newPart(whole *command.Call, db int, args [][]byte, reply *command.Reply) command.Call {
	part := x.newCall(db, args, reply, command.WorkBudget)
	part.InTransaction = true
	part.FreedBefore = whole.FreedBefore
	part.Ordinal = whole.Ordinal + x.compound.parts
	x.compound.parts++
	return part
}

// undoCause returns a cause to undo the whole, if c is held or has met a limit. Any other error is only
// a reply, as in Redis.
func undoCause(c *command.Call, err error) error {
	if c.Held {
		return errHeld
	}
	if err == nil {
		return nil
	}
	if _, isLimit := errors.AsType[command.LimitError](err); isLimit || errors.Is(err, errHeld) {
		return err
	}
	return nil
}

// endPart gives whole the effects of a part that has returned err, unless it returns a cause to undo them.
func endPart(whole, part *command.Call, err error) (cause error) {
	whole.Work += part.Work
	if cause := undoCause(part, err); cause != nil {
		return cause
	}
	whole.Signalled = append(whole.Signalled, part.Signalled...)
	whole.Emptied = append(whole.Emptied, part.Emptied...)
	whole.Published = append(whole.Published, part.Published...)
	return nil
}

// isRangeRead reports whether a command is a read whose reply may be large.
func isRangeRead(spec *command.Spec) bool { return spec.Is(command.Read) && !spec.Is(command.Fast) }

// A rangeReader runs the parts that are range reads. Their replies cannot be streamed, since later
// parts may change what they read, so their size is limited. Every replica measures a reply, whether it
// sends it or not, so that all agree on whether it is too large.
type rangeReader struct {
	// roomBytes is how much the reads may still reply.
	roomBytes int

	// stream passes a handler's output to Write, which adds it to reply.
	stream *resp.Writer
	reply  *command.Reply
}

// run calls a read's handler, and returns its error. After a reply that did not fit, r must not be used.
func (r *rangeReader) run(spec *command.Spec, c *command.Call) (fitted bool, err error) {
	if r.stream == nil {
		r.stream = resp.NewStream(c.Out.Protocol, r)
	}
	r.stream.Protocol = c.Out.Protocol
	r.stream.Meter = c.Tx.Meter
	r.reply = c.Reply
	// Without a Reply, the handler writes all of its output, as it does outside the log.
	c.Reply = nil
	c.Out = r.stream

	err = spec.Run(c)
	fitted = r.stream.Flush() == nil

	c.Reply = r.reply
	c.Out = r.reply.Out()
	return fitted, err
}

func (r *rangeReader) Write(b []byte) (int, error) {
	r.roomBytes -= len(b)
	if r.roomBytes < 0 {
		return 0, io.ErrShortBuffer
	}
	if !r.reply.Discard {
		// The bytes were charged on their way here, on every replica.
		out := r.reply.Out()
		out.Meter.Without(func() { out.Raw(b) })
	}
	return len(b), nil
}
