package server

import (
	"maps"
	"slices"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/server/admin"
	"quorill/server/sentinel"
)

// A handler answers a local command. It returns an error, which becomes the reply, only before it
// has written anything.
type handler func(c *conn, args [][]byte) error

// isLocal reports whether a command has its handler in the server, and not in the state machine.
func isLocal(spec *command.Spec) bool { return spec.Run == nil }

// A commandTable is every command: the state machine's, and the local ones of commands.go.
type commandTable struct {
	*command.Table
	handlers map[*command.Spec]handler
}

func newCommandTable() *commandTable {
	t := &commandTable{handlers: map[*command.Spec]handler{}}
	t.Table = command.NewTable(
		fsm.Specs(), pubsubSpecs(t), transactionSpecs(t), connectionSpecs(t), serverSpecs(t), sentinelSpecs(t))
	for _, spec := range t.All() {
		if help := spec.Subcommand([]byte("help")); help != nil {
			t.handlers[help] = func(c *conn, _ [][]byte) error {
				spec.WriteHelp(c.replies.Writer)
				return nil
			}
		}
	}
	return t
}

// subset returns a table with only the named commands, whose handlers can be replaced. It shares the
// specs with t, so that users' rights hold in both.
func (t *commandTable) subset(names []string) *commandTable {
	isLeftOut := func(spec *command.Spec) bool { return !slices.Contains(names, spec.Name) }
	specs := slices.DeleteFunc(slices.Clone(t.All()), isLeftOut)
	return &commandTable{Table: command.NewTable(specs), handlers: maps.Clone(t.handlers)}
}

// A handlerGroup adds rows to the table for commands that are methods of the type T.
type handlerGroup[T any] struct {
	table *commandTable
	// receiverOf returns the T that answers a connection's commands.
	receiverOf func(*conn) T
}

func newHandlerGroup[T any](t *commandTable, receiverOf func(*conn) T) handlerGroup[T] {
	return handlerGroup[T]{table: t, receiverOf: receiverOf}
}

// row returns the spec of a command that method answers.
func (g handlerGroup[T]) row(method func(T, [][]byte) error, spec command.Spec) *command.Spec {
	g.bind(method, &spec)
	return &spec
}

// bind has method answer a command.
func (g handlerGroup[T]) bind(method func(T, [][]byte) error, spec *command.Spec) {
	g.table.handlers[spec] = func(c *conn, args [][]byte) error { return method(g.receiverOf(c), args) }
}

func publisherOf(c *conn) *publisher { return c.publisher }

func subscriberOf(c *conn) *subscriber { return c.subscriber }

func transactorOf(c *conn) *transactor { return c.transactor }

func adminSessionOf(c *conn) *admin.Session { return c.admin }

func sentinelCommandsOf(c *conn) sentinel.Commands {
	return c.server.sentinel.CommandsFor(sentinel.Client{
		Ctx:        c.socket.ctx,
		Out:        c.replies.Writer,
		Port:       c.port.kind,
		LocalAddr:  c.socket.conn.LocalAddr(),
		OnQuestion: c.subscriber.markSentinelClient,
		OnNoLeader: c.pipeline.markFailed,
	})
}
