package command

import "quorill/internal/failpoint"

// These limits decide replies, so changing one needs a new behaviour version. Work is counted in items,
// as in Effects.Work: one item is about the cost of delivering one stream entry.
const (
	// Databases is the number that SELECT accepts, as in Redis.
	Databases = 16

	// MaxNameBytes limits the name of a key, group or consumer. Names are part
	// of storage keys, which Pebble keeps in memory in its indexes.
	MaxNameBytes = 64 << 10

	// WorkBudget limits the entries that one write may deliver, claim or
	// release. Every other write waits while it runs, for a few microseconds each.
	WorkBudget = 250_000

	// MaxAutoClaimLooks limits the pending entries that one XAUTOCLAIM looks at. Each may
	// lie in a page of its own.
	MaxAutoClaimLooks = 32 << 10

	// LogEntryWork is the work after which a log entry makes large commands yield.
	// Their origins send them again, so that other writes get in between.
	LogEntryWork = 32 << 10 / failpoint.EntryDivisor
	// SmallWork is the most that a command may need and not be large.
	SmallWork = max(LogEntryWork/32, 2)
	// MaxLogEntryWork makes small commands yield too.
	MaxLogEntryWork = 8 * LogEntryWork
	// RangeDeleteWork is what a range delete counts for.
	RangeDeleteWork = 2 * SmallWork
	// DiscardWork is what each record counts for, of a value that is freed one by one.
	DiscardWork = 2

	// MaxTransactionCommands and MaxMSetKeys are below WorkBudget because making a
	// key takes several times as long as handling an entry.
	MaxTransactionCommands = 100_000
	MaxMSetKeys            = 100_000

	// BytesPerWork is how much stored data a command copies or compares for one unit.
	BytesPerWork = 256

	// TransactionReadBytes limits the replies of a transaction's range reads, which
	// cannot be streamed: later commands may change what they read.
	TransactionReadBytes = 32 << 20

	// DefaultReadCount limits XREADGROUP > without COUNT, per stream, so that a
	// plain read of a long backlog does not make all of it pending at once.
	DefaultReadCount = 10_000
)

// WorkOfBytes is the work of handling one value. No value is too large for one command.
func WorkOfBytes(n int) int64 { return min(WorkBudget, int64(n/BytesPerWork)) }

// CheckName refuses a name that is too long to store. what says whose it is.
func CheckName(what string, name []byte) error {
	if len(name) > MaxNameBytes {
		return Limitf("ERR %s name is longer than the limit of %d bytes", what, MaxNameBytes)
	}
	return nil
}
