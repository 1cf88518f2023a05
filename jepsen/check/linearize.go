package check

import (
	"bytes"
	"math"
	"math/big"
	"time"

	"github.com/anishathalye/porcupine"

	"quorill/jepsen/history"
)

// checkLinearizable has Porcupine search for an order of the calls that explains their results.
func (sh *streamHistory) checkLinearizable(r *Result, searchTimeout time.Duration) {
	model := sh.model()
	calls := sh.calls()
	switch porcupine.CheckOperationsTimeout(model, calls, searchTimeout) {
	case porcupine.Ok:
		r.Linearizable++
	case porcupine.Unknown:
		sh.Report("unchecked", "the search for a linearization of %s took more than %s", sh.key.Name, searchTimeout)
	case porcupine.Illegal:
		sh.Report("not linearizable", "no order of the %d calls on %s explains their results", len(calls), sh.key.Name)
		_, info := porcupine.CheckOperationsVerbose(model, calls, searchTimeout)
		var page bytes.Buffer
		_ = porcupine.Visualize(model, info, &page) // Writing to a buffer cannot fail.
		r.Views = append(r.Views, View{sh.key.Name, page.Bytes()})
	}
}

// A call is an op as the search sees it.
type call struct {
	*history.Op
	// number is the call's position among those in the search.
	number int
	// follows is the number of the call before it in its pipeline, which must take effect first, or -1.
	follows int
	// reservable is how many new entries a Deliver may have to leave for blocked readers.
	reservable int
}

// A searchState is the state of the model after some of the calls.
type searchState struct {
	streamState
	// done has a bit for each call made, to keep a pipeline's calls in order.
	done *big.Int
}

// calls returns the input of the search. It leaves out the calls that saw nothing and can have had no effect.
func (sh *streamHistory) calls() (calls []porcupine.Operation) {
	numbers := map[*history.Op]int{}
	clients := map[int]int{}
	blocked := blockedTakes(sh.ops)
	for _, op := range sh.ops {
		_, seen := sh.byJob[op.Job]
		noEffect := !op.Kind.Changes() || op.Kind == history.Append && !seen && !sh.key.Dense
		if op.Outcome == history.Failed || op.Outcome == history.Unknown && noEffect ||
			op.Kind == history.Echo || op.Kind == history.Create || op.Kind == history.Attempt {
			continue
		}
		c := call{Op: op, number: len(calls), follows: -1}
		end := int64(op.End)
		depth := 0
		if op.Kind == history.Deliver {
			c.reservable = reservable(sh.History, blocked, op, op.Start)
		}
		for earlier := op.Previous; earlier != nil; earlier = earlier.Previous {
			if number, kept := numbers[earlier]; kept {
				c.follows = max(c.follows, number)
				depth++
			}
		}
		numbers[op] = c.number
		if op.Outcome == history.Unknown {
			end = math.MaxInt64 // It may take effect at any later time, or after all other calls.
		}
		// The view has a row for each position in each client's pipeline.
		row := op.Client<<8 | depth
		if _, known := clients[row]; !known {
			clients[row] = len(clients)
		}
		calls = append(calls, porcupine.Operation{ClientId: clients[row], Input: c, Call: int64(op.Start), Return: end})
	}
	return calls
}

// model wraps the model of a stream for Porcupine, and adds the rule that a pipeline's calls take effect in order.
func (sh *streamHistory) model() porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{searchState{done: new(big.Int)}} },
		Step: func(before, input, _ any) (next []any) {
			s := before.(searchState)
			c := input.(call)
			if c.follows >= 0 && s.done.Bit(c.follows) == 0 {
				return nil
			}
			for _, after := range sh.outcomes(s.streamState, c) {
				next = append(next, searchState{after, new(big.Int).SetBit(s.done, c.number, 1)})
			}
			return next
		},
		// Porcupine compares only states that the same calls led to.
		Equal:             func(a, b any) bool { return a.(searchState).equal(b.(searchState).streamState) },
		DescribeOperation: func(input, _ any) string { return input.(call).Describe() },
		DescribeState:     func(s any) string { return sh.describe(s.(searchState).streamState) },
	}
	return model.ToModel()
}
