// Package server answers Redis clients on behalf of one node. It owns their connections:
// the protocol, logging in, pipelines, blocking, transactions and subscriptions. It keeps
// no data and knows nothing of Raft. Commands on keys go to the cluster, which it reaches
// only through the interfaces in backend.go, and other nodes' servers through serverRelay.
//
// # A connection
//
// Each client has a conn, and one goroutine that runs its commands in the order sent. The
// conn only reads commands and decides where each one goes. The work is done by its parts,
// each of which uses only parts that are listed before it:
//
//	clientSocket   the TCP or TLS connection, and its lifetime
//	login          the user that the client has logged in as
//	requestReader  splits the input into commands
//	replyWriter    encodes and sends the replies
//	session        the database, protocol and name that the client has chosen
//	blocker        waits for a blocked command, and notices a timeout or a hang-up
//	pipeline       gathers consecutive commands, and sends them to the cluster together
//	publisher      PUBLISH and SPUBLISH
//	subscriber     SUBSCRIBE and its relatives, and the delivery of messages
//	watcher        the keys of WATCH
//	transactor     MULTI, EXEC and the commands around them
//	admin.Session  the operator's commands, and a backup in progress
//
// A conn belongs to a port, which says what commands it has, and whose messages it can subscribe to.
//
// All connections share the commandTable, the accessControl, the clientRegistry, the
// memory budgets and the statistics, which the Server holds. Its clientDirectory joins the
// registries of all nodes, for CLIENT LIST, KILL and UNBLOCK.
//
// # The path of a command
//
// conn.dispatch looks a command up in the table and checks the user's rights. A command on
// keys, such as XADD or XRANGE, is then added to the pipeline. When the input runs out, or
// the next command cannot go with those before it, pipeline.submit hands them to the cluster
// and writes their replies. Any other command is local: its handler, which is named in its row
// in commands.go, answers it on this node.
//
// To add a local command, write a method on the type for its group (see the cmd_*.go files),
// add a row to commands.go, and run `make docs`.
package server
