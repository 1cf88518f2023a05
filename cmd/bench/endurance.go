package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
)

func enduranceCommand() *cobra.Command {
	var duration time.Duration
	var workloads []string
	cmd := &cobra.Command{
		Use: "endurance", Short: "Compare the last tenth of a long run with the first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if duration < 20*time.Second {
				return errors.New("--duration must be at least 20s")
			}
			var results resultTable
			results.record("Workload", "First tenth against last")
			for _, workload := range workloads {
				err := results.measure(cmd.Context(), 0, func(e *experiment) error {
					return e.endure(workload, duration)
				})
				if err != nil {
					return err
				}
			}
			results.print()
			return nil
		},
	}
	cmd.Flags().DurationVar(&duration, "duration", 10*time.Minute, "how long each workload runs")
	cmd.Flags().StringSliceVar(&workloads, "workloads", []string{load.Cycle, load.List},
		"cycle, which trims to a million with each append, and list")
	return cmd
}

// endure shows whether a workload slows down as deleted data piles up.
func (e *experiment) endure(workload string, duration time.Duration) error {
	tenthSeconds := int(duration.Seconds()) / 10
	// counts[i] is the number of messages after i seconds.
	counts := []int64{0}
	plan := load.Plan{Workload: workload, Connections: 50, Batch: 10, PayloadBytes: payloadBytes, Duration: duration}
	plan.Progress = func(elapsed time.Duration, messages int64) {
		counts = append(counts, messages)
		if second := len(counts) - 1; second%tenthSeconds == 0 {
			rate := (messages - counts[second-tenthSeconds]) / int64(tenthSeconds)
			printLine("%s  %4.0f s  %7d/s", workload, elapsed.Seconds(), rate)
		}
	}
	peak, err := e.peakMB(func() error {
		_, err := load.Target{Addr: e.Leader.Addr, MaxLen: 1_000_000}.Run(e.ctx, plan)
		return err
	})
	last := len(counts) - 1
	if err != nil || last < tenthSeconds {
		return err
	}
	first := float64(counts[tenthSeconds]) / float64(tenthSeconds)
	final := float64(counts[last]-counts[last-tenthSeconds]) / float64(tenthSeconds)
	e.record(workload, "from %.0f to %.0f a second: %.2fx; %.0f MB at the peak", first, final, final/first, peak)
	return nil
}
