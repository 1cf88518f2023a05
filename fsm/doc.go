// Package fsm is the replicated state machine: log entries go in, outcomes come out, and the state
// lies on disk. It has no socket, clock or randomness, so replicas that apply the same log hold the
// same state. Even the time arrives in the log entry.
//
// A caller opens a Machine, gives each committed log entry to Machine.Apply, and runs reads on a View.
//
// # What a log entry holds
//
//	Entry        stamped by the leader with the time and the behaviour version (entry.go)
//	  Batch      from one Origin, which is one run of a node's process; numbered (entry.go)
//	    Request  a part of one connection's pipeline, or an answer for a blocked command (request.go)
//	      command
//
// A batch is applied only if it has its origin's next number, so an origin can send it again after
// a change of leader, and nothing runs twice (origins.go).
//
// # A write
//
// Machine.Apply makes an attempt at the log entry, in one store.Tx (apply.go). The attempt goes
// through the batches and requests (write.go), and hands each command to the executor (execute.go).
// That finds it in the command table (table.go), checks that it may run now, deletes its keys if they
// have expired, and calls its handler, which lies in the package of its data type. The outbox
// collects an Outcome for each request (outbox.go, outcome.go). MULTI and EXEC arrive as one command
// (transaction.go). That and a script (scripts.go) run other commands, as one step (compound.go).
//
// All other writes wait while a log entry is applied, so its work is metered and limited
// (allowance.go). A command that finds no room yields: it does nothing, and its origin sends it
// again. A command that meets a limit half way must leave no trace, so the whole attempt is dropped,
// and another is made in which that command is refused (steps.go).
//
// # A read
//
// A read runs on a View, which is a snapshot, on the caller's goroutine (read.go). It changes
// nothing. If it would meet an expired key, View.Overdue gives the write that must delete it first.
//
// # A blocked command
//
// A write that finds nothing to take, such as BLPOP, is parked in the state. Package waiters decides
// who gets which item, and explains the protocol; blocked.go runs the commands for it. A blocked
// read, such as XREAD, takes nothing, so it waits outside the log and watches Applied.Changed.
//
// # A timer
//
// The state machine never acts by itself. The leader asks Machine.Due what the time calls for
// (timers.go), and proposes those internal commands (internal.go) like any other write.
//
// # Versions
//
// The behaviour version numbers the rules for applying commands. A log entry is always applied by the
// rules under which it was written, so those of released builds stay (released.go).
//
// # Records
//
// The first byte of a storage key says who owns the record:
//
//	d             the databases (package keyspace), the stored scripts (package script) and the
//	              skipped steps (skips.go)
//	p             the progress (progress.go)
//	o             each origin's last batch (origins.go)
//	w, x, s, f    waiters and their offers (package waiters)
package fsm
