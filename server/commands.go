package server

import (
	"quorill/fsm"
	"quorill/fsm/command"
)

// A handler answers a command that concerns only this node or connection. It
// returns an error, which becomes the reply, only before it has written anything.
type handler func(c *conn, args [][]byte) error

// A commandTable is every command: the state machine's, and the server's own.
type commandTable struct {
	*command.Table
	handlers map[*command.Spec]handler
}

func newCommandTable() *commandTable {
	t := &commandTable{handlers: map[*command.Spec]handler{}}
	t.Table = command.NewTable(fsm.Specs(), t.pubsubCommands(), t.transactionCommands(), t.connectionCommands(), t.serverCommands(), t.sentinelCommands())
	for _, spec := range t.All() {
		if help := spec.Subcommand([]byte("help")); help != nil {
			t.handlers[help] = func(c *conn, _ [][]byte) error { spec.WriteHelp(c.out); return nil }
		}
	}
	return t
}

func (t *commandTable) local(run handler, spec command.Spec) *command.Spec {
	t.handlers[&spec] = run
	return &spec
}

func (t *commandTable) connectionCommands() []*command.Spec {
	const fast, open = command.Fast, command.Fast | command.NoAuth
	const always, alone = open | command.Unqueued | command.WhileSubscribed, command.NoTransaction
	return command.InGroup("connection",
		t.local((*conn).hello, command.Spec{Name: "hello", Arity: -1, Flags: open | alone,
			Syntax: "[2|3 [AUTH user password] [SETNAME name]]", Summary: "Chooses the protocol, and describes the server."}),
		t.local((*conn).auth, command.Spec{Name: "auth", Arity: -2, Flags: open | alone,
			Syntax: "[user] password", Summary: "Logs in. The user is `default` unless named."}),
		t.local((*conn).ping, command.Spec{Name: "ping", Arity: -1, Flags: fast | command.WhileSubscribed,
			Syntax: "[message]", Summary: "Answers, with or without a leader."}),
		t.local((*conn).echo, command.Spec{Name: "echo", Arity: 2, Flags: fast,
			Syntax: "message", Summary: "Returns the message."}),
		t.local((*conn).selectDB, command.Spec{Name: "select", Arity: 2, Flags: fast,
			Syntax: "index", Summary: "Selects one of the 16 databases."}),
		t.local((*conn).reset, command.Spec{Name: "reset", Arity: 1, Flags: always,
			Summary: "Puts the connection back as it was when opened."}),
		t.local((*conn).quit, command.Spec{Name: "quit", Arity: -1, Flags: always,
			Summary: "Closes the connection."}),
		command.Container("client", "connection", "Manages the connections to this node.",
			t.local((*conn).clientID, command.Spec{Name: "client|id", Arity: 2, Summary: "Gives the connection's ID."}),
			t.local((*conn).clientSetName, command.Spec{Name: "client|setname", Arity: 3,
				Syntax: "name", Summary: "Names the connection."}),
			t.local((*conn).clientGetName, command.Spec{Name: "client|getname", Arity: 2, Summary: "Gives the connection's name."}),
			t.local((*conn).clientSetInfo, command.Spec{Name: "client|setinfo", Arity: 4,
				Syntax: "LIB-NAME|LIB-VER value", Summary: "Records the client library."}),
			t.local((*conn).clientInfo, command.Spec{Name: "client|info", Arity: 2, Summary: "Describes the connection."}),
			t.local((*conn).clientList, command.Spec{Name: "client|list", Arity: -2, Flags: command.Admin,
				Syntax: "[TYPE type] [ID id [id ...]]", Summary: "Describes this node's connections."}),
			t.local((*conn).clientKill, command.Spec{Name: "client|kill", Arity: -3, Flags: command.Admin | alone,
				Syntax:  "addr|[ID id] [ADDR addr] [LADDR addr] [TYPE type] [USER user] [MAXAGE seconds] [SKIPME YES|NO]",
				Summary: "Closes connections to this node."}),
			t.local((*conn).clientUnblock, command.Spec{Name: "client|unblock", Arity: -3, Flags: command.Admin | alone,
				Syntax: "id [TIMEOUT|ERROR]", Summary: "Ends the wait of a client of this node."}),
			t.local((*conn).clientTracking, command.Spec{Name: "client|tracking", Arity: -3,
				Syntax: "OFF|ON OPTIN", Summary: "Accepted because some clients need it; nothing is tracked."}),
			t.local((*conn).clientCaching, command.Spec{Name: "client|caching", Arity: 3,
				Syntax: "YES|NO", Summary: "Refused, as no invalidations are sent."})),
	)
}

