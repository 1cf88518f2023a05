package script

import (
	"bytes"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/meter"
)

// serverCommands are those that only the server can answer, since they concern a connection or a node.
// They are listed so that a script is told that they are not allowed, rather than unknown.
const serverCommands = "acl auth client cluster command config discard exec hello info latency multi psubscribe " +
	"pubsub punsubscribe q.backup q.member q.status q.transfer q.verify quit reset role sentinel slowlog " +
	"ssubscribe subscribe sunsubscribe unsubscribe unwatch wait waitaof watch"

// connectionSpecs returns what a script finds in place of the commands that the server answers. Those
// without a handler are not allowed.
func connectionSpecs() []*command.Spec {
	specs := []*command.Spec{
		{Name: "ping", Arity: -1, Run: ping},
		{Name: "echo", Arity: 2, Run: ping},
		{Name: "select", Arity: 2, Run: selectDB},
		{Name: "publish", Arity: 3, Flags: command.Write, Group: "pubsub", Run: publish},
		{Name: "spublish", Arity: 3, Flags: command.Write, Group: "pubsub", Run: publish},
	}
	for name := range strings.FieldsSeq(serverCommands) {
		specs = append(specs, &command.Spec{Name: name, Arity: -1})
	}
	return specs
}

func ping(c *command.Call) error {
	switch len(c.Args) {
	case 1:
		c.Out.Status("PONG")
	case 2:
		c.Out.Bulk(c.Args[1])
	default:
		return command.WrongArity("ping")
	}
	return nil
}

// selectDB only checks its argument. The run changes its own database, and not the connection's.
func selectDB(c *command.Call) error {
	if _, err := command.ParseDB(c.Args[1]); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}

// publish always replies 0. Subscriptions are not part of the replicated state, so replicas that counted
// them could give the script different numbers.
func publish(c *command.Call) error {
	m := command.Message{Channel: c.Args[1], Payload: c.Args[2], Shard: command.Is(c.Args[0], "spublish")}
	if err := m.Check(); err != nil {
		return err
	}
	c.Tx.Meter.Charge(meter.Item + (len(m.Channel)+len(m.Payload))/meter.ReplyBytesPerUnit)
	m.Channel = bytes.Clone(m.Channel)
	m.Payload = bytes.Clone(m.Payload)
	c.Published = append(c.Published, m)
	c.Out.Int(0)
	return nil
}
