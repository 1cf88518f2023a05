package fsm

import (
	"fmt"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// Replies hold stored data up to these sizes, and refer to the rest.
const (
	requestReplyBytes = 1 << 20
	entryReplyBytes   = 16 << 20
)

const errDiskShort command.Error = "OOM command not allowed while a node's disk is nearly full; reads, acks, XTRIM and DEL still work"

// OutcomeKind says what became of a request.
type OutcomeKind uint8

// A request is Done, Crowded or Held. Or it is Parked, perhaps Offered something, and at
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
	// Crowded means that nothing ran, as the log entry had no room even for small commands.
	Crowded
	// Offered means that the command that waits can take something, if its client is still
	// there. The origin answers with Accept or Release.
	Offered
	// Held means that Ran commands ran, and the next must come after the offers up to Offer.
	// It is to be sent again with that number.
	Held
	// TimedOut answers a TimeOut: there was nothing to take.
	TimedOut
	// Contested answers a TimeOut that came while the command might yet take something. It
	// goes on waiting, and the TimeOut is to be sent again.
	Contested
)

// EndsWait reports whether this is the last outcome of a request that was Parked.
func (k OutcomeKind) EndsWait() bool { return k == Served || k == TimedOut || k == Released }

// HasReply reports whether an outcome of this kind sets Outcome.Reply.
func (k OutcomeKind) HasReply() bool {
	return k != Released && k != TimedOut && k != Offered && k != Contested
}

// HasOffer reports whether an outcome of this kind sets Outcome.Offer.
func (k OutcomeKind) HasOffer() bool { return k == Offered || k == Held }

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
	// WrittenBytes and Work say what it would cost to apply the entry again.
	WrittenBytes int
	Work         int64
}

// An application is the work on one log entry.
type application struct {
	*Machine
	Applied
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
	transactions
}

// Apply applies a log entry, unless the state already holds it. It gives
// outcomes only for the origins that wanted accepts. After an error the machine
// must not be used.
func (m *Machine) Apply(index uint64, data []byte, wanted func(Origin) bool) (Applied, error) {
	for refusals := map[int]refusal(nil); index > m.Progress().Index; {
		a := application{Machine: m, next: m.Progress(), wanted: wanted, decided: map[Origin]bool{}}
		a.refusals, a.unheard = refusals, map[resp.Protocol]*command.Reply{}
		if err := a.apply(index, data); err != nil {
			return Applied{}, fmt.Errorf("cannot apply log entry %d: %w", index, err)
		}
		if refusals = a.refusals; !a.spoilt {
			m.mu.Lock()
			m.progress = a.next
			m.mu.Unlock()
			m.offerSummary.Store(m.waiters.offers.summary())
			return a.Applied, nil
		}
	}
	return Applied{}, nil
}

func (a *application) apply(index uint64, data []byte) (err error) {
	if a.entry, err = decodeEntry(data); err != nil {
		return err
	}
	a.tx = a.db.Begin()
	defer a.tx.End()
	defer store.Catch(&err)
	a.next.Index, a.next.Behaviour = index, max(a.next.Behaviour, a.entry.Behaviour)
	if a.next.outages = a.next.outages.until(a.entry.TimeMicros / 1000); a.entry.ReleaseAll && a.Progress().Behaviour >= command.QueueService {
		a.next.outages = a.next.outages.with(outage{a.next.TimeMicros / 1000, a.entry.TimeMicros / 1000})
	}
	// A new leader stamps its first entry before it knows the last time, which is
	// what decides between two clocks. That guess must not become the reference.
	if !a.entry.ReleaseAll || a.next.TimeMicros == 0 {
		a.next.TimeMicros = a.entry.TimeMicros
	}

	if a.entry.ReleaseAll || len(a.entry.Gone) > 0 {
		a.releaseGone()
		keyspace.DropStaleWatches(a.tx, a.next.TimeMicros/1000)
	}
	if len(a.entry.Live) > 0 {
		a.forgetEndedOrigins()
	}
	for _, encoded := range a.entry.Batches {
		batch, err := decodeBatch(encoded)
		if err != nil {
			return err
		}
		if a.applyBatch(batch); a.spoilt {
			a.abandon()
			return nil
		}
	}
	a.tx.Set(progressKey(), a.next.encode())
	a.WrittenBytes = a.tx.Commit()
	return nil
}

