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

// A clientFilter is the options of CLIENT LIST or CLIENT KILL. A zero field matches every connection.
type clientFilter struct {
	// ids and node say whom to ask for what. The other fields are applied to the answers.
	ids  []int64
	node []byte

	minAgeSeconds         int64
	addr, localAddr, user []byte
	clientType            clientType
	// includeSelf allows CLIENT KILL to close the connection that sent it.
	includeSelf bool
}

func parseListFilter(options [][]byte) (f clientFilter, err error) {
	if len(options) >= 2 && command.Is(options[0], "node") {
		f.node = options[1]
		options = options[2:]
	}
	switch {
	case len(options) == 0:
	case len(options) == 2 && command.Is(options[0], "type"):
		f.clientType, err = parseClientType(options[1])
	case len(options) > 1 && command.Is(options[0], "id"):
		for _, arg := range options[1:] {
			id, err := command.IntOr(arg, "ERR Invalid client ID")
			if err != nil {
				return f, err
			}
			f.ids = append(f.ids, id)
		}
	default:
		err = command.ErrSyntax
	}
	return f, err
}

func parseKillFilter(options [][]byte, users acl.Users) (clientFilter, error) {
	var f clientFilter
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

func (f *clientFilter) set(option, value []byte, users acl.Users) (err error) {
	switch {
	case command.Is(option, "id"):
		id, err := command.Int(value)
		if err != nil || id < 1 {
			return command.Error("ERR client-id should be greater than 0")
		}
		f.ids = []int64{id}
	case command.Is(option, "node"):
		f.node = value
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

func (f *clientFilter) rejects(c clientRecord) bool {
	return f.clientType != "" && f.clientType != c.clientType ||
		c.ageSeconds < f.minAgeSeconds ||
		f.user != nil && string(f.user) != c.user ||
		f.addr != nil && string(f.addr) != c.addr ||
		f.localAddr != nil && string(f.localAddr) != c.localAddr
}
