package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/stream"
)

// setRules replaces a group's rules, and saves it. With no rules left, it has no policy. But a policy that has
// kept entries from being delivered stays until it has delivered them, as a group without one would not.
func setRules(g *stream.Group, r rules) {
	s := g.Stream
	old := rulesOf(g)
	ensurePolicy(s) // for the stream's name, which the group's timer needs
	s.Save()
	if g.Policy == nil {
		g.Policy = newGroupPolicy(g)
	}
	p := groupPolicyOf(g)
	p.rules = r
	if needsReindex(old, r) {
		resetIndexes(p)
	}
	if r.consumerTTLMillis == 0 {
		p.lastSeen.consumers.Reset(s.DeletePrefix)
		p.lastSeen.listedTo = 0
	}
	if r.rateCount == 0 {
		p.rate.reset(s)
	}
	if old.orderField != r.orderField || old.priorityField != r.priorityField {
		reorder(p)
	}
	p.timer.set(stream.Never)
	if r != (rules{}) || old.throttles() || p.HeldCount() > 0 {
		work := g.ExtendIndex(command.SmallWork)
		work += p.Arrange(command.SmallWork)
		s.Call.Work += work
		if isSpent(p) {
			removePolicy(p)
		}
	} else {
		removePolicy(p)
	}
	g.Save()
	s.Call.Signal(s.Name)
}

// needsReindex reports whether a change of rules can move pending entries to another set, or make
// them ready sooner.
func needsReindex(old, r rules) bool {
	return old == (rules{}) || r == (rules{}) ||
		old.maxDeliveries != r.maxDeliveries || old.deadLetterKey != r.deadLetterKey ||
		r.minBackoffMillis < old.minBackoffMillis || r.maxBackoffMillis < old.maxBackoffMillis
}

func resetIndexes(p *groupPolicy) {
	s := p.group.Stream
	p.group.Idle.Reset(s)
	p.retries.Reset(s.DeletePrefix)
	p.dead.waiting.Reset(s.DeletePrefix)
}

// reorder starts on the order that a policy's rules call for.
func reorder(p *groupPolicy) {
	if p.backlog == nil {
		p.backlog = newBacklog(p.group, rules{})
		policyOf(p.group.Stream).backlogs.add(p.group)
	}
	p.backlog.reorder(p.rules)
}

// dropBacklog is for a backlog that has no records left, or whose group is being destroyed.
func dropBacklog(p *groupPolicy) {
	if p.backlog != nil {
		p.backlog = nil
		policyOf(p.group.Stream).backlogs.remove(p.group)
	}
}

// isSpent reports whether a policy has no rules, and nothing left to deliver.
func isSpent(p *groupPolicy) bool {
	return p.rules == (rules{}) && p.HeldCount() == 0 && p.group.Idle.Complete() && p.retries.Len() == 0
}

// removePolicy is for a policy with no rules and an empty backlog, whose timer is not set. The caller saves the group.
func removePolicy(p *groupPolicy) {
	resetIndexes(p)
	p.failures.reset(p.group.Stream)
	dropBacklog(p)
	p.group.Policy = nil
}
