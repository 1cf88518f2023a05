package replica

import (
	"sync"

	"quorill/fsm"
)

// Marks hands out views of the state at marks in the log (see forward.Origin.Mark). All replicas
// reach a mark at the same index, so their views of it can be compared. A mark that nobody
// expects, such as one replayed after a restart, costs nothing.
type Marks struct {
	machine *fsm.Machine

	mu       sync.Mutex
	expected map[uint64]chan MarkedView
}

// A MarkedView is the state after the log entry with a mark. Its receiver must close it.
type MarkedView struct {
	fsm.View
	Index uint64
}

func newMarks(machine *fsm.Machine) *Marks {
	return &Marks{machine: machine, expected: map[uint64]chan MarkedView{}}
}

// Expect returns a channel that gets the view at a mark. If there will be none, as after Cancel,
// the channel is closed without one.
func (m *Marks) Expect(id uint64) <-chan MarkedView {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expected[id] = make(chan MarkedView, 1)
	return m.expected[id]
}

// Cancel stops expecting a mark. It does nothing if the mark has been reached.
func (m *Marks) Cancel(id uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if views := m.expected[id]; views != nil {
		delete(m.expected, id)
		close(views)
	}
}

// reached is called from the apply loop.
func (m *Marks) reached(id, index uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	views := m.expected[id]
	if views == nil {
		return
	}
	delete(m.expected, id)
	if view, err := m.machine.View(); err == nil {
		views <- MarkedView{view, index}
	}
	close(views)
}
