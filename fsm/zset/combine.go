package zset

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// An aggregate says how the scores that a member has in several inputs become one.
type aggregate int

const (
	sumOfScores aggregate = iota
	leastScore
	greatestScore
	// sumOfWeights is the option COUNT.
	sumOfWeights
)

// weigh returns what a member's score in one input contributes.
func (a aggregate) weigh(in *input, score float64) float64 {
	if a == sumOfWeights {
		return in.weight
	}
	return float64(in.weight * score) // the conversion keeps some processors from fusing this with a sum
}

func (a aggregate) merge(total, next float64) float64 {
	switch {
	case a == sumOfScores || a == sumOfWeights:
		return zeroIfNaN(total + next)
	case a == leastScore && next < total, a == greatestScore && next > total:
		return next
	default:
		return total
	}
}

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

// A combination is a union, an intersection or a difference of some inputs.
type combination struct {
	inputs    []input
	aggregate aggregate
	// result also counts the memory that is used on the way.
	result *result
}

// sortInputs puts the smallest first. Redis does so too, which matters to the rounding of sums.
func (cb *combination) sortInputs() {
	slices.SortStableFunc(cb.inputs, func(a, b input) int { return cmp.Compare(a.length, b.length) })
}

func (cb *combination) gatherUnion() {
	cb.sortInputs()
	r := cb.result
	indexes := map[string]int{} // in r.members
	for _, in := range cb.inputs {
		for name, score := range in.members() {
			r.meter.Charge(gatherWork)
			score = zeroIfNaN(cb.aggregate.weigh(&in, score))
			if at, isKnown := indexes[string(name)]; isKnown {
				r.members[at].score = cb.aggregate.merge(r.members[at].score, score)
				continue
			}
			r.add(name, score)
			if r.isTooLarge() {
				return
			}
			last := len(r.members) - 1
			indexes[r.members[last].name] = last
		}
	}
}

// gather adds members to the result, until it is too large.
func (cb *combination) gather(members iter.Seq2[[]byte, float64]) {
	for name, score := range members {
		cb.result.add(name, score)
		if cb.result.isTooLarge() {
			return
		}
	}
}

// intersection walks the smallest input, and looks up its members in the others.
func (cb *combination) intersection(yield func(name []byte, score float64) bool) {
	cb.sortInputs()
	smallest, others := &cb.inputs[0], cb.inputs[1:]
	if smallest.length == 0 {
		return
	}
	probes := cb.probes(others)
	if cb.result.isTooLarge() {
		return
	}
	for name, score := range smallest.members() {
		total, isInAll := zeroIfNaN(cb.aggregate.weigh(smallest, score)), true
		for i := 0; i < len(probes) && isInAll; i++ {
			score, isInAll = probes[i](name)
			total = cb.aggregate.merge(total, cb.aggregate.weigh(&others[i], score))
		}
		if isInAll && !yield(name, total) {
			return
		}
	}
}

// probes opens inputs that exist, until the result is too large.
func (cb *combination) probes(inputs []input) (probes []probe) {
	for _, in := range inputs {
		if cb.result.isTooLarge() {
			break
		}
		probes = append(probes, in.probe(cb.result))
	}
	return probes
}

// difference walks the first input, and looks up its members in the others. If those are many, it first
// gathers the smaller ones, so that the work does not grow with their number for every member.
func (cb *combination) difference(yield func(name []byte, score float64) bool) {
	const fewInputs = 8
	first := cb.inputs[0]
	var probed []input
	excluded := map[string]bool{}
	for _, in := range cb.inputs[1:] {
		switch {
		case in.length == 0 || first.length == 0:
		case len(cb.inputs) <= fewInputs || in.length > first.length:
			probed = append(probed, in)
		default:
			cb.exclude(in, excluded)
		}
	}
	probes := cb.probes(probed)
	if cb.result.isTooLarge() {
		return
	}
	for name, score := range first.members() {
		isExcluded := excluded[string(name)]
		for i := 0; i < len(probes) && !isExcluded; i++ {
			_, isExcluded = probes[i](name)
		}
		if !isExcluded && !yield(name, score) {
			return
		}
	}
}

func (cb *combination) exclude(in input, excluded map[string]bool) {
	for name := range in.members() {
		if cb.result.isTooLarge() {
			return
		}
		cb.result.meter.Charge(gatherWork)
		if !excluded[string(name)] {
			cb.result.hold(len(name))
			excluded[string(name)] = true
		}
	}
}
