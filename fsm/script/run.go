package script

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/lua"
	"quorill/fsm/lua/sandbox"
	"quorill/fsm/lua/stdlib"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
	"quorill/fsm/rights"
)

const (
	// stepsPerUnit converts Lua's steps to the meter's units, and runWork is the price of starting a script.
	stepsPerUnit = 8
	runWork      = meter.Item

	maxMemoryBytes = 64 << 20
	// maxReusedReplyBytes is the largest reply to a script's command whose memory is kept for the next script.
	maxReusedReplyBytes = 64 << 10
)

// An interpreter runs one script at a time. Nothing that a script can see outlives its run.
type interpreter struct {
	state *lua.State
	table *command.Table

	current run
	// reply takes that of each of a script's commands in turn.
	reply     *command.Reply
	arguments argumentBuffer
}

// A run is one call of a script.
type run struct {
	call    *command.Call
	program *program
	// rights is nil for a user who may do everything.
	rights     *rights.Rights
	isReadOnly bool

	// db and protocol are those of the script's commands. It can change both, for this run only.
	db       int
	protocol resp.Protocol

	// unpaidSteps is the rest that has not yet made a whole unit.
	unpaidSteps int
	// stopCause is set when the host has ended the script.
	stopCause error
}

// stopped is the value of the panic that ends a script at the host's demand. Lua cannot catch it.
type stopped struct{}

func newInterpreter(table *command.Table) *interpreter {
	in := &interpreter{state: sandbox.New(), table: table, reply: command.NewReply(resp.RESP2)}
	in.addRedisTable()
	in.state.SetGlobal("KEYS", lua.False)
	in.state.SetGlobal("ARGV", lua.False)
	in.state.Seal()
	return in
}

// run is the rest of the handler of a command such as EVAL. If the script fails, that is its reply, and its
// writes stay. An error means that it was cut short, and the host must undo them.
func (in *interpreter) run(c *command.Call, p *program, keyCount int, isReadOnly bool) (err error) {
	c.Tx.Meter.Charge(runWork)
	in.current = run{call: c, program: p, isReadOnly: isReadOnly, db: c.DB, protocol: resp.RESP2}
	if c.Rights != nil {
		in.current.holdTo(rights.Decode(c.Rights))
	}
	defer in.endRun(&err)

	// The meter ends a long script, so Lua needs no limit on steps of its own.
	limits := lua.Limits{Steps: math.MaxInt64, MemoryBytes: maxMemoryBytes, OnSteps: in.chargeSteps}
	err = in.state.Run(limits, func() { in.runProgram(keyCount) })
	if _, isLimit := errors.AsType[*lua.LimitError](err); isLimit {
		return command.Limitf("ERR this script needs more than the limit of %d MiB of memory, and has changed nothing",
			maxMemoryBytes>>20)
	}
	if err != nil {
		return command.Limitf("ERR this script could not be run, and has changed nothing: %s", err)
	}
	return nil
}

func (r *run) holdTo(user *rights.Rights) {
	m := r.call.Tx.Meter
	m.Charge(len(user.Keys.Grants) + len(user.Channels.List))
	r.rights = user
	if !user.Keys.AllowAll(command.WriteAccess) {
		r.call.MayUse = func(name []byte) bool { return user.Keys.Allow(m, name, command.WriteAccess) }
	}
}

// endRun, when deferred, turns a stop into its cause. It lets go of all that the run referred to.
func (in *interpreter) endRun(err *error) {
	cause := in.current.stopCause
	in.current = run{}
	in.arguments.release()
	if in.reply.HasDeferred() || cap(in.reply.Out().Bytes()) > maxReusedReplyBytes {
		in.reply.Close()
		in.reply = command.NewReply(resp.RESP2)
	}
	if cause == nil {
		return
	}
	if p := recover(); p != (stopped{}) {
		panic(p)
	}
	*err = cause
}

func (in *interpreter) chargeSteps(steps int) {
	r := &in.current
	steps += r.unpaidSteps
	r.unpaidSteps = steps % stepsPerUnit
	r.call.Tx.Meter.Charge(steps / stepsPerUnit)
}

