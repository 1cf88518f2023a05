package command

// These limits decide replies, so changing one needs a new behaviour version.
const (
	// Databases is the number that SELECT accepts, as in Redis.
	Databases = 16

	// MaxNameBytes limits the name of a key, group or consumer. Names are part
	// of storage keys, which Pebble keeps in memory in its indexes.
	MaxNameBytes = 64 << 10

	// WorkBudget limits the entries that one write may deliver, claim or
	// release. Every other write waits while it runs, for about a microsecond each.
	WorkBudget = 250_000

	// LogEntryWork is the work after which a log entry makes large commands yield.
	// Their origins send them again, so that other writes get in between.
	LogEntryWork = 32 << 10
	// SmallWork is the most that a command may need and not be large.
	SmallWork = LogEntryWork / 32
	// MaxLogEntryWork makes small commands yield too.
	MaxLogEntryWork = 8 * LogEntryWork
	// RangeDeleteWork is what a range delete counts for.
	RangeDeleteWork = 2 * SmallWork

	// DefaultReadCount limits XREADGROUP > without COUNT, per stream, so that a
	// plain read of a long backlog does not make all of it pending at once.
	DefaultReadCount = 10_000
)

// CheckName refuses a name that is too long to store. what says whose it is.
func CheckName(what string, name []byte) error {
	if len(name) > MaxNameBytes {
		return Errorf("ERR %s name is longer than the limit of %d bytes", what, MaxNameBytes)
	}
	return nil
}
