package server

import (
	"syscall"
	"time"

	"quorill/server/socket"
)

// The size of one request.
const (
	// DefaultMaxRequestBytes is above what queues carry, and small enough that
	// storing one request delays no heartbeat for long.
	DefaultMaxRequestBytes = 16 << 20
	// LeastMaxRequestBytes is the lowest setting. It lets the longest inline command through.
	LeastMaxRequestBytes = 64 << 10
	// MostMaxRequestBytes is the highest setting. It is half of the input budget.
	MostMaxRequestBytes = 64 << 20

	// A client that has not logged in may send no more than a password needs.
	maxRequestBytesBeforeAuth = 16 << 10
)

// The memory of all clients together, beyond a small buffer for each.
const (
	inputBudgetBytes     = 128 << 20
	outputBudgetBytes    = 128 << 20
	readAheadBudgetBytes = 128 << 20
	// This one is small because a blocked command is held several times over, and on every node.
	blockedBudgetBytes = 16 << 20
	// This one covers open transactions, each of which is held until its EXEC.
	transactionBudgetBytes = 256 << 20

	// A connection may keep this much of its encoded commands outside any budget.
	unbudgetedCommandBytes = 16 << 10
)

// Pipelines and transactions.
const (
	// maxRunBytes ends a run of pipelined commands, so that one client's pipeline
	// shares log entries with the others.
	maxRunBytes = 256 << 10
	// A read with more arguments than this never joins a run of writes. Outside the log it holds
	// up nobody, and so needs no limit.
	maxLoggedReadArguments = 1024
	// Up to this many small reads go through the log with a write that follows them. More of them
	// are worth a round trip of their own, since every replica runs what is in the log.
	maxLeadingLoggedReads = 16
	// A run may try this many range reads in the log. Once one has been handed back, which wastes work
	// on every replica, the client's next untriedReadsAfterMiss are not tried.
	maxTriedReads         = 64
	untriedReadsAfterMiss = 256

	// A connection's watch is one stored record, which each WATCH writes again.
	maxWatchedKeys  = 10_000
	maxWatchedBytes = 1 << 20
)

// Clients that are slow, or whose connections are closing.
const (
	// A client that takes none of its replies for this long is disconnected, since
	// its reply pins a view of the state.
	defaultStallTimeout = 30 * time.Second

	// After a failure, the rest of a pipeline is still read, so that each command can be refused.
	// That ends when the client has sent nothing for refusalIdleTimeout, or after maxRefusalTime.
	refusalIdleTimeout = 50 * time.Millisecond
	maxRefusalTime     = time.Second

	// A closing connection waits this long for the client to close its side.
	lingerTime         = 2 * time.Second
	shutdownLingerTime = 100 * time.Millisecond
)

// The number of clients.
const (
	defaultMaxClients = 10_000
	// This many file descriptors are kept from clients, so that they cannot starve the storage.
	filesReservedForStorage = 1200
)

// clientsWithinFileLimit is defaultMaxClients, unless the process may not open so many files.
func clientsWithinFileLimit() int {
	var files syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	if err != nil || files.Cur >= defaultMaxClients+filesReservedForStorage {
		return defaultMaxClients
	}
	return max(int(files.Cur)-filesReservedForStorage, int(files.Cur)/4)
}

// budgets bound the memory that all connections hold together, by what it is used for.
type budgets struct {
	input, readAhead, output, blocked, transactions *socket.Budget
	// buffers has the memory of input and of runs, while no connection is using it.
	buffers *socket.Pool
}

func newBudgets() budgets {
	return budgets{
		input:        socket.NewBudget(inputBudgetBytes),
		readAhead:    socket.NewBudget(readAheadBudgetBytes),
		output:       socket.NewBudget(outputBudgetBytes),
		blocked:      socket.NewBudget(blockedBudgetBytes),
		transactions: socket.NewBudget(transactionBudgetBytes),
		buffers:      new(socket.Pool),
	}
}
