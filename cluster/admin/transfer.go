package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"quorill/cluster/forward"
	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/replica"
	"quorill/cluster/watch"
)

const (
	transferRPC peer.RPC[string, member.ID] = "transfer"

	// transferTimeout allows the leader to wait for a voter to catch up, and then to hand over.
	transferTimeout = 7 * time.Second
	// outcomeTimeout allows for a failed election and the next one.
	outcomeTimeout      = 2 * time.Second
	outcomePollInterval = 5 * time.Millisecond
)

// Transfer moves the leadership to the named member or, if name is empty, to any other. It returns
// the new leader's name. It judges the outcome by who leads afterwards, and not by the old leader's
// answer, because a slow leader may be the last to know.
func (a *Admin) Transfer(ctx context.Context, name string) (string, error) {
	asking, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	waiting, cancel := context.WithTimeout(asking, forward.CommandTimeout)
	defer cancel()
	if _, err := a.config.Replica.AwaitLeader(waiting); err != nil {
		return "", err
	}
	before := a.config.Monitor.Leader()
	target, err := a.requestTransfer(asking, before, name)
	if err == nil && target == before.ID {
		return target.Name(), nil
	}
	after := a.config.Monitor.Leader()
	if err == nil || mayTakeEffect(err) {
		after = a.awaitLaterLeader(ctx, before.Term)
	}
	return transferOutcome(name, before, after, err)
}

// requestTransfer asks the leader, and stops waiting for it once another has been elected.
func (a *Admin) requestTransfer(ctx context.Context, current member.Leader, name string) (member.ID, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for a.config.Monitor.Leader().Term <= current.Term {
			if !watch.Pause(ctx, outcomePollInterval) {
				return
			}
		}
	}()
	return replica.CallLeader(ctx, a.config.Replica, transferRPC, a.config.Replica.HandOver, name)
}

// mayTakeEffect reports whether the leadership can move in spite of a transfer's error. It
// goes by the text, which is all that crosses the network.
func mayTakeEffect(err error) bool {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return true
	}
	return strings.Contains(err.Error(), leader.NotTakenOver) || strings.Contains(err.Error(), leader.ErrDeposed.Error())
}

// awaitLaterLeader returns the leader once this node follows one of a later term, or else
// whoever is known to lead when the time is up.
func (a *Admin) awaitLaterLeader(ctx context.Context, term uint64) member.Leader {
	ctx, cancel := context.WithTimeout(ctx, outcomeTimeout)
	defer cancel()
	later, err := a.config.Replica.Leader().Await(ctx, func(l member.Leader) bool { return l.Term > term })
	if err != nil {
		return a.config.Monitor.Leader()
	}
	return later
}

// transferOutcome compares the leaders before and after a transfer with the one that was wanted.
func transferOutcome(wanted string, before, after member.Leader, err error) (string, error) {
	name := after.ID.Name()
	moved := after.ID != before.ID
	switch {
	case after.ID == "":
		return "", errors.Join(err, errors.New("no node leads at the moment: look at `quorill status`"))
	case name == wanted || wanted == "" && moved:
		return name, nil
	case moved:
		return "", fmt.Errorf("the leadership moved from %s, but to %s and not to %s", before.ID.Name(), name, wanted)
	case err == nil || mayTakeEffect(err):
		return "", fmt.Errorf("%s still leads: %w", name, cmp.Or(err, errors.New("no other node won the election")))
	}
	return "", err
}
