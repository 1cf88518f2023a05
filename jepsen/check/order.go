package check

import (
	"math"
	"sort"
	"time"

	"quorill/jepsen/history"
)

// never is a time after the end of any run.
const never = time.Duration(math.MaxInt64)

// latestEffect returns the time by which a call must have taken effect, if it did at all.
func latestEffect(op *history.Op) time.Duration {
	if op.Outcome == history.Unknown {
		return never
	}
	return op.End
}

// precedes reports whether a must have taken effect before b.
func precedes(a, b *history.Op) bool {
	for earlier := b.Previous; earlier != nil; earlier = earlier.Previous {
		if earlier == a {
			return true
		}
	}
	return latestEffect(a) < b.Start
}

// A highWaterMark is a count that only rises over time. For each rise it keeps a witness: the call whose result proved
// it. A call that starts after a witness has ended must see at least that count.
type highWaterMark struct {
	witnesses []*history.Op
	counts    []int
}

// raise notes a count, if it is the highest so far. Witnesses must come in the order in which they ended.
func (mark *highWaterMark) raise(count int, witness *history.Op) {
	if highest, _ := mark.at(math.MaxInt64); count > highest {
		mark.witnesses = append(mark.witnesses, witness)
		mark.counts = append(mark.counts, count)
	}
}

// at returns the highest count that a call had proved before t.
func (mark *highWaterMark) at(t time.Duration) (count int, witness *history.Op) {
	i := sort.Search(len(mark.counts), func(i int) bool { return mark.witnesses[i].End >= t })
	if i > 0 {
		return mark.counts[i-1], mark.witnesses[i-1]
	}
	return 0, nil
}
