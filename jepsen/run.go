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
	// searchPatience is for one key's linearization, which takes milliseconds.
	searchPatience = 30 * time.Second
	// leastCallsPerSecond keeps a run in which next to nothing happened from passing.
	leastCallsPerSecond = 10
)

// A plan is one run.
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
		Use: "run", Short: "Run workloads under faults, and check the history", Long: catalogue(), Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p.seed, p.variant.Hooks = cmp.Or(p.seed, 1+rand.Uint64N(1e6)), !release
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
	f.BoolVar(&p.thorough, "thorough", false, "go on until every chosen fault has been applied, and fail if one cannot be")
	f.BoolVar(&release, "release", false, "test the binary as released, without hooks")
	f.StringVar(&p.variant.Defect, "defect", "", "build in a defect: "+strings.Join(binary.Defects(), ", "))
	return cmd
}

func catalogue() string {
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

// choose returns the items that wanted names, by their whole name or first word.
func choose[T any](what string, all []T, name func(T) string, wanted []string) ([]T, error) {
	matches := func(item T, word string) bool { return word == "all" || strings.HasPrefix(name(item)+"-", word+"-") }
	for _, word := range wanted {
		if word != "none" && !slices.ContainsFunc(all, func(item T) bool { return matches(item, word) }) {
			return nil, fmt.Errorf("there is no %s %q: `go run ./jepsen run --help` lists them", what, word)
		}
	}
	return slices.DeleteFunc(all, func(item T) bool {
		return !slices.ContainsFunc(wanted, func(word string) bool { return matches(item, word) })
	}), nil
}

// A cast is the workloads and faults of a plan that can run here.
type cast struct {
	workloads []workload.Workload
	faults    []nemesis.Fault
	skipped   []string
}

func (p plan) cast() (c cast, err error) {
	c.workloads, err = choose("workload", workload.All(), func(w workload.Workload) string { return w.Name }, p.workloads)
	faults, badFault := choose("fault", nemesis.All(), func(f nemesis.Fault) string { return f.Name }, p.faults)
	switch err = cmp.Or(err, badFault); {
	case err != nil:
		return c, err
	case len(c.workloads) == 0:
		return c, errors.New("choose at least one workload")
	case p.nodes != 0 && p.nodes != 3 && p.nodes != 5:
		return c, errors.New("--nodes must be 3 or 5")
	case p.duration < time.Second || p.duration > maxDuration:
		return c, fmt.Errorf("--duration must be from 1s to %s; use --runs for more", maxDuration)
	}
	whyNoDisks := sync.OnceValue(rig.WhyNoDisks)
	whyNoSyncGates := sync.OnceValue(rig.WhyNoSyncGates)
	whyNoNamespaces := sync.OnceValue(rig.WhyNoNamespaces)
	for _, f := range faults {
		switch {
		case f.NeedsHooks && !p.variant.Hooks:
			c.skipped = append(c.skipped, fmt.Sprintf("Skipped %s: it needs a build with hooks.", f.Name))
		case f.NeedsDisks && whyNoDisks() != nil:
			c.skipped = append(c.skipped, fmt.Sprintf("Skipped %s: %v.", f.Name, whyNoDisks()))
		case f.NeedsSyncGates && whyNoSyncGates() != nil:
			c.skipped = append(c.skipped, fmt.Sprintf("Skipped %s: %v.", f.Name, whyNoSyncGates()))
		case f.NeedsNamespaces && whyNoNamespaces() != nil:
			c.skipped = append(c.skipped, fmt.Sprintf("Skipped %s: %v.", f.Name, whyNoNamespaces()))
		default:
			c.faults = append(c.faults, f)
		}
	}
	for _, line := range c.skipped {
		say("%s", line)
	}
	if p.thorough && c.skipped != nil {
		return c, errors.New("--thorough allows no fault to be skipped")
	} else if len(faults) > 0 && len(c.faults) == 0 {
		return c, errNothingToApply
	}
	return c, nil
}

var errNothingToApply = errors.New("none of the chosen faults can be applied here")

func (p plan) runAll(ctx context.Context, runs int) error {
	c, err := p.cast()
	if err != nil {
		return err
	} else if runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	return withProgram(ctx, p.variant, func(program string) error {
		var failed []uint64
		for range runs {
			h, err := p.run(ctx, c, program)
			if err != nil {
				return err
			} else if len(h.Anomalies) > 0 {
				failed = append(failed, p.seed)
			}
			p.seed++
		}
		if failed != nil {
			return fmt.Errorf("%d of %d runs failed, with the seeds %v", len(failed), runs, failed)
		} else if runs > 1 {
			say("\nAll %d runs passed.", runs)
		}
		return nil
	})
}

func (p plan) repeatCommand() string {
	command := fmt.Sprintf("make jepsen SEED=%d NODES=%d DURATION=%s WORKLOADS=%s FAULTS=%s",
		p.seed, p.nodes, p.duration, strings.Join(p.workloads, ","), strings.Join(p.faults, ","))
	var flags []string
	for flag, set := range map[string]bool{"--alone": p.alone, "--thorough": p.thorough, "--release": !p.variant.Hooks, "--defect=" + p.variant.Defect: p.variant.Defect != ""} {
		if set {
			flags = append(flags, flag)
		}
	}
	if slices.Sort(flags); flags != nil {
		command += " FLAGS='" + strings.Join(flags, " ") + "'"
	}
	return command
}

func (p plan) run(ctx context.Context, c cast, program string) (*history.History, error) {
	p.nodes = cmp.Or(p.nodes, []int{5, 3, 3}[p.seed%3])
	dir := filepath.Join(reportsDir, fmt.Sprint(cmp.Or(p.variant.Defect, "seed"), "-", p.seed, time.Now().Format("-0102-150405")))
	say("\nSeed %d: %d nodes, for %s.", p.seed, p.nodes, p.duration)
	result := report.Run{Repeat: p.repeatCommand(), Skipped: c.skipped}
	options := rig.Options{Program: program, Nodes: p.nodes, Logs: dir, Proxies: true, HTTP: true}
	for _, f := range c.faults {
		options.Disks = options.Disks || f.NeedsDisks
		options.SyncGates = options.SyncGates || f.NeedsSyncGates
		options.Namespaces = options.Namespaces || f.NeedsNamespaces
	}
	err := withCluster(options, func(cluster *rig.Cluster) error {
		return p.exercise(ctx, c, cluster, &result)
	})
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	p.checkApplied(c, &result)
	result.Result, result.Verdict = check.History(result.History, searchPatience), "PASS: no anomaly"
	if n := len(result.Anomalies); n > 0 {
		result.Verdict = fmt.Sprint("FAIL: anomalies: ", n)
	}
	for _, a := range result.Shown() {
		say("%s: %s", a.Kind, a.Detail)
	}
	say("Faults held to the bounds on service: %d. Clients cut off and given up: %d.", result.BoundedFaults, result.GivenUp)
	say("%s (calls: %s; faults: %d; keys: %d)\nLost in flight: %s\nReport: %s\nRepeat: %s",
		result.Verdict, result.Summary(), len(result.Faults), result.Keys, result.InFlight, filepath.Join(dir, "index.html"), result.Repeat)
	return result.History, result.Write(dir)
}

// checkApplied keeps a run from passing for faults that it never had.
func (p plan) checkApplied(c cast, result *report.Run) {
	var absent []string
	for _, f := range c.faults {
		if !slices.ContainsFunc(result.Faults, func(done history.Fault) bool { return done.Name == f.Name && !done.Missed }) {
			absent = append(absent, f.Name)
		}
	}
	if absent == nil {
		return
	}
	line := "Not applied in this time: " + strings.Join(absent, ", ") + "."
	say("%s", line)
	if result.Skipped = append(slices.Clip(result.Skipped), line); p.thorough || len(absent) == len(c.faults) {
		result.Report("unchecked", "%s", line)
	}
}

func (p plan) exercise(ctx context.Context, c cast, cluster *rig.Cluster, result *report.Run) error {
	if err := startAll(ctx, cluster); err != nil {
		return err
	}
	h := history.New(p.nodes)
	load := &workload.Load{History: h, Addrs: cluster.Addrs(), Seed: p.seed}
	n := &nemesis.Nemesis{Cluster: cluster, History: h, Seed: p.seed, Thorough: p.thorough, Progress: func(f history.Fault) {
		say("%6.1f s  %-16s %-58s %s", f.Start.Seconds(), f.Name, f.Detail, h.Summary())
	}}
	loading, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { load.Run(loading, c.workloads) })
	running.Go(func() { monitor.Run(loading, h, cluster.Nodes) })
	err := n.Run(ctx, c.faults, !p.alone, p.duration)
	rig.Sleep(ctx, time.Second) // the healed cluster serves the workloads too
	stop()
	running.Wait()
	if result.History, result.LoadEnd = h, h.Now(); err != nil || ctx.Err() != nil {
		return err
	}
	succeeded := slices.DeleteFunc(slices.Clone(h.Ops), func(op *history.Op) bool { return op.Outcome != history.OK })
	if len(succeeded) < leastCallsPerSecond*int(p.duration.Seconds()) {
		h.Report("unchecked", "only %d calls succeeded", len(succeeded))
	}
	n.CompareReplicas(ctx)
	load.Finish(ctx, nemesis.Patience/4)
	recordDowntimes(h, cluster)
	return nil
}

func startAll(ctx context.Context, c *rig.Cluster) error {
	for _, n := range c.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	if !rig.Await(ctx, nemesis.Patience, func() bool { return c.Whole(ctx) }) {
		return errors.New("the nodes did not form a cluster; their logs are in " + reportsDir)
	}
	return nil
}
