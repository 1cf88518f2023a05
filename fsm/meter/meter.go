// Package meter counts the work of applying a log entry. The store, the containers on it,
// the reply writer and pattern matching charge it, so a command's handler need not.
//
// The units are logical: they depend on the log and the state, never on caches or on whether
// a replica sends the reply. So all replicas stop a command at the same point. On a small
// machine a unit takes about a twentieth of a microsecond.
package meter

import "math"

// Budget is the most work that one command or transaction may do. Every other write waits
// while it runs.
const Budget = 8_000_000

// The prices, in units. Those of bytes also keep what one command can hold in memory well below 512 MB.
const (
	// Step is for a small thing done in memory, such as using a record or a page again.
	Step = 1
	// Lookup is for the first read of a record in a log entry, and Write for its first change.
	Lookup = 36
	Write  = 16
	// SortedLookup is for one of many lookups that are made in the order of their keys.
	SortedLookup = 14
	// Seek is for starting an ordered search.
	Seek = 60
	// Item is about what it costs to handle one entry or key, for code that counts those.
	Item = 40
	// RangeDelete is high because each slows all reads until the next flush.
	RangeDelete = 25_000

	// These say how many bytes cost one unit: of a record that is first read, first written or used
	// again, and of a reply.
	ReadBytesPerUnit    = 32
	WrittenBytesPerUnit = 12
	ReusedBytesPerUnit  = 2048
	ReplyBytesPerUnit   = 8
	// ComparisonsPerUnit is for the bytes of a pattern that are tried against a name.
	ComparisonsPerUnit = 16
)

// Exhausted is the value of the panic that ends a command at its limit. Whoever set the
// limit recovers it, and discards what the command did.
type Exhausted struct{}

// A Meter is for one goroutine. A nil Meter counts nothing.
type Meter struct {
	spent, limit int64
	paused       bool
}

// New returns a meter with no limit.
func New() *Meter { return &Meter{limit: math.MaxInt64} }

// NewBudget returns a meter that allows one Budget.
func NewBudget() *Meter { return &Meter{limit: Budget} }

// Try runs work that changes nothing, and reports whether it finished within the limit.
func (m *Meter) Try(work func()) (finished bool) {
	defer func() {
		if m.IsExhausted() {
			_ = recover() // it is the panic of Charge
		}
	}()
	work()
	return true
}

// Charge counts work, and panics with Exhausted if that passes the limit.
func (m *Meter) Charge(units int) {
	if !m.IsRunning() {
		return
	}
	m.spent += int64(units)
	if m.spent > m.limit {
		panic(Exhausted{})
	}
}

// Expect announces work that will be charged later. If that would pass the limit, it panics as
// Charge does, before any time is spent on the work.
func (m *Meter) Expect(units int) {
	if m.IsRunning() && int64(units) > m.limit-m.spent {
		m.Charge(units)
	}
}

// IsRunning reports whether Charge counts.
func (m *Meter) IsRunning() bool { return m != nil && !m.paused }

// Spent returns all the work so far, up to the limit. How far the last charge went past the limit
// is left out: it can depend on the order of a map, and so differ between replicas.
func (m *Meter) Spent() int64 {
	if m == nil {
		return 0
	}
	return min(m.spent, m.limit)
}

// IsExhausted reports whether the limit has been passed.
func (m *Meter) IsExhausted() bool { return m != nil && m.spent > m.limit }

// Limit allows so many more units, until Unlimit.
func (m *Meter) Limit(units int64) {
	if m != nil {
		m.limit = m.spent + units
	}
}

// Left returns how many more units the limit allows.
func (m *Meter) Left() int64 { return m.limit - m.spent }

// Unlimit goes on counting, with no limit.
func (m *Meter) Unlimit() {
	if m != nil {
		m.limit = math.MaxInt64
	}
}

// Without runs work that only some replicas do, and does not count it. The work must leave nothing
// behind, such as a cached page, that changes what later work is charged.
func (m *Meter) Without(work func()) {
	if !m.IsRunning() {
		work()
		return
	}
	m.paused = true
	defer func() { m.paused = false }()
	work()
}
