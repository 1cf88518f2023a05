package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
	"quorill/internal/rig"
	"quorill/jepsen/check"
	"quorill/jepsen/history"
	"quorill/jepsen/monitor"
	"quorill/jepsen/nemesis"
	"quorill/jepsen/report"
	"quorill/jepsen/workload"
)

const (
	// maxDuration bounds the history, which is kept in memory.
	maxDuration = time.Hour
	// searchTimeout limits the search for one key's linearization, which usually takes milliseconds.
	searchTimeout = 30 * time.Second
	// leastCallsPerSecond keeps a run in which next to nothing happened from passing.
	leastCallsPerSecond = 10
)

// A plan describes one run, as the flags give it.
type plan struct {
	seed              uint64
	nodes             int
	duration          time.Duration
	workloads, faults []string
	alone, thorough   bool
	variant           binary.Variant
}

func runCommand() *cobra.Command {
	var p plan
	var runs int
	var release bool
	cmd := &cobra.Command{
		Use: "run", Short: "Run workloads under faults, and check the history", Long: runHelp(), Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p.seed = cmp.Or(p.seed, 1+rand.Uint64N(1e6))
			p.variant.Failpoints = !release
			return p.runAll(cmd.Context(), runs)
		},
	}
	f := cmd.Flags()
	f.Uint64Var(&p.seed, "seed", 0, "decides the faults and the calls (default random)")
	f.IntVar(&runs, "runs", 1, "how many runs, with rising seeds")
	f.IntVar(&p.nodes, "nodes", 0, "3 or 5 (default 5 for a seed that 3 divides, and otherwise 3)")
	f.DurationVar(&p.duration, "duration", time.Minute, "how long each run starts new faults")
	f.StringSliceVar(&p.workloads, "workloads", []string{"all"}, "workloads, or all")
	f.StringSliceVar(&p.faults, "faults", []string{"all"}, "faults or their first words, all or none")
	f.BoolVar(&p.alone, "alone", false, "apply one fault at a time")
	f.BoolVar(&p.thorough, "thorough", false,
		"go on until every chosen fault has been applied, and fail if one cannot be")
	f.BoolVar(&release, "release", false, "test the binary as released, without failpoints")
	f.StringVar(&p.variant.Defect, "defect", "", "build in a defect: "+strings.Join(binary.Defects(), ", "))
	return cmd
}

func runHelp() string {
	text := "Run workloads under faults, and check the history.\n\nWorkloads:\n"
	for _, w := range workload.All() {
		text += fmt.Sprintf("  %-16s %s\n", w.Name, w.Summary)
	}
	text += "\nFaults:"
	for _, f := range nemesis.All() {
		text += fmt.Sprintf("\n  %-16s %s", f.Name, f.Summary)
	}
	return text
}

// runAll runs the plan so many times, with rising seeds.
func (p plan) runAll(ctx context.Context, runs int) error {
	selected, err := p.selectRunnable()
	if err != nil {
		return err
	}
	if runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	return withProgram(ctx, p.variant, func(program string) error {
		var failed []uint64
		for range runs {
			h, err := p.run(ctx, selected, program)
			if err != nil {
				return err
			}
			if len(h.Anomalies) > 0 {
				failed = append(failed, p.seed)
			}
			p.seed++
		}
		if failed != nil {
			return fmt.Errorf("%d of %d runs failed, with the seeds %v", len(failed), runs, failed)
		}
		if runs > 1 {
			printLine("\nAll %d runs passed.", runs)
		}
		return nil
	})
}

