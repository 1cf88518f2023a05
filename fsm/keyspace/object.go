package keyspace

import "quorill/fsm/command"

// Reads do not go through the log, so no replica knows when a key was last used, or how often.
const (
	errNoIdleTime  command.Error = "ERR idle time is not tracked, since Quorill never evicts a key"
	errNoFrequency command.Error = "ERR An LFU maxmemory policy is not selected, access frequency not tracked. " +
		"Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."
)

func (types Types) objectCommand() *command.Spec {
	subcommand := func(name, summary string, answer func(*command.Call, Value) error) *command.Spec {
		run := func(c *command.Call) error {
			v := Of(c).Lookup(c.Args[2])
			if v.Type == None {
				c.Out.Null()
				return nil
			}
			return answer(c, v)
		}
		return &command.Spec{Name: "object|" + name, Arity: 3, Flags: command.Read | command.AfterWaiters,
			Keys: command.Keys{First: 2, Last: 2}, Access: command.Inspects, Run: run, Syntax: "key", Summary: summary}
	}
	object := command.Container("object", "generic", "Describes a value.",
		subcommand("encoding", "Gives the name of a layout that Redis might use for the value.", types.writeEncoding),
		subcommand("refcount", "Gives 1, since values are not shared.", func(c *command.Call, _ Value) error {
			c.Out.Int(1)
			return nil
		}),
		subcommand("idletime", "Is refused, since no time of last use is kept.",
			func(*command.Call, Value) error { return errNoIdleTime }),
		subcommand("freq", "Is refused, since uses are not counted.",
			func(*command.Call, Value) error { return errNoFrequency }),
	)
	object.Since = command.SafeDelivery
	command.Since(command.SafeDelivery, object.Subcommands...)
	return object
}

func (types Types) writeEncoding(c *command.Call, v Value) error {
	if encoding := types[v.Type].Encoding; encoding != nil {
		c.Out.String(encoding(c.Tx, v))
	} else {
		c.Out.String(v.Type.String())
	}
	return nil
}
