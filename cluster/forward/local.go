package forward

import (
	"context"
	"errors"
	"io"
	"time"

	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// maxAnswerBytes is the most that the leader sends for one run of reads. A larger reply is
// streamed from the state of the client's own node, once that has reached the index that the
// leader confirmed. A slow client then costs the leader nothing, and losing the leader cannot cut
// the reply short.
const maxAnswerBytes = 256 << 10

// A localLink is a link to this node's own leadership, made of function calls. The leader's own
// origin uses one directly, and each linkServer uses one on behalf of another node.
type localLink struct {
	*leader.Session
	leadership *leader.Leadership
	state      *localState
}

func attach(leadership *leader.Leadership, from member.ID, origin fsm.Origin, state *localState) localLink {
	return localLink{Session: leadership.Sessions.Attach(from, origin), leadership: leadership, state: state}
}

// read returns the log index and the time at which the commands may run. It does not run them.
func (l localLink) read(ctx context.Context, commands fsm.Commands) (readAnswer, error) {
	return l.confirm(ctx, commands, leader.Witness{})
}

// confirm is read for any node. asker is zero for this one.
func (l localLink) confirm(
	ctx context.Context, commands fsm.Commands, asker leader.Witness,
) (answer readAnswer, err error) {
	answer.index, answer.nowMicros, err = l.leadership.Reads.ConfirmFor(ctx, asker)
	machine := l.state.machine
	upTo := machine.Progress().Waits
	if err != nil || !machine.HoldsReads(commands, upTo) {
		return answer, err
	}
	// The reads would show an item that is on offer to a blocked client. In Redis that client would
	// already have it, so they wait until the offers made so far have ended.
	ctx, cancel := watch.Both(ctx, l.Context())
	defer cancel()
	_, err = l.state.applied.Await(ctx, func(uint64) bool { return !machine.HoldsReads(commands, upTo) })
	answer.index = max(answer.index, machine.Progress().Index)
	return answer, err
}

// readForPeer is confirm for another node. It runs the commands too, and includes their reply if
// that is small.
func (l localLink) readForPeer(ctx context.Context, commands fsm.Commands, asker leader.Witness) (readAnswer, error) {
	answer, err := l.confirm(ctx, commands, asker)
	if err != nil || len(commands.Encoded) == 0 {
		return answer, err
	}
	reply := &cappedBuffer{roomBytes: maxAnswerBytes}
	out := resp.NewStream(commands.Protocol, reply)
	ran, wait, err := l.state.run(commands, answer.nowMicros, out)
	if _, isExpired := errors.AsType[expiredError](err); err != nil && !isExpired {
		return answer, err
	}
	answer.hasReply = err == nil && out.Flush() == nil
	if !answer.hasReply {
		// The other node is about to wait until its own state has reached the index.
		l.leadership.Commits.NotifyCommit(answer.index)
		return answer, nil
	}
	answer.reply = reply.bytes
	answer.Read = readResult(commands, ran, wait)
	return answer, nil
}

func (l localLink) awaitChange(ctx context.Context, again fsm.Commands) {
	stillWaits := func() *command.Wait {
		_, wait, _ := l.state.run(again, 0, resp.NewStream(again.Protocol, &cappedBuffer{}))
		return wait
	}
	if wait := stillWaits(); wait != nil {
		l.leadership.Watchers.AwaitChange(ctx, wait.Keys, func() bool { return stillWaits() == nil })
	}
}

func (l localLink) awaitReplicas(ctx context.Context, index uint64, want int, timeout time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return l.leadership.Followers.AwaitReplicas(ctx, index, want)
}

// A cappedBuffer is an io.Writer that fails once it has been given more than it has room for.
type cappedBuffer struct {
	bytes     []byte
	roomBytes int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.roomBytes -= len(p)
	if b.roomBytes < 0 {
		return 0, io.ErrShortBuffer
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}
