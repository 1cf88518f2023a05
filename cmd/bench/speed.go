package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
)

// A runPlanFunc runs a plan on a contender that has been started.
type runPlanFunc func(load.Plan) (load.Result, error)

// A contender is a system to measure. It is started afresh for each round, and stopped before the next one starts.
type contender struct {
	name string

	// with starts the system, calls use, and stops it.
	with func(ctx context.Context, use func(runPlanFunc) error) error
}

type scenario struct {
	name string
	load.Plan
}

var scenarios = []scenario{
	{"append, 1 connection", load.Plan{Workload: load.Append, Connections: 1, Batch: 1}},
	{"append, 50 connections", load.Plan{Workload: load.Append, Connections: 50, Batch: 1}},
	{"append, 50 x pipeline 32", load.Plan{Workload: load.Append, Connections: 50, Batch: 32}},
	{"add-read-ack, 50 x 10", load.Plan{Workload: load.Cycle, Connections: 50, Batch: 10}},
	{"push-pop, 50 x 10", load.Plan{Workload: load.List, Connections: 50, Batch: 10}},
	{"latency, 100 a second", load.Plan{Workload: load.Latency, Connections: 2, Batch: 1, Rate: 100}},
}

func quorill(name string, throughFollower bool) contender {
	return contender{name, func(ctx context.Context, use func(runPlanFunc) error) error {
		return withThreeNodes(ctx, func(t *threeNodes) error {
			target := load.Target{Addr: t.leader.Addr}
			if throughFollower {
				target.Addr = t.follower.Addr
			}
			return use(func(p load.Plan) (load.Result, error) { return target.Run(ctx, p) })
		})
	}}
}

func speedCommand() *cobra.Command {
	var rounds int
	var duration time.Duration
	var redisServer, natsServer, only string
	cmd := &cobra.Command{
		Use: "speed", Short: "Run the contenders in turn, and print medians and ratios", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if rounds < 1 {
				return fmt.Errorf("--rounds must be at least 1")
			}
			contenders := []contender{quorill("Quorill", false), quorill("via a follower", true)}
			if redisServer != "" {
				contenders = append(contenders, redis("Redis, WAITAOF", redisServer, true),
					redis("Redis, not durable", redisServer, false))
			}
			if natsServer != "" {
				contenders = append(contenders, contender{"NATS, sync always", withNATS(natsServer)})
			}
			chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool {
				return !strings.Contains(s.name, only)
			})
			results := results{}
			for round := range rounds {
				for i := range contenders {
					// The order rotates with each round, so that no contender always runs first.
					c := contenders[(i+2*round)%len(contenders)]
					if err := results.measureAll(cmd.Context(), c, chosen, duration, round+1); err != nil {
						return fmt.Errorf("%s: %w", c.name, err)
					}
				}
			}
			results.print(contenders, chosen)
			return nil
		},
	}
	f := cmd.Flags()
	f.IntVar(&rounds, "rounds", 3, "how many times each contender runs")
	f.DurationVar(&duration, "duration", 4*time.Second, "how long each measurement takes")
	f.StringVar(&redisServer, "redis", "", "the `path` of redis-server, to compare with it")
	f.StringVar(&natsServer, "nats", "", "the `path` of nats-server, to compare with it")
	f.StringVar(&only, "only", "", "run only the scenarios whose name has this `text`")
	return cmd
}
