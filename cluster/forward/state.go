package forward

import (
	"context"
	"errors"
	"math"

	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// localState reads this node's own copy of the state, which may be behind the leader's.
type localState struct {
	machine *fsm.Machine
	applied *watch.Value[uint64]
	fatal   func(error)
}

func newLocalState(config Config) *localState {
	return &localState{machine: config.Machine, applied: config.Applied, fatal: config.Fatal}
}

// awaitApplied waits until the state has reached index, and reports whether it did before ctx ended.
func (s *localState) awaitApplied(ctx context.Context, index uint64) bool {
	_, err := s.applied.Await(ctx, func(applied uint64) bool { return applied >= index })
	return err == nil
}

// isHeld reports whether reads would show an item that is on offer to a blocked client.
func (s *localState) isHeld(reads fsm.Commands) bool {
	const anyOffer = math.MaxUint64
	return s.machine.HoldsReads(reads, anyOffer)
}

// withView calls use with a consistent view of the state. A storage error stops the node.
func (s *localState) withView(use func(fsm.View) error) error {
	view, err := s.machine.View()
	if err != nil {
		return err
	}
	defer view.Close()
	err = use(view)
	if _, isFault := errors.AsType[*store.Fault](err); isFault {
		s.fatal(err)
	}
	return err
}

// An expiredError says that reads did not run, because keys that they name have expired. The
// writes that delete those keys must go through the log first.
type expiredError struct{ writes fsm.Commands }

func (expiredError) Error() string { return "a key has expired" }

// run runs reads at a time, and writes their replies to out. wait is set if the next one blocks.
func (s *localState) run(reads fsm.Commands, nowMicros int64, out *resp.Writer) (ran int, wait *command.Wait, err error) {
	err = s.withView(func(view fsm.View) error {
		writes, err := view.Overdue(reads, nowMicros)
		if err != nil {
			return err
		}
		if writes.Encoded != nil {
			return expiredError{writes}
		}
		ran, wait, err = view.Run(reads, nowMicros, out)
		return err
	})
	return ran, wait, err
}

// makesOffers reports whether every member knows the requests that concern offers.
func (s *localState) makesOffers() bool {
	return s.machine.Progress().Behaviour >= command.SafeDelivery
}

// horizons says how many items have been added to each of a taker's keys. With them, a worker
// that has a backlog takes its job in one commit, and not in the two that an offer needs.
func (s *localState) horizons(db int, taker *Taker) (seen []command.Horizon) {
	if taker == nil || len(taker.keys) == 0 || !s.makesOffers() {
		return nil
	}
	// After an error the node is stopping, and without horizons nothing is taken.
	_ = s.withView(func(view fsm.View) (err error) {
		seen, err = view.Horizons(db, taker.keys)
		return err
	})
	return seen
}
