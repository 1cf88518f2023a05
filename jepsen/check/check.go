package check

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/anishathalye/porcupine"

	"quorill/jepsen/history"
)

// maxViews keeps the report of a thoroughly broken run small.
const maxViews = 3

// A View is Porcupine's page for a key that has no linearization.
type View struct {
	Key  string
	HTML []byte
}

// A Result says what was checked. The anomalies are added to the history.
type Result struct {
	Keys, Linearizable int
	Views              []View
	InFlight           InFlight
	// BoundedFaults counts the faults held to the bounds on service, and GivenUp the
	// clients that were cut off and then disconnected by their node.
	BoundedFaults, GivenUp int
}

// InFlight counts what went missing with a reply that can have been in flight, which is no anomaly.
type InFlight struct {
	// LostJobs were popped, and are gone.
	LostJobs int
	// Deliveries are of jobs that stayed in a second list or a pending list, or were delivered again.
	Deliveries int
}

func (f InFlight) String() string {
	return fmt.Sprintf("%d popped jobs, %d other deliveries", f.LostJobs, f.Deliveries)
}

// History checks every key. A search that outlasts patience is an anomaly.
func History(h *history.History, patience time.Duration) (r Result) {
	checkErrors(h)
	checkHealth(h)
	r.BoundedFaults = checkService(h)
	r.GivenUp = checkCutOffs(h)
	for _, j := range journals(h) {
		r.Keys++
		j.check()
		r.InFlight.LostJobs += j.inFlight.LostJobs
		r.InFlight.Deliveries += j.inFlight.Deliveries
	}
	for _, l := range ledgers(h) {
		r.Keys++
		if l.final == nil {
			// Without it nobody knows which unanswered appends took effect.
			h.Report("unchecked", "%s has no final read", l.key.Name)
			continue
		}
		l.checkWhole()
		r.InFlight.Deliveries += l.deliveriesInFlight
		if l.key.Long || len(r.Views) == maxViews {
			continue
		}
		model, calls := l.model(), l.calls()
		switch porcupine.CheckOperationsTimeout(model, calls, patience) {
		case porcupine.Ok:
			r.Linearizable++
		case porcupine.Unknown:
			h.Report("unchecked", "the search for a linearization of %s took more than %s", l.key.Name, patience)
		case porcupine.Illegal:
			h.Report("not linearizable", "no order of the %d calls on %s explains their results", len(calls), l.key.Name)
			_, info := porcupine.CheckOperationsVerbose(model, calls, patience)
			var page bytes.Buffer
			_ = porcupine.Visualize(model, info, &page) // a buffer takes any write
			r.Views = append(r.Views, View{l.key.Name, page.Bytes()})
		}
	}
	return r
}

// A call is an op that must come after the one numbered follows, unless that is -1.
type call struct {
	*history.Op
	number, follows int
	// reservable is how many new entries a Deliver may have to leave for blocked readers.
	reservable int
}

type state struct {
	stream
	// done has a bit for each call made, to keep a pipeline's calls in order.
	done *big.Int
}

// calls leaves out what can have had no effect and saw nothing.
func (l *ledger) calls() (calls []porcupine.Operation) {
	numbers, clients := map[*history.Op]int{}, map[int]int{}
	blocked := blockedTakes(l.ops)
	for _, op := range l.ops {
		_, seen := l.byJob[op.Job]
		noEffect := !op.Kind.Changes() || op.Kind == history.Append && !seen && !l.key.Dense
		if op.Outcome == history.Failed || op.Outcome == history.Unknown && noEffect ||
			op.Kind == history.Echo || op.Kind == history.Create || op.Kind == history.Attempt {
			continue
		}
		c, end, depth := call{Op: op, number: len(calls), follows: -1}, int64(op.End), 0
		if op.Kind == history.Deliver {
			c.reservable = reservable(l.History, blocked, op, op.Start)
		}
		for earlier := op.Previous; earlier != nil; earlier = earlier.Previous {
			if number, kept := numbers[earlier]; kept {
				c.follows, depth = max(c.follows, number), depth+1
			}
		}
		if numbers[op] = c.number; op.Outcome == history.Unknown {
			end = math.MaxInt64 // which is as good as never
		}
		// The view has a row for each place in each client's pipeline.
		row := op.Client<<8 | depth
		if _, known := clients[row]; !known {
			clients[row] = len(clients)
		}
		calls = append(calls, porcupine.Operation{ClientId: clients[row], Input: c, Call: int64(op.Start), Return: end})
	}
	return calls
}

func (l *ledger) model() porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{state{done: new(big.Int)}} },
		Step: func(before, input, _ any) (next []any) {
			s, c := before.(state), input.(call)
			if c.follows >= 0 && s.done.Bit(c.follows) == 0 {
				return nil
			}
			for _, after := range l.outcomes(s.stream, c) {
				next = append(next, state{after, new(big.Int).SetBit(s.done, c.number, 1)})
			}
			return next
		},
		// Porcupine compares only states that the same calls led to.
		Equal:             func(a, b any) bool { return a.(state).equal(b.(state).stream) },
		DescribeOperation: func(input, _ any) string { return input.(call).Describe() },
		DescribeState:     func(s any) string { return l.describe(s.(state).stream) },
	}
	return model.ToModel()
}
