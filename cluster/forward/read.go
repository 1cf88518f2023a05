package forward

import (
	"context"
	"errors"
	"time"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// Read is what became of a run of reads.
type Read struct {
	// Blocked is set if a command has found nothing yet, and is to be repeated as Again.
	Blocked bool
	// Ran counts the commands that ran before that one.
	Ran   int
	Again fsm.Commands
	// TimeoutMillis is the blocked command's own timeout, or zero.
	TimeoutMillis int64
}

func readResult(commands fsm.Commands, ran int, wait *command.Wait) Read {
	if wait == nil {
		return Read{Ran: ran}
	}
	again := fsm.Commands{DB: commands.DB, Protocol: commands.Protocol}
	again.Add(wait.Args)
	return Read{Blocked: true, Ran: ran, Again: again, TimeoutMillis: wait.TimeoutMillis}
}

// A readAnswer is the leader's answer to a run of reads. If it has no reply, the origin is to run
// the reads itself at nowMicros, once its own state has reached index.
type readAnswer struct {
	index     uint64
	nowMicros int64
	hasReply  bool
	reply     []byte
	Read
}

// Read runs reads linearizably, and writes their replies to out. After ErrClusterDown it has
// written nothing; any other error has stopped the node.
//
// Reads normally run on this node, once its state has reached an index that the leader has confirmed
// for a whole readBatch. If this node cannot keep up, they are sent to the leader.
func (o *Origin) Read(commands fsm.Commands, out *resp.Writer) (Read, error) {
	began := time.Now()
	// Only the leader learns promptly that an offer has ended, so reads that one holds wait there.
	if !o.state.isHeld(commands) {
		batch := o.reads.join(o.catchUpBatch)
		if batch.err != nil {
			return Read{}, batch.err
		}
		if batch.isCurrent && !o.state.isHeld(commands) {
			return o.readLocally(commands, batch.nowMicros, out)
		}
	}
	return o.readThroughLeader(commands, began, out)
}

// readThroughLeader sends reads to the leader, which runs them unless their reply is large.
func (o *Origin) readThroughLeader(commands fsm.Commands, began time.Time, out *resp.Writer) (Read, error) {
	ctx, cancel := o.timeouts.contextFrom(o.ctx, began)
	defer cancel()
	answer, err := o.askLeader(ctx, commands)
	if err != nil {
		return Read{}, err
	}
	if answer.hasReply {
		out.Raw(answer.reply)
		return answer.Read, nil
	}
	if !o.state.awaitApplied(ctx, answer.index) {
		return Read{}, ErrClusterDown
	}
	return o.readLocally(commands, answer.nowMicros, out)
}

// readLocally runs reads on the local state, which has reached an index that was confirmed for them.
func (o *Origin) readLocally(commands fsm.Commands, nowMicros int64, out *resp.Writer) (Read, error) {
	ran, wait, err := o.state.run(commands, nowMicros, out)
	if expired, isExpired := errors.AsType[expiredError](err); isExpired {
		ran, wait, err = o.runAfterExpiry(commands, expired.writes, nowMicros, out)
	}
	return readResult(commands, ran, wait), err
}

func (o *Origin) askLeader(ctx context.Context, commands fsm.Commands) (answer readAnswer, err error) {
	err = o.withLeader(ctx, func(l link) (err error) {
		answer, err = l.read(ctx, commands)
		return err
	})
	return answer, err
}

// runAfterExpiry runs reads once the log has deleted the keys that had expired at nowMicros,
// starting with the given writes. A key that has expired since then still counts as there;
// otherwise a database in which keys keep expiring would never be read.
func (o *Origin) runAfterExpiry(reads, writes fsm.Commands, nowMicros int64, out *resp.Writer) (
	ran int, wait *command.Wait, err error,
) {
	for writes.Encoded != nil && err == nil {
		// The cluster has just answered, so each write gets a timeout of its own.
		ctx, cancel := o.WithCommandTimeout(o.ctx)
		err = o.WriteAndSync(ctx, writes)
		cancel()
		if err != nil {
			break
		}
		logMicros := o.config.Machine.Progress().TimeMicros
		err = o.state.withView(func(view fsm.View) (err error) {
			writes, err = view.StillOverdue(reads, min(nowMicros, logMicros))
			if err == nil && writes.Encoded == nil {
				ran, wait, err = view.Run(reads, logMicros, out)
			}
			return err
		})
	}
	return ran, wait, err
}

// WriteAndSync puts writes that no client asked for through the log, and then calls Sync.
// An error is ErrClusterDown.
func (o *Origin) WriteAndSync(ctx context.Context, writes fsm.Commands) error {
	done := make(chan error, 1)
	go func() {
		written, err := o.Write(writes)
		written.Reply.Close()
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return o.Sync(ctx)
		}
	case <-ctx.Done():
	}
	return ErrClusterDown
}

// Sync returns once the local state holds every write that was acknowledged before the call.
// An error is ErrClusterDown.
func (o *Origin) Sync(ctx context.Context) error {
	answer, err := o.askLeader(ctx, fsm.Commands{})
	if err != nil {
		return err
	}
	if !o.state.awaitApplied(ctx, answer.index) {
		return ErrClusterDown
	}
	return nil
}

// CatchUp is Sync that does not wait for an election. It reports whether it worked.
func (o *Origin) CatchUp(ctx context.Context) bool { return o.link.Get() != nil && o.Sync(ctx) == nil }

// AwaitChange returns when a blocked read is worth repeating, or ctx ends. It can return early,
// as it does when the leader changes.
func (o *Origin) AwaitChange(ctx context.Context, again fsm.Commands) {
	if l := o.link.Get(); l != nil {
		l.awaitChange(ctx, again)
	}
}

// AwaitReplicas waits up to timeout, which must be well below CommandTimeout, for want
// followers to have index on disk. It returns how many have.
func (o *Origin) AwaitReplicas(index uint64, want int, timeout time.Duration) (have int, err error) {
	ctx, cancel := o.timeouts.contextFrom(o.ctx, time.Now().Add(timeout))
	defer cancel()
	err = o.withLeader(ctx, func(l link) (err error) {
		have, err = l.awaitReplicas(ctx, index, want, timeout)
		return err
	})
	return have, err
}
