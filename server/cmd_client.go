package server

import (
	"slices"
	"strings"

	"quorill/fsm/command"
)

// maxLabelBytes limits a client's name, and those of its library. It keeps CLIENT LIST small, even
// with every client connected.
const maxLabelBytes = 1 << 10

const errNoTracking command.Error = "ERR client-side caching is not supported: no invalidation messages would be sent"

// clientCommands answers CLIENT, which sets up a connection, and describes and ends those of all nodes.
type clientCommands struct {
	directory *clientDirectory
	access    *accessControl
	// self is the connection that sent the command.
	self *conn
	out  *replyWriter
}

func clientCommandsOf(c *conn) clientCommands {
	return clientCommands{directory: c.server.directory, access: c.server.access, self: c, out: c.replies}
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
	h.out.Text(describeClient(h.self).line)
	return nil
}

func (h clientCommands) list(args [][]byte) error {
	filter, err := parseListFilter(args[2:])
	if err != nil {
		return err
	}
	groups, err := h.directory.search(h.self.socket.ctx, filter)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, group := range groups {
		for _, client := range group.clients {
			text.WriteString(client.line)
		}
	}
	h.out.Text(text.String())
	return nil
}

func (h clientCommands) kill(args [][]byte) (err error) {
	// The old form of the command has only an address, and a different reply.
	isOldForm := len(args) == 3
	filter := clientFilter{addr: args[2], includeSelf: true}
	if !isOldForm {
		filter, err = parseKillFilter(args[2:], h.access.users())
		if err != nil {
			return err
		}
	}
	closed, err := h.disconnect(filter)
	switch {
	case err != nil:
		return err
	case !isOldForm:
		h.out.Int(closed)
	case closed == 0:
		return command.Error("ERR No such client")
	default:
		h.out.OK()
	}
	return nil
}

// disconnect closes the connections that match, and counts them. The client's own connection
// closes only after its reply.
func (h clientCommands) disconnect(filter clientFilter) (closed int64, err error) {
	groups, err := h.directory.searchTargets(h.self.socket.ctx, filter)
	if err != nil {
		return 0, err
	}
	isSelf := func(c clientRecord) bool { return c.id == h.self.session.id }
	matchesSelf := len(groups) > 0 && slices.ContainsFunc(groups[0].clients, isSelf)
	if matchesSelf {
		groups[0].clients = slices.DeleteFunc(groups[0].clients, isSelf)
	}
	closed, err = disconnectGroups(h.self.socket.ctx, groups)
	if err == nil && matchesSelf && filter.includeSelf {
		h.out.closing = true
		closed++
	}
	return closed, err
}

func (h clientCommands) unblock(args [][]byte) error {
	withError := len(args) == 4 && command.Is(args[3], "error")
	switch {
	case len(args) > 4:
		return command.BadSubcommand(args)
	case len(args) == 4 && !withError && !command.Is(args[3], "timeout"):
		return command.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := command.Int(args[2])
	if err != nil {
		return err
	}
	groups, err := h.directory.searchTargets(h.self.socket.ctx, clientFilter{ids: []int64{id}})
	if err != nil {
		return err
	}
	unblocked := false
	if len(groups) > 0 {
		unblocked, err = groups[0].host.unblock(h.self.socket.ctx, id, withError)
		if err != nil {
			return unconfirmedError(groups[0].host)
		}
	}
	h.out.Bool(unblocked)
	return nil
}

func (h clientCommands) reply(args [][]byte) error {
	switch {
	case command.Is(args[2], "on"):
		h.out.setMode(repliesOn)
		h.out.OK()
	case command.Is(args[2], "off"):
		h.out.setMode(repliesOff)
	case !command.Is(args[2], "skip"):
		return command.ErrSyntax
	case h.out.mode != repliesOff:
		h.out.setMode(skipNextReply)
	}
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