func (in *interpreter) runProgram(keyCount int) {
	s, c, p := in.state, in.current.call, in.current.program
	s.SetGlobal("KEYS", newStrings(s, c.Args[3:3+keyCount]))
	s.SetGlobal("ARGV", newStrings(s, c.Args[3+keyCount:]))
	if p.mayBeRandom {
		// The scripts in one log entry share a time, so by that alone they would all pick the same.
		const ordinalsPerRun = 1 << 20
		c.Ordinal += ordinalsPerRun * int(library{c.Tx}.countDraw())
		stdlib.SeedRandom(s, int32(c.Random(p.hash[:], 0).Below(math.MaxInt32)))
	}

	results, failure := s.PCall(s.Load(p.code))
	if failure != nil {
		writeError(c.Out, describeFailure(failure, p.hash))
		return
	}
	result := lua.Nil
	if len(results) > 0 {
		result = results[0]
	}
	replyWriter{out: c.Out, hasBooleans: in.current.protocol == resp.RESP3}.write(result, 0)
}

func describeFailure(failure *lua.Error, h hash) string {
	text, _ := failure.Value.ToText()
	switch failure.Value.Kind() {
	case lua.KindTable:
		text = "ERR unknown error"
		if own, isText := failure.Value.Table().Field("err").ToText(); isText {
			text = own
		}
	case lua.KindString, lua.KindNumber:
		text = "ERR " + text
	case lua.KindBool:
		text = fmt.Sprint("ERR ", failure.Value.IsTrue())
	default:
		text = "ERR " + failure.Value.Kind().String()
	}
	return fmt.Sprintf("%s script: %s, on %s:%d.", untilZero(text), h, failure.Source, failure.Line)
}

// runCommand runs the command that a script has given to redis.call or redis.pcall, and returns its reply.
func (in *interpreter) runCommand(values lua.Args) (reply lua.Value, failed bool) {
	r := &in.current
	args, err := in.arguments.convert(in.state, values)
	if err != nil {
		return newError(in.state, err.Error()), true
	}
	spec, err := in.check(args)
	if err != nil {
		return newCommandError(in.state, err.Error()), true
	}

	out := in.reply.Out()
	out.Reset()
	out.Protocol = r.protocol
	out.Meter = r.call.Tx.Meter
	r.stopCause = r.call.Host.RunForScript(r.call, command.ScriptPart{
		Spec: spec, Args: args, DB: r.db, MayOnlyAdd: r.program.header.allowsOOM, Reply: in.reply,
	})
	if r.stopCause != nil {
		panic(stopped{})
	}

	reader := replyReader{state: in.state, rest: out.Bytes()}
	failed = reader.isAtError()
	if spec.Name == "select" && !failed {
		r.db, _ = command.ParseDB(args[1])
	}
	return reader.read(), failed
}

// check returns the command that args call, if the script may run it.
func (in *interpreter) check(args [][]byte) (*command.Spec, error) {
	r := &in.current
	spec := in.find(args)
	switch {
	case spec == nil:
		return nil, command.Error("ERR Unknown Redis command called from script")
	case !spec.Accepts(len(args)):
		return nil, command.Error("ERR Wrong number of args calling Redis command from script")
	case spec.Run == nil || spec.Group == "scripting":
		return nil, command.Error("ERR This Redis command is not allowed from script")
	case spec.Since > r.call.Behaviour:
		return nil, command.ErrNotUpgraded
	}
	if err := r.rights.Check(r.call.Tx.Meter, spec, args); err != nil {
		return nil, command.Errorf("ERR ACL failure in script: %s", strings.TrimPrefix(err.Error(), "NOPERM "))
	}
	if r.isReadOnly && spec.Is(command.Write) {
		return nil, command.Error("ERR Write commands are not allowed from read-only scripts.")
	}
	return spec, nil
}

// find returns the command or subcommand that args name, or nil.
func (in *interpreter) find(args [][]byte) *command.Spec {
	spec := in.table.Find(args[0])
	if spec != nil && spec.Subcommands != nil && len(args) > 1 {
		return spec.Subcommand(args[1])
	}
	return spec
}
