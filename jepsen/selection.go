package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"quorill/internal/rig"
	"quorill/jepsen/nemesis"
	"quorill/jepsen/workload"
)

// A selection is those workloads and faults of a plan that can run on this machine, and why the others cannot.
type selection struct {
	workloads []workload.Workload
	faults    []nemesis.Fault
	skipped   []string
}

// selectRunnable checks the plan, and looks up its workloads and faults. It prints a line for each that it skips.
func (p plan) selectRunnable() (selected selection, err error) {
	workloadName := func(w workload.Workload) string { return w.Name }
	selected.workloads, err = choose("workload", workload.All(), workloadName, p.workloads)
	faults, badFault := choose("fault", nemesis.All(), func(f nemesis.Fault) string { return f.Name }, p.faults)
	err = cmp.Or(err, badFault)
	switch {
	case err != nil:
		return selected, err
	case len(selected.workloads) == 0:
		return selected, errors.New("choose at least one workload")
	case p.nodes != 0 && p.nodes != 3 && p.nodes != 5:
		return selected, errors.New("--nodes must be 3 or 5")
	case p.duration < time.Second || p.duration > maxDuration:
		return selected, fmt.Errorf("--duration must be from 1s to %s; use --runs for more", maxDuration)
	}
	whyNoDisks := sync.OnceValue(rig.WhyNoDisks)
	whyNoSyncGates := sync.OnceValue(rig.WhyNoSyncGates)
	whyNoNamespaces := sync.OnceValue(rig.WhyNoNamespaces)
	for _, f := range faults {
		switch {
		case f.NeedsFailpoints && !p.variant.Failpoints && p.variant.Defect == "": // A defect brings them too.
			selected.skipped = append(selected.skipped, fmt.Sprintf("Skipped %s: it needs a build with failpoints.", f.Name))
		case f.NeedsDisks && whyNoDisks() != nil:
			selected.skipped = append(selected.skipped, fmt.Sprintf("Skipped %s: %v.", f.Name, whyNoDisks()))
		case f.NeedsSyncGates && whyNoSyncGates() != nil:
			selected.skipped = append(selected.skipped, fmt.Sprintf("Skipped %s: %v.", f.Name, whyNoSyncGates()))
		case f.NeedsNamespaces && whyNoNamespaces() != nil:
			selected.skipped = append(selected.skipped, fmt.Sprintf("Skipped %s: %v.", f.Name, whyNoNamespaces()))
		default:
			selected.faults = append(selected.faults, f)
		}
	}
	for _, line := range selected.skipped {
		printLine("%s", line)
	}
	if p.thorough && selected.skipped != nil {
		return selected, errors.New("--thorough allows no fault to be skipped")
	}
	if len(faults) > 0 && len(selected.faults) == 0 {
		return selected, errNothingToApply
	}
	return selected, nil
}

var errNothingToApply = errors.New("none of the chosen faults can be applied here")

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
