package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/wire"
)

// Nodes put these internal commands in the log. Clients cannot name them, so their arguments are
// trusted. Numbers and flags among the arguments are varints.
const (
	sayName      = "q.say"      // reply
	publishName  = "q.publish"  // channel payload receivers
	spublishName = "q.spublish" // the same, for a shard channel
	watchName    = "q.watch"    // token begins key ...
	unwatchName  = "q.unwatch"  // token
	execName     = "q.exec"     // token replyCount commands
	selectName   = "q.select"   // db; only among the commands of q.exec
	withinName   = "q.within"   // patterns command argument ...
	asName       = "q.as"       // rights command argument ...
	tryReadName  = "q.tryread"  // command argument ...

	// The passing of time calls for these three.
	sweepName = "q.sweep" // [work]; fires the timers of a database that are due
	wakeName  = "q.wake"  // key ...; deletes the keys if they have expired, and retries their waiters
	lapseName = "q.lapse" // starts the last wait of unanswered offers, or lets them lapse
)

func isTimerCommand(name []byte) bool {
	return string(name) == sweepName || string(name) == wakeName || string(name) == lapseName
}

// internal returns the arguments of an internal command.
func internal(name string, args ...[]byte) [][]byte { return append([][]byte{[]byte(name)}, args...) }

func internalSpecs(types keyspace.Types) []*command.Spec {
	const write, first = command.Write | command.Internal, command.FirstRelease
	return []*command.Spec{
		{Name: sayName, Arity: -1, Flags: write, Since: first, Run: runSay},
		{Name: publishName, Arity: -1, Flags: write, Since: first, Run: runPublish},
		{Name: spublishName, Arity: -1, Flags: write, Since: command.SafeDelivery, Run: runPublish},
		{Name: watchName, Arity: -1, Flags: write, Since: first, Run: runWatch, Keys: command.Keys{First: 3, Last: -1}},
		{Name: unwatchName, Arity: -1, Flags: write, Since: first, Run: runUnwatch},
		{Name: sweepName, Arity: -1, Flags: write, Since: first, Run: sweepHandler(types)},
		{Name: wakeName, Arity: -1, Flags: write, Since: first, Run: runWake, Keys: command.Keys{First: 1, Last: -1}},
		{Name: lapseName, Arity: -1, Flags: write, Since: command.SafeDelivery, Run: runLapse},
		// These four run other commands, so the executor implements them.
		{Name: execName, Arity: -1, Flags: write, Since: first},
		{Name: withinName, Arity: -3, Flags: write | command.Grows, Since: first},
		{Name: tryReadName, Arity: -3, Flags: write, Since: command.SafeDelivery},
		{Name: asName, Arity: -3, Flags: write, Since: command.SafeDelivery},
	}
}

// LiteralReply returns a command whose reply is these bytes. It keeps a node's own reply in
// its place among those that come from the log.
func LiteralReply(reply []byte) [][]byte { return internal(sayName, reply) }

func runSay(c *command.Call) error {
	c.Out.Raw(c.Args[1])
	return nil
}

// A Publication is memory that can be used for one command of Publish after another.
type Publication struct {
	args            [4][]byte
	name, receivers []byte
}

// Publish returns a command that puts a message in the log's order, and is valid until the next call.
// Its reply is receivers, which the state machine could not know.
func (p *Publication) Publish(m command.Message, receivers int64) [][]byte {
	name := publishName
	if m.Shard {
		name = spublishName
	}
	p.name = append(p.name[:0], name...)
	p.receivers = wire.AppendInt(p.receivers[:0], receivers)
	p.args = [...][]byte{p.name, m.Channel, m.Payload, p.receivers}
	return p.args[:]
}

func runPublish(c *command.Call) error {
	isShard := string(c.Args[0]) == spublishName
	c.Published = append(c.Published, command.Message{Channel: c.Args[1], Payload: c.Args[2], Shard: isShard})
	c.Out.Int(wire.NewReader(c.Args[3]).Int())
	return nil
}

// Within wraps a command.TouchesUnnamedKeys command, so that it may change only keys that match one of the
// patterns. That is how a user's rights reach the keys that the arguments do not name.
func Within(patterns, args [][]byte) [][]byte {
	return append(internal(withinName, wire.AppendList(nil, patterns)), args...)
}

// As wraps a command.RunsScript command, so that the script is held to a user's rights, as package
// rights encodes them.
func As(rights []byte, args [][]byte) [][]byte { return append(internal(asName, rights), args...) }

// unwrapped returns the command inside what As returned. It returns any other command as it is.
func unwrapped(args [][]byte) [][]byte {
	if len(args) > 2 && string(args[0]) == asName {
		return args[2:]
	}
	return args
}

// A Token names one connection's watch. It must be random.
type Token [keyspace.TokenBytes]byte

// Watch returns a command that adds keys to the watch. begins says that they are its first.
func (t *Token) Watch(begins bool, keys [][]byte) [][]byte {
	return append(internal(watchName, t[:], wire.AppendBool(nil, begins)), keys...)
}

func runWatch(c *command.Call) error {
	keyspace.Watch(c, c.Args[1], wire.NewReader(c.Args[2]).Bool(), c.Args[3:])
	c.Out.OK()
	return nil
}

// Unwatch returns a command that ends the watch, and has no reply.
func (t *Token) Unwatch() [][]byte { return internal(unwatchName, t[:]) }

func runUnwatch(c *command.Call) error {
	keyspace.Unwatch(c.Tx, c.Args[1])
	return nil
}

// Select returns a command that changes the database for the rest of a transaction, and
// has no reply.
func Select(db int) [][]byte { return internal(selectName, wire.AppendUint(nil, uint64(db))) }

// Exec returns a command that runs the queued commands as one transaction, unless a watched key has
// changed. watch may be nil. replyCount is how many of the commands have a reply.
func Exec(watch *Token, queued Commands, replyCount int) [][]byte {
	var token []byte
	if watch != nil {
		token = watch[:]
	}
	return internal(execName, token, wire.AppendUint(nil, uint64(replyCount)), queued.Encoded)
}
