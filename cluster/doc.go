// Package cluster is one node of a Quorill cluster. It gives the server a place to send commands,
// and knows nothing of clients or their connections.
//
// This package owns what belongs to the process: the data directory, the connections to peers, the
// clock, the state of the disk, pub/sub, the roster for Sentinel clients, the relay between the nodes'
// servers, and the order in which everything starts and stops. The rest is in its subpackages, and
// Node has a field for each part that a caller needs.
//
// Each package imports only those on lower lines, which the linter checks:
//
//	cluster                         the node
//	admin, membership               what operators ask for; forming, joining, removing, recovering
//	replica                         one Raft group: its storage, apply loop, upkeep and timers
//	forward, failover               taking commands to the leader; noticing that it has died
//	leader                          proposing, confirming reads, and all else that only it does
//	transport, vitals, pubsub       Raft's RPCs; slow and hung nodes; subscribers
//	peer, raftlog, snapshot, backup connections between nodes; the stored formats
//	datadir                         the directory, and small checksummed records
//	member, watch                   names of nodes; waiting for changes
//
// A write enters at forward.Origin.Submit, is packed into a log entry by the leader's proposer, and
// is run on every node by the replica's applier. A read enters at forward.Origin.Read, is confirmed
// by leader.ReadConfirmer, and runs on a view of the state. Timers are fired by the replica's
// timerLoop, which submits writes as a client would.
package cluster