func (a *application) applyBatch(b Batch) {
	if b.Sequence != lastSequence(a.tx, b.Origin)+1 {
		return
	}
	a.tx.Set(originKey(b.Origin), wire.AppendUint(nil, b.Sequence))
	if a.heard(b.Origin) {
		a.receipt(b.Origin).Sequence = b.Sequence
	}
	for _, r := range b.Requests {
		if a.spoilt {
			return
		}
		switch r.Kind {
		case Run, Insist:
			a.run(b.Origin, r)
		case Release, TimeOut, Accept:
			if w := a.waiters.byID[waiterID{b.Origin, r.ID}]; w != nil {
				a.answer(w, r)
			}
		case Mark:
			a.Marks = append(a.Marks, r.ID)
		}
	}
}

func (a *application) run(origin Origin, r Request) {
	outcome := Outcome{Kind: Done, Request: r.ID, Reply: a.newReply(origin, r.Protocol)}
	c := &a.current
	for commands := wire.NewReader(r.Encoded); commands.More(); outcome.Ran++ {
		a.args = commands.List(a.args)
		store.Check(commands.Err())
		if a.holds(r, a.args) {
			outcome.Kind, outcome.Offer = Held, a.holdLimit(r)
			break
		}
		*c = a.newCall(r.DB, a.args, outcome.Reply, r.Kind == Insist && outcome.Ran == 0)
		a.gate = reservingGate{offers: &a.waiters.offers, seen: r.Seen}
		if c.Behaviour >= command.SafeDelivery {
			c.Gate = &a.gate
		}
		a.call(c)
		if a.spoilt {
			break
		}
		// Even a command that did nothing may have met expired keys.
		a.serveWaiters(c.Effects)
		if c.Yielded {
			if outcome.Ran == 0 && c.WorkRoom == 0 && c.Behaviour >= command.AllQueues {
				outcome.Kind = Crowded
			}
			break
		}
		if c.Wait != nil {
			w := a.park(origin, r, c.Wait)
			outcome.Kind, outcome.Seniority, outcome.TimeoutMillis = Parked, w.seniority, c.Wait.TimeoutMillis
			a.report(origin, outcome)
			a.offerAtOnce(w)
			return
		}
	}
	a.report(origin, outcome)
}

// offerAtOnce is for a command that has just been parked. It may have found items that it
// could not take yet.
func (a *application) offerAtOnce(w *waiter) {
	if len(a.gate.shares) == 0 {
		return
	}
	a.makeOffer(w, &a.gate)
	var r round
	r.revisitPools(w.offer)
	a.finish(&r)
}

func (a *application) spent() int64 {
	if a.next.Behaviour < command.AllQueues {
		return a.Work + int64(a.tx.RangeDeletes)*command.RangeDeleteWork
	}
	return a.Work + command.FreeingWork(a.tx)
}

func (a *application) workRoom(insist bool) int64 {
	switch spent := a.spent(); {
	case insist, spent < command.LogEntryWork:
		return command.WorkBudget
	case spent < command.MaxLogEntryWork:
		return command.SmallWork
	default:
		return 0
	}
}

func (a *application) newCall(db int, args [][]byte, reply *command.Reply, insist bool) command.Call {
	if reply.Unheard {
		reply.Out().Reset()
	}
	return command.Call{
		Args: args, DB: db, Tx: a.tx, NowMicros: a.entry.TimeMicros, Out: reply.Out(), Reply: reply, Host: host{a},
		WorkRoom: a.workRoom(insist), Behaviour: a.next.Behaviour, FreedBefore: command.FreeingWork(a.tx),
	}
}

// call reports whether the reply is an error.
func (a *application) call(c *command.Call) (refused bool) {
	err := a.execute(c)
	if err != nil {
		c.Out.Error(err.Error())
	}
	a.Work += c.Work
	a.Published = append(a.Published, c.Published...)
	return err != nil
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
	case spec.Name == execName:
		return a.transact(c)
	case spec.Name == withinName:
		return a.executeWithin(c)
	case c.Behaviour >= command.AllQueues && !c.InTransaction && !c.Woken && !spec.Is(command.Internal) &&
		c.FreedBefore >= command.MaxLogEntryWork && c.Yields(1):
		return nil // almost any command may have something more to free
	}
	if keyspace.Of(c).Due(c.NowMillis()) {
		a.types.Expire(c, spec.KeysOf(c.Args))
		if spec.Is(command.AnyKey) {
			a.types.Sweep(c)
		}
		// In the log only a transaction can have such a read, and its work is limited.
		for c.Behaviour >= command.SafeDelivery && needsSweep(spec, c) && c.Spend(1) {
			a.types.Sweep(c)
		}
	}
	if c.InTransaction && spec.Is(command.Read) && !spec.Is(command.Fast) {
		return a.readWithin(spec, c)
	}
	return spec.Run(c)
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
		return reply
	}
	// It has the protocol too, since a transaction's reads are measured in it.
	if a.unheard[protocol] == nil {
		a.unheard[protocol] = command.NewReply(protocol)
		a.unheard[protocol].Unheard = true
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
