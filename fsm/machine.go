// Package fsm is the replicated state machine: log entries go in, replies come
// out, and the state lies on disk. It has no socket, clock or randomness, so
// replicas that apply the same log hold the same state.
package fsm

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/list"
	"quorill/fsm/queue"
	"quorill/fsm/store"
	"quorill/fsm/str"
	"quorill/fsm/wire"
)

// stateFormat numbers the layout of the stored records.
const stateFormat = 1

// The machine's own records lie beside keyspace.Root.
func progressKey() store.Key { return store.Key{'p'} }

func waitersPrefix() store.Key { return store.Key{'w'} }

func offersPrefix() store.Key { return store.Key{'x'} }

func allTypes() keyspace.Types {
	return keyspace.Types{keyspace.Stream: queue.Behaviour(), keyspace.List: list.Behaviour(), keyspace.String: str.Behaviour()}
}

// Specs returns the commands that read or change the state.
func Specs() []*command.Spec {
	types := allTypes()
	specs := slices.Concat(queue.Commands(), list.Commands(), str.Commands(types), keyspace.Commands(types))
	return append(specs, &command.Spec{
		Name: "time", Arity: 1, Flags: command.Read | command.Fast, Run: clusterTime,
		Group: "server", Summary: "Gives the cluster's time, by which IDs and idle times go.",
	})
}

func clusterTime(c *command.Call) error {
	c.Out.Strings(fmt.Sprint(c.NowMicros/1e6), fmt.Sprint(c.NowMicros%1e6))
	return nil
}

// Progress says how far the state has come.
type Progress struct {
	// Index is that of the last log entry applied.
	Index      uint64
	Behaviour  uint64
	TimeMicros int64
	// Waits counts the commands that have ever waited, and the offers made to them.
	Waits uint64
	// Skipped has the steps that were left out at the operator's word. It is never changed in place.
	Skipped []StepID

	outages outages
}

func (p Progress) encode() []byte {
	b := wire.AppendUint(wire.AppendUint(wire.AppendUint(nil, stateFormat), p.Index), p.Behaviour)
	return p.outages.appendTo(wire.AppendUint(wire.AppendInt(b, p.TimeMicros), p.Waits))
}

func readProgress(tx *store.Tx) (Progress, error) {
	record := tx.Get(progressKey())
	if record == nil {
		return Progress{}, nil
	}
	r := wire.NewReader(record)
	if format := r.Uint(); format != stateFormat {
		return Progress{}, fmt.Errorf("it has state format %d, and this build reads format %d: upgrade this node", format, stateFormat)
	}
	p := Progress{Index: r.Uint(), Behaviour: r.Uint(), TimeMicros: r.Int(), Waits: r.Uint(), outages: readOutages(r), Skipped: readSkipped(tx)}
	store.Check(r.Err())
	return p, checkBehaviour(p.Behaviour)
}

// A Machine is one replica. One goroutine may call Apply, Load, Sequence and
// Waiting; the other methods are safe from any.
type Machine struct {
	// ToSkip names steps that crashed, and are to be left out. Set it before the first Apply.
	ToSkip []StepID

	table   *command.Table
	types   keyspace.Types
	options store.Options
	waiters *waiters
	alarms  alarms
	// offerSummary holds nil while nothing is reserved.
	offerSummary atomic.Pointer[offerSummary]

	mu       sync.Mutex
	db       *store.DB
	progress Progress
}

// Open returns a machine that has loaded dir.
func Open(dir string, options store.Options) (*Machine, error) {
	m := &Machine{table: command.NewTable(Specs(), internalSpecs(allTypes())), types: allTypes(), options: options}
	if err := m.Load(dir); err != nil {
		return nil, err
	}
	return m, nil
}

// Load replaces the state with that in dir, which is new or a copy of a
// checkpoint, and is removed after use. Open views keep the old state.
func (m *Machine) Load(dir string) error {
	db, err := store.Open(dir, m.options)
	if err != nil {
		return err
	}
	progress, waiters, err := readOwnRecords(db)
	if err != nil {
		db.Close()
		return fmt.Errorf("cannot load the state in %s: %w", dir, err)
	}
	m.waiters = waiters
	m.alarms.clear()
	m.swap(db, progress)
	m.offerSummary.Store(waiters.offers.summary())
	return nil
}

func readOwnRecords(db *store.DB) (p Progress, w *waiters, err error) {
	view := db.View()
	defer view.Close()
	defer store.Catch(&err)
	if p, err = readProgress(view.Read()); err == nil {
		w = loadWaiters(view.Read())
	}
	return p, w, err
}

func (m *Machine) swap(db *store.DB, progress Progress) {
	m.mu.Lock()
	old := m.db
	m.db, m.progress = db, progress
	m.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

// Close releases the state once all views are closed. No Apply may be running.
func (m *Machine) Close() { m.swap(nil, m.Progress()) }

// Files returns the present state's storage, for its upkeep. The caller must close it.
func (m *Machine) Files() (*store.DB, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.db == nil {
		return nil, ErrClosed
	}
	return m.db.Hold(), nil
}

// Progress returns how far the state has come.
func (m *Machine) Progress() Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.progress
}

// Waiting reports whether a request is waiting in the state, and gives the number of its
// offer if it has one.
func (m *Machine) Waiting(o Origin, request uint64) (waiting bool, offer uint64) {
	w := m.waiters.byID[waiterID{o, request}]
	if w != nil && w.offer != nil {
		offer = w.offer.number
	}
	return w != nil, offer
}
