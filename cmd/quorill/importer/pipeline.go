package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// A pipeline gathers commands for one endpoint, and sends them in one round trip.
type pipeline struct {
	ctx      context.Context
	endpoint *endpoint
	commands redis.Pipeliner
}

func (e *endpoint) newPipeline(ctx context.Context) pipeline { return pipeline{ctx, e, e.Pipeline()} }

// newCappedPipeline is for reading values. Its send fails with errPageTooLarge if their replies together are too large.
func (e *endpoint) newCappedPipeline(ctx context.Context) pipeline {
	return pipeline{ctx, e, e.capped.Pipeline()}
}

// A pendingReply gives a command's reply once its pipeline has been sent. The zero value gives an empty reply.
type pendingReply struct {
	endpoint *endpoint
	cmd      *redis.Cmd
}

func (p pipeline) add(args ...any) pendingReply {
	return pendingReply{p.endpoint, p.commands.Do(p.ctx, args...)}
}

func (r pendingReply) get() reply {
	if r.cmd == nil {
		return reply{}
	}
	return r.endpoint.replyOf(r.cmd)
}

// send fails only if some command got no reply. A reply that is an error is left for its command's caller to judge.
func (p pipeline) send() error {
	commands, err := p.commands.Exec(p.ctx)
	if err == nil {
		return nil
	}
	hasErrorReply := false
	for _, cmd := range commands {
		_, isReply := errors.AsType[redis.Error](cmd.Err())
		if cmd.Err() != nil && !isReply {
			return fmt.Errorf("%s, asked %s: %w", p.endpoint.name, cmd.Args()[0], cmd.Err())
		}
		hasErrorReply = hasErrorReply || isReply
	}
	if !hasErrorReply {
		return fmt.Errorf("%s: %w", p.endpoint.name, err)
	}
	return nil
}

// pipeline sends the commands together, and returns their replies and the first error.
func (e *endpoint) pipeline(ctx context.Context, commands ...[]any) (replies []reply, err error) {
	p := e.newPipeline(ctx)
	pending := make([]pendingReply, len(commands))
	for i, args := range commands {
		pending[i] = p.add(args...)
	}
	failure := p.send()
	replies = make([]reply, len(commands))
	for i := range pending {
		replies[i] = pending[i].get()
		err = cmp.Or(err, replies[i].err)
	}
	return replies, cmp.Or(err, failure)
}