func (t *commandTable) serverCommands() []*command.Spec {
	commands := command.Container("command", "server", "Describes all commands.",
		t.local((*conn).commandCount, command.Spec{Name: "command|count", Arity: 2, Summary: "Counts the commands."}),
		t.local((*conn).commandList, command.Spec{Name: "command|list", Arity: -2,
			Syntax: "[FILTERBY MODULE|ACLCAT|PATTERN value]", Summary: "Lists the commands' names."}),
		t.local((*conn).commandInfo, command.Spec{Name: "command|info", Arity: -2,
			Syntax: "[name ...]", Summary: "Gives commands' arity, flags and keys."}),
		t.local((*conn).commandDocs, command.Spec{Name: "command|docs", Arity: -2,
			Syntax: "[name ...]", Summary: "Gives commands' summaries and syntax."}),
		t.local((*conn).commandGetKeys, command.Spec{Name: "command|getkeys", Arity: -3,
			Syntax: "command [argument ...]", Summary: "Picks the keys out of a command."}))
	for _, spec := range append([]*command.Spec{commands}, commands.Subcommands...) {
		spec.Flags |= command.Connection
	}
	commands.Arity, t.handlers[commands] = -1, (*conn).commandInfo

	return command.InGroup("server",
		t.local((*conn).wait, command.Spec{Name: "wait", Arity: 3, Flags: command.Blocking | command.Connection,
			Syntax: "followers timeout-ms", Summary: "Waits until that many followers have the connection's writes on disk."}),
		t.local((*conn).waitAOF, command.Spec{Name: "waitaof", Arity: 4, Flags: command.Blocking | command.Connection,
			Syntax: "local followers timeout-ms", Summary: "The same as WAIT; the leader's own copy counts as the local one."}),
		t.local((*conn).info, command.Spec{Name: "info", Arity: -1, Flags: command.Dangerous,
			Syntax: "[section ...]", Summary: "Describes this node, with or without a leader."}),
		commands,
		command.Container("config", "server", "Shows settings.",
			t.local((*conn).configGet, command.Spec{Name: "config|get", Arity: -3, Flags: command.Admin,
				Syntax: "pattern [pattern ...]", Summary: "Gives the Redis settings that have a meaning here."})),
		t.local((*conn).cluster, command.Spec{Name: "cluster", Arity: -2,
			Syntax: "subcommand [argument ...]", Summary: "Refused, as by a Redis without cluster support."}),
		t.local((*conn).status, command.Spec{Name: "q.status", Arity: 1, Flags: command.Admin | command.NoTransaction,
			Summary: "Gives `quorill status` as JSON."}),
		t.local((*conn).verify, command.Spec{Name: "q.verify", Arity: 1, Flags: command.Admin | command.NoTransaction,
			Summary: "Gives each member's digest at one log index, as JSON."}),
		t.local((*conn).transfer, command.Spec{Name: "q.transfer", Arity: -1, Flags: command.Admin | command.NoTransaction,
			Syntax: "[node]", Summary: "Moves the leadership, and names the new leader."}),
		command.Container("q.member", "server", "Changes the members.",
			t.local((*conn).memberAdd, command.Spec{Name: "q.member|add", Arity: 4, Flags: command.Admin | command.NoTransaction | command.EveryKey,
				Syntax: "node host:port", Summary: "Admits the empty node at that peer address. It votes once it has caught up."}),
			t.local((*conn).memberRemove, command.Spec{Name: "q.member|remove", Arity: 3, Flags: command.Admin | command.NoTransaction | command.EveryKey,
				Syntax: "node", Summary: "Removes a member, unless that would lose the quorum."})),
		t.local((*conn).nextBackupPiece, command.Spec{Name: "q.backup", Arity: 1, Flags: command.Admin | command.NoTransaction | command.EveryKey,
			Summary: "Gives the next MiB of a backup, and nil at its end."}),
		command.Container("acl", "server", "Describes users.",
			t.local((*conn).whoAmI, command.Spec{Name: "acl|whoami", Arity: 2, Summary: "Names the connection's user."})),
		command.Container("slowlog", "server", "Shows this node's slow commands.",
			t.local((*conn).slowlogGet, command.Spec{Name: "slowlog|get", Arity: -2, Flags: command.Admin,
				Syntax: "[count]", Summary: "Lists the latest slow commands of this node's clients."}),
			t.local((*conn).slowlogLen, command.Spec{Name: "slowlog|len", Arity: 2, Flags: command.Admin, Summary: "Counts them."}),
			t.local((*conn).slowlogReset, command.Spec{Name: "slowlog|reset", Arity: 2, Flags: command.Admin | command.NoTransaction, Summary: "Forgets them."})),
		command.Container("latency", "server", "Answers as a Redis that tracks no latency.",
			t.local((*conn).latencyLatest, command.Spec{Name: "latency|latest", Arity: 2, Flags: command.Admin, Summary: "Gives an empty list, for exporters."}),
			t.local((*conn).latencyHistogram, command.Spec{Name: "latency|histogram", Arity: -2, Flags: command.Admin,
				Syntax: "[command ...]", Summary: "Gives an empty map. The histograms are in `/metrics`."})),
	)
}

