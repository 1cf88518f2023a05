package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
	"quorill/internal/rig"
)

func steadyCommand() *cobra.Command {
	var duration time.Duration
	cmd := &cobra.Command{
		Use: "steady", Short: "Load a cluster fully, with no faults, and require that it holds no election",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return withProgram(ctx, binary.Variant{}, func(program string) error {
				options := rig.Options{Program: program, Nodes: 3, Logs: filepath.Join(reportsDir, "steady")}
				return withRunningCluster(ctx, options, func(c *rig.Cluster) error { return steady(ctx, c, duration) })
			})
		},
	}
	cmd.Flags().DurationVar(&duration, "duration", 10*time.Minute, "how long")
	return cmd
}

// steady keeps a cluster under full load, and fails if its term changes.
func steady(ctx context.Context, c *rig.Cluster, duration time.Duration) error {
	// The streams are capped, which bounds the disk at about 1 GB for each node.
	const connections, depth, streams, keep = 50, 32, 4, 1_000_000
	term := func() (highest uint64) {
		for _, n := range c.Nodes {
			highest = max(highest, n.Raft(ctx).Term)
		}
		return highest
	}
	firstTerm := term()
	began := time.Now()
	loading, stop := context.WithTimeout(ctx, duration)
	defer stop()
	var appended atomic.Int64
	var running sync.WaitGroup
	longest := make([]time.Duration, connections)
	errs := make([]error, connections)
	for i := range connections {
		running.Go(func() {
			defer stop()
			record := func(took time.Duration) {
				appended.Add(depth)
				longest[i] = max(longest[i], took)
			}
			errs[i] = appendUntil(loading, c.Nodes[i%3].Addr, fmt.Sprint("s", i%streams), depth, keep, record)
		})
	}
	for rig.Sleep(loading, 30*time.Second) {
		printLine("%4.0f s: %d appends, term %d", time.Since(began).Seconds(), appended.Load(), term())
	}
	running.Wait()
	if err := cmp.Or(ctx.Err(), cmp.Or(errs...)); err != nil {
		return err
	}
	printLine("%.0f appends per second; the slowest pipeline took %s.",
		float64(appended.Load())/duration.Seconds(), slices.Max(longest).Round(time.Millisecond))
	if lastTerm := term(); lastTerm != firstTerm {
		return fmt.Errorf("the term went from %d to %d", firstTerm, lastTerm)
	}
	printLine("PASS: no election in %s.", duration)
	return nil
}
