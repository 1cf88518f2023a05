package script

import (
	"crypto/sha1"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/lua"
	"quorill/fsm/resp"
)

const (
	logWarning = 3
	replAll    = 3
)

// addRedisTable gives scripts the global table named redis.
func (in *interpreter) addRedisTable() {
	table := in.state.NewLibrary("redis", []lua.Entry{
		{Name: "call", Func: in.call},
		{Name: "pcall", Func: in.pcall},
		{Name: "setresp", Func: in.setProtocol},
		{Name: "acl_check_cmd", Func: in.checkRights},
		{Name: "error_reply", Func: errorReply},
		{Name: "status_reply", Func: statusReply},
		{Name: "sha1hex", Func: sha1Hex},
		{Name: "log", Func: log},
		{Name: "set_repl", Func: setReplication},
		{Name: "replicate_commands", Func: func(s *lua.State, _ lua.Args) []lua.Value { return s.Return(lua.True) }},
		// These two do what they do in Redis when no debugger is attached.
		{Name: "breakpoint", Func: func(s *lua.State, _ lua.Args) []lua.Value { return s.Return(lua.False) }},
		{Name: "debug", Func: func(*lua.State, lua.Args) []lua.Value { return nil }},
	})
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		table.SetField(name, lua.Int(level))
	}
	for flags, name := range []string{"REPL_NONE", "REPL_AOF", "REPL_REPLICA", "REPL_ALL"} {
		table.SetField(name, lua.Int(flags))
	}
	table.SetField("REPL_SLAVE", table.Field("REPL_REPLICA"))
	table.SetField("REDIS_VERSION", lua.String(command.RedisVersion))
	table.SetField("REDIS_VERSION_NUM", lua.Int(command.RedisVersionNumber))
}

// raise fails with an error reply, as Redis's own functions do.
func raise(s *lua.State, text string) { s.Raise(newError(s, text)) }

func (in *interpreter) call(s *lua.State, args lua.Args) []lua.Value {
	reply, failed := in.runCommand(args)
	if failed {
		s.Raise(reply)
	}
	return s.Return(reply)
}

func (in *interpreter) pcall(s *lua.State, args lua.Args) []lua.Value {
	reply, _ := in.runCommand(args)
	return s.Return(reply)
}

func (in *interpreter) setProtocol(s *lua.State, args lua.Args) []lua.Value {
	if args.Len() != 1 {
		raise(s, "ERR redis.setresp() requires one argument.")
	}
	version, _ := toInteger(s, args.At(1))
	if version != int64(resp.RESP2) && version != int64(resp.RESP3) {
		raise(s, "ERR RESP version must be 2 or 3.")
	}
	in.current.protocol = resp.Protocol(version)
	return nil
}

func (in *interpreter) checkRights(s *lua.State, values lua.Args) []lua.Value {
	args, err := in.arguments.convert(s, values)
	if err != nil {
		raise(s, err.Error())
	}
	spec := in.find(args)
	if spec == nil {
		raise(s, "ERR Invalid command passed to redis.acl_check_cmd()")
	}
	if !spec.Accepts(len(args)) {
		raise(s, "ERR Wrong number of args for redis.acl_check_cmd()")
	}
	err = in.current.rights.Check(in.current.call.Tx.Meter, spec, args)
	return s.Return(lua.Bool(err == nil))
}

const wrongReplyArguments = "ERR wrong number or type of arguments"

// errorReply gives a text of one word the code ERR. In any other, the first word is the code.
func errorReply(s *lua.State, args lua.Args) []lua.Value {
	if args.Len() != 1 || args.At(1).Kind() != lua.KindString {
		return s.Return(newError(s, wrongReplyArguments))
	}
	s.Charge(len(args.At(1).Text()) / lua.ScannedBytesPerStep)
	code, message, hasCode := strings.Cut(strings.TrimPrefix(untilZero(args.At(1).Text()), "-"), " ")
	if !hasCode {
		code, message = "ERR", code
	}
	return s.Return(newError(s, code+" "+strings.Trim(message, "\r\n")))
}

func statusReply(s *lua.State, args lua.Args) []lua.Value {
	if args.Len() != 1 || args.At(1).Kind() != lua.KindString {
		return s.Return(newError(s, wrongReplyArguments))
	}
	return s.Return(newTagged(s, "ok", args.At(1)))
}

func sha1Hex(s *lua.State, args lua.Args) []lua.Value {
	if args.Len() != 1 {
		raise(s, "ERR wrong number of arguments")
	}
	text, _ := args.At(1).ToText()
	s.Charge(lua.FormatSteps + (sha1.BlockSize+len(text))/lua.ScannedBytesPerStep)
	return s.Return(s.CopyString(hash(sha1.Sum([]byte(text))).String()))
}

// log only checks its arguments. Every node would write the message, and again at each replay of the log.
func log(s *lua.State, args lua.Args) []lua.Value {
	if args.Len() < 2 {
		raise(s, "ERR redis.log() requires two arguments or more.")
	}
	level, isNumber := toInteger(s, args.At(1))
	if !isNumber {
		raise(s, "ERR First argument must be a number (log level).")
	}
	if level < 0 || level > logWarning {
		raise(s, "ERR Invalid log level.")
	}
	return nil
}

// setReplication only checks its argument. Every write is replicated.
func setReplication(s *lua.State, args lua.Args) []lua.Value {
	if args.Len() != 1 {
		raise(s, "ERR redis.set_repl() requires one argument.")
	}
	if flags, _ := toInteger(s, args.At(1)); flags < 0 || flags > replAll {
		raise(s, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return nil
}
