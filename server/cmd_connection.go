package server

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/server/acl"
)

const (
	errAuthWithoutPassword command.Error = "ERR AUTH <password> called without any password configured for the " +
		"default user. Are you sure your configuration is correct?"
	errHelloBeforeAuth command.Error = "NOAUTH HELLO must be called with the client already authenticated, " +
		"otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client " +
		"and select the RESP protocol version at the same time"
)

// connectionCommands answers the commands with which a client sets up, tests and ends its connection.
type connectionCommands struct {
	port       *port
	out        *replyWriter
	login      *login
	session    *session
	subscriber *subscriber
	transactor *transactor
	auditor    auditor
}

func connectionCommandsOf(c *conn) connectionCommands {
	return connectionCommands{
		port:       c.port,
		out:        c.replies,
		login:      c.login,
		session:    c.session,
		subscriber: c.subscriber,
		transactor: c.transactor,
		auditor:    auditorOf(c),
	}
}

func (h connectionCommands) ping(args [][]byte) error {
	switch {
	case len(args) > 2:
		return command.WrongArity("ping")
	case h.subscriber.isListenOnly():
		h.out.Array(2)
		h.out.Field("pong").Bulk(bytes.Join(args[1:], nil))
	case len(args) == 2:
		h.out.Bulk(args[1])
	default:
		h.out.Status("PONG")
	}
	return nil
}

func (h connectionCommands) echo(args [][]byte) error {
	h.out.Bulk(args[1])
	return nil
}

func (h connectionCommands) quit([][]byte) error {
	h.subscriber.sendFinalMessages()
	h.out.OK()
	h.out.closing = true
	return nil
}

func (h connectionCommands) reset([][]byte) error {
	h.transactor.reset()
	h.subscriber.reset()
	h.session.update(func(s *settings) {
		s.db = 0
		s.protocol = resp.RESP2
		s.name = ""
	})
	h.login.reset()
	if h.out.mode == repliesOff {
		h.out.setMode(repliesOn)
	}
	h.out.Status("RESET")
	return nil
}

func (h connectionCommands) selectDB(args [][]byte) error {
	db, err := command.ParseDB(args[1])
	if err != nil {
		return err
	}
	h.session.update(func(s *settings) { s.db = db })
	h.out.OK()
	return nil
}

func (h connectionCommands) auth(args [][]byte) error {
	user := []byte(acl.Default)
	switch {
	case len(args) > 3:
		return command.ErrSyntax
	case len(args) == 3:
		user = args[1]
	case h.login.access.users().Anonymous() != nil:
		return errAuthWithoutPassword
	}
	if err := h.logIn(user, args[len(args)-1]); err != nil {
		return err
	}
	h.out.OK()
	return nil
}

func (h connectionCommands) logIn(user, password []byte) error {
	err := h.login.authenticate(user, password)
	if err != nil {
		h.auditor.failedLogin(user)
	}
	return err
}

func (h connectionCommands) listUsers([][]byte) error {
	h.out.Strings(h.login.access.users().List()...)
	return nil
}

func (h connectionCommands) whoAmI([][]byte) error {
	h.out.String(h.login.userName())
	return nil
}

func (h connectionCommands) hello(args [][]byte) error {
	hello, err := parseHello(args[1:], h.session.settings)
	if err != nil {
		return err
	}
	if hello.logsIn {
		if err := h.logIn(hello.user, hello.password); err != nil {
			return err
		}
	}
	if !h.login.isLoggedIn() {
		return errHelloBeforeAuth
	}
	h.session.replace(hello.settings)
	hasRole := !h.port.isSentinel()
	if hasRole {
		h.out.Map(7)
	} else {
		h.out.Map(6)
	}
	h.out.Field("server").String("redis")
	h.out.Field("version").String(command.RedisVersion)
	h.out.Field("proto").Int(int64(hello.settings.protocol))
	h.out.Field("id").Int(h.session.id)
	h.out.Field("mode").String(h.port.redisMode())
	if hasRole {
		h.out.Field("role").String("master")
	}
	h.out.Field("modules").Array(0)
	return nil
}

// A helloRequest is what a HELLO asks for.
type helloRequest struct {
	settings       settings
	logsIn         bool
	user, password []byte
}

// parseHello reads the arguments after the command's name. Settings that they leave out stay as in current.
func parseHello(args [][]byte, current settings) (helloRequest, error) {
	hello := helloRequest{settings: current}
	if len(args) == 0 {
		return hello, nil
	}
	version, err := command.IntOr(args[0], "ERR Protocol version is not an integer or out of range")
	if err != nil {
		return hello, err
	}
	if version != int64(resp.RESP2) && version != int64(resp.RESP3) {
		return hello, command.Error("NOPROTO unsupported protocol version")
	}
	hello.settings.protocol = resp.Protocol(version)

	options := args[1:]
	for len(options) > 0 {
		switch {
		case len(options) > 2 && command.Is(options[0], "auth"):
			hello.logsIn = true
			hello.user, hello.password = options[1], options[2]
			options = options[3:]
		case len(options) > 1 && command.Is(options[0], "setname"):
			if err := checkLabel("Client names", options[1]); err != nil {
				return hello, err
			}
			hello.settings.name = string(options[1])
			options = options[2:]
		default:
			return hello, command.Errorf("ERR Syntax error in HELLO option '%s'", command.Name(options[0]))
		}
	}
	return hello, nil
}
