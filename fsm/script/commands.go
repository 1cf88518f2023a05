package script

import (
	"crypto/sha1"

	"quorill/fsm/command"
	"quorill/fsm/lua"
)

const errNoScript command.Error = "NOSCRIPT No matching script. Please use EVAL."

// hashedBytesPerUnit is the price of finding a script by its text.
const hashedBytesPerUnit = 32

// Commands returns EVAL and its kin. Their scripts can run the commands in callable. The result is for
// one state machine, since it holds that one's cache and interpreter.
func Commands(callable []*command.Spec) []*command.Spec {
	// Even a script that only reads goes through the log, where its work is metered.
	const readOnly = command.Write | command.RunsScript
	const mayWrite = readOnly | command.Takes
	const arguments = " count [key ...] [argument ...]"
	keys := command.Keys{First: 2, Counted: true}
	h := &handlers{cache: newCache()}
	script := command.Container("script", "scripting", "Manages the stored scripts.",
		&command.Spec{Name: "script|load", Arity: 3, Flags: command.Write, Run: h.load,
			Syntax: "script", Summary: "Stores a script on all nodes, until SCRIPT FLUSH, and gives its hash."},
		&command.Spec{Name: "script|exists", Arity: -3, Flags: command.Read, Run: exists,
			Syntax: "sha1 [sha1 ...]", Summary: "Says which of the scripts are stored."},
		&command.Spec{Name: "script|flush", Arity: -2, Flags: command.Write | command.Audited, Run: flush,
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes all stored scripts."},
		&command.Spec{Name: "script|kill", Arity: 2, Flags: command.Read, Run: kill,
			Summary: "Finds no script running, since one that runs too long ends by itself."},
		&command.Spec{Name: "script|debug", Arity: 3, Flags: command.Read, Run: debug,
			Syntax: "NO", Summary: "Accepted for clients that send it; there is no debugger."},
	)
	command.Since(command.SafeDelivery, script.Subcommands...)
	specs := command.Since(command.SafeDelivery, command.InGroup("scripting",
		&command.Spec{Name: "eval", Arity: -3, Flags: mayWrite, Keys: keys, Run: h.runner(h.byText, false),
			Access: command.ReadsAndWrites,
			Syntax: "script" + arguments, Summary: "Runs a Lua script as one write, and stores it."},
		&command.Spec{Name: "evalsha", Arity: -3, Flags: mayWrite, Keys: keys, Run: h.runner(h.byHash, false),
			Access: command.ReadsAndWrites,
			Syntax: "sha1" + arguments, Summary: "Runs a stored script."},
		&command.Spec{Name: "eval_ro", Arity: -3, Flags: readOnly, Keys: keys, Run: h.runner(h.byText, true),
			Access: command.Reads,
			Syntax: "script" + arguments, Summary: "EVAL for a script that may only read."},
		&command.Spec{Name: "evalsha_ro", Arity: -3, Flags: readOnly, Keys: keys, Run: h.runner(h.byHash, true),
			Access: command.Reads,
			Syntax: "sha1" + arguments, Summary: "EVALSHA for a script that may only read."},
		script,
	)...)
	h.table = command.NewTable(callable, connectionSpecs(), specs)
	return specs
}

// TextOf returns the script that a command brings, if it is EVAL or EVAL_RO.
func TextOf(args [][]byte) (text []byte, isEval bool) {
	if len(args) < 3 || !command.Is(args[0], "eval") && !command.Is(args[0], "eval_ro") {
		return nil, false
	}
	return args[1], true
}

// handlers has the commands that run in the log, and so only on the goroutine that applies it.
type handlers struct {
	// table has all that a script can name.
	table *command.Table
	cache *cache
	// interpreter is made for the first script.
	interpreter *interpreter
}

// runner returns the handler of a command that runs the script which find gives it.
func (h *handlers) runner(find func(*command.Call) (*program, error), isReadOnly bool) command.Handler {
	return func(c *command.Call) error {
		keyCount, err := parseKeyCount(c.Args)
		if err != nil {
			return err
		}
		p, err := find(c)
		if err != nil {
			return err
		}
		if isReadOnly && p.header.isPresent && !p.header.noWrites {
			return command.Error("ERR Can not execute a script with write flag using *_ro command.")
		}
		if h.interpreter == nil {
			h.interpreter = newInterpreter(h.table)
		}
		return h.interpreter.run(c, p, keyCount, isReadOnly || p.header.noWrites)
	}
}

func parseKeyCount(args [][]byte) (int, error) {
	count, err := command.Int(args[2])
	isValid := err == nil && count >= 0 && count <= int64(len(args)-3)
	_, isEval := TextOf(args)
	switch {
	case isValid:
		return int(count), nil
	case !isEval && len(args[1]) != 2*sha1.Size: // Redis looks at this first
		return 0, errNoScript
	case err != nil:
		return 0, err
	case count < 0:
		return 0, command.Error("ERR Number of keys can't be negative")
	default:
		return 0, command.Error("ERR Number of keys can't be greater than number of args")
	}
}

func (h *handlers) byText(c *command.Call) (*program, error) { return h.store(c, c.Args[1], sent) }

func (h *handlers) byHash(c *command.Call) (*program, error) {
	name, isHash := parseHash(c.Args[1])
	if !isHash {
		return nil, errNoScript
	}
	stored := library{c.Tx}
	r, found := stored.find(name)
	if !found {
		return nil, errNoScript
	}
	p := h.cache.withHash(name)
	var text string
	if p != nil {
		text = p.text
	} else {
		text = string(stored.text(name))
	}
	p, err := h.obtain(c, p, name, text, stored.isWarm(r))
	if err != nil {
		return nil, err // it was stored by Keep
	}
	stored.use(r, called)
	return p, nil
}

// store compiles a script and stores it, unless either has been done.
func (h *handlers) store(c *command.Call, text []byte, as class) (*program, error) {
	if len(text) > maxTextBytes {
		return nil, command.Limitf("ERR the script is longer than the limit of %d bytes", maxTextBytes)
	}
	c.Tx.Meter.Charge(len(text) / hashedBytesPerUnit)
	p := h.cache.withText(text)
	var name hash
	var source string
	if p != nil {
		name, source = p.hash, p.text
	} else {
		name, source = sha1.Sum(text), string(text)
	}
	stored := library{c.Tx}
	r, found := stored.find(name)
	p, err := h.obtain(c, p, name, source, found && stored.isWarm(r))
	if err != nil {
		return nil, err
	}
	if found {
		stored.use(r, as)
	} else {
		stored.add(name, text, as)
	}
	return p, nil
}

// obtain returns the cached program, or compiles the text if that is nil.
//
// Compiling is free only for a warm script that the cache has room for. The state and the text decide that,
// and not the cache, so all replicas charge alike. One that has not just started has nearly always cached it.
func (h *handlers) obtain(c *command.Call, cached *program, name hash, text string, isWarm bool) (p *program, err error) {
	charge := func() { c.Tx.Meter.Charge(lua.CompileSteps(text) / stepsPerUnit) }
	if !isWarm {
		charge()
	}
	p = cached
	if p == nil {
		if p, err = compile(name, text); err == nil {
			h.cache.add(p)
		}
	}
	if isWarm && (err != nil || p.isDense()) {
		charge()
	}
	return p, err
}

func (h *handlers) load(c *command.Call) error {
	as := loaded
	if c.Host.DiskShort() {
		as = called // a worker needs its scripts, and this class has a bound
	}
	p, err := h.store(c, c.Args[2], as)
	if err == nil {
		c.Out.String(p.hash.String())
	}
	return err
}

func exists(c *command.Call) error {
	c.Out.Array(len(c.Args) - 2)
	for _, arg := range c.Args[2:] {
		name, found := parseHash(arg)
		if found {
			_, found = library{c.Tx}.find(name)
		}
		c.Out.Bool(found)
	}
	return nil
}

func flush(c *command.Call) error {
	if len(c.Args) > 3 || len(c.Args) == 3 && !command.Is(c.Args[2], "sync") && !command.Is(c.Args[2], "async") {
		return command.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	if c.YieldIfOver(command.RangeDeleteWork) {
		return nil
	}
	library{c.Tx}.flush()
	c.Out.OK()
	return nil
}

// kill is a read, and so is answered only once the scripts before it have ended.
func kill(*command.Call) error { return command.Error("NOTBUSY No scripts in execution right now.") }

func debug(c *command.Call) error {
	switch mode := c.Args[2]; {
	case command.Is(mode, "no"):
		c.Out.OK()
		return nil
	case command.Is(mode, "yes"), command.Is(mode, "sync"):
		return command.Error("ERR the Lua debugger is not supported, since a script runs on every node")
	default:
		return command.Error("ERR Use SCRIPT DEBUG YES/SYNC/NO")
	}
}
