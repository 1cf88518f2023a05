package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
)

// A measure runs a plan on a contender.
type measure func(load.Plan) (load.Result, error)

// A contender is started afresh for each round, and stopped before the next one starts.
type contender struct {
	name string

	with func(ctx context.Context, use func(measure) error) error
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
	return contender{name, func(ctx context.Context, use func(measure) error) error {
		return withTrio(ctx, func(t *trio) error {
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
				contenders = append(contenders, redis("Redis, WAITAOF", redisServer, true), redis("Redis, not durable", redisServer, false))
			}
			if natsServer != "" {
				contenders = append(contenders, contender{"NATS, sync always", withNATS(natsServer)})
			}
			chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !strings.Contains(s.name, only) })
			results := results{}
			for round := range rounds {
				for i := range contenders {
					c := contenders[(i+2*round)%len(contenders)] // none always has the same place
					if err := results.gather(cmd.Context(), c, chosen, duration, round+1); err != nil {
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

// results holds each round's, by contender and scenario.
type results map[[2]string][]load.Result

func (rs results) gather(ctx context.Context, c contender, chosen []scenario, duration time.Duration, round int) error {
	return c.with(ctx, func(run measure) error {
		for _, s := range chosen {
			if s.Workload == load.List && strings.HasPrefix(c.name, "NATS") {
				continue
			}
			syscall.Sync() // so that none pays for the writes of the last
			s.Duration, s.PayloadBytes = duration, payloadBytes
			result, err := run(s.Plan)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			say("round %d  %-20s %-26s %8.0f/s", round, c.name, s.name, result.PerSecond)
			rs[[2]string{c.name, s.name}] = append(rs[[2]string{c.name, s.name}], result)
		}
		return nil
	})
}

// median is NaN if nothing was measured.
func (rs results) median(c contender, s scenario, figure func(load.Result) float64) float64 {
	var values []float64
	for _, r := range rs[[2]string{c.name, s.name}] {
		values = append(values, figure(r))
	}
	if values == nil {
		return math.NaN()
	}
	return median(values)
}

func (rs results) spread(c contender, s scenario) string {
	var rates []float64
	for _, r := range rs[[2]string{c.name, s.name}] {
		rates = append(rates, r.PerSecond)
	}
	if len(rates) < 2 {
		return ""
	}
	return fmt.Sprintf(" (%.0f-%.0f)", slices.Min(rates), slices.Max(rates))
}

func cell(format string, value float64) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return "-"
	}
	return fmt.Sprintf(format, value)
}

func medianMillis(step string) func(load.Result) float64 {
	return func(r load.Result) float64 {
		if at := slices.IndexFunc(r.Timings, func(t load.Timing) bool { return t.Step == step }); at >= 0 {
			return r.Timings[at].P50Millis
		}
		return math.NaN()
	}
}

func (rs results) print(contenders []contender, chosen []scenario) {
	row := func(title string, value func(contender) string) []string {
		cells := []string{title}
		for _, c := range contenders {
			cells = append(cells, value(c))
		}
		return cells
	}
	name := func(c contender) string { return c.name }
	rates, ratios, delays := [][]string{row("Messages a second", name)}, [][]string{row("Quorill's rate against", name)}, [][]string{row("Median latency", name)}
	for _, s := range chosen {
		rate := func(c contender) float64 { return rs.median(c, s, func(r load.Result) float64 { return r.PerSecond }) }
		if s.Workload != load.Latency {
			rates = append(rates, row(s.name, func(c contender) string { return cell("%.0f", rate(c)) + rs.spread(c, s) }))
			ratios = append(ratios, row(s.name, func(c contender) string {
				if c.name == contenders[1].name {
					return cell("%.2f of the leader's", rate(c)/rate(contenders[0]))
				}
				return cell("%.2fx", rate(contenders[0])/rate(c))
			}))
			continue
		}
		add := func(c contender) float64 { return rs.median(c, s, medianMillis("add")) }
		receipt := func(c contender) float64 { return rs.median(c, s, medianMillis("receipt")) }
		delays = append(delays,
			row("of an append", func(c contender) string { return cell("%.2f ms", add(c)) }),
			row("to a blocked reader", func(c contender) string { return cell("%.2f ms", receipt(c)) }),
			row("ratio", func(c contender) string { return cell("%.2f", receipt(c)/add(c)) }))
	}
	for _, table := range [][][]string{rates, ratios, delays} {
		if len(table) > 1 {
			printTable(table)
		}
	}
}
