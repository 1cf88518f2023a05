package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
	"quorill/internal/rig"
	"quorill/jepsen/check"
	"quorill/jepsen/history"
	"quorill/jepsen/nemesis"
	"quorill/jepsen/report"
	"quorill/jepsen/workload"
)

// timeAfterUpgrade lets whole rounds and jobs begin and end under the new version.
const timeAfterUpgrade = 3 * time.Second

func upgradeCommand() *cobra.Command {
	p := plan{duration: time.Minute, faults: []string{"none"}}
	var old string
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Upgrade the nodes one at a time under load, to a build with a higher behaviour version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			selected, err := p.selectRunnable()
			if err != nil {
				return err
			}
			return withProgram(ctx, binary.Variant{}, func(present string) error {
				if old != "" {
					return upgrade(ctx, selected.workloads, old, present)
				}
				return withProgram(ctx, binary.Variant{NextRelease: true}, func(next string) error {
					return upgrade(ctx, selected.workloads, present, next)
				})
			})
		},
	}
	cmd.Flags().StringVar(&old, "from", "", "an older release's `binary`, to upgrade to this one")
	cmd.Flags().StringSliceVar(&p.workloads, "workloads", []string{"all"},
		"workloads, or all; those whose commands the older build lacks start after the upgrade")
	return cmd
}

// upgrade replaces the program old with next under load, and checks the history. A workload whose commands
// the old program lacks starts once every node has been upgraded.
func upgrade(ctx context.Context, workloads []workload.Workload, old, next string) error {
	options := rig.Options{Program: old, Nodes: 3, Logs: filepath.Join(reportsDir, "upgrade")}
	return withRunningCluster(ctx, options, func(c *rig.Cluster) error {
		h := history.New(len(c.Nodes))
		oldVersion := c.Nodes[0].Status(ctx).Behaviour
		if oldVersion < history.RulesVersion {
			h.OldRulesUntil = math.MaxInt64
		}
		var throughout, afterwards []workload.Workload
		for _, w := range workloads {
			if w.Since <= oldVersion {
				throughout = append(throughout, w)
			} else {
				afterwards = append(afterwards, w)
			}
		}
		load := &workload.Load{History: h, Addrs: c.Addrs(), Seed: 1}
		loading, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { load.Run(loading, throughout) })
		err := restartAs(ctx, c, h, next)
		if err == nil {
			running.Go(func() { load.Run(loading, afterwards) })
			rig.Sleep(ctx, timeAfterUpgrade)
		}
		stop()
		running.Wait()
		if err != nil {
			return err
		}
		distinct, answered := c.Nodes[0].Digests(ctx, nemesis.RecoveryTimeout)
		if len(distinct) != 1 || answered != len(c.Nodes) {
			return fmt.Errorf("%d replicas gave the digests %s", answered, distinct)
		}
		load.Finish(ctx, nemesis.RecoveryTimeout/4)
		recordDowntimes(h, c)
		result := report.Run{History: h, Result: check.History(h, searchTimeout)}
		for _, a := range result.Shown() {
			printLine("%s: %s", a.Kind, a.Detail)
		}
		if len(h.Anomalies) > 0 {
			return fmt.Errorf("%d anomalies", len(h.Anomalies))
		}
		printLine("PASS: no anomaly (calls: %s)\nLost in flight: %s", h.Summary(), result.InFlight)
		return nil
	})
}

// restartAs restarts one node after another with a new program. It checks that the behaviour version rises with the
// last node, and no sooner, and notes in the history when the old rules end.
func restartAs(ctx context.Context, c *rig.Cluster, h *history.History, program string) error {
	var versions []int
	for _, n := range c.Nodes {
		rig.Sleep(ctx, time.Second)
		fault := history.Fault{Name: "upgrade", Start: h.Now(), Impact: history.Impact{Nodes: 1 << n.Index}}
		rig.Stop(syscall.SIGTERM, n)
		n.Program = program
		if err := startAll(ctx, c); err != nil {
			return err
		}
		fault.End = h.Now()
		h.AddFault(fault)
		rig.Sleep(ctx, time.Second)
		if n.Index == len(c.Nodes)-1 {
			rig.Await(ctx, 10*time.Second, func() bool { return n.Status(ctx).Behaviour > versions[0] })
		}
		versions = append(versions, n.Status(ctx).Behaviour)
		if versions[n.Index] >= history.RulesVersion {
			h.OldRulesUntil = min(h.OldRulesUntil, h.Now())
		}
		printLine("%s is upgraded, and the behaviour version is %d.", n.Name, versions[n.Index])
	}
	if versions[0] != versions[1] || versions[2] <= versions[1] {
		return errors.New("the behaviour version did not rise with the last node")
	}
	return nil
}
