package main

import (
	"context"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"quorill/cmd/quorill/load"
)

// An operation returns the commands for the message with a given number. Numbers count from zero.
type operation func(n int64) [][]string

// An operationClient is a load.Client that sends an operation's commands in place of each append.
type operationClient struct {
	*load.Conn
	operation operation
	// next is the first number that no client has taken, and end is the number at which to stop, or zero.
	next *atomic.Int64
	end  int64
}

func (c operationClient) Append(payloads [][]byte) error {
	end := c.next.Add(int64(len(payloads)))
	first := end - int64(len(payloads))
	if c.end > 0 {
		end = min(end, c.end)
	}
	var commands [][]string
	for n := first; n < end; n++ {
		commands = append(commands, c.operation(n)...)
	}
	return c.Pipeline(commands)
}

// run repeats the operation for the plan's duration, or exactly as often as the plan has messages.
func (op operation) run(ctx context.Context, target load.Target, p load.Plan) (load.Result, error) {
	end := p.Messages
	if end > 0 {
		batch := int64(p.Batch)
		p.Messages = (end + batch - 1) / batch * batch // A run sends only whole batches.
		p.Duration = 24 * time.Hour
	}
	p.Workload = load.Append
	var next atomic.Int64
	result, err := load.Run(ctx, p, func() (load.Client, error) {
		conn, err := target.Dial(ctx)
		return operationClient{conn, op, &next, end}, err
	})
	if err == nil {
		err = ctx.Err()
	}
	return result, err
}

// fill runs the operation n times, as fast as the target allows.
func (op operation) fill(ctx context.Context, target load.Target, n int64) (load.Result, error) {
	return op.run(ctx, target, load.Plan{Connections: 16, Batch: 100, Messages: n})
}

func one(args ...string) [][]string { return [][]string{args} }

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// randomText returns length hexadecimal digits that depend only on the seed, and that compress as badly as real IDs.
func randomText(seed int64, length int) string {
	random := rand.NewPCG(uint64(seed), 0)
	noise := make([]byte, (length+1)/2)
	for i := range noise {
		noise[i] = byte(random.Uint64())
	}
	return hex.EncodeToString(noise)[:length]
}