func (t *commandTable) pubsubCommands() []*command.Spec {
	const subscribing = command.WhileSubscribed | command.NoTransaction
	return command.InGroup("pubsub",
		t.local((*conn).publish, command.Spec{Name: "publish", Arity: 3, Flags: command.Fast | command.Pipelined,
			Syntax: "channel message", Summary: "Sends a message to the present subscribers on all nodes, and counts them."}),
		t.local(subscriber("subscribe", false), command.Spec{Name: "subscribe", Arity: -2, Flags: subscribing,
			Syntax: "channel [channel ...]", Summary: "Listens to channels."}),
		t.local(subscriber("psubscribe", true), command.Spec{Name: "psubscribe", Arity: -2, Flags: subscribing,
			Syntax: "pattern [pattern ...]", Summary: "Listens to the channels that match."}),
		t.local(unsubscriber("unsubscribe", false), command.Spec{Name: "unsubscribe", Arity: -1, Flags: subscribing,
			Syntax: "[channel ...]", Summary: "Stops listening to channels."}),
		t.local(unsubscriber("punsubscribe", true), command.Spec{Name: "punsubscribe", Arity: -1, Flags: subscribing,
			Syntax: "[pattern ...]", Summary: "Stops listening to patterns."}),
		t.local(shardUnsubscribe, command.Spec{Name: "sunsubscribe", Arity: -1, Flags: subscribing,
			Syntax: "[channel ...]", Summary: "Does nothing, as there are no shard channels. Some clients send it to tidy up."}),
		command.Container("pubsub", "pubsub", "Describes the subscriptions on all nodes.",
			t.local((*conn).pubsubChannels, command.Spec{Name: "pubsub|channels", Arity: -2,
				Syntax: "[pattern]", Summary: "Lists the channels that have subscribers."}),
			t.local((*conn).pubsubNumSub, command.Spec{Name: "pubsub|numsub", Arity: -2,
				Syntax: "[channel ...]", Summary: "Counts channels' subscribers."}),
			t.local((*conn).pubsubNumPat, command.Spec{Name: "pubsub|numpat", Arity: 2,
				Summary: "Counts the different patterns."})),
	)
}

func (t *commandTable) transactionCommands() []*command.Spec {
	const direct = command.Fast | command.Unqueued
	return command.InGroup("transactions",
		t.local((*conn).multi, command.Spec{Name: "multi", Arity: 1, Flags: direct | command.Pipelined,
			Summary: "Starts queueing commands."}),
		t.local((*conn).exec, command.Spec{Name: "exec", Arity: 1, Flags: command.Unqueued | command.Pipelined,
			Summary: "Runs the queued commands as one write, unless a watched key has changed."}),
		t.local((*conn).discard, command.Spec{Name: "discard", Arity: 1, Flags: direct,
			Summary: "Drops the queued commands, and the watch."}),
		t.local((*conn).watch, command.Spec{Name: "watch", Arity: -2, Flags: direct | command.Pipelined, Keys: command.Keys{First: 1, Last: -1},
			Syntax: "key [key ...]", Summary: "Makes the next EXEC depend on keys staying as they are."}),
		t.local((*conn).unwatch, command.Spec{Name: "unwatch", Arity: 1, Flags: command.Fast,
			Summary: "Forgets the watched keys."}),
	)
}

func (t *commandTable) sentinelCommands() []*command.Spec {
	sub := func(run handler, name string, arity int, summary string) *command.Spec {
		spec := command.Spec{Name: "sentinel|" + name, Arity: arity, Flags: command.NoTransaction, Summary: summary}
		if arity == 3 {
			spec.Syntax = "name"
		}
		return t.local(run, spec)
	}
	return command.InGroup("sentinel",
		command.Container("sentinel", "sentinel", "Tells clients where to connect.",
			sub((*conn).sentinelMasterAddr, "get-master-addr-by-name", 3, "Gives the address of the node that clients are sent to."),
			sub((*conn).sentinelMaster, "master", 3, "Describes that node."),
			sub((*conn).sentinelMasters, "masters", 2, "The same, as a list. It is empty on a node without a leader."),
			sub((*conn).sentinelSentinels, "sentinels", 3, "Lists the other nodes."),
			sub((*conn).sentinelReplicas, "replicas", 3, "Gives an empty list: no node is read-only."),
			sub((*conn).sentinelReplicas, "slaves", 3, "The same."),
			sub((*conn).sentinelCheckQuorum, "ckquorum", 3, "Counts the nodes that are up, if there is a leader."),
			sub((*conn).sentinelMyID, "myid", 2, "Gives this node's ID as a Sentinel.")),
		t.local((*conn).role, command.Spec{Name: "role", Arity: 1, Flags: command.Fast,
			Summary: "Says `master`, since every node takes writes."}),
	)
}
