package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"

	"quorill/cmd/quorill/load"
)

// results holds the result of each round, by the names of the contender and the scenario.
type results map[[2]string][]load.Result

// measureAll starts a contender, and runs each chosen scenario on it once.
func (rs results) measureAll(
	ctx context.Context, c contender, chosen []scenario, duration time.Duration, round int,
) error {
	return c.with(ctx, func(run runPlanFunc) error {
		for _, s := range chosen {
			if s.Workload == load.List && strings.HasPrefix(c.name, "NATS") {
				continue
			}
			syscall.Sync() // No scenario should pay for the writes of the one before.
			s.Duration = duration
			s.PayloadBytes = payloadBytes
			result, err := run(s.Plan)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			printLine("round %d  %-20s %-26s %8.0f/s", round, c.name, s.name, result.PerSecond)
			rs[[2]string{c.name, s.name}] = append(rs[[2]string{c.name, s.name}], result)
		}
		return nil
	})
}

// median returns the median of a figure over the rounds, or NaN if nothing was measured.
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

// spread gives the lowest and the highest rate, if there were several rounds.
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
		at := slices.IndexFunc(r.Timings, func(t load.Timing) bool { return t.Step == step })
		if at >= 0 {
			return r.Timings[at].P50Millis
		}
		return math.NaN()
	}
}

// print prints the rates, the ratios and the latencies. The first contender is Quorill through its leader, and the
// second through a follower.
func (rs results) print(contenders []contender, chosen []scenario) {
	row := func(title string, value func(contender) string) []string {
		cells := []string{title}
		for _, c := range contenders {
			cells = append(cells, value(c))
		}
		return cells
	}
	name := func(c contender) string { return c.name }
	rates := [][]string{row("Messages a second", name)}
	ratios := [][]string{row("Quorill's rate against", name)}
	delays := [][]string{row("Median latency", name)}
	for _, s := range chosen {
		rate := func(c contender) float64 { return rs.median(c, s, func(r load.Result) float64 { return r.PerSecond }) }
		if s.Workload != load.Latency {
			rates = append(rates, row(s.name, func(c contender) string {
				return cell("%.0f", rate(c)) + rs.spread(c, s)
			}))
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
