package server

import (
	"net"

	"quorill/fsm/command"
	"quorill/server/sentinel"
)

// A port is a listener for Redis clients, with all that depends on which one they connected to. A node
// has a client port, and may have a Sentinel port. Users, TLS and limits are the same on both.
type port struct {
	kind     sentinel.Port
	listener *net.TCPListener
	commands *commandTable

	// These are set by Serve.
	pubsub pubsubBackend
	info   *infoReport
}

// redisMode names the kind of Redis server that the port presents, for HELLO and INFO.
func (p *port) redisMode() string {
	if p.isSentinel() {
		return "sentinel"
	}
	return "standalone"
}

// name is what the audit log calls the port.
func (p *port) name() string {
	if p.isSentinel() {
		return "sentinel"
	}
	return "client"
}

func (p *port) isSentinel() bool { return p.kind == sentinel.SentinelPort }

// sentinelPortCommands are the commands of a real Sentinel, but for SHUTDOWN.
var sentinelPortCommands = []string{
	"acl", "auth", "client", "command", "hello", "info", "ping", "role", "sentinel",
	"publish", "subscribe", "unsubscribe", "psubscribe", "punsubscribe",
}

// newSentinelPort returns a port that has only a Sentinel's commands, out of all.
func newSentinelPort(listener *net.TCPListener, all *commandTable) *port {
	commands := all.subset(sentinelPortCommands)
	sentinels := newHandlerGroup(commands, sentinelCommandsOf)
	sentinels.bind(sentinel.Commands.SentinelRole, commands.Find([]byte("role")))
	commands.handlers[commands.Find([]byte("publish"))] = refusePublish
	return &port{kind: sentinel.SentinelPort, listener: listener, commands: commands}
}

// refusePublish answers as a real Sentinel does. That takes messages only from other Sentinels, and
// nodes send each other none on this port.
func refusePublish(*conn, [][]byte) error {
	return command.Error("ERR Only HELLO messages are accepted by Sentinel instances.")
}
