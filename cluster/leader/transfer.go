package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/vitals"
	"quorill/cluster/watch"
)

const (
	// catchUpTimeout is how long a transfer waits for a voter to catch up, while writes go on.
	catchUpTimeout = 3 * time.Second
	// Writes are then held for up to drainTimeout while the voter stores the last of them, and for
	// up to takeoverTimeout during its election. Together these are within a command's timeout.
	drainTimeout    = time.Second
	takeoverTimeout = 1500 * time.Millisecond
	// reportTimeout is how long a transfer waits for the voters' reports.
	reportTimeout = 600 * time.Millisecond

	transferPollInterval = 20 * time.Millisecond
	reportPollInterval   = time.Millisecond
)

// NotTakenOver is in the error of a transfer that was begun, and so may yet take effect.
const NotTakenOver = "did not take over"

// A Handover transfers the leadership to another voter.
//
// It does not use Raft's own transfer. That needs Raft's main loop, which may be stuck in the
// disk; it reports a failure if this node is slow to learn of the election; and it can leave a
// leader refusing all writes (hashicorp/raft#696).
type Handover struct {
	scope      *scope
	probes     *probes
	followers  *Followers
	queue      *proposalQueue
	applied    *watch.Value[uint64]
	vitals     func(member.ID) vitals.Vitals
	timeoutNow func(member.Member) error

	// transferring lets one transfer at a time hold up the writes.
	transferring sync.Mutex
}

// Transfer hands the leadership to the named voter or, if name is empty, to the one that is
// furthest on. It returns that voter. Writes wait meanwhile.
func (h *Handover) Transfer(ctx context.Context, name string) (member.ID, error) {
	if name == h.scope.self.Name() {
		return h.scope.self, nil
	}
	target, err := h.chooseTarget(ctx, name)
	if err != nil {
		return "", err
	}
	h.transferring.Lock()
	defer h.transferring.Unlock()
	draining, cancel := context.WithTimeout(h.scope.ctx, drainTimeout)
	defer cancel()
	resume := h.queue.suspend(draining)
	defer resume()
	err = h.followers.await(draining, func() bool { return h.followers.hasStored(target.ID, h.scope.raft.LastIndex()) })
	// If this node is too slow to finish its entries, the other voters can still elect the target.
	canWin := err == nil || wouldWin(target.ID, h.freshReports(h.scope.ctx), h.scope.members().Quorum())
	switch {
	case h.probes.deposed():
		return "", ErrDeposed
	case ctx.Err() != nil:
		return "", ctx.Err()
	case !canWin:
		return "", fmt.Errorf("%s is too far behind to take over", target.ID.Name())
	}
	if err := h.awaitTakeover(target); err != nil {
		return "", fmt.Errorf("%s %s: %w", target.ID.Name(), NotTakenOver, err)
	}
	return target.ID, nil
}

// awaitTakeover has target start an election, and returns once that has ended this node's term.
func (h *Handover) awaitTakeover(target member.Member) error {
	sent := make(chan error, 1)
	go func() { sent <- h.timeoutNow(target) }()
	timeout := time.After(takeoverTimeout)
	for !h.probes.deposed() {
		select {
		case err := <-sent:
			if err != nil {
				return err
			}
		case <-timeout:
			return errors.New("it started no election in time")
		case <-h.scope.ctx.Done():
			return nil
		case <-time.After(transferPollInterval):
		}
	}
	return nil
}

// wouldWin reports whether a majority of the voters have a log that is no longer than target's.
func wouldWin(target member.ID, voters []member.Report, quorum int) bool {
	at := slices.IndexFunc(voters, func(voter member.Report) bool { return voter.ID == target })
	votes := 0
	for _, voter := range voters {
		if at >= 0 && voter.LastIndex <= voters[at].LastIndex {
			votes++
		}
	}
	return votes >= quorum
}

// chooseTarget returns the voter to hand over to. It asks the candidates afresh, so that it picks
// none that has just died.
func (h *Handover) chooseTarget(ctx context.Context, name string) (member.Member, error) {
	named := h.scope.members().Named(name)
	if name != "" && len(named) == 0 {
		return member.Member{}, fmt.Errorf("the cluster has no member named %q", name)
	}
	for _, m := range named {
		if problem := h.vitals(m.ID).Problem(); problem != "" {
			return member.Member{}, fmt.Errorf("%s should not lead (%s)", name, problem)
		}
	}
	// A leader that is still catching up would hold up all writes until it had. So this waits a
	// while for a candidate that is ready.
	caughtUpIndex := h.applied.Get()
	deadline := time.Now().Add(catchUpTimeout)
	for {
		candidates := slices.DeleteFunc(h.freshReports(ctx), func(report member.Report) bool {
			return report.Draining || name != "" && report.ID.Name() != name
		})
		switch {
		case h.probes.deposed():
			return member.Member{}, ErrDeposed
		case len(candidates) == 0 && name != "":
			return member.Member{}, fmt.Errorf("%s cannot lead: it is down, stopping or has no vote yet", name)
		case len(candidates) == 0:
			return member.Member{}, errors.New("no other voter is up to take over")
		}
		best := slices.MaxFunc(candidates, h.compareCandidates)
		isFinal := best.AppliedIndex >= caughtUpIndex || time.Now().After(deadline)
		if isFinal || !watch.Pause(ctx, transferPollInterval) {
			target, _ := h.scope.members().Find(best.ID)
			return target, ctx.Err()
		}
	}
}

// compareCandidates prefers a node that is not slow, and then the one that is further on.
func (h *Handover) compareCandidates(a, b member.Report) int {
	fitness := func(report member.Report) int {
		if h.vitals(report.ID).Healthy() {
			return 1
		}
		return 0
	}
	return cmp.Or(
		cmp.Compare(fitness(a), fitness(b)),
		cmp.Compare(a.AppliedIndex, b.AppliedIndex),
		cmp.Compare(a.LastIndex, b.LastIndex),
	)
}

// freshReports probes the other voters that are taking the log, and returns the reports of
// those that answer in time.
func (h *Handover) freshReports(ctx context.Context) []member.Report {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	began := time.Now()
	for {
		reports, complete := h.reportsSince(began)
		if complete || !watch.Pause(ctx, reportPollInterval) {
			return reports
		}
	}
}

// reportsSince returns the reports that were asked for after since, and asks for the missing ones.
func (h *Handover) reportsSince(since time.Time) (reports []member.Report, complete bool) {
	voters := h.scope.members().Voters()
	h.probes.mu.Lock()
	defer h.probes.mu.Unlock()
	complete = true
	for _, m := range voters {
		p := h.probes.probers[m.ID]
		if p == nil || p.unreachable || !h.followers.position(m.ID).Live() {
			continue
		}
		if p.last.askedAt.After(since) {
			reports = append(reports, p.last.Report)
		} else {
			p.wake.Notify()
			complete = false
		}
	}
	return reports, complete
}
