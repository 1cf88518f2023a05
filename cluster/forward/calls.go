package forward

import (
	"sync"
	"sync/atomic"
	"time"

	"quorill/cluster/watch"
	"quorill/fsm"
)

// lateOutcomeGrace is how long a parked call waits for its outcome from the leader, once a
// snapshot has skipped the log entry that would have brought it locally.
const lateOutcomeGrace = time.Second

// A call is a request whose outcome somebody awaits. A blocking command can have two outcomes:
// that it was parked, and later what ended its wait. Each can arrive twice, from the leader and
// from the local state, so the two can also arrive in either order.
//
// The callTable's lock guards the fields that change.
type call struct {
	id uint64
	// taker is nil unless its last command may block.
	taker *Taker

	// wake tells the goroutine that awaits the call to look at it again. That goroutine waits on
	// nothing else, because a select among several channels costs as much as all the rest of a call.
	wake watch.Signal
	// first is Done, EntryFull, Held or Parked; last is what ends a wait.
	first, last outcomeSlot
	// isLost is set when the last outcome may never come. givingUp is set once that is scheduled.
	isLost   atomic.Bool
	givingUp bool

	// waitingSince is when its CommandTimeout began.
	waitingSince time.Time
	sent         bool
	// sequence is the number of its batch, once it is sent.
	sequence uint64
	// parkedIndex is the log index at which it was parked, or zero.
	parkedIndex uint64
	// lastOffer is the newest offer that it has accepted.
	lastOffer uint64
	// contestedIndex is the log index of the newest Contested outcome that it has answered.
	contestedIndex uint64
}

// giveUpAfter ends a parked call's wait after a delay, unless its outcome comes first.
func (c *call) giveUpAfter(delay time.Duration) {
	if c.parkedIndex > 0 && !c.givingUp {
		c.givingUp = true
		time.AfterFunc(delay, func() {
			c.isLost.Store(true)
			c.wake.Notify()
		})
	}
}

// hasEnded reports whether the call has had all the outcomes that it will get.
func (c *call) hasEnded() bool {
	return c.last.hasArrived || c.first.hasArrived && c.parkedIndex == 0
}

// An outcomeSlot passes one outcome to the goroutine that awaits a call.
type outcomeSlot struct {
	// hasArrived is guarded by the callTable's lock.
	hasArrived bool
	// isFull is set once outcome may be read, and until it has been.
	isFull  atomic.Bool
	outcome fsm.Outcome
}

func (s *outcomeSlot) put(outcome fsm.Outcome) {
	s.hasArrived = true
	s.outcome = outcome
	s.isFull.Store(true)
}

func (s *outcomeSlot) take() (outcome fsm.Outcome, found bool) {
	if !s.isFull.Swap(false) {
		return outcome, false
	}
	return s.outcome, true
}

// A callTable holds an origin's requests from their submission to their last outcome. It is
// shared by the clients' goroutines, the one that sends batches, and those that bring receipts.
type callTable struct {
	origin   fsm.Origin
	timeouts *timeouts

	mu sync.Mutex
	// notify is called when there may be a new batch to send, with the size of what is new.
	notify   func(sizeBytes int)
	outbox   outbox
	byID     map[uint64]*call
	lastID   uint64
	snapshot installedSnapshot
}

// An installedSnapshot records the last jump of the local state over log entries that it never
// applied.
type installedSnapshot struct {
	index uint64
	// sequence is the number of this origin's last batch that the snapshot holds.
	sequence uint64
	// parked says, by ID, which calls were still parked in it.
	parked map[uint64]bool
}

func newCallTable(origin fsm.Origin, timeouts *timeouts) *callTable {
	return &callTable{origin: origin, timeouts: timeouts, notify: func(int) {}, byID: map[uint64]*call{}}
}

// notifyWith replaces t.notify, and calls it for what may be waiting already. notify must not block.
func (t *callTable) notifyWith(notify func(sizeBytes int)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notify = notify
	t.notify(0)
}

func (t *callTable) wakeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.byID {
		c.wake.Notify()
	}
}

// open queues a request under a new ID, and returns the call on which its outcomes arrive.
func (t *callTable) open(request fsm.Request, taker *Taker) *call {
	c := &call{taker: taker, waitingSince: time.Now(), wake: watch.NewSignal()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	c.id = t.lastID
	request.ID = c.id
	t.byID[c.id] = c
	t.enqueue(request)
	return c
}

// post queues commands whose outcome nobody awaits.
func (t *callTable) post(commands fsm.Commands) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	t.enqueue(fsm.Request{ID: t.lastID, Commands: commands})
}

func (t *callTable) mark(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.enqueue(fsm.Request{Kind: fsm.Mark, ID: id})
}

// enqueue is called with t.mu held.
func (t *callTable) enqueue(request fsm.Request) {
	t.outbox.add(request)
	t.notify(len(request.Encoded))
}

// encodeBatchAfter returns the next batch for a link that has carried those up to lastSent, and
// notes that its calls have been sent.
func (t *callTable) encodeBatchAfter(lastSent uint64) (sequence uint64, encoded []byte, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	batch, found := t.outbox.batchAfter(lastSent, t.origin)
	if !found {
		return 0, nil, false
	}
	for i := range batch.Requests {
		if c := t.byID[batch.Requests[i].ID]; c != nil {
			t.discountQueueing(c)
			c.sent = true
			c.sequence = batch.Sequence
			c.taker.checkClient(&batch.Requests[i])
		}
	}
	// It is encoded under the lock, because a caller that gives up reuses its commands' memory.
	return batch.Sequence, batch.Encode(), true
}

