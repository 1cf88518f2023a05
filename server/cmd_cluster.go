package server

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm/command"
)

// replicaPoll is how long the leader holds one of WAIT's questions, and so how
// late WAIT can notice its timeout.
const replicaPoll = 50 * time.Millisecond

func (c *conn) wait(args [][]byte) error {
	want, err := command.Int(args[1])
	if err != nil {
		return err
	}
	return c.awaitReplicas(want, args[2], c.out.Int)
}

func (c *conn) waitAOF(args [][]byte) error {
	if local, err := command.Int(args[1]); err != nil {
		return err
	} else if local < 0 || local > 1 {
		return command.Error("ERR value is out of range, value must between 0 and 1")
	}
	want, err := command.Int(args[2])
	if err != nil || want < 0 {
		return command.Error("ERR value is out of range, must be positive")
	}
	return c.awaitReplicas(want, args[3], func(have int64) {
		c.out.Array(2)
		c.out.Int(1) // a leader has every committed entry on disk
		c.out.Int(have)
	})
}

func (c *conn) awaitReplicas(want int64, timeout []byte, reply func(have int64)) error {
	timeoutMillis, err := command.TimeoutMillis(timeout, time.Now().UnixMilli())
	if err != nil {
		return err
	}
	have := 0
	ask := func(patience time.Duration) (enough bool, err error) {
		have, err = c.server.node.Origin.AwaitReplicas(c.lastWrite, int(min(want, math.MaxInt32)), patience)
		return err == nil && int64(have) >= want, err
	}
	enough, err := ask(0)
	if !enough && err == nil && c.transaction == nil {
		err = c.blockOn(timeoutMillis, func(ctx context.Context) (enough bool, err error) {
			for !enough && err == nil && ctx.Err() == nil {
				c.idly(func() { enough, err = ask(replicaPoll) })
			}
			return enough, err
		})
	}
	switch {
	case c.closing:
	case err == nil || errors.Is(err, forward.ErrTimedOut):
		reply(int64(have))
	case errors.Is(err, errUnblocked):
		return err
	default:
		c.failedAt = time.Now()
		return err
	}
	return nil
}

func (c *conn) cluster([][]byte) error {
	// Any other answer makes some clients turn to cluster mode.
	return command.Error("ERR This instance has cluster support disabled")
}

func writeJSON[T any](c *conn, value T, err error) error {
	if err != nil {
		return asReply(err)
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return asReply(err)
	}
	c.out.Bulk(encoded)
	return nil
}

func asReply(err error) error {
	if _, isReply := errors.AsType[command.Error](err); isReply {
		return err
	}
	return command.Errorf("ERR %v", err)
}

func (c *conn) status([][]byte) error { return writeJSON(c, c.server.node.Admin.Status(c.ctx), nil) }

func (c *conn) verify([][]byte) error {
	// It reads the whole state on every member, so it stops if the client leaves.
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	defer c.readAhead(cancel)()
	digests, err := c.server.node.Admin.Verify(ctx)
	return writeJSON(c, digests, err)
}

func (c *conn) transfer(args [][]byte) error {
	name := ""
	if len(args) > 2 {
		return command.WrongArity("q.transfer")
	} else if len(args) == 2 {
		name = string(args[1][:min(len(args[1]), maxLabelBytes)])
	}
	leader, err := c.server.node.Admin.Transfer(c.ctx, name)
	if err != nil {
		return asReply(err)
	}
	c.out.String(leader)
	return nil
}

func (c *conn) okUnless(err error) error {
	if err != nil {
		return asReply(err)
	}
	c.out.OK()
	return nil
}

func (c *conn) memberAdd(args [][]byte) error {
	if _, _, err := net.SplitHostPort(string(args[3])); err != nil || checkLabel("", args[3]) != nil {
		return command.Error("ERR the address must be the new node's host:port for peers")
	}
	return c.okUnless(c.server.node.Members.AddMember(string(command.Quote(args[2], maxLabelBytes)), string(args[3])))
}

func (c *conn) memberRemove(args [][]byte) error {
	return c.okUnless(c.server.node.Members.RemoveMember(string(args[2][:min(len(args[2]), maxLabelBytes)])))
}
