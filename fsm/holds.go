package fsm

import (
	"math"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// In Redis a push serves its waiter before the next command runs. Here that takes one more
// commit, so a command that would show or remove an offered item is held, and sent again.
//
// One that only shows it, or gives it to another client, waits for the offers that were made
// before it first came. Any other write could lose it, and waits for the later ones too,
// until its origin insists.

// errHeld is the refusal of a transaction with a step that is held.
const errHeld command.Error = "held"

// A holdLimit says for which offers the present command waits: those numbered up to this.
type holdLimit struct{ shown, removed uint64 }

func (a *application) holdLimitOf(r Request, isFirst bool) holdLimit {
	limit := holdLimit{shown: a.next.Waits, removed: math.MaxUint64}
	if isFirst && r.Offer != 0 {
		limit.shown = r.Offer
		if r.Kind == PriorityRetry {
			limit.removed = r.Offer
		}
	}
	return limit
}

// isHeld reports whether a command must wait for an offer.
func (a *application) isHeld(spec *command.Spec, c *command.Call) bool {
	offers := &a.waiters.offers
	switch {
	case len(offers.all) == 0, c.Woken, spec.Is(command.Internal), !spec.Is(command.Write | command.AfterWaiters):
		return false
	case spec.MayBlock(c.Args) && !c.InTransaction:
		return false // its gate puts it in line
	case spec.Is(command.Dangerous):
		return offers.all[0].offer.number <= a.holdLimit.removed
	}
	return slices.ContainsFunc(spec.KeysOf(c.Args), func(name []byte) bool {
		key := c.Key(name)
		oldest := offers.oldestOn(key)
		if oldest == 0 {
			return false
		}
		offered, limit := offers.offeredFrom(key), a.holdLimit.removed
		if spec.Is(command.AfterWaiters) || !offered.Any() {
			limit = a.holdLimit.shown
		}
		return oldest <= limit && (spec.Spares == nil || !spec.Spares(c, offered))
	})
}

// anyStepIsHeld finds most transactions that are held before they begin, which is cheaper.
func (a *application) anyStepIsHeld(exec *command.Call, steps []byte) bool {
	if len(a.waiters.offers.all) == 0 {
		return false
	}
	c := *exec
	c.Args, c.InTransaction = nil, true
	for r := wire.NewReader(steps); r.More(); {
		c.Args = r.List(c.Args)
		if r.Err() != nil {
			return false // running the steps reports it
		}
		if string(c.Args[0]) == selectName {
			c.DB = int(wire.NewReader(c.Args[1]).Uint())
		} else if spec, err := a.table.Resolve(c.Args); err == nil && a.isHeld(spec, &c) {
			return true
		}
	}
	return false
}

// HoldsReads reports whether reads must wait for an offer. upTo is the Progress.Waits from
// when they arrived.
func (m *Machine) HoldsReads(reads Commands, upTo uint64) bool {
	summary := m.offerSummary.Load()
	if summary == nil {
		return false
	}
	isOffered := func(name []byte) bool {
		oldest := summary.oldest[command.Key{DB: reads.DB, Name: string(name)}]
		return oldest != 0 && oldest <= upTo
	}
	var args [][]byte
	for r := wire.NewReader(reads.Encoded); r.More(); {
		args = r.List(args)
		if r.Err() != nil {
			return false // running the reads reports it
		}
		spec, err := m.table.Resolve(args)
		if err == nil && spec.Is(command.AfterWaiters) && slices.ContainsFunc(spec.KeysOf(args), isOffered) {
			return true
		}
	}
	return false
}
