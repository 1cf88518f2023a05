package forward

import (
	"context"
	"errors"
	"io"
	"time"

	"quorill/cluster/leader"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// maxAnswerBytes is the most that the leader sends for one run of reads. A larger
// reply is streamed from this node's own state, once that has reached the index
// that the leader confirmed: a slow client then costs the leader nothing, and
// losing the leader cannot cut the reply short.
const maxAnswerBytes = 256 << 10

// Read is what became of a run of reads.
type Read struct {
	// If Blocked is set, only Ran commands ran. The next has found nothing yet, and
	// is to be repeated as Again.
	Blocked       bool
	Ran           int
	Again         fsm.Commands
	TimeoutMillis int64
}

func readResult(commands fsm.Commands, ran int, wait *command.Wait) Read {
	if wait == nil {
		return Read{Ran: ran}
	}
	again := fsm.Commands{DB: commands.DB, Protocol: commands.Protocol}
	again.Add(wait.Args)
	return Read{true, ran, again, wait.TimeoutMillis}
}

// An answer is the leader's reply or, without one, its leave to read at index.
type answer struct {
	index     uint64
	nowMicros int64
	hasReply  bool
	reply     []byte
	Read
}

// Read runs reads linearizably, and writes their replies to out. After
// ErrClusterDown it has written nothing; any other error has stopped the node.
func (o *Origin) Read(commands fsm.Commands, out *resp.Writer) (Read, error) {
	ctx, cancel := o.WithCommandTimeout(o.ctx)
	defer cancel()
	a, err := o.ask(ctx, commands)
	switch {
	case err != nil:
		return Read{}, err
	case a.hasReply:
		out.Raw(a.reply)
		return a.Read, nil
	case !o.reach(ctx, a.index):
		return Read{}, ErrClusterDown
	}
	ran, wait, err := o.runLocally(commands, a.nowMicros, out)
	if expired, is := errors.AsType[overdue](err); is {
		ran, wait, err = o.runAfterExpiry(commands, expired.writes, a.nowMicros, out)
	}
	return readResult(commands, ran, wait), err
}

// runAfterExpiry runs reads once the log has deleted the keys that had expired at nowMicros.
// What has expired since counts as there, or a busy database would never be read.
func (o *Origin) runAfterExpiry(reads, writes fsm.Commands, nowMicros int64, out *resp.Writer) (ran int, wait *command.Wait, err error) {
	for writes.Encoded != nil && err == nil {
		// The cluster has just answered, so each write has its own time.
		ctx, cancel := o.WithCommandTimeout(o.ctx)
		err = o.WriteAndSync(ctx, writes)
		cancel()
		if err != nil {
			break
		}
		logMicros := o.Machine.Progress().TimeMicros
		err = o.withView(func(view fsm.View) (err error) {
			writes, err = view.StillOverdue(reads, min(nowMicros, logMicros))
			if err == nil && writes.Encoded == nil {
				ran, wait, err = view.Run(reads, logMicros, out)
			}
			return err
		})
	}
	return ran, wait, err
}

func (o *Origin) ask(ctx context.Context, commands fsm.Commands) (a answer, err error) {
	err = o.withLeader(ctx, func(l link) (err error) { a, err = l.read(ctx, commands); return err })
	return a, err
}

// overdue is the error of reads that did not run, because these writes must come first.
type overdue struct{ writes fsm.Commands }

func (overdue) Error() string { return "a key has expired" }

// WriteAndSync is Sync after writes that no client asked for. An error is ErrClusterDown.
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

func (c *Config) runLocally(commands fsm.Commands, nowMicros int64, out *resp.Writer) (ran int, wait *command.Wait, err error) {
	err = c.withView(func(view fsm.View) error {
		writes, err := view.Overdue(commands, nowMicros)
		if err == nil && writes.Encoded != nil {
			err = overdue{writes}
		} else if err == nil {
			ran, wait, err = view.Run(commands, nowMicros, out)
		}
		return err
	})
	return ran, wait, err
}

func (c *Config) withView(use func(fsm.View) error) error {
	view, err := c.Machine.View()
	if err != nil {
		return err
	}
	defer view.Close()
	err = use(view)
	if _, fault := errors.AsType[*store.Fault](err); fault {
		c.Fatal(err)
	}
	return err
}

// Sync brings the local state to hold every write acknowledged before the call. An
// error is ErrClusterDown.
func (o *Origin) Sync(ctx context.Context) error {
	a, err := o.ask(ctx, fsm.Commands{})
	if err == nil && !o.reach(ctx, a.index) {
		err = ErrClusterDown
	}
	return err
}

// CatchUp is Sync that does not wait for an election, and reports whether it worked.
func (o *Origin) CatchUp(ctx context.Context) bool { return o.link.Get() != nil && o.Sync(ctx) == nil }

func (o *Origin) reach(ctx context.Context, index uint64) bool {
	_, err := o.Applied.Await(ctx, func(applied uint64) bool { return applied >= index })
	return err == nil
}

// AwaitChange returns when a blocked read is worth repeating, or ctx ends. It can
// return early, as it does when the leader changes.
func (o *Origin) AwaitChange(ctx context.Context, again fsm.Commands) {
	if l := o.link.Get(); l != nil {
		l.awaitChange(ctx, again)
	}
}

// AwaitReplicas waits up to timeout, which must be well below CommandTimeout, for want
// followers to have index on disk. It returns how many have.
func (o *Origin) AwaitReplicas(index uint64, want int, timeout time.Duration) (have int, err error) {
	ctx, cancel := o.withPatienceFrom(o.ctx, time.Now().Add(timeout))
	defer cancel()
	err = o.withLeader(ctx, func(l link) (err error) { have, err = l.awaitReplicas(ctx, index, want, timeout); return err })
	return have, err
}

// A localLink is a session with this node's own reign.
type localLink struct {
	*leader.Session
	node *Config
}

func (l localLink) read(ctx context.Context, commands fsm.Commands) (a answer, err error) {
	a.index, a.nowMicros, err = l.Confirm(ctx)
	machine := l.node.Machine
	upTo := machine.Progress().Waits
	if err != nil || !machine.HoldsReads(commands, upTo) {
		return a, err
	}
	// As in Redis, the reads see a push's blocked client as served.
	ctx, cancel := watch.Both(ctx, l.Context())
	defer cancel()
	_, err = l.node.Applied.Await(ctx, func(uint64) bool { return !machine.HoldsReads(commands, upTo) })
	a.index = max(a.index, machine.Progress().Index)
	return a, err
}

// readForPeer is read with the reply, if that is small.
func (l localLink) readForPeer(ctx context.Context, commands fsm.Commands) (answer, error) {
	a, err := l.read(ctx, commands)
	if err != nil {
		return a, err
	}
	reply := &cappedBuffer{roomBytes: maxAnswerBytes}
	out := resp.NewStream(commands.Protocol, reply)
	ran, wait, err := l.node.runLocally(commands, a.nowMicros, out)
	if _, expired := errors.AsType[overdue](err); !expired && err != nil {
		return a, err
	}
	if a.hasReply = err == nil && len(commands.Encoded) > 0 && out.Flush() == nil; a.hasReply {
		a.reply, a.Read = reply.bytes, readResult(commands, ran, wait)
	} else {
		l.Hurry(a.index)
	}
	return a, nil
}

func (l localLink) awaitChange(ctx context.Context, again fsm.Commands) {
	stillWaits := func() *command.Wait {
		_, wait, _ := l.node.runLocally(again, 0, resp.NewStream(again.Protocol, &cappedBuffer{}))
		return wait
	}
	if wait := stillWaits(); wait != nil {
		l.AwaitChange(ctx, wait.Keys, func() bool { return stillWaits() == nil })
	}
}

func (l localLink) awaitReplicas(ctx context.Context, index uint64, want int, timeout time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return l.AwaitReplicas(ctx, index, want)
}

type cappedBuffer struct {
	bytes     []byte
	roomBytes int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.roomBytes -= len(p); b.roomBytes < 0 {
		return 0, io.ErrShortBuffer
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}
