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
//	lastSeen.listedTo | counters of retries | of dead.waiting | of lastSeen.consumers |
//	[flowRules | rate | counters of failures | [backlog]]
type groupPolicy struct {
	rules
	group *stream.Group
	timer timer

	// retries maps the retryKey of each entry that will be delivered again to its ID.
	retries      paged.Map
	redeliveries int64
	// wakesReaders is set if blocked readers must be woken when the group is saved. wasAtMaxPending tells
	// how it was when it was last loaded or saved.
	wakesReaders, wasAtMaxPending bool

	holding
	rate     rateLog
	failures failures
	dead     deadLetters
	lastSeen lastSeenIndex
}

func newGroupPolicy(g *stream.Group) *groupPolicy {
	tx := g.Stream.Tx
	return &groupPolicy{
		group:    g,
		timer:    timer{stream: g.Stream, part: g.Number, groupName: g.Name},
		retries:  paged.NewMap(tx, g.Prefix.With('r'), paged.IDBytes),
		rate:     rateLog{marks: paged.NewMap(tx, g.Prefix.With('w'), 0)},
		failures: newFailures(g),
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
	b = p.lastSeen.consumers.AppendCounters(b)
	if p.flowRules == (flowRules{}) && p.failures.byID.Len() == 0 && p.backlog == nil {
		return b
	}
	b = appendFlowRules(b, p.flowRules)
	b = p.rate.appendTo(b)
	b = p.failures.byID.AppendCounters(b)
	if p.backlog != nil {
		b = p.backlog.appendTo(b)
	}
	return b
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
	if !r.More() {
		return
	}
	p.flowRules = readFlowRules(r)
	p.rate.read(r)
	p.failures.byID.ReadCounters(r)
	if r.More() {
		p.backlog = newBacklog(p.group, p.rules)
		p.backlog.read(r)
	}
	p.wasAtMaxPending = p.isAtMaxPending()
}

func (p *groupPolicy) isAtMaxPending() bool {
	return p.maxPending > 0 && p.group.OwnedCount() >= p.maxPending
}

// Arrange has the blocked readers woken if it catches up. The timer would have done that, but is then stopped.
func (p *groupPolicy) Arrange(room int64) (work int64) {
	wasBehind := p.backlog != nil && p.backlog.isBehind
	work = p.holding.Arrange(room)
	if wasBehind && !p.backlog.isBehind {
		p.wakesReaders = true
	}
	return work
}

func (p *groupPolicy) HoldAgain(id paged.ID) {
	if !p.Holds(id) {
		p.backlog.hold(id)
		p.wakesReaders = true
	}
}

func (p *groupPolicy) Delivered(isAgain bool) {
	if isAgain {
		p.redeliveries++
	}
	if p.rateCount > 0 {
		p.rate.add(p.group.Stream, p.rateMillis)
	}
}

func (p *groupPolicy) Failed(d stream.Delivery) {
	if p.call().Behaviour >= command.SafeDelivery {
		p.failures.add(d.ID, p.group.Consumers.Change(d.Consumer))
	}
}

func (p *groupPolicy) Finished(id paged.ID) {
	p.failures.forget(id)
	if p.Arranges() && p.backlog.order.finish(id) {
		p.wakesReaders = true
	}
}

func (p *groupPolicy) CursorJumped() {
	if p.backlog != nil {
		p.backlog.clear(p.rules)
	}
}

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
	if !p.Arranges() && p.HeldCount() == 0 {
		dropBacklog(p)
	}
	dueMillis := min(p.nextTimeoutMillis(), p.lastSeen.nextExpiryMillis(p.group, p.consumerTTLMillis))
	if p.dead.waiting.Len() == 0 {
		p.dead.clearProblem()
	} else if p.deadLetterKey != "" {
		dueMillis = min(dueMillis, p.dead.retryMillis)
	}
	if !p.group.Idle.Complete() || p.backlog != nil && p.backlog.hasWorkLeft() || isSpent(p) {
		dueMillis = 0
	}
	if dueMillis == stream.Never {
		p.timer.set(stream.Never)
	} else {
		p.timer.setBy(dueMillis)
	}
}

// Saved wakes the blocked readers if they may now take something.
func (p *groupPolicy) Saved() {
	isAtMaxPending := p.isAtMaxPending()
	if p.wakesReaders || p.wasAtMaxPending && !isAtMaxPending {
		p.call().Signal(p.group.Stream.Name)
	}
	p.wakesReaders = false
	p.wasAtMaxPending = isAtMaxPending
}

func (p *groupPolicy) Destroyed() {
	p.timer.set(stream.Never)
	dropBacklog(p)
}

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
	if p.backlog != nil {
		work += p.Arrange(room)
		p.wakesReaders = true
	}
	if isSpent(p) {
		removePolicy(p)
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
