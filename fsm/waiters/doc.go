// Package waiters owns blocked writes, such as BLPOP and XREADGROUP with BLOCK: their stored
// records, their order, and the protocol by which they take items. It runs no command and
// sends no reply itself, but asks its Host to. It knows nothing of data types or log entries.
//
// A waiter is part of the replicated state, so all replicas serve waiters in the same order.
//
// # Why there are offers
//
// Redis hands an item to a blocked client at once. Here the client is connected to some node,
// its origin, and may have hung up without the state machine knowing. An item that was popped
// for it would be lost. So a waiter takes an item in three stages:
//
//  1. Offer. A write signals a key. The Scheduler retries the oldest waiter's command behind a
//     closed gate, which notes what the command would take and lets it take nothing. Those items
//     are now reserved, and later waiters are offered the ones behind them. No key has changed.
//  2. Answer. The origin checks that the connection is open, and answers through the log with
//     Accept or Release. Nothing was taken, so after a Release nothing has to be put back.
//  3. Take. The command is retried behind a gate that lets through what was offered. Accepted
//     offers take their items in the order in which the offers were made.
//
// A command that finds a backlog needs no offer. Before it checks the connection, its origin
// reads how many items each key has had added (a command.Horizon), and sends the counts along.
// The client is known to have been there for the items that they cover.
//
// # Lapses
//
// An offer that gets no answer would hold up the waiters behind it, so it lapses: its items are
// offered to others. The states of an offer are:
//
//	unanswered --50 ms--> reminded --100 ms--> lapsed --Accept--> taken, if the items are still there
//	     |                    |                 ^  |
//	     |                    |             1 s |  | Accept, but the reply would be short
//	   Accept               Accept              |  v
//	     +--------------------+---Accept------ renewed
//	     v
//	accepted --no older offer in its pools--> taken
//
// An origin whose offer has lapsed counts as slow for a while, and its new offers start as lapsed.
// A slow node thus costs the others one pause, and not one for each job. A short reply is one with
// fewer items than the command asks for while more are there, which would not be linearizable.
//
// # Holds
//
// In Redis a push serves its waiter before the next command runs. Here that takes one more
// commit, during which other commands must neither show a reserved item nor remove it. Such a
// command is held: it does not run, and its origin sends it again. See HoldLimit.
//
// In a sorted set, a write can also put a member ahead of a reserved one, and is held for that too. Each
// member has a serial number, by which a gate tells whether it came after an offer or a horizon.
//
// # Timeouts
//
// The origin keeps the time of a waiter's timeout, and asks through the log for the wait to end.
// The answer may be that there was nothing to take only once that is certain. See Scheduler.TimeOut.
//
// # Terms
//
// A pool is the items that commands compete for in one place, such as a list's elements or the
// stream entries that a group has not read. A share is the part of one pool that an offer covers.
// A lane is the queue of the waiters on one key that compete for the same items. A round is the
// serving of all the waiters that one event has made ready.
//
// # Records
//
//	w origin request    a waiter (waiter.go)
//	x origin request    its offer (offer.go)
//	s origin            when the origin was last found slow (lapse.go)
//	f                   the wait counter when a reservation was last given up (timeout.go)
package waiters
