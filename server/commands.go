package server

// This file has the rows of the command table for the local commands, which are those that the
// server answers itself. Each row names the method that answers it. The rows for commands on keys
// are beside their handlers, under fsm. The order here is that of COMMAND and of the manual.

import (
	"quorill/fsm/command"
	"quorill/server/admin"
	"quorill/server/sentinel"
)

// adminNoMulti marks an operator's command that cannot be queued in a transaction.
const adminNoMulti = command.Admin | command.NoTransaction

// adminAction marks such a command that is also logged, since it is no mere polling.
const adminAction = adminNoMulti | command.Audited

func connectionSpecs(t *commandTable) []*command.Spec {
	const beforeLogin = command.Fast | command.NoAuth
	const atAnyTime = beforeLogin | command.Unqueued | command.WhileSubscribed
	own := newHandlerGroup(t, connectionCommandsOf)
	return command.InGroup("connection",
		own.row(connectionCommands.hello, command.Spec{
			Name: "hello", Arity: -1, Flags: beforeLogin | command.NoTransaction,
			Syntax:  "[2|3 [AUTH user password] [SETNAME name]]",
			Summary: "Chooses the protocol, and describes the server.",
		}),
		own.row(connectionCommands.auth, command.Spec{
			Name: "auth", Arity: -2, Flags: beforeLogin | command.NoTransaction,
			Syntax: "[user] password", Summary: "Logs in. The user is `default` unless named.",
		}),
		own.row(connectionCommands.ping, command.Spec{
			Name: "ping", Arity: -1, Flags: command.Fast | command.WhileSubscribed,
			Syntax: "[message]", Summary: "Answers, with or without a leader.",
		}),
		own.row(connectionCommands.echo, command.Spec{
			Name: "echo", Arity: 2, Flags: command.Fast,
			Syntax: "message", Summary: "Returns the message.",
		}),
		own.row(connectionCommands.selectDB, command.Spec{
			Name: "select", Arity: 2, Flags: command.Fast,
			Syntax: "index", Summary: "Selects one of the 16 databases.",
		}),
		own.row(connectionCommands.reset, command.Spec{
			Name: "reset", Arity: 1, Flags: atAnyTime,
			Summary: "Puts the connection back as it was when opened.",
		}),
		own.row(connectionCommands.quit, command.Spec{
			Name: "quit", Arity: -1, Flags: atAnyTime,
			Summary: "Closes the connection.",
		}),
		clientSpec(t),
	)
}

func clientSpec(t *commandTable) *command.Spec {
	clients := newHandlerGroup(t, clientCommandsOf)
	return command.Container("client", "connection", "Manages connections.",
		clients.row(clientCommands.id, command.Spec{
			Name: "client|id", Arity: 2,
			Summary: "Gives the connection's ID.",
		}),
		clients.row(clientCommands.setName, command.Spec{
			Name: "client|setname", Arity: 3,
			Syntax: "name", Summary: "Names the connection.",
		}),
		clients.row(clientCommands.getName, command.Spec{
			Name: "client|getname", Arity: 2,
			Summary: "Gives the connection's name.",
		}),
		clients.row(clientCommands.setInfo, command.Spec{
			Name: "client|setinfo", Arity: 4,
			Syntax: "LIB-NAME|LIB-VER value", Summary: "Records the client library.",
		}),
		clients.row(clientCommands.info, command.Spec{
			Name: "client|info", Arity: 2,
			Summary: "Describes the connection.",
		}),
		clients.row(clientCommands.list, command.Spec{
			Name: "client|list", Arity: -2, Flags: command.Admin,
			Syntax:  "[NODE name] [TYPE type|ID id [id ...]]",
			Summary: "Describes the connections to all nodes that answer, or to one.",
		}),
		clients.row(clientCommands.kill, command.Spec{
			Name: "client|kill", Arity: -3, Flags: adminAction,
			Syntax: "addr|[ID id] [ADDR addr] [LADDR addr] [NODE name] [TYPE type] [USER user] [MAXAGE seconds] " +
				"[SKIPME YES|NO]",
			Summary: "Closes connections, of those that CLIENT LIST shows.",
		}),
		clients.row(clientCommands.unblock, command.Spec{
			Name: "client|unblock", Arity: -3, Flags: adminAction,
			Syntax: "id [TIMEOUT|ERROR]", Summary: "Ends the wait of a client of any node.",
		}),
		clients.row(clientCommands.reply, command.Spec{
			Name: "client|reply", Arity: 3, Flags: command.NoTransaction,
			Syntax:  "ON|OFF|SKIP",
			Summary: "Turns the connection's replies on or off, or skips the next. Messages still come.",
		}),
		clients.row(clientCommands.tracking, command.Spec{
			Name: "client|tracking", Arity: -3,
			Syntax: "OFF|ON OPTIN", Summary: "Accepted because some clients need it; nothing is tracked.",
		}),
		clients.row(clientCommands.caching, command.Spec{
			Name: "client|caching", Arity: 3,
			Syntax: "YES|NO", Summary: "Refused, as no invalidations are sent.",
		}))
}

