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
	// long marks a scenario whose rounds take several seconds. It gets fewer of them, each on a new cluster.
	long bool
	// runRound causes the failure once. It returns an error if a client got one, or another promise was broken.
	runRound func(ctx context.Context, c *rig.Cluster, round int) (measurements, error)
	// extraPause is allowed beyond history.MaxPause.
	extraPause time.Duration
	targets    []target
}

// roundsPerLongRound is how many short rounds take about as long as a long one.
const roundsPerLongRound = 5

func scenarios() []scenario {
	gates := rig.Options{SyncGates: true}
	proxies := rig.Options{Proxies: true}
	silent := []target{nextWriteWithin(700 * time.Millisecond)}
	degraded := []target{throughputAtLeast(0.7)}
	return []scenario{
		{
			name:     "kill",
			title:    "SIGKILL of the leader",
			runRound: killLeader,
			targets:  []target{nextWriteWithin(50 * time.Millisecond)},
		},
		{
			name:     "terminate",
			title:    "SIGTERM of the leader",
			runRound: terminateLeader,
			targets:  []target{everyWriteWithin(100 * time.Millisecond)},
		},
		{name: "restart", title: "Rolling restart", runRound: restartNextNode},
		{name: "freeze", title: "Silent leader, frozen", runRound: freezeLeader, targets: silent},
		{
			name:     "black-hole",
			title:    "Silent leader, in a black hole",
			needs:    rig.Options{Namespaces: true},
			long:     true,
			runRound: blackHoleLeader,
			targets:  silent,
		},
		{
			name:     "hung-disk",
			title:    "Leader with a hung disk",
			needs:    gates,
			long:     true,
			runRound: degradeLeader(hangDisk),
			targets:  degraded,
		},
		{
			name:     "slow-disk",
			title:    "Leader with 100 ms added to each sync",
			needs:    gates,
			long:     true,
			runRound: degradeLeader(slowDisk),
			targets:  degraded,
		},
		{
			name:     "starve",
			title:    "Starved leader",
			long:     true,
			runRound: degradeLeader((*rig.Node).Starve),
			targets:  degraded,
		},
		{
			name:     "throttle-one",
			title:    "15 MB append, a follower's links at 4 MB/s",
			needs:    proxies,
			long:     true,
			runRound: throttleFollower,
		},
		{
			name:       "throttle-all",
			title:      "15 MB append, all links at 4 MB/s",
			needs:      proxies,
			long:       true,
			runRound:   throttleAll,
			extraPause: nemesis.LargeAppendTime,
		},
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
		Use:   "failover [scenario...]",
		Short: "Measure what one node's failure costs the others' clients, and require no error and a short pause",
		Long: "Measure what one node's failure costs the others' clients.\n\nScenarios: " +
			strings.Join(names, ", ") + ".",
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) error {
			if rounds < 1 {
				return errors.New("--rounds must be at least 1")
			}
			wanted := slices.DeleteFunc(scenarios(), func(s scenario) bool {
				return len(chosen) > 0 && !slices.Contains(chosen, s.name)
			})
			return withProgram(cmd.Context(), binary.Variant{}, func(program string) error {
				return measureAll(cmd.Context(), program, wanted, rounds, strict)
			})
		},
	}
	cmd.Flags().IntVar(&rounds, "rounds", 30,
		"how many times to stop a node in each way; the slower scenarios get a fifth as many")
	cmd.Flags().BoolVar(&strict, "strict", false, "also fail for a missed target, which depends on the machine")
	return cmd
}

func measureAll(ctx context.Context, program string, wanted []scenario, rounds int, strict bool) error {
	var failed []string
	for _, s := range wanted {
		if err := s.whyNot(); err != nil {
			printLine("%s: skipped: %v.", s.title, err)
			continue
		}
		measured, err := s.measure(ctx, program, rounds)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			printLine("%s: FAILED in round %d: %v", s.title, len(measured)+1, err)
			failed = append(failed, s.name)
			continue
		}
		passed := s.report(measured, strict)
		if !passed {
			failed = append(failed, s.name)
		}
	}
	if failed != nil {
		return fmt.Errorf("these failed: %s; the nodes' logs are in %s",
			strings.Join(failed, ", "), filepath.Join(reportsDir, "failover"))
	}
	return nil
}

// whyNot returns nil if the scenario can run on this machine.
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

// measure returns the measurements of the rounds before the first that failed.
func (s scenario) measure(ctx context.Context, program string, rounds int) (measured []measurements, err error) {
	options := s.needs
	options.Program = program
	options.Nodes = 3
	options.Logs = filepath.Join(reportsDir, "failover", s.name)
	clusters, roundsEach := 1, rounds
	if s.long {
		clusters = (rounds + roundsPerLongRound - 1) / roundsPerLongRound
		roundsEach = 1
	}
	for i := 0; i < clusters && err == nil; i++ {
		err = withRunningCluster(ctx, options, func(c *rig.Cluster) error {
			for round := range roundsEach {
				m, err := s.runRound(ctx, c, round)
				if err != nil {
					return err
				}
				measured = append(measured, m)
			}
			return nil
		})
	}
	return measured, err
}

// report prints each measurement beside its target, and reports whether the scenario has passed.
func (s scenario) report(measured []measurements, strict bool) bool {
	printLine("%s (rounds: %d): no error", s.title, len(measured))
	bound := everyWriteWithin(history.MaxPause + s.extraPause)
	text, passed := bound(measured)
	printLine("  %-6s %s", verdict(passed, "FAILED"), text)
	for _, judge := range s.targets {
		text, met := judge(measured)
		printLine("  %-6s %s", verdict(met, "MISSED"), text)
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
