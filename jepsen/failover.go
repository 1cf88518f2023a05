package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
	"quorill/internal/rig"
	"quorill/jepsen/history"
	"quorill/jepsen/nemesis"
)

// A scenario is one kind of failure, and what it may cost the clients of the other nodes.
type scenario struct {
	name, title string
	// needs has the options that the cluster must have.
	needs rig.Options
	// long rounds take several seconds. There are fewer, each on a new cluster.
	long bool
	// play runs one round. Its error is a client's, or another broken promise.
	play func(ctx context.Context, c *rig.Cluster, round int) (figures, error)
	// extraPause is allowed beyond history.MaxPause.
	extraPause time.Duration
	targets    []target
}

// roundsPerLongRound is how many short rounds take about as long as a long one.
const roundsPerLongRound = 5

func scenarios() []scenario {
	gates, proxies := rig.Options{SyncGates: true}, rig.Options{Proxies: true}
	silent := []target{nextWriteWithin(700 * time.Millisecond)}
	degraded := []target{throughputAtLeast(0.7)}
	return []scenario{
		{name: "kill", title: "SIGKILL of the leader", play: killLeader, targets: []target{nextWriteWithin(50 * time.Millisecond)}},
		{name: "terminate", title: "SIGTERM of the leader", play: terminateLeader, targets: []target{everyWriteWithin(100 * time.Millisecond)}},
		{name: "restart", title: "Rolling restart", play: restartInTurn},
		{name: "freeze", title: "Silent leader, frozen", play: freezeLeader, targets: silent},
		{name: "black-hole", title: "Silent leader, in a black hole", needs: rig.Options{Namespaces: true}, long: true, play: blackHoleLeader, targets: silent},
		{name: "hung-disk", title: "Leader with a hung disk", needs: gates, long: true, play: degradeLeader(hangDisk), targets: degraded},
		{name: "slow-disk", title: "Leader with 100 ms added to each sync", needs: gates, long: true, play: degradeLeader(slowDisk), targets: degraded},
		{name: "starve", title: "Starved leader", long: true, play: degradeLeader((*rig.Node).Starve), targets: degraded},
		{name: "throttle-one", title: "15 MB append, a follower's links at 4 MB/s", needs: proxies, long: true, play: throttleFollower},
		{name: "throttle-all", title: "15 MB append, all links at 4 MB/s", needs: proxies, long: true, play: throttleAll, extraPause: nemesis.LargeAppendTime},
	}
}

func failoverCommand() *cobra.Command {
	var rounds int
	var strict bool
	var names []string
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	cmd := &cobra.Command{
		Use: "failover [scenario...]", Short: "Measure what one node's failure costs the others' clients, and require no error and a short pause",
		Long:      "Measure what one node's failure costs the others' clients.\n\nScenarios: " + strings.Join(names, ", ") + ".",
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) error {
			if rounds < 1 {
				return errors.New("--rounds must be at least 1")
			}
			wanted := slices.DeleteFunc(scenarios(), func(s scenario) bool { return len(chosen) > 0 && !slices.Contains(chosen, s.name) })
			return withProgram(cmd.Context(), binary.Variant{}, func(program string) error {
				return measureAll(cmd.Context(), program, wanted, rounds, strict)
			})
		},
	}
	cmd.Flags().IntVar(&rounds, "rounds", 30, "how many times to stop a node in each way; the slower scenarios get a fifth as many")
	cmd.Flags().BoolVar(&strict, "strict", false, "also fail for a missed target, which depends on the machine")
	return cmd
}

func measureAll(ctx context.Context, program string, wanted []scenario, rounds int, strict bool) error {
	var failed []string
	for _, s := range wanted {
		if err := s.whyNot(); err != nil {
			say("%s: skipped: %v.", s.title, err)
			continue
		}
		measured, err := s.measure(ctx, program, rounds)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			say("%s: FAILED in round %d: %v", s.title, len(measured)+1, err)
			failed = append(failed, s.name)
		} else if !s.report(measured, strict) {
			failed = append(failed, s.name)
		}
	}
	if failed != nil {
		return fmt.Errorf("these failed: %s; the nodes' logs are in %s", strings.Join(failed, ", "), filepath.Join(reportsDir, "failover"))
	}
	return nil
}

func (s scenario) whyNot() error {
	switch {
	case s.needs.SyncGates:
		return rig.WhyNoSyncGates()
	case s.needs.Namespaces:
		return rig.WhyNoNamespaces()
	default:
		return nil
	}
}

// measure returns the figures of the rounds before the first that failed.
func (s scenario) measure(ctx context.Context, program string, rounds int) (measured []figures, err error) {
	options := s.needs
	options.Program, options.Nodes, options.Logs = program, 3, filepath.Join(reportsDir, "failover", s.name)
	clusters, roundsEach := 1, rounds
	if s.long {
		clusters, roundsEach = (rounds+roundsPerLongRound-1)/roundsPerLongRound, 1
	}
	for i := 0; i < clusters && err == nil; i++ {
		err = withRunningCluster(ctx, options, func(c *rig.Cluster) error {
			for round := range roundsEach {
				f, err := s.play(ctx, c, round)
				if err != nil {
					return err
				}
				measured = append(measured, f)
			}
			return nil
		})
	}
	return measured, err
}

// report prints each figure beside its target, and reports whether the scenario has passed.
func (s scenario) report(measured []figures, strict bool) bool {
	say("%s (rounds: %d): no error", s.title, len(measured))
	bound := everyWriteWithin(history.MaxPause + s.extraPause)
	text, passed := bound(measured)
	say("  %-6s %s", verdict(passed, "FAILED"), text)
	for _, judge := range s.targets {
		text, met := judge(measured)
		say("  %-6s %s", verdict(met, "MISSED"), text)
		passed = passed && (met || !strict)
	}
	return passed
}

func verdict(met bool, otherwise string) string {
	if met {
		return "met"
	}
	return otherwise
}
