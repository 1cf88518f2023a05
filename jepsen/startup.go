package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
	"quorill/internal/rig"
	"quorill/jepsen/nemesis"
)

func startupCommand() *cobra.Command {
	var nodes int
	var seed uint64
	cmd := &cobra.Command{
		Use: "startup", Short: "Found a cluster in every order of starting, with and without a crash",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if nodes != 3 && nodes != 5 {
				return errors.New("--nodes must be 3 or 5")
			}
			return withProgram(cmd.Context(), binary.Variant{}, func(program string) error {
				options := rig.Options{Program: program, Nodes: nodes, Logs: filepath.Join(reportsDir, "startup")}
				random := rand.New(rand.NewPCG(seed, 0))
				all := orders(nodes)
				for i, order := range slices.Concat(all, all) {
					crash := i >= len(all)
					printLine("Order %v, crash %t", order, crash)
					err := withCluster(options, func(c *rig.Cluster) error {
						return formCluster(cmd.Context(), c, order, crash, random)
					})
					if err != nil {
						return fmt.Errorf("%w; the logs are in %s", err, options.Logs)
					}
				}
				printLine("PASS: each of %d orders made one cluster, with and without a crash.", len(all))
				return nil
			})
		},
	}
	cmd.Flags().IntVar(&nodes, "nodes", 3, "3 or 5")
	cmd.Flags().Uint64Var(&seed, "seed", 1, "decides the pauses and the crashes")
	return cmd
}

// orders returns every order of the numbers 1 to n.
func orders(n int) (all [][]int) {
	if n == 0 {
		return [][]int{nil}
	}
	for _, shorter := range orders(n - 1) {
		for at := range n {
			all = append(all, slices.Insert(slices.Clone(shorter), at, n))
		}
	}
	return all
}

// formCluster starts the nodes in the given order, and checks that they form one cluster. If crash is set, it kills
// some at about the time when they form it.
func formCluster(ctx context.Context, c *rig.Cluster, order []int, crash bool, random *rand.Rand) error {
	pause := func(mostMillis int) { rig.Sleep(ctx, time.Duration(random.IntN(mostMillis))*time.Millisecond) }
	for _, number := range order {
		pause(120)
		n := c.Nodes[number-1]
		if err := n.Start(); err != nil {
			return err
		}
		rig.Await(ctx, nemesis.RecoveryTimeout, func() bool { return !n.Running() || n.Raft(ctx).Role != "" })
	}
	if crash {
		pause(150)
		rig.Stop(syscall.SIGKILL, c.Nodes[:1+random.IntN(len(c.Nodes))]...)
	}
	if err := startAll(ctx, c); err != nil {
		return err
	}
	for i, n := range c.Nodes {
		if exits := n.UnexpectedExits(); exits != nil {
			return fmt.Errorf("%s died: %s", n.Name, exits[0])
		}
		// The IDs go up by one only if all nodes append to the same stream.
		id, err := n.Ask(ctx, nemesis.RecoveryTimeout, "XADD", "s", "1-*", "f", "v")
		if id.Text != fmt.Sprint("1-", i) {
			return errors.Join(fmt.Errorf("append %d, through %s, gave %s", i, n.Name, id), err)
		}
	}
	return nil
}