func commandSpec(t *commandTable) *command.Spec {
	table := newHandlerGroup(t, tableCommandsOf)
	commands := command.Container("command", "server", "Describes all commands.",
		table.row(tableCommands.count, command.Spec{
			Name: "command|count", Arity: 2,
			Summary: "Counts the commands.",
		}),
		table.row(tableCommands.list, command.Spec{
			Name: "command|list", Arity: -2,
			Syntax: "[FILTERBY MODULE|ACLCAT|PATTERN value]", Summary: "Lists the commands' names.",
		}),
		table.row(tableCommands.info, command.Spec{
			Name: "command|info", Arity: -2,
			Syntax: "[name ...]", Summary: "Gives commands' arity, flags and keys.",
		}),
		table.row(tableCommands.docs, command.Spec{
			Name: "command|docs", Arity: -2,
			Syntax: "[name ...]", Summary: "Gives commands' summaries and syntax.",
		}),
		table.row(tableCommands.getKeys, command.Spec{
			Name: "command|getkeys", Arity: -3,
			Syntax: "command [argument ...]", Summary: "Picks the keys out of a command.",
		}))
	for _, spec := range append([]*command.Spec{commands}, commands.Subcommands...) {
		spec.Flags |= command.Connection
	}
	// Unlike other containers, COMMAND may be sent with no subcommand.
	commands.Arity = -1
	table.bind(tableCommands.info, commands)
	return commands
}

func serverSpecs(t *commandTable) []*command.Spec {
	waits := newHandlerGroup(t, waitCommandsOf)
	info := newHandlerGroup(t, infoCommandsOf)
	operator := newHandlerGroup(t, adminSessionOf)
	own := newHandlerGroup(t, connectionCommandsOf)
	slow := newHandlerGroup(t, slowlogCommandsOf)
	return command.InGroup("server",
		waits.row(waitCommands.wait, command.Spec{
			Name: "wait", Arity: 3, Flags: command.Blocking | command.Connection,
			Syntax:  "followers timeout-ms",
			Summary: "Waits until that many followers have the connection's writes on disk.",
		}),
		waits.row(waitCommands.waitAOF, command.Spec{
			Name: "waitaof", Arity: 4, Flags: command.Blocking | command.Connection,
			Syntax:  "local followers timeout-ms",
			Summary: "The same as WAIT; the leader's own copy counts as the local one.",
		}),
		info.row(infoCommands.info, command.Spec{
			Name: "info", Arity: -1, Flags: command.Dangerous,
			Syntax: "[section ...]", Summary: "Describes this node, with or without a leader.",
		}),
		commandSpec(t),
		command.Container("config", "server", "Shows settings.",
			info.row(infoCommands.configGet, command.Spec{
				Name: "config|get", Arity: -3, Flags: command.Admin,
				Syntax: "pattern [pattern ...]", Summary: "Gives the Redis settings that have a meaning here.",
			})),
		info.row(infoCommands.cluster, command.Spec{
			Name: "cluster", Arity: -2,
			Syntax: "subcommand [argument ...]", Summary: "Refused, as by a Redis without cluster support.",
		}),
		operator.row((*admin.Session).Status, command.Spec{
			Name: "q.status", Arity: 1, Flags: adminNoMulti,
			Summary: "Gives `quorill status` as JSON.",
		}),
		operator.row((*admin.Session).Verify, command.Spec{
			Name: "q.verify", Arity: 1, Flags: adminAction,
			Summary: "Gives each member's digest at one log index, as JSON.",
		}),
		operator.row((*admin.Session).Transfer, command.Spec{
			Name: "q.transfer", Arity: -1, Flags: adminAction,
			Syntax: "[node]", Summary: "Moves the leadership, and names the new leader.",
		}),
		command.Container("q.member", "server", "Changes the members.",
			operator.row((*admin.Session).AddMember, command.Spec{
				Name: "q.member|add", Arity: 4, Flags: adminAction | command.EveryKey,
				Access:  command.ReadsAndWrites,
				Syntax:  "node host:port",
				Summary: "Admits the empty node at that peer address. It votes once it has caught up.",
			}),
			operator.row((*admin.Session).RemoveMember, command.Spec{
				Name: "q.member|remove", Arity: 3, Flags: adminAction | command.EveryKey,
				Access: command.ReadsAndWrites,
				Syntax: "node", Summary: "Removes a member, unless that would lose the quorum.",
			})),
		operator.row((*admin.Session).Backup, command.Spec{
			Name: "q.backup", Arity: 1, Flags: adminAction | command.EveryKey,
			Summary: "Gives the next MiB of a backup, and nil at its end.",
		}),
		command.Container("acl", "server", "Describes users.",
			own.row(connectionCommands.whoAmI, command.Spec{
				Name: "acl|whoami", Arity: 2,
				Summary: "Names the connection's user.",
			}),
			own.row(connectionCommands.listUsers, command.Spec{
				Name: "acl|list", Arity: 2, Flags: command.Admin | command.Audited,
				Summary: "Gives the rules of this node's users, without their passwords.",
			})),
		command.Container("slowlog", "server", "Shows this node's slow commands.",
			slow.row(slowlogCommands.get, command.Spec{
				Name: "slowlog|get", Arity: -2, Flags: command.Admin,
				Syntax: "[count]", Summary: "Lists the latest slow commands of this node's clients.",
			}),
			slow.row(slowlogCommands.length, command.Spec{
				Name: "slowlog|len", Arity: 2, Flags: command.Admin,
				Summary: "Counts them.",
			}),
			slow.row(slowlogCommands.reset, command.Spec{
				Name: "slowlog|reset", Arity: 2, Flags: adminAction,
				Summary: "Forgets them.",
			})),
		command.Container("latency", "server", "Answers as a Redis that tracks no latency.",
			slow.row(slowlogCommands.latencyLatest, command.Spec{
				Name: "latency|latest", Arity: 2, Flags: command.Admin,
				Summary: "Gives an empty list, for exporters.",
			}),
			slow.row(slowlogCommands.latencyHistogram, command.Spec{
				Name: "latency|histogram", Arity: -2, Flags: command.Admin,
				Syntax: "[command ...]", Summary: "Gives an empty map. The histograms are in `/metrics`.",
			})),
	)
}

