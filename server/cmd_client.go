package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm/command"
	"quorill/server/acl"
)

// maxLabelBytes keeps CLIENT LIST small, even with every client connected.
const maxLabelBytes = 1 << 10

// checkLabel keeps a label to one word, so that it cannot forge a line of CLIENT LIST.
func checkLabel(what string, label []byte) error {
	if slices.ContainsFunc(label, func(c byte) bool { return c < '!' || c > '~' }) {
		return command.Errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	} else if len(label) > maxLabelBytes {
		return command.Errorf("ERR %s cannot be longer than %d bytes.", what, maxLabelBytes)
	}
	return nil
}

func (c *conn) clientID([][]byte) error {
	c.out.Int(c.id)
	return nil
}

func (c *conn) clientSetName(args [][]byte) error {
	if err := checkLabel("Client names", args[2]); err != nil {
		return err
	}
	c.change(func(s *session) { s.name = string(args[2]) })
	c.out.OK()
	return nil
}

func (c *conn) clientGetName([][]byte) error {
	if c.session.name == "" {
		c.out.Null()
	} else {
		c.out.String(c.session.name)
	}
	return nil
}

func (c *conn) clientSetInfo(args [][]byte) error {
	isName := command.Is(args[2], "lib-name")
	if !isName && !command.Is(args[2], "lib-ver") {
		return command.Errorf("ERR Unrecognized option '%s'", command.Name(args[2]))
	}
	if err := checkLabel(string(args[2]), args[3]); err != nil {
		return err
	}
	c.change(func(s *session) {
		if isName {
			s.libName = string(args[3])
		} else {
			s.libVer = string(args[3])
		}
	})
	c.out.OK()
	return nil
}

func (c *conn) describe() string {
	c.mu.Lock()
	s, blocked := c.session, c.block != nil
	c.mu.Unlock()
	channels, patterns := c.topicCounts()
	flags := strings.Join(applicable(label{"P", channels+patterns > 0}, label{"x", s.inMulti}, label{"b", blocked}), "")
	last := "NULL"
	if spec := c.lastCommand.Load(); spec != nil {
		last = spec.Name
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=0 cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), s.name, time.Since(c.opened)/time.Second,
		time.Since(time.Unix(0, c.lastInput.Load()))/time.Second, cmp.Or(flags, "N"), s.db, channels, patterns, last, c.userName(), s.protocol, s.libName, s.libVer)
}

func (c *conn) clientInfo([][]byte) error {
	c.out.Text(c.describe())
	return nil
}

// parseClientType returns a test for the connections of a type.
func parseClientType(name []byte) (func(*conn) bool, error) {
	for _, known := range []string{"normal", "master", "replica", "slave", "pubsub"} {
		if command.Is(name, known) {
			return func(c *conn) bool {
				if c.subscription.Load() != nil {
					return known == "pubsub"
				}
				return known == "normal"
			}, nil
		}
	}
	return nil, command.Errorf("ERR Unknown client type '%s'", command.Name(name))
}

func (s *Server) client(id int64) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns[id]
}

func (c *conn) clientList(args [][]byte) error {
	var listed []*conn
	switch options := args[2:]; {
	case len(options) == 0:
		listed = c.server.clients()
	case len(options) == 2 && command.Is(options[0], "type"):
		hasType, err := parseClientType(options[1])
		if err != nil {
			return err
		}
		listed = slices.DeleteFunc(c.server.clients(), func(other *conn) bool { return !hasType(other) })
	case len(options) > 1 && command.Is(options[0], "id"):
		for _, arg := range options[1:] {
			id, err := command.IntOr(arg, "ERR Invalid client ID")
			if err != nil {
				return err
			}
			if other := c.server.client(id); other != nil && !slices.Contains(listed, other) {
				listed = append(listed, other)
			}
		}
	default:
		return command.ErrSyntax
	}
	var text strings.Builder
	for _, other := range listed {
		if !other.isLeaving() {
			text.WriteString(other.describe())
		}
	}
	c.out.Text(text.String())
	return nil
}

