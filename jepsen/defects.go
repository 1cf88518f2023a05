package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
	"quorill/internal/failpoint"
	"quorill/jepsen/history"
)

// A defectTest is a deliberate defect, the workloads and faults that bring it out, and the anomaly that it must cause.
type defectTest struct {
	defect            failpoint.Switch
	anomaly           string
	workloads, faults []string
	duration          time.Duration
}

var streamWorkloads = []string{"append", "group", "trim"}

var defectTests = []defectTest{
	// One power cut is enough. A second can damage the unsynced logs, and then no final read shows the loss.
	{failpoint.NoFsync, "lost", streamWorkloads, []string{"power-all"}, 2 * time.Second},
	// The defect shows only if a torn append has kept its first sector, so it takes several.
	{failpoint.TrustTornWrites, "node died", []string{"append"}, []string{"torn"}, 15 * time.Second},
	{
		failpoint.UncheckedReads, "stale read", []string{"queued-reads", "append"}, []string{"freeze-repeat"},
		15 * time.Second,
	},
	{failpoint.LateElection, "long pause", []string{"append"}, []string{"freeze-leader"}, 2 * time.Second},
	// Only some resets fall between the commit of a batch and its receipt, so it takes many.
	{failpoint.Reapply, "duplicate", streamWorkloads, []string{"reset"}, 15 * time.Second},
	{failpoint.BlindWatch, "not atomic", []string{"transaction"}, []string{"none"}, time.Second},
	{failpoint.NoDeadLetter, "lost", []string{"queue"}, []string{"none"}, time.Second},
}

func defectsCommand() *cobra.Command {
	var runs int
	cmd := &cobra.Command{
		Use: "defects [defect...]", Short: "Build in each deliberate defect, and require every run to catch it",
		ValidArgs: binary.Defects(), Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) error {
			var verdicts []string
			var errs []error
			for _, t := range defectTests {
				if len(chosen) > 0 && !slices.Contains(chosen, string(t.defect)) {
					continue
				}
				caught, err := t.run(cmd.Context(), runs)
				switch {
				case errors.Is(err, errNothingToApply):
					verdicts = append(verdicts, string(t.defect)+": skipped")
				case err != nil:
					return err
				default:
					verdicts = append(verdicts, fmt.Sprintf("%s: caught in %d of %d runs", t.defect, caught, runs))
					if caught < max(1, runs) {
						errs = append(errs, errors.New(string(t.defect)+" went unnoticed"))
					}
				}
			}
			for _, verdict := range verdicts {
				printLine("%s", verdict)
			}
			return errors.Join(errs...)
		},
	}
	cmd.Flags().IntVar(&runs, "runs", 1, "how many runs for each defect")
	return cmd
}

// run returns in how many of the runs the expected anomaly was found.
func (t defectTest) run(ctx context.Context, runs int) (caught int, err error) {
	p := plan{
		nodes: 3, duration: t.duration, workloads: t.workloads, faults: t.faults, alone: true,
		variant: binary.Variant{Defect: string(t.defect)},
	}
	printLine("\nThese runs have the defect %s, and should fail.", t.defect)
	selected, err := p.selectRunnable()
	if err != nil {
		return 0, err
	}
	err = withProgram(ctx, p.variant, func(program string) error {
		for range runs {
			p.seed++
			h, err := p.run(ctx, selected, program)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(h.Anomalies, func(a history.Anomaly) bool { return a.Kind == t.anomaly }) {
				caught++
			}
		}
		return nil
	})
	return caught, err
}
