package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// figures are what one round of a scenario has measured.
type figures struct {
	longestWrite time.Duration
	// nextWrite is from the failure to the acknowledgement of a write that began after it.
	nextWrite time.Duration
	// handover is from the failure until another node led.
	handover time.Duration
	// degradedRate is the writes per second after the handover, and twoNodeRate with the node dead.
	degradedRate, twoNodeRate float64
}

// A target describes a figure beside what it should be, and reports whether it is met.
type target func(rounds []figures) (text string, met bool)

func medianAndMax[T cmp.Ordered](rounds []figures, figure func(figures) T) (median, highest T) {
	var values []T
	for _, f := range rounds {
		values = append(values, figure(f))
	}
	slices.Sort(values)
	return values[len(values)/2], values[len(values)-1]
}

func everyWriteWithin(limit time.Duration) target {
	return func(rounds []figures) (string, bool) {
		median, worst := medianAndMax(rounds, func(f figures) time.Duration { return f.longestWrite.Truncate(time.Millisecond) })
		return fmt.Sprintf("longest write: median %s, worst %s; target: always under %s", median, worst, limit), worst < limit
	}
}

func nextWriteWithin(limit time.Duration) target {
	return func(rounds []figures) (string, bool) {
		median, worst := medianAndMax(rounds, func(f figures) time.Duration { return f.nextWrite.Round(time.Millisecond) })
		return fmt.Sprintf("next acknowledged write: median %s, worst %s; target: a median of at most %s", median, worst, limit), median <= limit
	}
}

func throughputAtLeast(share float64) target {
	return func(rounds []figures) (string, bool) {
		handover, _ := medianAndMax(rounds, func(f figures) time.Duration { return f.handover.Round(time.Millisecond) })
		ratio, _ := medianAndMax(rounds, func(f figures) float64 { return f.degradedRate / f.twoNodeRate })
		twoNodes, _ := medianAndMax(rounds, func(f figures) float64 { return f.twoNodeRate })
		return fmt.Sprintf("gave way after %s and did not lead again; throughput: median %.2f of two healthy nodes' %.0f a second; target: at least %.1f",
			handover, ratio, twoNodes, share), ratio >= share
	}
}