// discountQueueing restarts the timeout of an unsent call whenever the cluster has applied an
// earlier batch. So a fast producer is slowed down, and not refused. The caller holds t.mu.
func (t *callTable) discountQueueing(c *call) {
	if !c.sent && t.outbox.lastAppliedAt.After(c.waitingSince) {
		c.waitingSince = t.outbox.lastAppliedAt
	}
}

// timeLeft returns how much longer a call may wait for its first outcome.
func (t *callTable) timeLeft(c *call) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.discountQueueing(c)
	if c.sent && c.sequence <= t.snapshot.sequence {
		// A snapshot skipped its outcome, so slow transfers of log entries will not bring it.
		return CommandTimeout - time.Since(c.waitingSince)
	}
	return t.timeouts.timeLeft(c.waitingSince)
}

// withdraw takes back a call if it was never sent, and reports whether it did.
func (t *callTable) withdraw(c *call) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.sent {
		return false
	}
	withdrawn := t.outbox.withdraw(c.id)
	if withdrawn {
		delete(t.byID, c.id)
	}
	return withdrawn
}

// stopResending keeps a call that was sent from being sent again, as to a new leader. It can still
// get the outcome of the copy that is on its way.
func (t *callTable) stopResending(c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outbox.stopResending(c.id)
}

// abandon gives up on a call that was sent.
func (t *callTable) abandon(c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, c.id)
	t.outbox.stopResending(c.id)
	if !c.hasEnded() {
		// It may be parked, now or later. This Release is applied after it either way.
		t.enqueue(fsm.Request{Kind: fsm.Release, ID: c.id})
	}
	for _, slot := range []*outcomeSlot{&c.first, &c.last} {
		if outcome, found := slot.take(); found {
			outcome.Reply.Close()
		}
	}
}

// endWait asks the log to end a parked call's wait, by a Release or a TimeOut, unless it has ended.
func (t *callTable) endWait(c *call, kind fsm.RequestKind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !c.hasEnded() {
		t.enqueue(fsm.Request{Kind: kind, ID: c.id})
	}
}

// giveUpOnParked ends the wait of all parked calls, so that the blocked clients of a node that
// is cut off can go elsewhere.
func (t *callTable) giveUpOnParked() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.byID {
		c.giveUpAfter(0)
	}
}

// receive passes a receipt's outcomes to their calls, and closes the replies that nobody wants.
func (t *callTable) receive(receipt *fsm.Receipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outbox.forgetApplied(receipt.Sequence)
	if t.outbox.hasUnsent() {
		t.notify(0)
	}
	for _, outcome := range receipt.Outcomes {
		c := t.byID[outcome.Request]
		isLast := outcome.Kind.EndsWait()
		switch {
		case c == nil:
			outcome.Reply.Close()
			continue
		case outcome.Kind == fsm.Offered:
			t.acceptOffer(c, outcome.Offer)
		case outcome.Kind == fsm.Contested:
			t.repeatTimeOut(c, outcome)
		case !isLast && !c.first.hasArrived:
			t.deliverFirst(c, outcome)
		case isLast && !c.hasEnded():
			c.last.put(outcome)
			c.wake.Notify()
		default:
			outcome.Reply.Close() // it is the second copy
		}
		if c.first.hasArrived && c.hasEnded() {
			delete(t.byID, c.id)
		}
	}
}

// deliverFirst is called with t.mu held.
func (t *callTable) deliverFirst(c *call, outcome fsm.Outcome) {
	if outcome.Kind == fsm.Parked {
		c.parkedIndex = outcome.Index
		t.giveUpIfSkipped(c)
	}
	c.first.put(outcome)
	c.wake.Notify()
}

// acceptOffer accepts an offer once, although news of it may come twice. The caller holds t.mu.
func (t *callTable) acceptOffer(c *call, offer uint64) {
	if offer > c.lastOffer && !c.hasEnded() {
		c.lastOffer = offer
		t.enqueue(fsm.Request{Kind: fsm.Accept, ID: c.id, Offer: offer})
	}
}

// repeatTimeOut sends a TimeOut again after the state machine has contested it. It does so once,
// although news of that may come twice. The caller holds t.mu.
func (t *callTable) repeatTimeOut(c *call, contested fsm.Outcome) {
	if contested.Index > c.contestedIndex && !c.hasEnded() {
		c.contestedIndex = contested.Index
		t.enqueue(fsm.Request{Kind: fsm.TimeOut, ID: c.id, Offer: contested.Offer})
	}
}

// noteSnapshot brings the calls up to date with a state that a snapshot has just replaced.
// sequence is the number of the last batch in it.
func (t *callTable) noteSnapshot(machine *fsm.Machine, sequence uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outbox.forgetApplied(sequence)
	t.notify(0)
	t.snapshot = installedSnapshot{index: machine.Progress().Index, sequence: sequence, parked: map[uint64]bool{}}
	for id, c := range t.byID {
		parked, offer := machine.Waiting(t.origin, id)
		t.snapshot.parked[id] = parked
		t.acceptOffer(c, offer)
		t.giveUpIfSkipped(c)
	}
}

// giveUpIfSkipped limits the wait of a call that was parked before the snapshot, and is not
// parked in it. Its wait ended in an entry that this node will never apply. The caller holds t.mu.
func (t *callTable) giveUpIfSkipped(c *call) {
	if c.parkedIndex <= t.snapshot.index && !t.snapshot.parked[c.id] {
		c.giveUpAfter(lateOutcomeGrace)
	}
}
