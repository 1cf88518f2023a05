//go:build tinyentries

package failpoint

// EntryDivisor divides the work that a log entry has room for.
const EntryDivisor = 8192
