package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// measurements are the results of one round of a scenario.
type measurements struct {
	longestWrite time.Duration
	// nextWrite is from the failure to the acknowledgement of a write that began after it.
	nextWrite time.Duration
	// handover is from the failure until another node led.
	handover time.Duration
	// degradedRate is the writes per second after the handover, and twoNodeRate with the node dead.
	degradedRate, twoNodeRate float64
}

// A target describes a measurement beside what it should be, and reports whether it is met.
type target func(rounds []measurements) (text string, met bool)

func medianAndMax[T cmp.Ordered](rounds []measurements, figure func(measurements) T) (median, highest T) {
	var values []T
	for _, m := range rounds {
		values = append(values, figure(m))
	}
	slices.Sort(values)
	return values[len(values)/2], values[len(values)-1]
}

func everyWriteWithin(limit time.Duration) target {
	return func(rounds []measurements) (string, bool) {
		median, worst := medianAndMax(rounds, func(m measurements) time.Duration {
			return m.longestWrite.Truncate(time.Millisecond)
		})
		text := fmt.Sprintf("longest write: median %s, worst %s; target: always under %s", median, worst, limit)
		return text, worst < limit
	}
}

func nextWriteWithin(limit time.Duration) target {
	return func(rounds []measurements) (string, bool) {
		median, worst := medianAndMax(rounds, func(m measurements) time.Duration {
			return m.nextWrite.Round(time.Millisecond)
		})
		text := fmt.Sprintf("next acknowledged write: median %s, worst %s; target: a median of at most %s",
			median, worst, limit)
		return text, median <= limit
	}
}

func throughputAtLeast(share float64) target {
	return func(rounds []measurements) (string, bool) {
		handover, _ := medianAndMax(rounds, func(m measurements) time.Duration {
			return m.handover.Round(time.Millisecond)
		})
		ratio, _ := medianAndMax(rounds, func(m measurements) float64 { return m.degradedRate / m.twoNodeRate })
		twoNodes, _ := medianAndMax(rounds, func(m measurements) float64 { return m.twoNodeRate })
		text := fmt.Sprintf("gave way after %s and did not lead again; "+
			"throughput: median %.2f of two healthy nodes' %.0f a second; target: at least %.1f",
			handover, ratio, twoNodes, share)
		return text, ratio >= share
	}
}
