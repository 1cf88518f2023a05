package speed

import (
	"fmt"
	"math"
	"slices"

	"quorill/cmd/bench/table"
	"quorill/cmd/quorill/load"
)

// A sample is one contender's result for one load in one round.
type sample struct {
	load.Result
	// amplification is the bytes that each node wrote for each byte of payload, if that was measured.
	amplification []float64
}

type sampleKey struct{ contender, load string }

// samples holds the samples of all rounds.
type samples map[sampleKey][]sample

// figure returns what a scenario shows of a result: its rate, or the median time of a step in milliseconds.
func (s scenario) figure(r load.Result) float64 {
	if s.medianOf == "" {
		return r.PerSecond
	}
	at := slices.IndexFunc(r.Timings, func(t load.Timing) bool { return t.Step == s.medianOf })
	if at < 0 {
		return math.NaN()
	}
	return r.Timings[at].P50Millis
}

// format gives a figure of the scenario with its unit.
func (s scenario) format(figure float64) string {
	if s.medianOf == "" {
		return table.Number("%.0f", figure)
	}
	return table.Number("%.2f ms", figure)
}

// figures returns a contender's figure in each round.
func (all samples) figures(contender string, s scenario) (figures []float64) {
	for _, one := range all[sampleKey{contender, s.id}] {
		figures = append(figures, s.figure(one.Result))
	}
	return figures
}

// median returns a contender's median over the rounds, or NaN if it has not run the scenario.
func (all samples) median(contender string, s scenario) float64 {
	return table.Median(all.figures(contender, s))
}

// A baseline returns the figure by which Quorill's is divided, and its name. The figure is NaN if it was not measured.
type baseline func(all samples, s scenario) (figure float64, name string)

// bestOf is the highest rate, or the shortest time, of those of the contenders that have run.
func bestOf(contenders ...string) baseline {
	return func(all samples, s scenario) (best float64, name string) {
		best = math.NaN()
		for _, contender := range contenders {
			figure := all.median(contender, s)
			isBetter := figure > best
			if s.medianOf != "" {
				isBetter = figure < best
			}
			if isBetter || math.IsNaN(best) {
				best = figure
				name = contender
			}
		}
		return best, name
	}
}

// ownResult is Quorill's figure for another load.
func ownResult(id, name string) baseline {
	return func(all samples, s scenario) (float64, string) {
		s.id = id
		return all.median(quorill, s), name
	}
}

func fixed(figure float64, name string) baseline {
	return func(samples, scenario) (float64, string) { return figure, name }
}

// A target bounds a ratio. Its zero value is no target.
type target struct {
	ratio     float64
	isCeiling bool
}

func atLeast(ratio float64) target { return target{ratio: ratio} }
func atMost(ratio float64) target  { return target{ratio: ratio, isCeiling: true} }

// judge gives the target, and says whether a ratio meets it.
func (t target) judge(ratio float64) string {
	if t.ratio == 0 {
		return ""
	}
	goal := fmt.Sprintf("%gx", t.ratio)
	isMet := ratio >= t.ratio
	if t.isCeiling {
		goal = "at most " + goal
		isMet = ratio <= t.ratio
	}
	if isMet {
		return goal + ", met"
	}
	return goal + ", **missed**"
}

// A comparison is a ratio that a scenario's row shows.
type comparison struct {
	against baseline
	target  target
}
