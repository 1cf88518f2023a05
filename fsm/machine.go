package fsm

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/store"
	"quorill/fsm/waiters"
)

// ErrClosed is returned for a view of a closed machine.
var ErrClosed = errors.New("the state machine is closed")

// A Machine is one replica's state. One goroutine may call Apply, Load, Sequence and Waiting; the
// other methods are safe from any.
type Machine struct {
	// ToSkip names steps that crashed, and are to be left out. Set it before the first Apply.
	ToSkip []StepID
	// OnLongWork is called from Apply each time that a long log entry has done some more work, so that
	// those who wait behind it can tell that it is not stuck. It may be replaced before the first Apply.
	OnLongWork func()

	table   *command.Table
	types   keyspace.Types
	options store.Options

	// waiters belongs to the goroutine that applies.
	waiters *waiters.Index
	wakeups waiters.Wakeups
	// offers tells other goroutines what is reserved for waiters. It holds nil while nothing is.
	offers atomic.Pointer[waiters.Summary]
	// lapseDelayMillis is set by DelayLapses.
	lapseDelayMillis int64

	// mu guards the fields below. Only the goroutine that applies changes them, so that one may
	// read them without it.
	mu       sync.Mutex
	db       *store.DB
	progress Progress
}

// Open returns a machine that has loaded dir.
func Open(dir string, options store.Options) (*Machine, error) {
	types := allTypes()
	m := &Machine{table: command.NewTable(Specs(), internalSpecs(types)), types: types, options: options}
	m.OnLongWork = func() {}
	if err := m.Load(dir); err != nil {
		return nil, err
	}
	return m, nil
}

// Load replaces the state with that in dir, which is new or a copy of a checkpoint, and is removed
// after use. Open views keep the old state.
func (m *Machine) Load(dir string) error {
	db, err := store.Open(dir, m.options)
	if err != nil {
		return err
	}
	progress, index, err := readProgressAndWaiters(db)
	if err != nil {
		db.Close()
		return fmt.Errorf("cannot load the state in %s: %w", dir, err)
	}
	m.waiters = index
	m.wakeups.Reset()
	m.replaceDB(db, progress)
	m.offers.Store(index.Summary())
	return nil
}

// readProgressAndWaiters reads the parts of the state that a machine also keeps in memory.
func readProgressAndWaiters(db *store.DB) (progress Progress, index *waiters.Index, err error) {
	view := db.View()
	defer view.Close()
	defer store.Catch(&err)
	progress, err = readProgress(view.Read())
	if err != nil {
		return progress, nil, err
	}
	return progress, waiters.Load(view.Read()), nil
}

func (m *Machine) replaceDB(db *store.DB, progress Progress) {
	m.mu.Lock()
	old := m.db
	m.db = db
	m.progress = progress
	m.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

// Close releases the state once all views are closed. No Apply may be running.
func (m *Machine) Close() { m.replaceDB(nil, m.Progress()) }

// Files returns the present state's storage, for checkpoints and compaction. The caller must close it.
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

func (m *Machine) setProgress(progress Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress = progress
}
