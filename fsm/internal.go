package fsm

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/keyspace"
	"quorill/fsm/wire"
)

// Nodes put these commands in the log. Clients cannot name them, so their arguments
// are trusted.
const (
	sayName     = "q.say"
	publishName = "q.publish"
	watchName   = "q.watch"
	unwatchName = "q.unwatch"
	execName    = "q.exec"
	selectName  = "q.select"
	sweepName   = "q.sweep"
	wakeName    = "q.wake"
	withinName  = "q.within"
	lapseName   = "q.lapse"
)

func internalSpecs(types keyspace.Types) []*command.Spec {
	spec := func(name string, keys command.Keys, run func(*command.Call)) *command.Spec {
		return &command.Spec{Name: name, Arity: -1, Flags: command.Write | command.Internal, Keys: keys, Run: func(c *command.Call) error { run(c); return nil }}
	}
	var none command.Keys
	lapse := spec(lapseName, none, func(c *command.Call) { c.LapsesOffers = true })
	lapse.Since = command.SafeDelivery
	return append(command.Since(command.FirstRelease,
		&command.Spec{Name: execName, Arity: -1, Flags: command.Write | command.Internal},
		spec(sayName, none, func(c *command.Call) { c.Out.Raw(c.Args[1]) }),
		spec(publishName, none, func(c *command.Call) {
			c.Published = append(c.Published, command.Message{Channel: c.Args[1], Payload: c.Args[2]})
			c.Out.Int(wire.NewReader(c.Args[3]).Int())
		}),
		spec(watchName, command.Keys{First: 3, Last: -1}, func(c *command.Call) {
			keyspace.Watch(c, c.Args[1], wire.NewReader(c.Args[2]).Bool(), c.Args[3:])
			c.Out.OK()
		}),
		spec(unwatchName, none, func(c *command.Call) { keyspace.Unwatch(c.Tx, c.Args[1]) }),
		spec(sweepName, none, func(c *command.Call) {
			work := int64(keyspace.DefaultSweepWork)
			if len(c.Args) > 1 {
				work = wire.NewReader(c.Args[1]).Int()
			}
			types.Sweep(c, work)
		}),
		spec(wakeName, command.Keys{First: 1, Last: -1}, func(c *command.Call) {
			for _, name := range c.Args[1:] {
				c.Signal(name)
			}
		}),
	), &command.Spec{Name: withinName, Arity: -3, Flags: command.Write | command.Grows | command.Internal, Since: command.FirstRelease}, lapse)
}

// isBackground reports whether a command is one that the passing of time calls for.
func isBackground(name []byte) bool {
	return string(name) == sweepName || string(name) == wakeName || string(name) == lapseName
}

func internal(name string, args ...[]byte) [][]byte { return append([][]byte{[]byte(name)}, args...) }

// Say returns a command whose reply is these bytes. It keeps a node's own reply in
// its place among those that come from the log.
func Say(reply []byte) [][]byte { return internal(sayName, reply) }

// Publish returns a command that puts a message in the log's order. Its reply is
// receivers, which the state machine could not know.
func Publish(channel, payload []byte, receivers int64) [][]byte {
	return internal(publishName, channel, payload, wire.AppendInt(nil, receivers))
}

// Within returns a command.Reaching command that may change only keys that match a pattern.
func Within(patterns, args [][]byte) [][]byte {
	return append(internal(withinName, wire.AppendList(nil, patterns)), args...)
}

func (a *application) executeWithin(c *command.Call) error {
	patterns := wire.NewReader(c.Args[1]).List(nil)
	c.Args, c.MayUse = c.Args[2:], func(name []byte) bool {
		return slices.ContainsFunc(patterns, func(pattern []byte) bool { return glob.MatchMetered(c.Tx.Meter, pattern, name) })
	}
	return a.execute(c)
}

// A Token names one connection's watch. It must be random.
type Token [keyspace.TokenBytes]byte

// Watch returns a command that adds keys to the watch, which begins or has begun.
func (t *Token) Watch(begins bool, keys [][]byte) [][]byte {
	return append(internal(watchName, t[:], wire.AppendBool(nil, begins)), keys...)
}

// Unwatch returns a command that ends the watch, and has no reply.
func (t *Token) Unwatch() [][]byte { return internal(unwatchName, t[:]) }

// Select returns a step that changes the database for the rest of a transaction, and
// has no reply.
func Select(db int) [][]byte { return internal(selectName, wire.AppendUint(nil, uint64(db))) }

// Exec returns a command that runs steps at once, unless watch has been broken. watch
// may be nil. So many of the steps have a reply.
func Exec(watch *Token, steps Commands, replies int) [][]byte {
	var token []byte
	if watch != nil {
		token = watch[:]
	}
	return internal(execName, token, wire.AppendUint(nil, uint64(replies)), steps.Encoded)
}
