package server

import (
	"syscall"
	"time"
)

const (
	// DefaultMaxRequestBytes is above what queues carry, and small enough that
	// storing one request delays no heartbeat for long.
	DefaultMaxRequestBytes = 16 << 20
	// LeastMaxRequestBytes lets an inline command through.
	LeastMaxRequestBytes = 64 << 10
	// MostMaxRequestBytes is half of the input budget.
	MostMaxRequestBytes = 64 << 20

	// A stranger may send no more than a password needs.
	maxRequestBytesBeforeAuth = 16 << 10

	defaultMaxClients = 10_000
	// storageFiles descriptors are kept from clients, so that they cannot starve the state.
	storageFiles = 1200

	// The budgets are for all clients together, beyond a small buffer each.
	inputBudgetBytes  = 128 << 20
	outputBudgetBytes = 128 << 20
	aheadBudgetBytes  = 128 << 20
	// A blocked command is held several times over, and on every node.
	blockedBudgetBytes = 16 << 20
	// An open transaction is held until its EXEC.
	transactionBudgetBytes = 256 << 20
	// A connection may keep this much of its commands outside any budget.
	freeRunBytes = 16 << 10

	// A connection's watch is one stored record, which each WATCH writes again.
	maxWatchedKeys, maxWatchedBytes = 10_000, 1 << 20

	// A client that takes none of its replies for this long is disconnected, since
	// its reply pins a view of the state.
	defaultStallTimeout = 30 * time.Second

	// maxRunBytes ends a run of pipelined commands, so that one client's pipeline
	// shares log entries with the others.
	maxRunBytes = 256 << 10
	// A read with more arguments never joins a run of writes. Outside the log it holds up
	// nobody, and has no limit.
	maxRidingArguments = 1024

	// After a failure, the rest of a pipeline is refused for as long as it keeps
	// coming, up to refusalTime.
	refusalSilence = 50 * time.Millisecond
	refusalTime    = time.Second
	// A closing connection waits this long for the client's side; less at a shutdown.
	lingerTime      = 2 * time.Second
	drainLingerTime = 100 * time.Millisecond
)

// affordableClients is defaultMaxClients, unless the process may not open so many files.
func affordableClients() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil || files.Cur >= defaultMaxClients+storageFiles {
		return defaultMaxClients
	}
	return max(int(files.Cur)-storageFiles, int(files.Cur)/4)
}
