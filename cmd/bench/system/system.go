// Package system starts the systems that the benchmarks measure: Quorill, Redis, NATS, RabbitMQ and PostgreSQL. Each
// runs on loopback, in a new directory, for the length of one call. The package owns their settings, their clients and
// what /proc says of their processes. It chooses no load, and judges nothing.
package system

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"quorill/cmd/quorill/load"
	"quorill/internal/rig"
)

// Timeout is for anything that should be far quicker, such as a reply or the forming of a cluster.
const Timeout = 2 * time.Minute

// Options holds what all systems need to start.
type Options struct {
	// Tools is the directory into which `make bench-tools` has installed the other systems.
	Tools string
	// Logs is the directory for the servers' output.
	Logs string
	// Delay is added each way to the traffic between the nodes. Clients are not delayed.
	Delay time.Duration
}

// Program returns the path of an installed program.
func (o Options) Program(name string) string { return filepath.Join(o.Tools, "bin", name) }

// A System can be started.
type System interface {
	// With starts the system, calls use, and then stops it and removes its files.
	With(ctx context.Context, o Options, use func(Running) error) error
}

// A Running is a system that has started.
type Running interface {
	// Run carries out a job, and leaves its data in place.
	Run(ctx context.Context, job Job) (load.Result, error)
	// Clear deletes what jobs have left.
	Clear(ctx context.Context) error
	// Processes returns the process of each node.
	Processes() Processes
}

// An Addressable is a Running that other programs can use too.
type Addressable interface {
	// URL is that of the node that takes writes.
	URL() string
}

// A Job is a plan, and where to aim it.
type Job struct {
	load.Plan
	// Keys, unless zero, spreads the plan over so many keys. It is for servers that speak RESP.
	Keys int
	// ThroughFollower has the clients use a node that does not lead. It is for Quorill.
	ThroughFollower bool
}

var errNoDelay = errors.New("its traffic cannot be delayed")

// retry calls try until it succeeds. If that takes too long, it returns the last error.
func retry(ctx context.Context, try func() error) (err error) {
	rig.Await(ctx, Timeout, func() bool {
		err = try()
		return err == nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", context.Cause(ctx), err)
	}
	return err
}

// runRESP runs a job on a server that speaks RESP.
func runRESP(ctx context.Context, target load.Target, job Job) (load.Result, error) {
	target.Keys = job.Keys
	target.Keep = true
	return target.Run(ctx, job.Plan)
}

// clearRESP deletes all keys of a server that speaks RESP.
func clearRESP(ctx context.Context, target load.Target) error {
	conn, err := target.Dial(ctx)
	if err != nil {
		return err
	}
	return errors.Join(conn.Do("FLUSHALL"), conn.Close())
}