type killFilter struct {
	id, maxAgeSeconds     int64
	addr, localAddr, user []byte
	hasType               func(*conn) bool
	self                  bool
}

func (f *killFilter) parse(option, value []byte, users acl.Users) (err error) {
	switch {
	case command.Is(option, "id"):
		if f.id, err = command.Int(value); err != nil || f.id < 1 {
			err = command.Error("ERR client-id should be greater than 0")
		}
	case command.Is(option, "maxage"):
		if f.maxAgeSeconds, err = command.IntOr(value, "ERR maxage is not an integer or out of range"); err == nil && f.maxAgeSeconds < 1 {
			err = command.Error("ERR maxage should be greater than 0")
		}
	case command.Is(option, "type"):
		f.hasType, err = parseClientType(value)
	case command.Is(option, "addr"):
		f.addr = value
	case command.Is(option, "laddr"):
		f.localAddr = value
	case command.Is(option, "user"):
		if f.user = value; users[string(value)] == nil {
			err = command.Errorf("ERR No such user '%s'", command.Name(value))
		}
	case command.Is(option, "skipme") && (command.Is(value, "yes") || command.Is(value, "no")):
		f.self = command.Is(value, "no")
	default:
		err = command.ErrSyntax
	}
	return err
}

func (f *killFilter) matches(c *conn) bool {
	return (f.hasType == nil || f.hasType(c)) && (f.id == 0 || f.id == c.id) && int64(time.Since(c.opened)/time.Second) >= f.maxAgeSeconds &&
		(f.user == nil || string(f.user) == c.userName()) &&
		(f.addr == nil || string(f.addr) == c.socket.RemoteAddr().String()) &&
		(f.localAddr == nil || string(f.localAddr) == c.socket.LocalAddr().String())
}

func (c *conn) clientKill(args [][]byte) error {
	var filter killFilter
	options, byAddress := args[2:], len(args) == 3
	if byAddress {
		filter, options = killFilter{addr: options[0], self: true}, nil
	}
	for ; len(options) > 0; options = options[2:] {
		if len(options) < 2 {
			return command.ErrSyntax
		} else if err := filter.parse(options[0], options[1], c.server.users()); err != nil {
			return err
		}
	}
	victims := slices.DeleteFunc(c.server.clients(), func(other *conn) bool {
		return !filter.matches(other) || other == c && !filter.self
	})
	for _, other := range victims {
		if other == c {
			c.closing = true
		} else {
			other.kill()
			c.server.forget(other)
		}
	}
	for _, other := range victims {
		other.unblock(errHungUp)
	}
	switch {
	case !byAddress:
		c.out.Int(int64(len(victims)))
	case len(victims) == 0:
		return command.Error("ERR No such client")
	default:
		c.out.OK()
	}
	return nil
}

func (c *conn) clientUnblock(args [][]byte) error {
	cause := forward.ErrTimedOut
	switch {
	case len(args) > 4:
		return command.BadSubcommand(args)
	case len(args) == 3 || command.Is(args[3], "timeout"):
	case command.Is(args[3], "error"):
		cause = errUnblocked
	default:
		return command.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := command.Int(args[2])
	if err != nil {
		return err
	}
	other := c.server.client(id)
	c.out.Bool(other != nil && other.unblock(cause))
	return nil
}

const errNoTracking command.Error = "ERR client-side caching is not supported: no invalidation messages would be sent"

// clientTracking accepts the modes in which nothing is cached until CLIENT CACHING YES.
func (c *conn) clientTracking(args [][]byte) error {
	optIn := len(args) == 4 && command.Is(args[3], "optin")
	switch {
	case command.Is(args[2], "off"), command.Is(args[2], "on") && optIn:
		c.out.OK()
		return nil
	case command.Is(args[2], "on"):
		return errNoTracking
	default:
		return command.ErrSyntax
	}
}

func (c *conn) clientCaching([][]byte) error { return errNoTracking }
