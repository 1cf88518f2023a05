package fsm

import (
	"errors"
	"fmt"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

// Replies hold stored data up to these sizes, and refer to the rest.
const (
	requestReplyBytes = 1 << 20
	entryReplyBytes   = 16 << 20
)

const errDiskShort command.Error = "OOM command not allowed while a node's disk is nearly full; reads, acks, XTRIM and DEL still work"

// OutcomeKind says what became of a request.
type OutcomeKind uint8

// A request is Done, EntryFull or Held. Or it is Parked, perhaps Offered something, and at
// last Served, TimedOut or Released.
const (
	// Done means that Ran commands ran. Any others found the log entry's work spent,
	// and are to be sent again.
	Done OutcomeKind = iota
	// Parked means that Ran commands ran, the next waits, and the rest were dropped.
	Parked
	// Served carries the reply of the command that waited.
	Served
	// Released means that the command stopped waiting, and took nothing.
	Released
	// EntryFull means that nothing ran, as the log entry had no room even for small commands.
	EntryFull
	// Offered means that the command that waits can take something, if its client is still
	// there. The origin answers with Accept or Release.
	Offered
	// Held means that Ran commands ran, and the next must come after the offers up to Offer.
	// It is to be sent again with that number.
	Held
	// TimedOut answers a TimeOut: there was nothing to take.
	TimedOut
	// Contested answers a TimeOut that came while the command might yet take something. It
	// goes on waiting, and the TimeOut is to be sent again with Offer.
	Contested
)

// EndsWait reports whether this is the last outcome of a request that was Parked.
func (k OutcomeKind) EndsWait() bool { return k == Served || k == TimedOut || k == Released }

// HasReply reports whether an outcome of this kind sets Outcome.Reply.
func (k OutcomeKind) HasReply() bool {
	return k != Released && k != TimedOut && k != Offered && k != Contested
}

// HasOffer reports whether an outcome of this kind sets Outcome.Offer.
func (k OutcomeKind) HasOffer() bool { return k == Offered || k == Held || k == Contested }

// An Outcome is news of one request. Its receiver must close Reply.
type Outcome struct {
	Kind    OutcomeKind
	Request uint64
	// Index is that of the log entry that brought this outcome.
	Index uint64
	Reply *command.Reply
	Ran   int

	// These are set if Kind is Parked.
	Seniority     uint64
	TimeoutMillis int64

	// Offer is the number of an offer, if Kind.HasOffer.
	Offer uint64
}

// A Receipt is what one log entry did for one origin.
type Receipt struct {
	// Sequence is the origin's last applied batch, or zero if it had none here.
	Sequence uint64
	Outcomes []Outcome
}

// Applied is what one log entry did.
type Applied struct {
	Receipts map[Origin]*Receipt
	// Changed and Emptied may interest reads that wait outside the log.
	Changed []command.Key
	Emptied []int
	// Published holds the messages for subscribers, in order.
	Published []command.Message
	// Marks holds the IDs of Mark requests.
	Marks []uint64
	// Skips holds the steps that were left out because of Machine.ToSkip.
	Skips []Skip
	// WrittenBytes and Work say what it would cost to apply the entry again. Work is in the
	// meter's units, and ClientWork is the part of it that clients' commands did.
	WrittenBytes     int
	Work, ClientWork int64
}

// An application is the work on one log entry.
type application struct {
	*Machine
	Applied
	data  []byte
	entry Entry
	next  Progress
	tx    *store.Tx
	// wanted says whose replies are worth producing here. It changes no state.
	wanted     func(Origin) bool
	decided    map[Origin]bool
	unheard    map[resp.Protocol]*command.Reply
	replyBytes int
	args       [][]byte
	current    command.Call
	gate       reservingGate
	holdLimit  holdLimit
	// replies has all that were made, to be closed if the attempt is dropped.
	replies []*command.Reply
	// readRoomBytes is what the present transaction's range reads may still reply.
	readRoomBytes int
	steps
	allowance
	estimates
}

// Apply applies a log entry, unless the state already holds it. It gives
// outcomes only for the origins that wanted accepts. After an error the machine
// must not be used.
func (m *Machine) Apply(index uint64, data []byte, wanted func(Origin) bool) (Applied, error) {
	refusals := map[int]refusal{}
	for index > m.Progress().Index {
		a := application{
			Machine: m, data: data, next: m.Progress(), steps: steps{refusals: refusals},
			wanted: wanted, decided: map[Origin]bool{}, unheard: map[resp.Protocol]*command.Reply{},
		}
		retry, err := a.attempt(index)
		if retry {
			// The alarms can stay: the next attempt does the same to them, up to where this one stopped.
			_, m.waiters, err = readOwnRecords(m.db)
		}
		if err != nil {
			return Applied{}, fmt.Errorf("cannot apply log entry %d: %w", index, err)
		}
		if !retry {
			m.mu.Lock()
			m.progress = a.next
			m.mu.Unlock()
			m.offerSummary.Store(m.waiters.offers.summary())
			return a.Applied, nil
		}
	}
	return Applied{}, nil
}

// attempt applies the entry, or else adds a refusal with which to retry.
func (a *application) attempt(index uint64) (retry bool, err error) {
	if a.entry, err = decodeEntry(a.data); err != nil {
		return false, err
	} else if err := a.checkSkips(); err != nil {
		return false, err
	}
	a.tx = a.db.Begin()
	defer a.tx.End()
	defer a.endAttempt(&retry, &err)
	a.advance(index)
	if a.next.Behaviour >= command.SafeDelivery {
		a.meter = meter.New()
		a.tx.Meter = a.meter
	}
	if a.entry.ReleaseAll || len(a.entry.Gone) > 0 {
		a.doStep(internal("(releasing blocked clients)"), func() {
			a.releaseGone()
			keyspace.DropStaleWatches(a.tx, a.next.TimeMicros/1000)
		})
	}
	a.forgetEndedOrigins()
	for i, encoded := range a.entry.Batches {
		batch, err := decodeBatch(encoded)
		if err != nil {
			return false, err
		}
		a.applyBatch(batch, i == len(a.entry.Batches)-1)
	}
	a.tx.Set(progressKey(), a.next.encode())
	a.Work = a.meter.Spent() + a.wasted
	if a.meter == nil {
		a.Work = a.items * meter.Item
	}
	a.WrittenBytes = a.tx.Commit()
	return false, nil
}

// advance brings the progress up to the entry.
func (a *application) advance(index uint64) {
	a.next.Index, a.next.Behaviour = index, max(a.next.Behaviour, a.entry.Behaviour)
	if a.next.outages = a.next.outages.until(a.entry.TimeMicros / 1000); a.entry.ReleaseAll && a.Progress().Behaviour >= command.FirstRelease {
		a.next.outages = a.next.outages.with(outage{a.next.TimeMicros / 1000, a.entry.TimeMicros / 1000})
	}
	// A new leader stamps its first entry before it knows the last time, which is
	// what decides between two clocks. That guess must not become the reference.
	if !a.entry.ReleaseAll || a.next.TimeMicros == 0 {
		a.next.TimeMicros = a.entry.TimeMicros
	}
}

func (a *application) applyBatch(b Batch, endsEntry bool) {
	next := lastSequence(a.tx, b.Origin) + 1
	if b.Sequence > next || b.Sequence < next && !failpoint.On(failpoint.Reapply) {
		return
	}
	a.tx.Set(originKey(b.Origin), wire.AppendUint(nil, b.Sequence))
	if a.heard(b.Origin) {
		a.receipt(b.Origin).Sequence = b.Sequence
	}
	for i, r := range b.Requests {
		switch r.Kind {
		case Run, PriorityRetry:
			a.run(b.Origin, r, endsEntry && i == len(b.Requests)-1)
		case Release, TimeOut, Accept:
			if w := a.waiters.byID[waiterID{b.Origin, r.ID}]; w != nil {
				a.doStep(internal("(answering a blocked client)"), func() { a.answer(w, r) })
			}
		case Mark:
			a.Marks = append(a.Marks, r.ID)
		}
	}
}

func (a *application) run(origin Origin, r Request, endsEntry bool) {
	outcome := Outcome{Kind: Done, Request: r.ID, Reply: a.newReply(origin, r.Protocol)}
	var parked *waiter
	for commands := wire.NewReader(r.Encoded); commands.More(); outcome.Ran++ {
		a.args = commands.List(a.args)
		store.Check(commands.Err())
		outer := a.beginStep(a.args)
		var finished bool
		finished, parked = a.runCommand(origin, r, endsEntry, &outcome)
		a.endStep(outer)
		if !finished {
			break
		}
	}
	a.report(origin, outcome)
	if parked != nil {
		a.offerAtOnce(parked)
	}
}

// runCommand runs a.args. Unless the command has finished, it says why in the outcome.
func (a *application) runCommand(origin Origin, r Request, endsEntry bool, outcome *Outcome) (finished bool, parked *waiter) {
	c, insists := &a.current, r.Kind == PriorityRetry && outcome.Ran == 0
	*c = a.newCall(r.DB, a.args, outcome.Reply, insists)
	if a.ranLong && !insists {
		c.WorkRoom = 0
	}
	if a.skips() {
		c.Out.Error(errSkipped.Error())
		return true, nil
	}
	a.holdLimit = a.holdLimitOf(r, outcome.Ran == 0)
	a.gate = reservingGate{offers: &a.waiters.offers, seen: r.Seen}
	if c.Behaviour >= command.SafeDelivery {
		c.Gate = &a.gate
	}
	before := a.meter.Spent()
	a.onTrial = !insists && !endsEntry
	a.call(c)
	a.onTrial = false
	a.ranLong = a.ranLong || a.meter.Spent()-before > busyWork
	if c.Held {
		outcome.Kind, outcome.Offer = Held, a.holdLimit.shown
		return false, nil
	}
	// Even a command that did nothing may have met expired keys.
	a.serveWaiters(c.Effects)
	if c.Yielded && outcome.Ran == 0 && c.WorkRoom == 0 && c.Behaviour >= command.FirstRelease {
		outcome.Kind = EntryFull
	}
	if c.Wait != nil {
		parked = a.park(origin, r, c.Wait)
		outcome.Kind, outcome.Seniority, outcome.TimeoutMillis = Parked, parked.seniority, c.Wait.TimeoutMillis
	}
	return !c.Yielded && c.Wait == nil, parked
}

// offerAtOnce is for a command that has just been parked. It may have found items that it
// could not take yet.
func (a *application) offerAtOnce(w *waiter) {
	if len(a.gate.shares) == 0 {
		return
	}
	a.makeOffer(w, &a.gate, unanswered)
	var r round
	r.revisitPools(w.offer)
	a.finish(&r)
}

func (a *application) workRoom(insist bool) int64 {
	switch {
	case insist:
		return command.WorkBudget
	case a.meter == nil:
		return a.estimatedRoom()
	case failpoint.EntryDivisor > 1 && a.next.Index%16 == 0 && a.meter.Spent() > 1000:
		// Only some entries are so small. Commands that yield go one at a time, so if all
		// were, the fault suite's load could not be served.
		return command.SmallWork * min(1, 2000/a.meter.Spent())
	default:
		return a.room()
	}
}

func (a *application) newCall(db int, args [][]byte, reply *command.Reply, insist bool) command.Call {
	if reply.Discard {
		reply.Out().Reset()
	}
	return command.Call{
		Args: args, DB: db, Tx: a.tx, NowMicros: a.entry.TimeMicros, Out: reply.Out(), Reply: reply, Host: host{a},
		WorkRoom: a.workRoom(insist), Behaviour: a.next.Behaviour, FreedBefore: command.FreeingWork(a.tx),
	}
}

// call runs the present step's command within its budget, and reports whether the reply is an error.
func (a *application) call(c *command.Call) (refused bool) {
	before := a.meter.Spent()
	a.calling = a.present.number
	var err error
	if refusal, found := a.refusals[a.calling]; found {
		err = a.refuse(c, refusal)
	} else {
		err = a.execute(c)
	}
	a.meter.Unlimit()
	work := a.meter.Spent() - before
	a.largest = max(a.largest, work)
	if !isBackground(c.Args[0]) {
		a.ClientWork += work
	}
	if err != nil {
		c.Out.Error(err.Error())
	}
	a.items += c.Work
	a.Published = append(a.Published, c.Published...)
	return err != nil
}

// refuse answers a command that an earlier attempt could not finish.
func (a *application) refuse(c *command.Call, r refusal) error {
	a.wasted += r.work
	a.largest = max(a.largest, r.work)
	switch {
	case errors.Is(r.cause, errHeld):
		c.Held = true
	case errors.Is(r.cause, errYields):
		c.Yielded = true
	case string(c.Args[0]) == execName:
		return a.refuseTransaction(c, r)
	default:
		return r.cause
	}
	return nil
}

// admit starts to meter a command, and reports whether the log entry has room for it.
func (a *application) admit(spec *command.Spec, c *command.Call) bool {
	const commandWork, argumentWork = 8 * meter.Step, 2 * meter.Step
	switch {
	case a.meter == nil:
		return a.admitByEstimate(spec, c)
	case c.InTransaction:
	case spec.Is(command.Internal) && spec.Name != execName:
		// These bound themselves, and nobody would send them again in parts.
	case c.Yields(min(int64(len(c.Args)), command.WorkBudget)):
		return false
	default:
		a.limit(c.WorkRoom)
	}
	a.meter.Charge(commandWork + argumentWork*len(c.Args))
	return true
}

func (a *application) execute(c *command.Call) error {
	a.executed++
	spec, err := resolve(a.table, c.Args)
	switch {
	case err != nil:
		return err
	case spec.Since > c.Behaviour:
		return command.ErrNotUpgraded
	case a.entry.DiskShort && spec.Is(command.Grows):
		return errDiskShort
	case spec.Name == withinName:
		return a.executeWithin(c)
	case !a.admit(spec, c):
		return nil
	case spec.Name == execName:
		return a.transact(c)
	case a.isHeld(spec, c):
		c.Held = true
		return nil
	}
	if a.meter != nil && len(c.Args) > manyKeys {
		prefetch(c, spec.KeysOf(c.Args))
	}
	if keyspace.Of(c).Due(c.NowMillis()) {
		a.types.Expire(c, spec.KeysOf(c.Args))
		if spec.Is(command.AnyKey) {
			a.types.Sweep(c, keyspace.DefaultSweepWork)
		}
		// In the log only a transaction can have such a read, and its work is limited.
		for c.Behaviour >= command.SafeDelivery && needsSweep(spec, c) && c.Spend(1) {
			a.types.Sweep(c, keyspace.DefaultSweepWork)
		}
	}
	if c.InTransaction && spec.Is(command.Read) && !spec.Is(command.Fast) {
		return a.readWithin(spec, c)
	}
	return spec.Run(c)
}

// manyKeys are quicker to look up all at once.
const manyKeys = 256

func prefetch(c *command.Call, names [][]byte) {
	if len(names) > manyKeys {
		keyspace.Of(c).Prefetch(names)
	}
}

func resolve(table *command.Table, args [][]byte) (*command.Spec, error) {
	spec, err := table.Resolve(args)
	if err == nil && spec.Run == nil && spec.Name != execName && spec.Name != withinName {
		err = command.WrongArity(spec.Name)
	}
	return spec, err
}

// heard asks once per entry: the answer may change, and half a reply is no use.
func (a *application) heard(origin Origin) bool {
	heard, decided := a.decided[origin]
	if !decided {
		heard = a.wanted(origin)
		a.decided[origin] = heard
	}
	return heard
}

func (a *application) newReply(origin Origin, protocol resp.Protocol) *command.Reply {
	if a.heard(origin) {
		reply := command.NewReply(protocol)
		reply.AllowanceBytes = min(requestReplyBytes, entryReplyBytes-a.replyBytes)
		reply.Out().Meter = a.meter
		a.replies = append(a.replies, reply)
		return reply
	}
	// It has the protocol too, since a transaction's reads are measured in it.
	if a.unheard[protocol] == nil {
		a.unheard[protocol] = command.NewReply(protocol)
		a.unheard[protocol].Discard = true
		a.unheard[protocol].Out().Meter = a.meter
	}
	return a.unheard[protocol]
}

func (a *application) report(origin Origin, outcome Outcome) {
	if !a.heard(origin) {
		return
	}
	if outcome.Index = a.next.Index; outcome.Reply != nil {
		a.replyBytes += outcome.Reply.Seal()
	}
	receipt := a.receipt(origin)
	receipt.Outcomes = append(receipt.Outcomes, outcome)
}

func (a *application) receipt(origin Origin) *Receipt {
	if a.Receipts == nil {
		a.Receipts = map[Origin]*Receipt{}
	}
	if a.Receipts[origin] == nil {
		a.Receipts[origin] = &Receipt{}
	}
	return a.Receipts[origin]
}