func pubsubSpecs(t *commandTable) []*command.Spec {
	const changesTopics = command.WhileSubscribed | command.NoTransaction
	publishing := newHandlerGroup(t, publisherOf)
	subscribing := newHandlerGroup(t, subscriberOf)
	counts := newHandlerGroup(t, pubsubCommandsOf)
	return command.InGroup("pubsub",
		publishing.row((*publisher).publish, command.Spec{
			Name: "publish", Arity: 3, Flags: command.Fast | command.Pipelined,
			Syntax:  "channel message",
			Summary: "Sends a message to the present subscribers on all nodes, and counts them.",
		}),
		subscribing.row((*subscriber).subscribe, command.Spec{
			Name: "subscribe", Arity: -2, Flags: changesTopics,
			Syntax: "channel [channel ...]", Summary: "Listens to channels.",
		}),
		subscribing.row((*subscriber).psubscribe, command.Spec{
			Name: "psubscribe", Arity: -2, Flags: changesTopics,
			Syntax: "pattern [pattern ...]", Summary: "Listens to the channels that match.",
		}),
		subscribing.row((*subscriber).unsubscribe, command.Spec{
			Name: "unsubscribe", Arity: -1, Flags: changesTopics,
			Syntax: "[channel ...]", Summary: "Stops listening to channels.",
		}),
		subscribing.row((*subscriber).punsubscribe, command.Spec{
			Name: "punsubscribe", Arity: -1, Flags: changesTopics,
			Syntax: "[pattern ...]", Summary: "Stops listening to patterns.",
		}),
		publishing.row((*publisher).publish, command.Spec{
			Name: "spublish", Arity: 3, Flags: command.Fast | command.Pipelined, Since: command.SafeDelivery,
			Syntax:  "channel message",
			Summary: "The same as PUBLISH, for a shard channel. Those have names of their own, which no pattern matches.",
		}),
		subscribing.row((*subscriber).ssubscribe, command.Spec{
			Name: "ssubscribe", Arity: -2, Flags: changesTopics, Since: command.SafeDelivery,
			Syntax: "channel [channel ...]", Summary: "Listens to shard channels.",
		}),
		subscribing.row((*subscriber).sunsubscribe, command.Spec{
			Name: "sunsubscribe", Arity: -1, Flags: changesTopics,
			Syntax: "[channel ...]", Summary: "Stops listening to shard channels.",
		}),
		command.Container("pubsub", "pubsub", "Describes the subscriptions on all nodes.",
			counts.row(pubsubCommands.channels, command.Spec{
				Name: "pubsub|channels", Arity: -2,
				Syntax: "[pattern]", Summary: "Lists the channels that have subscribers.",
			}),
			counts.row(pubsubCommands.numSub, command.Spec{
				Name: "pubsub|numsub", Arity: -2,
				Syntax: "[channel ...]", Summary: "Counts channels' subscribers.",
			}),
			counts.row(pubsubCommands.numPat, command.Spec{
				Name: "pubsub|numpat", Arity: 2,
				Summary: "Counts the different patterns.",
			}),
			counts.row(pubsubCommands.shardChannels, command.Spec{
				Name: "pubsub|shardchannels", Arity: -2, Since: command.SafeDelivery,
				Syntax: "[pattern]", Summary: "Lists the shard channels that have subscribers.",
			}),
			counts.row(pubsubCommands.shardNumSub, command.Spec{
				Name: "pubsub|shardnumsub", Arity: -2, Since: command.SafeDelivery,
				Syntax: "[channel ...]", Summary: "Counts shard channels' subscribers.",
			})),
	)
}

