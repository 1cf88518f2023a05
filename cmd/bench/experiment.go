package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"quorill/cmd/bench/system"
	"quorill/cmd/quorill/load"
	"quorill/internal/client"
)

// pendingEntries is how many stream entries an experiment delivers and leaves unacknowledged.
const pendingEntries = 1_000_000

// An experiment is a series of measurements on one cluster. Its steps are methods, and most work on the stream "big".
type experiment struct {
	*system.Cluster
	*resultTable
	ctx context.Context
	// conn goes to the leader, and is new for each step.
	conn *client.Conn
	// entries is how many entries or keys the steps work with.
	entries int64
}

// measure runs the steps in order on a new cluster. They record their results in the table.
func (results *resultTable) measure(ctx context.Context, entries int64, steps ...func(*experiment) error) error {
	return system.Quorill{Program: program}.WithCluster(ctx, options, func(c *system.Cluster) error {
		e := &experiment{Cluster: c, resultTable: results, ctx: ctx, entries: entries}
		for _, step := range steps {
			var err error
			e.conn, err = client.Dial(ctx, c.Leader.Addr, timeout)
			if err != nil {
				return err
			}
			stepErr := step(e)
			if err := errors.Join(stepErr, e.conn.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}

// append runs the Append workload on a key, until the plan's messages are sent or ctx ends.
func (e *experiment) append(ctx context.Context, key string, p load.Plan) (load.Result, error) {
	p.Workload = load.Append
	p.Duration = 24 * time.Hour
	p.PayloadBytes = cmp.Or(p.PayloadBytes, payloadBytes)
	return load.Target{Addr: e.Leader.Addr, Key: key}.RunOnKey(ctx, p)
}

// pipeline sends commands a thousand at a time, and returns the last reply.
func (e *experiment) pipeline(commands [][]string) (last client.Value, err error) {
	for part := range slices.Chunk(commands, 1000) {
		err = e.conn.Send(part...)
		for i := 0; i < len(part) && err == nil; i++ {
			last, err = e.conn.Receive()
		}
		if err != nil {
			break
		}
	}
	return last, err
}

// deliverPending has one consumer of the group "g" read pendingEntries entries of "big".
func (e *experiment) deliverPending() error {
	for range pendingEntries / 10_000 {
		if _, err := ask(e.conn, "XREADGROUP GROUP g w COUNT 10000 STREAMS big >"); err != nil {
			return err
		}
	}
	return nil
}

// ask sends the words of a line as a command. Unlike Do, it turns an error reply into an error.
func ask(c *client.Conn, line string) (client.Value, error) {
	reply, err := c.Do(strings.Fields(line)...)
	if err == nil && reply.Kind == client.Error {
		err = fmt.Errorf("%.60s: %s", line, reply.Text)
	}
	return reply, err
}

func askAll(c *client.Conn, lines ...string) error {
	for _, line := range lines {
		if _, err := ask(c, line); err != nil {
			return err
		}
	}
	return nil
}

func millisSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }
