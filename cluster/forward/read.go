package forward

import (
	"context"
	"errors"
	"io"
	"time"

	"quorill/cluster/leader"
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
	ctx, cancel := context.WithTimeout(o.ctx, Patience)
	defer cancel()
	var a answer
	if err := o.withLeader(ctx, func(l link) (err error) { a, err = l.read(ctx, commands); return err }); err != nil {
		return Read{}, err
	}
	if a.hasReply {
		out.Raw(a.reply)
		return a.Read, nil
	}
	if !o.reach(ctx, a.index) {
		return Read{}, ErrClusterDown
	}
	ran, wait, err := o.runLocally(commands, a.nowMicros, out)
	return readResult(commands, ran, wait), err
}

func (c *Config) runLocally(commands fsm.Commands, nowMicros int64, out *resp.Writer) (ran int, wait *command.Wait, err error) {
	view, err := c.Machine.View()
	if err != nil {
		return 0, nil, err
	}
	defer view.Close()
	ran, wait, err = view.Run(commands, nowMicros, out)
	if _, fault := errors.AsType[*store.Fault](err); fault {
		c.Fatal(err)
	}
	return ran, wait, err
}

// CatchUp reports whether the local state has been brought to hold every write
// acknowledged before the call. It does not wait for an election.
func (o *Origin) CatchUp(ctx context.Context) bool {
	l := o.link.Get()
	if l == nil {
		return false
	}
	a, err := l.read(ctx, fsm.Commands{})
	return err == nil && o.reach(ctx, a.index)
}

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

// AwaitReplicas waits up to timeout, which must be well below Patience, for want
// followers to have index on disk. It returns how many have.
func (o *Origin) AwaitReplicas(index uint64, want int, timeout time.Duration) (have int, err error) {
	ctx, cancel := context.WithTimeout(o.ctx, Patience+timeout)
	defer cancel()
	err = o.withLeader(ctx, func(l link) (err error) { have, err = l.awaitReplicas(ctx, index, want, timeout); return err })
	return have, err
}

// A localLink is a session with this node's own reign.
type localLink struct {
	*leader.Session
	node *Config
}

func (l localLink) read(ctx context.Context, _ fsm.Commands) (a answer, err error) {
	a.index, a.nowMicros, err = l.Confirm(ctx)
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
	if a.hasReply = out.Flush() == nil; a.hasReply {
		a.reply, a.Read = reply.bytes, readResult(commands, ran, wait)
	}
	return a, err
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
