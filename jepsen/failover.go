package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/jepsen/binary"
	"quorill/jepsen/client"
	"quorill/jepsen/nemesis"
	"quorill/jepsen/rig"
)

// withRelease runs three nodes as users would: no hooks, proxies or disk images.
func withRelease(ctx context.Context, name string, use func(*rig.Cluster) error) error {
	return withProgram(ctx, binary.Variant{}, func(program string) error {
		return withCluster(rig.Options{Program: program, Nodes: 3, Logs: filepath.Join(reportsDir, name)}, func(c *rig.Cluster) error {
			if err := startAll(ctx, c); err != nil {
				return err
			}
			return use(c)
		})
	})
}

// A stopKind is a way to stop a node, with the targets for the pause in writes.
type stopKind struct {
	name           string
	signal         syscall.Signal
	victim         func(c *rig.Cluster, leader *rig.Node, round int) *rig.Node
	median, latest time.Duration
}

func theLeader(_ *rig.Cluster, leader *rig.Node, _ int) *rig.Node { return leader }

func eachInTurn(c *rig.Cluster, _ *rig.Node, round int) *rig.Node { return c.Nodes[round%len(c.Nodes)] }

var stopKinds = []stopKind{
	{"SIGKILL of the leader", syscall.SIGKILL, theLeader, 1200 * time.Millisecond, 3 * time.Second},
	{"SIGTERM of the leader", syscall.SIGTERM, theLeader, 100 * time.Millisecond, 100 * time.Millisecond},
	{"Rolling restart", syscall.SIGTERM, eachInTurn, 0, 0},
}

func failoverCommand() *cobra.Command {
	var rounds int
	cmd := &cobra.Command{
		Use: "failover", Short: "Measure the pause in writes when a node stops, and require that no client sees an error", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if rounds < 1 {
				return errors.New("--rounds must be at least 1")
			}
			return withRelease(cmd.Context(), "failover", func(c *rig.Cluster) error {
				for _, kind := range stopKinds {
					if err := kind.measure(cmd.Context(), c, rounds); err != nil {
						return fmt.Errorf("%s: %w", kind.name, err)
					}
				}
				return nil
			})
		},
	}
	cmd.Flags().IntVar(&rounds, "rounds", 30, "how many times to stop a node in each way")
	return cmd
}

// measure reports a missed target, but fails only for an error: machines differ.
func (k stopKind) measure(ctx context.Context, c *rig.Cluster, rounds int) error {
	var pauses []time.Duration
	for round := range rounds {
		leader := c.Leader(ctx)
		if leader == nil {
			return errors.New("the cluster lost its leader by itself")
		}
		pause, err := longestWrite(ctx, c, k.victim(c, leader, round), k.signal)
		if err != nil {
			return err
		}
		pauses = append(pauses, pause.Round(time.Millisecond))
	}
	slices.Sort(pauses)
	median, latest, verdict := pauses[rounds/2], pauses[rounds-1], ""
	if k.median > 0 {
		verdict = fmt.Sprintf("; the targets of %s and %s are %s", k.median, k.latest,
			map[bool]string{true: "met", false: "MISSED"}[median <= k.median && latest <= k.latest])
	}
	say("%s, %d times: no error; the longest write took a median of %s, and at most %s%s", k.name, rounds, median, latest, verdict)
	return nil
}

// longestWrite stops a node and starts it again, while clients of the others write.
func longestWrite(ctx context.Context, c *rig.Cluster, victim *rig.Node, signal syscall.Signal) (time.Duration, error) {
	const writers = 8
	writing, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	longest, errs := make([]time.Duration, writers), make([]error, writers)
	for i := range writers {
		running.Go(func() {
			errs[i] = appendUntil(writing, c.Others(victim)[i%2].Addr, "s", 1, 100_000, func(took time.Duration) { longest[i] = max(longest[i], took) })
		})
	}
	rig.Sleep(ctx, 200*time.Millisecond+rand.N(200*time.Millisecond))
	rig.Stop(signal, victim)
	// It stays away until another leads, so that its return does not shorten the pause.
	rig.Await(ctx, nemesis.Patience, func() bool { return c.Leader(ctx) != nil })
	rig.Sleep(ctx, 200*time.Millisecond)
	err := startAll(ctx, c)
	stop()
	running.Wait()
	if deaths := victim.Deaths(); deaths != nil {
		err = errors.New(deaths[0])
	}
	return slices.Max(longest), cmp.Or(err, cmp.Or(errs...))
}

// appendUntil sends pipelines of 100-byte appends until ctx ends or one fails.
func appendUntil(ctx context.Context, addr, key string, depth, keep int, took func(time.Duration)) error {
	conn, err := client.Dial(ctx, addr, nemesis.Patience)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	value, pipeline := make([]byte, 100), make([][]string, depth)
	for random := rand.NewChaCha8([32]byte{byte(rand.Int())}); ctx.Err() == nil; {
		for i := range pipeline {
			_, _ = random.Read(value) // it never fails
			pipeline[i] = []string{"XADD", key, "MAXLEN", fmt.Sprint(keep), "*", "f", string(value)}
		}
		began := time.Now()
		if err := conn.Send(pipeline...); err != nil {
			return err
		}
		for range pipeline {
			if reply, err := conn.Receive(); err != nil {
				return err
			} else if reply.Kind != client.Bulk {
				return fmt.Errorf("an append through %s got %s", addr, reply)
			}
		}
		took(time.Since(began))
	}
	return nil
}
