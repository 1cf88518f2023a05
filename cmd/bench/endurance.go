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
			var table figures
			for _, workload := range workloads {
				err := withTrio(cmd.Context(), func(t *trio) error {
					counts, tenth := []int64{0}, int(duration.Seconds())/10
					plan := load.Plan{Workload: workload, Connections: 50, Batch: 10, PayloadBytes: payloadBytes, Duration: duration}
					plan.Progress = func(elapsed time.Duration, messages int64) {
						if counts = append(counts, messages); (len(counts)-1)%tenth == 0 {
							say("%s  %4.0f s  %7d/s", workload, elapsed.Seconds(), (messages-counts[len(counts)-1-tenth])/int64(tenth))
						}
					}
					peak, err := t.peakMB(cmd.Context(), func() error {
						_, err := load.Target{Addr: t.leader.Addr, MaxLen: 1_000_000}.Run(cmd.Context(), plan)
						return err
					})
					if last := len(counts) - 1; err == nil && last >= tenth {
						first, final := float64(counts[tenth])/float64(tenth), float64(counts[last]-counts[last-tenth])/float64(tenth)
						table.note(workload, "from %.0f to %.0f a second: %.2fx; %.0f MB at the peak", first, final, final/first, peak)
					}
					return err
				})
				if err != nil {
					return err
				}
			}
			printTable(table.rows)
			return nil
		},
	}
	cmd.Flags().DurationVar(&duration, "duration", 10*time.Minute, "how long each workload runs")
	cmd.Flags().StringSliceVar(&workloads, "workloads", []string{load.Cycle, load.List}, "cycle, which trims to a million with each append, and list")
	return cmd
}
