package str

import (
	"math"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// commands holds the other types, whose keys a string can replace.
type commands struct{ keyspace.Types }

// Commands returns the string commands.
func Commands(types keyspace.Types) []*command.Spec {
	const read, write, grows, fast = command.Read, command.Write, command.Write | command.Grows, command.Fast
	cmd, key, pairs := commands{types}, command.Keys{First: 1, Last: 1}, command.Keys{First: 1, Last: -1, Pairs: true}
	const times, conditions = "EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms", "IFEQ value|IFNE value|IFDEQ digest|IFDNE digest"
	return command.Since(command.FirstRelease, command.InGroup("string",
		&command.Spec{Name: "set", Arity: -3, Flags: grows, Keys: key, Run: cmd.set,
			Syntax: "key value [NX|XX|" + conditions + "] [GET] [" + times + "|KEEPTTL]", Summary: "Stores a string."},
		&command.Spec{Name: "setnx", Arity: 3, Flags: grows | fast, Keys: key, Run: cmd.msetnx,
			Syntax: "key value", Summary: "Stores a string unless the key exists."},
		&command.Spec{Name: "setex", Arity: 4, Flags: grows, Keys: key, Run: cmd.setFor(1000),
			Syntax: "key seconds value", Summary: "Stores a string that expires."},
		&command.Spec{Name: "psetex", Arity: 4, Flags: grows, Keys: key, Run: cmd.setFor(1),
			Syntax: "key ms value", Summary: "The same, in milliseconds."},
		&command.Spec{Name: "getset", Arity: 3, Flags: grows | fast, Keys: key, Run: cmd.getset,
			Syntax: "key value", Summary: "Stores a string, and gives the old one."},
		&command.Spec{Name: "mset", Arity: -3, Flags: grows, Keys: pairs, Run: cmd.mset,
			Syntax: "key value [key value ...]", Summary: "Stores several strings at once."},
		&command.Spec{Name: "msetnx", Arity: -3, Flags: grows, Keys: pairs, Run: cmd.msetnx,
			Syntax: "key value [key value ...]", Summary: "The same, unless any of the keys exists."},
		&command.Spec{Name: "get", Arity: 2, Flags: read | fast, Keys: key, Run: get,
			Syntax: "key", Summary: "Gives a string."},
		&command.Spec{Name: "mget", Arity: -2, Flags: read | fast, Keys: command.Keys{First: 1, Last: -1}, Run: mget,
			Syntax: "key [key ...]", Summary: "Gives several strings."},
		&command.Spec{Name: "getex", Arity: -2, Flags: write | fast, Keys: key, Run: cmd.getex,
			Syntax: "key [" + times + "|PERSIST]", Summary: "Gives a string, and changes its expiry."},
		&command.Spec{Name: "getdel", Arity: 2, Flags: write | fast, Keys: key, Run: cmd.getdel,
			Syntax: "key", Summary: "Gives a string, and deletes it."},
		&command.Spec{Name: "delex", Arity: -2, Flags: write | fast, Keys: key, Run: cmd.delex,
			Syntax: "key [" + conditions + "]", Summary: "Deletes a key if it holds a given string, as the holder of a lock does."},
		&command.Spec{Name: "strlen", Arity: 2, Flags: read | fast, Keys: key, Run: strlen,
			Syntax: "key", Summary: "Gives a string's length."},
		&command.Spec{Name: "digest", Arity: 2, Flags: read, Keys: key, Run: digest,
			Syntax: "key", Summary: "Gives a string's hash, for IFDEQ and IFDNE."},
		&command.Spec{Name: "incr", Arity: 2, Flags: grows | fast, Keys: key, Run: cmd.add(1),
			Syntax: "key", Summary: "Adds one to a number."},
		&command.Spec{Name: "incrby", Arity: 3, Flags: grows | fast, Keys: key, Run: cmd.add(1),
			Syntax: "key amount", Summary: "Adds to a number."},
		&command.Spec{Name: "decr", Arity: 2, Flags: grows | fast, Keys: key, Run: cmd.add(-1),
			Syntax: "key", Summary: "Takes one from a number."},
		&command.Spec{Name: "decrby", Arity: 3, Flags: grows | fast, Keys: key, Run: cmd.add(-1),
			Syntax: "key amount", Summary: "Takes from a number."},
	)...)
}

func get(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err == nil {
		s.write(c)
	}
	return err
}

func mget(c *command.Call) error {
	c.Out.Array(len(c.Args) - 1)
	for _, name := range c.Args[1:] {
		if lookup(c, name).write(c); c.Out.Failed() {
			break
		}
	}
	return nil
}

func strlen(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err == nil {
		c.Out.Int(int64(s.sizeBytes))
	}
	return err
}

func digest(c *command.Call) error {
	s, err := find(c, c.Args[1])
	switch {
	case err != nil:
	case !s.exists():
		c.Out.Null()
	case c.Spend(command.WorkOfBytes(s.sizeBytes)):
		c.Out.String(s.digest())
	}
	return err
}

func (cmd commands) getdel(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if s.write(c); s.exists() {
		cmd.Delete(c, c.Args[1], s.Value)
	}
	return nil
}

func (cmd commands) delex(c *command.Call) error {
	if len(c.Args) != 2 && len(c.Args) != 4 {
		return command.WrongArity("delex")
	}
	s := lookup(c, c.Args[1])
	deletes := s.exists()
	if deletes && len(c.Args) == 4 {
		test, known := parseComparison(c.Args[2], c.Args[3])
		var err error
		switch {
		case s.Type != keyspace.String:
			return command.Error("ERR Key should be of string type if conditions are specified")
		case !known:
			return command.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
		if deletes, err = test.holds(c, s); err != nil || c.Yielded {
			return err
		}
	}
	if deletes {
		cmd.Delete(c, c.Args[1], s.Value)
	}
	c.Out.Bool(deletes)
	return nil
}

func (cmd commands) add(sign int64) command.Handler {
	return func(c *command.Call) (err error) {
		name, amount, n := c.Args[1], int64(1), int64(0)
		if len(c.Args) > 2 {
			if amount, err = command.Int(c.Args[2]); err != nil {
				return err
			} else if sign < 0 && amount == math.MinInt64 {
				return command.Error("ERR decrement would overflow")
			}
		}
		s, err := find(c, name)
		if s.exists() {
			n, err = command.Int(s.short)
		} else if err == nil {
			err = command.CheckName("key", name)
		}
		if err != nil {
			return err
		}
		if amount *= sign; amount > 0 && n > math.MaxInt64-amount || amount < 0 && n < math.MinInt64-amount {
			return command.Error("ERR increment or decrement would overflow")
		}
		cmd.store(c, name, s, strconv.AppendInt(nil, n+amount, 10))
		c.Out.Int(n + amount)
		return nil
	}
}
