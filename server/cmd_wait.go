package server

import (
	"context"
	"errors"
	"math"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm/command"
)

// replicaPollTimeout is how long the leader holds each of WAIT's requests for a count, and so how
// late WAIT can notice its own timeout.
const replicaPollTimeout = 50 * time.Millisecond

// waitCommands answers WAIT and WAITAOF. An acknowledged write is already on a majority's disks, so
// they wait only if the client asks for more followers than that.
type waitCommands struct {
	executor executor
	replies  *replyWriter
	session  *session
	blocker  *blocker
	pipeline *pipeline
}

func waitCommandsOf(c *conn) waitCommands {
	return waitCommands{
		executor: c.server.backend.executor,
		replies:  c.replies,
		session:  c.session,
		blocker:  c.blocker,
		pipeline: c.pipeline,
	}
}

func (h waitCommands) wait(args [][]byte) error {
	want, err := command.Int(args[1])
	if err != nil {
		return err
	}
	return h.awaitFollowers(want, args[2], h.replies.Int)
}

func (h waitCommands) waitAOF(args [][]byte) error {
	local, err := command.Int(args[1])
	if err != nil {
		return err
	}
	if local < 0 || local > 1 {
		return command.Error("ERR value is out of range, value must between 0 and 1")
	}
	want, err := command.Int(args[2])
	if err != nil || want < 0 {
		return command.Error("ERR value is out of range, must be positive")
	}
	return h.awaitFollowers(want, args[3], func(have int64) {
		h.replies.Array(2)
		h.replies.Int(1) // a leader has every committed entry on disk
		h.replies.Int(have)
	})
}

// awaitFollowers waits until want followers have the client's last write on disk, or until the
// timeout. It then calls reply with the number that have it. Inside a transaction it does not wait.
func (h waitCommands) awaitFollowers(want int64, timeoutArg []byte, reply func(have int64)) error {
	timeoutMillis, err := command.TimeoutMillis(timeoutArg, time.Now().UnixMilli())
	if err != nil {
		return err
	}
	have := 0
	poll := func(timeout time.Duration) (enough bool, err error) {
		have, err = h.executor.AwaitReplicas(h.pipeline.lastWriteIndex, int(min(want, math.MaxInt32)), timeout)
		return err == nil && int64(have) >= want, err
	}
	enough, err := poll(0)
	if !enough && err == nil && !h.session.settings.inMulti {
		err = h.blocker.block(timeoutMillis, func(ctx context.Context) (enough bool, err error) {
			for !enough && err == nil && ctx.Err() == nil {
				h.replies.whileUnlocked(func() { enough, err = poll(replicaPollTimeout) })
			}
			return enough, err
		})
	}
	switch {
	case h.replies.closing:
		return nil
	case err == nil, errors.Is(err, forward.ErrTimedOut):
		reply(int64(have))
		return nil
	case errors.Is(err, errUnblocked):
		return err
	default:
		h.pipeline.markFailed()
		return err
	}
}
