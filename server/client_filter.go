package server

import (
	"slices"

	"quorill/fsm/command"
	"quorill/server/acl"
)

// A clientType is one of the types by which CLIENT LIST and CLIENT KILL select connections.
type clientType string

const (
	normalClient clientType = "normal"
	pubsubClient clientType = "pubsub"
)

// parseClientType also accepts the types of Redis's replication, which no connection has here.
func parseClientType(name []byte) (clientType, error) {
	for _, known := range []clientType{normalClient, pubsubClient, "master", "replica", "slave"} {
		if command.Is(name, string(known)) {
			return known, nil
		}
	}
	return "", command.Errorf("ERR Unknown client type '%s'", command.Name(name))
}

func typeOfClient(c *conn) clientType {
	if c.subscriber.isSubscribed() {
		return pubsubClient
	}
	return normalClient
}

// A killFilter is the options of CLIENT KILL. A zero field matches every connection.
type killFilter struct {
	id                    int64
	minAgeSeconds         int64
	addr, localAddr, user []byte
	clientType            clientType
	// includeSelf allows the connection that sent the command to be closed too.
	includeSelf bool
}

func parseKillFilter(options [][]byte, users acl.Users) (killFilter, error) {
	var f killFilter
	for pair := range slices.Chunk(options, 2) {
		if len(pair) < 2 {
			return f, command.ErrSyntax
		}
		if err := f.set(pair[0], pair[1], users); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f *killFilter) set(option, value []byte, users acl.Users) (err error) {
	switch {
	case command.Is(option, "id"):
		f.id, err = command.Int(value)
		if err != nil || f.id < 1 {
			return command.Error("ERR client-id should be greater than 0")
		}
	case command.Is(option, "maxage"):
		// MAXAGE is the age that a connection may have, so those that have reached it are closed.
		f.minAgeSeconds, err = command.IntOr(value, "ERR maxage is not an integer or out of range")
		if err == nil && f.minAgeSeconds < 1 {
			return command.Error("ERR maxage should be greater than 0")
		}
	case command.Is(option, "type"):
		f.clientType, err = parseClientType(value)
	case command.Is(option, "addr"):
		f.addr = value
	case command.Is(option, "laddr"):
		f.localAddr = value
	case command.Is(option, "user"):
		if users[string(value)] == nil {
			return command.Errorf("ERR No such user '%s'", command.Name(value))
		}
		f.user = value
	case command.Is(option, "skipme") && command.Is(value, "yes"):
		f.includeSelf = false
	case command.Is(option, "skipme") && command.Is(value, "no"):
		f.includeSelf = true
	default:
		return command.ErrSyntax
	}
	return err
}

func (f *killFilter) matches(c *conn) bool {
	return (f.clientType == "" || f.clientType == typeOfClient(c)) &&
		(f.id == 0 || f.id == c.session.id) &&
		c.session.ageSeconds() >= f.minAgeSeconds &&
		(f.user == nil || string(f.user) == c.login.userName()) &&
		(f.addr == nil || string(f.addr) == c.socket.remoteAddr()) &&
		(f.localAddr == nil || string(f.localAddr) == c.socket.localAddr())
}
