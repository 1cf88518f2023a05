package fsm

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/waiters"
)

// errAttemptDropped says that an attempt has changed nothing, and has added a refusal for the next.
var errAttemptDropped = errors.New("a step met a limit half way")

// Apply applies a log entry, unless the state already holds it. It gives outcomes only for the
// origins that wantsOutcomes accepts, which makes no difference to the state. After an error the
// machine must not be used.
func (m *Machine) Apply(index uint64, data []byte, wantsOutcomes func(Origin) bool) (Applied, error) {
	if index <= m.Progress().Index {
		return Applied{}, nil
	}
	applied, err := m.applyNext(index, data, wantsOutcomes)
	if err != nil {
		return Applied{}, fmt.Errorf("cannot apply log entry %d: %w", index, err)
	}
	return applied, nil
}

// applyNext makes attempts at a log entry until one commits. Each that is dropped has refused one
// more step, so they come to an end.
func (m *Machine) applyNext(index uint64, data []byte, wantsOutcomes func(Origin) bool) (Applied, error) {
	entry, err := decodeEntry(data)
	if err != nil {
		return Applied{}, err
	}
	if err := checkSkips(&entry, m.progress.Skipped); err != nil {
		return Applied{}, err
	}
	refusals := map[int]refusal{}
	for {
		a := m.newAttempt(index, data, entry, refusals, wantsOutcomes)
		err := a.run()
		if err == nil {
			if a.rules.usesBlobFiles() {
				m.db.UseBlobFiles()
			}
			m.setProgress(a.progress)
			m.offers.Store(m.waiters.Summary())
			return a.applied, nil
		}
		if !errors.Is(err, errAttemptDropped) {
			return Applied{}, err
		}
		// The attempt has changed the waiters in memory. The wake-ups can stay, since the next
		// attempt does the same to them, up to where this one stopped.
		_, m.waiters, err = readProgressAndWaiters(m.db)
		if err != nil {
			return Applied{}, err
		}
	}
}

// An attempt is one try at applying a log entry, in one store.Tx. It walks the entry's batches and
// requests, and leaves all else to its parts, which it holds by value to allocate them at once.
type attempt struct {
	entry Entry
	// progress and applied are the results. They are complete only after the commit.
	progress Progress
	applied  Applied

	tx    *store.Tx
	rules rules

	steps      steps
	allowance  allowance
	outbox     outbox
	executor   executor
	waiters    *waiters.Index
	waiterHost waiterHost
	scheduler  waiters.Scheduler

	// These belong to the command that a request is running. Their memory is reused.
	args      [][]byte
	call      command.Call
	signalled []command.Key
}

// newAttempt begins a store.Tx, which attempt.run ends.
func (m *Machine) newAttempt(
	index uint64, data []byte, entry Entry, refusals map[int]refusal, wantsOutcomes func(Origin) bool,
) *attempt {
	a := &attempt{entry: entry, progress: m.progress, tx: m.db.Begin(), waiters: m.waiters}
	a.progress.advance(index, &a.entry)
	a.rules = rules(a.progress.Behaviour)

	a.allowance = newAllowance(a.tx, a.rules, index)
	a.tx.Meter = a.allowance.meter
	a.steps = steps{
		refusals: refusals,
		skipper:  skipper{toSkip: m.ToSkip, index: index, data: data, tx: a.tx, all: a.progress.Skipped},
	}
	a.outbox = newOutbox(index, a.allowance.meter, wantsOutcomes)
	a.executor = executor{
		table: m.table, types: m.types, tx: a.tx, rules: a.rules,
		nowMicros: entry.TimeMicros, diskShort: entry.DiskShort, outages: a.progress.outages,
		steps: &a.steps, allowance: &a.allowance, waiters: a.waiters, onLongWork: m.OnLongWork,
	}
	a.waiterHost = waiterHost{
		table: m.table, rules: a.rules,
		executor: &a.executor, steps: &a.steps, allowance: &a.allowance, outbox: &a.outbox,
	}
	a.scheduler = waiters.NewScheduler(a.waiters, &m.wakeups, &a.waiterHost, a.tx, entry.timeMillis(), a.progress.Waits)
	return a
}

// run applies the log entry and commits it, unless it returns an error.
func (a *attempt) run() (err error) {
	defer a.tx.End()
	defer a.recoverFromStep(&err)
	if a.entry.ReleaseAll || len(a.entry.Gone) > 0 {
		a.steps.run(internal("(releasing blocked clients)"), a.releaseGoneOrigins)
	}
	for _, origin := range a.entry.Ended {
		forgetSequence(a.tx, origin)
		a.scheduler.ForgetOrigin(uint64(origin))
	}
	for i, encoded := range a.entry.Batches {
		batch, err := decodeBatch(encoded)
		if err != nil {
			return err
		}
		a.applyBatch(batch, i == len(a.entry.Batches)-1)
	}
	a.commit()
	return nil
}

// releaseGoneOrigins ends the waits of the origins that may be dead, and drops old watches, which
// only a dead origin would have left.
func (a *attempt) releaseGoneOrigins() {
	a.scheduler.ReleaseOrigins(func(origin uint64) bool {
		return a.entry.ReleaseAll || slices.Contains(a.entry.Gone, Origin(origin))
	})
	keyspace.DropStaleWatches(a.tx, a.progress.TimeMicros/1000)
}

// commit stores the progress with the changes, and gathers the results from the attempt's parts.
func (a *attempt) commit() {
	a.progress.Waits = a.scheduler.Counter()
	a.progress.Skipped = a.steps.skipper.all
	a.tx.Set(progressKey(), a.progress.encode())

	a.applied.Receipts = a.outbox.receipts
	a.applied.Changed = a.scheduler.ChangedKeys()
	a.applied.Published = a.executor.published
	a.applied.Skips = a.steps.skipper.inEntry
	a.applied.Work = a.allowance.totalWork()
	a.applied.ClientWork = a.executor.clientWork
	a.applied.WrittenBytes = a.tx.Commit()
}

// recoverFromStep, when deferred, turns a panic into an error. If a step only met a limit, it
// records the refusal, and the error is errAttemptDropped.
func (a *attempt) recoverFromStep(err *error) {
	p := recover()
	if p == nil {
		return
	}
	a.outbox.closeReplies()
	// This asks the meter, and not p, since deferred code may have replaced the meter's panic.
	if r, isExhausted := a.allowance.exhaustion(); isExhausted {
		p = abort(r)
	}
	switch p := p.(type) {
	case *store.Fault:
		*err = p
	case abort:
		a.steps.refuseCommand(refusal(p))
		*err = errAttemptDropped
	default:
		*err = &Crash{
			Step:  a.steps.currentID(),
			What:  a.steps.current.describe(),
			Cause: fmt.Sprint(p),
			Stack: debug.Stack(),
		}
	}
}
