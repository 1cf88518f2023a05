package check

import (
	"bytes"
	"math"
	"math/big"
	"time"

	"github.com/anishathalye/porcupine"

	"quorill/jepsen/history"
)

// A search looks for an order of the calls on one key that a model accepts.
type search struct {
	key   history.Key
	calls []call
	model porcupine.Model
}

// run has Porcupine do the search, and records the result.
func (s search) run(h *history.History, r *Result, timeout time.Duration) {
	operations := s.operations()
	switch porcupine.CheckOperationsTimeout(s.model, operations, timeout) {
	case porcupine.Ok:
		r.Linearizable++
	case porcupine.Unknown:
		h.Report("unchecked", "the search for a linearization of %s took more than %s", s.key.Name, timeout)
	case porcupine.Illegal:
		h.Report("not linearizable", "no order of the %d calls on %s explains their results", len(s.calls), s.key.Name)
		_, info := porcupine.CheckOperationsVerbose(s.model, operations, timeout)
		var page bytes.Buffer
		_ = porcupine.Visualize(s.model, info, &page) // Writing to a buffer cannot fail.
		r.Views = append(r.Views, View{s.key.Name, page.Bytes()})
	}
}

// operations returns the calls in Porcupine's form.
func (s search) operations() (operations []porcupine.Operation) {
	rows := map[int]int{}
	for _, c := range s.calls {
		end := int64(c.End)
		if c.Outcome == history.Unknown {
			end = math.MaxInt64 // It may take effect at any later time, or after all other calls.
		}
		// The view has a row for each position in each client's pipeline.
		row := c.Client<<8 | c.depth
		if _, known := rows[row]; !known {
			rows[row] = len(rows)
		}
		operations = append(operations, porcupine.Operation{ClientId: rows[row], Input: c, Call: int64(c.Start), Return: end})
	}
	return operations
}

// A call is an op as the search sees it.
type call struct {
	*history.Op
	// number is the call's position among those in the search, and depth its position among those of its pipeline.
	number, depth int
	// follows is the number of the call before it in its pipeline, which must take effect first, or -1.
	follows int
	// reservable is how many new entries a Deliver may have to leave for blocked readers.
	reservable int
}

// numberCalls returns the input of a search. It leaves out the calls that failed, and those that are irrelevant.
func numberCalls(ops []*history.Op, isIrrelevant func(*history.Op) bool) (calls []call) {
	numbers := map[*history.Op]int{}
	for _, op := range ops {
		if op.Outcome == history.Failed || isIrrelevant(op) {
			continue
		}
		c := call{Op: op, number: len(calls), follows: -1}
		for earlier := op.Previous; earlier != nil; earlier = earlier.Previous {
			if number, kept := numbers[earlier]; kept {
				c.follows = max(c.follows, number)
				c.depth++
			}
		}
		numbers[op] = c.number
		calls = append(calls, c)
	}
	return calls
}

// A searchState is the state of a model after some of the calls.
type searchState[State any] struct {
	state State
	// done has a bit for each call made, to keep a pipeline's calls in order.
	done *big.Int
}

// pipelinedModel wraps a model for Porcupine, and adds the rule that a pipeline's calls take effect in order. The model
// starts from the zero State, and outcomes returns the states that a call can leave.
func pipelinedModel[State any](
	outcomes func(State, call) []State, equal func(a, b State) bool, describe func(State) string,
) porcupine.Model {
	stateOf := func(s any) State { return s.(searchState[State]).state }
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{searchState[State]{done: new(big.Int)}} },
		Step: func(before, input, _ any) (next []any) {
			s := before.(searchState[State])
			c := input.(call)
			if c.follows >= 0 && s.done.Bit(c.follows) == 0 {
				return nil
			}
			for _, after := range outcomes(s.state, c) {
				next = append(next, searchState[State]{after, new(big.Int).SetBit(s.done, c.number, 1)})
			}
			return next
		},
		// Porcupine compares only states that the same calls led to.
		Equal:             func(a, b any) bool { return equal(stateOf(a), stateOf(b)) },
		DescribeOperation: func(input, _ any) string { return input.(call).Describe() },
		DescribeState:     func(s any) string { return describe(stateOf(s)) },
	}
	return model.ToModel()
}