func transactionSpecs(t *commandTable) []*command.Spec {
	const direct = command.Fast | command.Unqueued
	transactions := newHandlerGroup(t, transactorOf)
	return command.InGroup("transactions",
		transactions.row((*transactor).multi, command.Spec{
			Name: "multi", Arity: 1, Flags: direct | command.Pipelined,
			Summary: "Starts queueing commands.",
		}),
		transactions.row((*transactor).exec, command.Spec{
			Name: "exec", Arity: 1, Flags: command.Unqueued | command.Pipelined,
			Summary: "Runs the queued commands as one write, unless a watched key has changed.",
		}),
		transactions.row((*transactor).discard, command.Spec{
			Name: "discard", Arity: 1, Flags: direct,
			Summary: "Drops the queued commands, and the watch.",
		}),
		transactions.row((*transactor).watch, command.Spec{
			Name: "watch", Arity: -2, Flags: direct | command.Pipelined, Keys: command.Keys{First: 1, Last: -1},
			Access: command.Inspects,
			Syntax: "key [key ...]", Summary: "Makes the next EXEC depend on keys staying as they are.",
		}),
		transactions.row((*transactor).unwatch, command.Spec{
			Name: "unwatch", Arity: 1, Flags: command.Fast,
			Summary: "Forgets the watched keys.",
		}),
	)
}

func sentinelSpecs(t *commandTable) []*command.Spec {
	sentinels := newHandlerGroup(t, sentinelCommandsOf)
	type method = func(sentinel.Commands, [][]byte) error
	subcommand := func(run method, name string, arity int, summary string) *command.Spec {
		spec := command.Spec{Name: "sentinel|" + name, Arity: arity, Flags: command.NoTransaction, Summary: summary}
		if arity == 3 {
			spec.Syntax = "name"
		}
		return sentinels.row(run, spec)
	}
	return command.InGroup("sentinel",
		command.Container("sentinel", "sentinel", "Tells clients where to connect.",
			subcommand(sentinel.Commands.MasterAddr, "get-master-addr-by-name", 3,
				"Gives the address of the node that clients are sent to."),
			subcommand(sentinel.Commands.Master, "master", 3,
				"Describes that node."),
			subcommand(sentinel.Commands.Masters, "masters", 2,
				"The same, as a list. It is empty on a node without a leader."),
			subcommand(sentinel.Commands.Sentinels, "sentinels", 3,
				"Lists the other nodes."),
			subcommand(sentinel.Commands.Replicas, "replicas", 3,
				"Gives an empty list: no node is read-only."),
			subcommand(sentinel.Commands.Replicas, "slaves", 3,
				"The same."),
			subcommand(sentinel.Commands.CheckQuorum, "ckquorum", 3,
				"Counts the nodes that are up, if there is a leader."),
			subcommand(sentinel.Commands.MyID, "myid", 2,
				"Gives this node's ID as a Sentinel.")),
		sentinels.row(sentinel.Commands.Role, command.Spec{
			Name: "role", Arity: 1, Flags: command.Fast,
			Summary: "Says `master`, since every node takes writes.",
		}),
	)
}
