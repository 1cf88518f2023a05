package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/watch"
)

const (
	// heirPatience is how long a transfer waits for a voter to catch up, while writes go on.
	heirPatience, heirPoll = 3 * time.Second, 20 * time.Millisecond
	// Writes are then held for up to drainTimeout while the voter stores the last of them, and
	// up to takeoverTimeout for its election. Together they are within a command's patience.
	drainTimeout, takeoverTimeout = time.Second, 1500 * time.Millisecond
	// reportTimeout is how long a transfer waits for the voters' reports.
	reportTimeout, reportPoll = 600 * time.Millisecond, time.Millisecond
)

// NotTakenOver is in the error of a transfer that was begun, and so may yet take effect.
const NotTakenOver = "did not take over"

// Transfer hands the leadership to the named voter or, if name is empty, to the
// one that is furthest on. Writes wait meanwhile.
//
// It does not use Raft's own transfer. That needs the main loop, which may be stuck in the
// disk; it reports a failure if this node is slow to learn of the election; and it can
// leave a leader refusing all writes (hashicorp/raft#696).
func (r *Reign) Transfer(ctx context.Context, name string) (member.ID, error) {
	if name == r.Self.Name() {
		return r.Self, nil
	}
	heir, err := r.chooseHeir(ctx, name)
	if err != nil {
		return "", err
	}
	r.transferring.Lock()
	defer r.transferring.Unlock()
	draining, cancel := context.WithTimeout(r.ctx, drainTimeout)
	defer cancel()
	resume := r.proposer.hold(draining)
	defer resume()
	_, err = r.Followers.Advances.Await(draining, func(uint64) bool { return r.reached(heir, r.Raft.LastIndex()) })
	// If this node is too slow to finish its entries, the other voters can still elect the heir.
	canWin := err == nil || wouldWin(heir.ID, r.freshReports(r.ctx), member.Of(r.Raft).Quorum())
	switch {
	case r.deposed():
		return "", ErrDeposed
	case ctx.Err() != nil:
		return "", ctx.Err()
	case !canWin:
		return "", fmt.Errorf("%s is too far behind to take over", heir.ID.Name())
	}
	if err := r.awaitTakeover(heir); err != nil {
		return "", fmt.Errorf("%s %s: %w", heir.ID.Name(), NotTakenOver, err)
	}
	return heir.ID, nil
}

// awaitTakeover has heir start an election, and returns once that has ended this node's term.
func (r *Reign) awaitTakeover(heir member.Member) error {
	sent := make(chan error, 1)
	go func() { sent <- r.TimeoutNow(heir) }()
	timeout := time.After(takeoverTimeout)
	for !r.deposed() {
		select {
		case err := <-sent:
			if err != nil {
				return err
			}
		case <-timeout:
			return errors.New("it started no election in time")
		case <-r.ctx.Done():
			return nil
		case <-time.After(heirPoll):
		}
	}
	return nil
}

// deposed reports whether the reign has ended, or a member follows a later leader. A slow
// node may learn that from its probes long before Raft does.
func (r *Reign) deposed() bool {
	r.probes.mu.Lock()
	defer r.probes.mu.Unlock()
	for _, p := range r.probes.probers {
		if p.last.Term > r.term && p.last.Leader != "" && p.last.Leader != r.Self {
			return true
		}
	}
	return r.ctx.Err() != nil
}

// wouldWin reports whether a majority of voters have no longer a log than heir's.
func wouldWin(heir member.ID, voters []member.Report, quorum int) bool {
	at := slices.IndexFunc(voters, func(voter member.Report) bool { return voter.ID == heir })
	votes := 0
	for _, voter := range voters {
		if at >= 0 && voter.LastIndex <= voters[at].LastIndex {
			votes++
		}
	}
	return votes >= quorum
}

// chooseHeir asks the candidates afresh, so that it picks no dead voter.
func (r *Reign) chooseHeir(ctx context.Context, name string) (member.Member, error) {
	members := member.Of(r.Raft)
	if name != "" && len(members.Named(name)) == 0 {
		return member.Member{}, fmt.Errorf("the cluster has no member named %q", name)
	}
	for _, m := range members.Named(name) {
		if problem := r.Vitals(m.ID).Problem(); problem != "" {
			return member.Member{}, fmt.Errorf("%s should not lead (%s)", name, problem)
		}
	}
	// One that is catching up would hold up all writes until it had. So the handover
	// waits a while for one that is ready.
	target, patience := r.Applied.Get(), time.Now().Add(heirPatience)
	for {
		candidates := slices.DeleteFunc(r.freshReports(ctx), func(report member.Report) bool {
			return report.Draining || name != "" && report.ID.Name() != name
		})
		switch {
		case r.deposed():
			return member.Member{}, ErrDeposed
		case len(candidates) == 0 && name != "":
			return member.Member{}, fmt.Errorf("%s cannot lead: it is down, stopping or has no vote yet", name)
		case len(candidates) == 0:
			return member.Member{}, errors.New("no other voter is up to take over")
		}
		best := slices.MaxFunc(candidates, r.compareHeirs)
		if best.AppliedIndex >= target || time.Now().After(patience) || !watch.Pause(ctx, heirPoll) {
			heir, _ := member.Of(r.Raft).Find(best.ID)
			return heir, ctx.Err()
		}
	}
}

// compareHeirs prefers a node that is not slow, and then the one that is further on.
func (r *Reign) compareHeirs(a, b member.Report) int {
	fitness := func(report member.Report) int {
		if r.sound(report.ID) {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(fitness(a), fitness(b)), cmp.Compare(a.AppliedIndex, b.AppliedIndex), cmp.Compare(a.LastIndex, b.LastIndex))
}

// freshReports probes the other voters that are taking the log, and returns the reports of
// those that answer in time.
func (r *Reign) freshReports(ctx context.Context) []member.Report {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	asked := time.Now()
	for {
		reports, complete := r.reportsSince(asked)
		if complete || !watch.Pause(ctx, reportPoll) {
			return reports
		}
	}
}

// reportsSince returns the reports that were asked for after a time, and asks for the missing ones.
func (r *Reign) reportsSince(asked time.Time) (reports []member.Report, complete bool) {
	voters := member.Of(r.Raft).Voters()
	r.probes.mu.Lock()
	defer r.probes.mu.Unlock()
	complete = true
	for _, m := range voters {
		p := r.probes.probers[m.ID]
		switch {
		case p == nil || p.refuses || !r.Followers.Position(m.ID, r.term).Live():
		case p.last.askedAt.After(asked):
			reports = append(reports, p.last.Report)
		default:
			p.wake.Notify()
			complete = false
		}
	}
	return reports, complete
}
