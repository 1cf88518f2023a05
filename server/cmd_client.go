package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"quorill/cluster/forward"
	"quorill/cluster/pubsub"
	"quorill/fsm/command"
)

// maxLabelBytes limits a client's name, and those of its library. It keeps CLIENT LIST small, even
// with every client connected.
const maxLabelBytes = 1 << 10

const errNoTracking command.Error = "ERR client-side caching is not supported: no invalidation messages would be sent"

// clientCommands answers CLIENT, which describes and ends this node's connections.
type clientCommands struct {
	clients *clientRegistry
	access  *accessControl
	// self is the connection that sent the command.
	self *conn
	out  *replyWriter
}

func clientCommandsOf(c *conn) clientCommands {
	return clientCommands{clients: c.server.clients, access: c.server.access, self: c, out: c.replies}
}

// checkLabel keeps a label to one word, so that it cannot forge a line of CLIENT LIST.
func checkLabel(what string, label []byte) error {
	if slices.ContainsFunc(label, func(c byte) bool { return c < '!' || c > '~' }) {
		return command.Errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	}
	if len(label) > maxLabelBytes {
		return command.Errorf("ERR %s cannot be longer than %d bytes.", what, maxLabelBytes)
	}
	return nil
}

func (h clientCommands) id([][]byte) error {
	h.out.Int(h.self.session.id)
	return nil
}

func (h clientCommands) setName(args [][]byte) error {
	if err := checkLabel("Client names", args[2]); err != nil {
		return err
	}
	h.self.session.update(func(s *settings) { s.name = string(args[2]) })
	h.out.OK()
	return nil
}

func (h clientCommands) getName([][]byte) error {
	if name := h.self.session.settings.name; name != "" {
		h.out.String(name)
	} else {
		h.out.Null()
	}
	return nil
}

func (h clientCommands) setInfo(args [][]byte) error {
	attribute, value := args[2], args[3]
	isName := command.Is(attribute, "lib-name")
	if !isName && !command.Is(attribute, "lib-ver") {
		return command.Errorf("ERR Unrecognized option '%s'", command.Name(attribute))
	}
	if err := checkLabel(string(attribute), value); err != nil {
		return err
	}
	h.self.session.update(func(s *settings) {
		if isName {
			s.libName = string(value)
		} else {
			s.libVer = string(value)
		}
	})
	h.out.OK()
	return nil
}

func (h clientCommands) info([][]byte) error {
	h.out.Text(describeClient(h.self))
	return nil
}

func (h clientCommands) list(args [][]byte) error {
	listed, err := h.selectForList(args[2:])
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, c := range listed {
		if !c.blocker.isAbandoned() {
			text.WriteString(describeClient(c))
		}
	}
	h.out.Text(text.String())
	return nil
}

// selectForList returns the connections that the options of CLIENT LIST ask for.
func (h clientCommands) selectForList(options [][]byte) ([]*conn, error) {
	switch {
	case len(options) == 0:
		return h.clients.all(), nil
	case len(options) == 2 && command.Is(options[0], "type"):
		wanted, err := parseClientType(options[1])
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(h.clients.all(), func(c *conn) bool { return typeOfClient(c) != wanted }), nil
	case len(options) > 1 && command.Is(options[0], "id"):
		return h.selectByID(options[1:])
	default:
		return nil, command.ErrSyntax
	}
}

func (h clientCommands) selectByID(ids [][]byte) (found []*conn, err error) {
	for _, arg := range ids {
		id, err := command.IntOr(arg, "ERR Invalid client ID")
		if err != nil {
			return nil, err
		}
		if c := h.clients.find(id); c != nil && !slices.Contains(found, c) {
			found = append(found, c)
		}
	}
	return found, nil
}

// describeClient returns a connection's line of CLIENT LIST. Any goroutine may call it.
func describeClient(c *conn) string {
	s := c.session.snapshot()
	topics := c.subscriber.tally()
	flags := strings.Join(namesOfSet(
		namedFlag{"P", !topics.IsEmpty()},
		namedFlag{"x", s.inMulti},
		namedFlag{"b", c.blocker.isBlocked()},
	), "")
	lastCommand := "NULL"
	if spec := c.session.lastCommand.Load(); spec != nil {
		lastCommand = spec.Name
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d "+
		"sub=%d psub=%d ssub=%d cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		c.session.id, c.socket.remoteAddr(), c.socket.localAddr(), s.name,
		c.session.ageSeconds(), c.session.idleSeconds(), cmp.Or(flags, "N"), s.db,
		topics[pubsub.Channel], topics[pubsub.Pattern], topics[pubsub.ShardChannel],
		lastCommand, c.login.userName(), s.protocol, s.libName, s.libVer)
}

func (h clientCommands) kill(args [][]byte) error {
	// The old form of the command has only an address, and a different reply.
	isOldForm := len(args) == 3
	filter := killFilter{addr: args[2], includeSelf: true}
	if !isOldForm {
		var err error
		filter, err = parseKillFilter(args[2:], h.access.users())
		if err != nil {
			return err
		}
	}
	victims := slices.DeleteFunc(h.clients.all(), func(c *conn) bool {
		return !filter.matches(c) || c == h.self && !filter.includeSelf
	})
	h.disconnect(victims)
	switch {
	case !isOldForm:
		h.out.Int(int64(len(victims)))
	case len(victims) == 0:
		return command.Error("ERR No such client")
	default:
		h.out.OK()
	}
	return nil
}

// disconnect closes connections, and returns once none of them can be handed anything more. The
// client's own connection closes after its reply.
func (h clientCommands) disconnect(victims []*conn) {
	for _, c := range victims {
		if c == h.self {
			h.out.closing = true
		} else {
			c.socket.close()
			h.clients.remove(c)
		}
	}
	// All are closed first, so that their waits are withdrawn together.
	for _, c := range victims {
		c.blocker.unblock(errHungUp)
	}
}

func (h clientCommands) unblock(args [][]byte) error {
	var cause error
	switch {
	case len(args) > 4:
		return command.BadSubcommand(args)
	case len(args) == 3 || command.Is(args[3], "timeout"):
		cause = forward.ErrTimedOut
	case command.Is(args[3], "error"):
		cause = errUnblocked
	default:
		return command.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := command.Int(args[2])
	if err != nil {
		return err
	}
	unblocked := false
	if c := h.clients.find(id); c != nil {
		unblocked = c.blocker.unblock(cause)
	}
	h.out.Bool(unblocked)
	return nil
}

// tracking accepts only the modes in which a client caches nothing until it sends CLIENT CACHING
// YES, which is refused.
func (h clientCommands) tracking(args [][]byte) error {
	optIn := len(args) == 4 && command.Is(args[3], "optin")
	switch {
	case command.Is(args[2], "off"), command.Is(args[2], "on") && optIn:
		h.out.OK()
		return nil
	case command.Is(args[2], "on"):
		return errNoTracking
	default:
		return command.ErrSyntax
	}
}

func (clientCommands) caching([][]byte) error { return errNoTracking }