// repeatCommand returns the command line that runs the plan again.
func (p plan) repeatCommand() string {
	command := fmt.Sprintf("make jepsen SEED=%d NODES=%d DURATION=%s WORKLOADS=%s FAULTS=%s",
		p.seed, p.nodes, p.duration, strings.Join(p.workloads, ","), strings.Join(p.faults, ","))
	var flags []string
	isSet := map[string]bool{
		"--alone":                      p.alone,
		"--thorough":                   p.thorough,
		"--release":                    !p.variant.Failpoints,
		"--defect=" + p.variant.Defect: p.variant.Defect != "",
	}
	for flag, set := range isSet {
		if set {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	if flags != nil {
		command += " FLAGS='" + strings.Join(flags, " ") + "'"
	}
	return command
}

// run carries out the plan on a new cluster, checks the history, and writes the report. Anomalies are not errors.
func (p plan) run(ctx context.Context, selected selection, program string) (*history.History, error) {
	p.nodes = cmp.Or(p.nodes, []int{5, 3, 3}[p.seed%3])
	dir := filepath.Join(reportsDir,
		fmt.Sprint(cmp.Or(p.variant.Defect, "seed"), "-", p.seed, time.Now().Format("-0102-150405")))
	printLine("\nSeed %d: %d nodes, for %s.", p.seed, p.nodes, p.duration)
	result := report.Run{Repeat: p.repeatCommand(), Skipped: selected.skipped}
	options := rig.Options{Program: program, Nodes: p.nodes, Logs: dir, Proxies: true, HTTP: true}
	for _, f := range selected.faults {
		options.Disks = options.Disks || f.NeedsDisks
		options.SyncGates = options.SyncGates || f.NeedsSyncGates
		options.Namespaces = options.Namespaces || f.NeedsNamespaces
	}
	err := withCluster(options, func(cluster *rig.Cluster) error {
		return p.runLoadAndFaults(ctx, selected, cluster, &result)
	})
	err = cmp.Or(ctx.Err(), err)
	if err != nil {
		return nil, err
	}
	p.checkApplied(selected, &result)
	result.Result = check.History(result.History, searchTimeout)
	result.Verdict = "PASS: no anomaly"
	if n := len(result.Anomalies); n > 0 {
		result.Verdict = fmt.Sprint("FAIL: anomalies: ", n)
	}
	for _, a := range result.Shown() {
		printLine("%s: %s", a.Kind, a.Detail)
	}
	printLine("Faults held to the bounds on service: %d. Clients cut off and given up: %d.",
		result.BoundedFaults, result.Disconnected)
	printLine("%s (calls: %s; faults: %d; keys: %d)\nLost in flight: %s\nReport: %s\nRepeat: %s",
		result.Verdict, result.Summary(), len(result.Faults), result.Keys, result.InFlight,
		filepath.Join(dir, "index.html"), result.Repeat)
	return result.History, result.Write(dir)
}

// checkApplied keeps a run from passing for faults that it never had.
func (p plan) checkApplied(selected selection, result *report.Run) {
	var absent []string
	for _, f := range selected.faults {
		applied := func(done history.Fault) bool { return done.Name == f.Name && !done.Missed }
		if !slices.ContainsFunc(result.Faults, applied) {
			absent = append(absent, f.Name)
		}
	}
	if absent == nil {
		return
	}
	line := "Not applied in this time: " + strings.Join(absent, ", ") + "."
	printLine("%s", line)
	result.Skipped = append(slices.Clip(result.Skipped), line)
	if p.thorough || len(absent) == len(selected.faults) {
		result.Report("unchecked", "%s", line)
	}
}

// runLoadAndFaults records the history: the workloads under faults, and then the final reads on the healed cluster.
func (p plan) runLoadAndFaults(
	ctx context.Context, selected selection, cluster *rig.Cluster, result *report.Run,
) error {
	if err := startAll(ctx, cluster); err != nil {
		return err
	}
	h := history.New(p.nodes)
	load := &workload.Load{History: h, Addrs: cluster.Addrs(), Seed: p.seed}
	n := &nemesis.Nemesis{Cluster: cluster, History: h, Seed: p.seed, Thorough: p.thorough}
	n.Progress = func(f history.Fault) {
		printLine("%6.1f s  %-16s %-58s %s", f.Start.Seconds(), f.Name, f.Detail, h.Summary())
	}
	loading, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { load.Run(loading, selected.workloads) })
	running.Go(func() { monitor.Run(loading, h, cluster.Nodes) })
	err := n.Run(ctx, selected.faults, !p.alone, p.duration)
	rig.Sleep(ctx, time.Second) // The workloads should also run on the healed cluster.
	stop()
	running.Wait()
	result.History = h
	result.LoadEnd = h.Now()
	if err != nil || ctx.Err() != nil {
		return err
	}
	succeeded := slices.DeleteFunc(slices.Clone(h.Ops), func(op *history.Op) bool { return op.Outcome != history.OK })
	if len(succeeded) < leastCallsPerSecond*int(p.duration.Seconds()) {
		h.Report("unchecked", "only %d calls succeeded", len(succeeded))
	}
	n.CompareReplicas(ctx)
	load.Finish(ctx, nemesis.RecoveryTimeout/4)
	recordDowntimes(h, cluster)
	return nil
}
