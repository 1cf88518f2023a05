package server

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/server/acl"
)

// redisVersion is the one whose replies are given.
const redisVersion = "8.8.0"

func (c *conn) ping(args [][]byte) error {
	switch {
	case len(args) > 2:
		return command.WrongArity("ping")
	case c.onlyListens():
		c.out.Array(2)
		c.out.Field("pong").Bulk(bytes.Join(args[1:], nil))
	case len(args) == 2:
		c.out.Bulk(args[1])
	default:
		c.out.Status("PONG")
	}
	return nil
}

func (c *conn) echo(args [][]byte) error {
	c.out.Bulk(args[1])
	return nil
}

func (c *conn) quit([][]byte) error {
	c.sendLastMessages()
	c.out.OK()
	c.closing = true
	return nil
}

func (c *conn) reset([][]byte) error {
	c.discardAll()
	c.sendLastMessages()
	if c.endSubscription() {
		c.server.node.Subscriptions.Share(c.ctx)
	}
	c.change(func(s *session) { s.db, s.protocol, s.name = 0, resp.RESP2, "" })
	c.become(c.server.users().Anonymous())
	c.out.Status("RESET")
	return nil
}

func (c *conn) selectDB(args [][]byte) error {
	db, err := command.Int(args[1])
	switch {
	case err != nil:
		return err
	case db != int64(int32(db)):
		return command.Error("ERR value is out of range, value must between -2147483648 and 2147483647")
	case db < 0 || db >= command.Databases:
		return command.Error("ERR DB index is out of range")
	}
	c.change(func(s *session) { s.db = int(db) })
	c.out.OK()
	return nil
}

func (c *conn) auth(args [][]byte) error {
	user := []byte(acl.Default)
	switch {
	case len(args) > 3:
		return command.ErrSyntax
	case len(args) == 3:
		user = args[1]
	case c.server.users().Anonymous() != nil:
		return command.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	if err := c.authenticate(user, args[len(args)-1]); err != nil {
		return err
	}
	c.out.OK()
	return nil
}

func (c *conn) hello(args [][]byte) error {
	next := c.session
	if len(args) > 1 {
		version, err := command.IntOr(args[1], "ERR Protocol version is not an integer or out of range")
		if err != nil {
			return err
		} else if version != int64(resp.RESP2) && version != int64(resp.RESP3) {
			return command.Error("NOPROTO unsupported protocol version")
		}
		next.protocol = resp.Protocol(version)
	}
	var credentials [][]byte
	for options := args[min(2, len(args)):]; len(options) > 0; {
		switch {
		case len(options) > 2 && command.Is(options[0], "auth"):
			credentials, options = options[1:3], options[3:]
		case len(options) > 1 && command.Is(options[0], "setname"):
			if err := checkLabel("Client names", options[1]); err != nil {
				return err
			}
			next.name, options = string(options[1]), options[2:]
		default:
			return command.Errorf("ERR Syntax error in HELLO option '%s'", command.Name(options[0]))
		}
	}
	if credentials != nil {
		if err := c.authenticate(credentials[0], credentials[1]); err != nil {
			return err
		}
	}
	if c.user.Load() == nil {
		return command.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	c.change(func(s *session) { *s = next })
	c.out.Map(7)
	c.out.Field("server").String("redis")
	c.out.Field("version").String(redisVersion)
	c.out.Field("proto").Int(int64(next.protocol))
	c.out.Field("id").Int(c.id)
	c.out.Field("mode").String("standalone")
	c.out.Field("role").String("master")
	c.out.Field("modules").Array(0)
	return nil
}
