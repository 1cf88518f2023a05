package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// A groupPolicy implements stream.GroupPolicy. Under one, each indexed pending entry is in just one
// set: the group's idle index if a consumer holds it, and otherwise retries or dead.waiting.
//
// It is stored as:
//
//	ackTimeoutMillis | minBackoffMillis | maxBackoffMillis | maxDeliveries | consumerTTLMillis |
//	timer | dead.retryMillis | redeliveries | dead.total | deadLetterKey | dead.problem |
//	lastSeen.listedTo | counters of retries | of dead.waiting | of lastSeen.consumers
type groupPolicy struct {
	rules
	group *stream.Group
	timer timer

	// retries maps the retryKey of each entry that will be delivered again to its ID.
	retries paged.Map
	// hasNewRetries is set if blocked readers must be woken when the group is saved.
	hasNewRetries bool
	redeliveries  int64

	dead     deadLetters
	lastSeen lastSeenIndex
}

func newGroupPolicy(g *stream.Group) *groupPolicy {
	tx := g.Stream.Tx
	return &groupPolicy{
		group:    g,
		timer:    timer{stream: g.Stream, part: g.Number, groupName: g.Name},
		retries:  paged.NewMap(tx, g.Prefix.With('r'), paged.IDBytes),
		dead:     deadLetters{waiting: paged.NewMap(tx, g.Prefix.With('x'), 0)},
		lastSeen: lastSeenIndex{consumers: paged.NewMap(tx, g.Prefix.With('s'), 0)},
	}
}

// groupPolicyOf returns a group's policy, or nil.
func groupPolicyOf(g *stream.Group) *groupPolicy {
	p, _ := g.Policy.(*groupPolicy)
	return p
}

// rulesOf returns a group's rules, which are zero if it has no policy.
func rulesOf(g *stream.Group) rules {
	if p := groupPolicyOf(g); p != nil {
		return p.rules
	}
	return rules{}
}

func (p *groupPolicy) call() *command.Call { return p.group.Stream.Call }

// storedNumbers returns the fields that the record starts with.
func (p *groupPolicy) storedNumbers() [9]*int64 {
	return [...]*int64{
		&p.ackTimeoutMillis, &p.minBackoffMillis, &p.maxBackoffMillis, &p.maxDeliveries, &p.consumerTTLMillis,
		&p.timer.dueMillis, &p.dead.retryMillis, &p.redeliveries, &p.dead.total,
	}
}

func (p *groupPolicy) AppendTo(b []byte) []byte {
	for _, n := range p.storedNumbers() {
		b = wire.AppendInt(b, *n)
	}
	b = wire.AppendBytes(b, p.deadLetterKey)
	b = wire.AppendBytes(b, p.dead.problem)
	b = wire.AppendUint(b, p.lastSeen.listedTo)
	b = p.retries.AppendCounters(b)
	b = p.dead.waiting.AppendCounters(b)
	return p.lastSeen.consumers.AppendCounters(b)
}

func (p *groupPolicy) read(r *wire.Reader) {
	for _, n := range p.storedNumbers() {
		*n = r.Int()
	}
	p.deadLetterKey = string(r.Bytes())
	p.dead.problem = string(r.Bytes())
	p.lastSeen.listedTo = r.Uint()
	p.retries.ReadCounters(r)
	p.dead.waiting.ReadCounters(r)
	p.lastSeen.consumers.ReadCounters(r)
}

// setRules replaces a group's rules, and saves it. With no rules left, it has no policy.
func setRules(g *stream.Group, r rules) {
	s := g.Stream
	old := rulesOf(g)
	ensurePolicy(s) // for the stream's name, which the group's timer needs
	s.Save()
	if g.Policy == nil {
		g.Policy = newGroupPolicy(g)
	}
	p := groupPolicyOf(g)
	if needsReindex(old, r) {
		g.Idle.Reset(s)
		p.retries.Reset(s.DeletePrefix)
		p.dead.waiting.Reset(s.DeletePrefix)
	}
	if r.consumerTTLMillis == 0 {
		p.lastSeen.consumers.Reset(s.DeletePrefix)
		p.lastSeen.listedTo = 0
	}
	p.timer.set(stream.Never)
	if r == (rules{}) {
		g.Policy = nil
	} else {
		p.rules = r
		work := g.ExtendIndex(command.SmallWork)
		s.Call.Work += work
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

func (p *groupPolicy) Redelivered() { p.redeliveries++ }

func (p *groupPolicy) ConsumerSeen(c *stream.Consumer) {
	if p.TracksConsumers() {
		p.lastSeen.consumerSeen(c)
	}
}

// DeliveriesFailed makes the dead letters that a command has caused. The timer does any that are left.
func (p *groupPolicy) DeliveriesFailed() {
	c := p.call()
	work := p.dead.send(p.group, p.deadLetterKey, max(1, min(c.WorkRoom, command.LogEntryWork)))
	c.Work += work
}

// Saving sets the timer for the next thing that the policy has to do.
func (p *groupPolicy) Saving() {
	dueMillis := min(p.nextTimeoutMillis(), p.lastSeen.nextExpiryMillis(p.group, p.consumerTTLMillis))
	if p.dead.waiting.Len() == 0 {
		p.dead.clearProblem()
	} else if p.deadLetterKey != "" {
		dueMillis = min(dueMillis, p.dead.retryMillis)
	}
	if !p.group.Idle.Complete() {
		dueMillis = 0
	}
	if dueMillis == stream.Never {
		p.timer.set(stream.Never)
	} else {
		p.timer.setBy(dueMillis)
	}
}

// Saved wakes the blocked readers if there is something new for them to retry.
func (p *groupPolicy) Saved() {
	if p.hasNewRetries {
		p.hasNewRetries = false
		p.call().Signal(p.group.Stream.Name)
	}
}

func (p *groupPolicy) Destroyed() { p.timer.set(stream.Never) }

// runDue answers the timer, and saves the group. Each kind of work has the whole room, so that none
// starves another.
func (p *groupPolicy) runDue(room int64) (work int64) {
	g := p.group
	p.timer.forget()
	work = g.ExtendIndex(room)
	work += p.timeOut(room)
	work += p.lastSeen.removeExpired(g, p.consumerTTLMillis, room)
	if p.dead.retryMillis <= p.call().NowMillis() {
		work += p.dead.send(g, p.deadLetterKey, room)
	}
	g.Save()
	return work
}

// nextTimeoutMillis returns when the entry that has been held longest is taken from its consumer.
func (p *groupPolicy) nextTimeoutMillis() int64 {
	deliveredMillis, found := p.group.Idle.FirstMillis()
	if !p.TimesOut() || !found {
		return stream.Never
	}
	return p.call().Host.Deadline(deliveredMillis, p.ackTimeoutMillis)
}

// timeOut takes back the entries that have been held for longer than ACK-TIMEOUT.
func (p *groupPolicy) timeOut(room int64) (work int64) {
	g := p.group
	for work < room && p.nextTimeoutMillis() <= p.call().NowMillis() {
		d, _ := g.Delivery(g.Idle.First())
		g.GiveBack(d)
		work += stream.GiveBackWork
	}
	return work
}
