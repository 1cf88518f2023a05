package str

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// commands has the handlers that delete keys. They need all the types, since SET replaces a key of any.
type commands struct{ keyspace.Types }

// times are the options that give an expiry.
const times = "EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms"

// Commands returns the commands on strings and their bits.
func Commands(types keyspace.Types) []*command.Spec {
	cmd := commands{types}
	return slices.Concat(stringCommands(cmd), bitmapCommands(cmd))
}

func stringCommands(cmd commands) []*command.Spec {
	const read, write, grows, fast = command.Read, command.Write, command.Grows, command.Fast
	const since = command.SafeDelivery
	const conditions = "IFEQ value|IFNE value|IFDEQ digest|IFDNE digest"
	key := command.Keys{First: 1, Last: 1}
	pairs := command.Keys{First: 1, Last: -1, Pairs: true}
	return command.Since(command.FirstRelease, command.InGroup("string",
		&command.Spec{Name: "set", Arity: -3, Flags: write | grows, Keys: key, Run: cmd.set,
			Access: setAccess,
			Syntax: "key value [NX|XX|" + conditions + "] [GET] [" + times + "|KEEPTTL]", Summary: "Stores a string."},
		&command.Spec{Name: "setnx", Arity: 3, Flags: write | grows | fast, Keys: key, Run: cmd.msetnx,
			Syntax: "key value", Summary: "Stores a string unless the key exists."},
		&command.Spec{Name: "setex", Arity: 4, Flags: write | grows, Keys: key, Run: cmd.setWithExpiry(1000),
			Syntax: "key seconds value", Summary: "Stores a string that expires."},
		&command.Spec{Name: "psetex", Arity: 4, Flags: write | grows, Keys: key, Run: cmd.setWithExpiry(1),
			Syntax: "key ms value", Summary: "The same, in milliseconds."},
		&command.Spec{Name: "getset", Arity: 3, Flags: write | grows | fast, Keys: key, Run: cmd.getset,
			Access: command.ReadsAndWrites,
			Syntax: "key value", Summary: "Stores a string, and gives the old one."},
		&command.Spec{Name: "mset", Arity: -3, Flags: write | grows, Keys: pairs, Run: cmd.mset,
			Syntax: "key value [key value ...]", Summary: "Stores several strings at once."},
		&command.Spec{Name: "msetnx", Arity: -3, Flags: write | grows, Keys: pairs, Run: cmd.msetnx,
			Syntax: "key value [key value ...]", Summary: "The same, unless any of the keys exists."},
		&command.Spec{Name: "msetex", Arity: -4, Flags: write | grows, Since: since, Run: cmd.msetex,
			Keys:    command.Keys{First: 1, Counted: true, Pairs: true},
			Syntax:  "count key value [key value ...] [NX|XX] [" + times + "|KEEPTTL]",
			Summary: "Stores several strings at once, with one expiry."},
		&command.Spec{Name: "get", Arity: 2, Flags: read | fast, Keys: key, Run: get,
			Syntax: "key", Summary: "Gives a string."},
		&command.Spec{Name: "mget", Arity: -2, Flags: read | fast, Keys: command.Keys{First: 1, Last: -1}, Run: mget,
			Syntax: "key [key ...]", Summary: "Gives several strings."},
		&command.Spec{Name: "getex", Arity: -2, Flags: write | fast, Keys: key, Run: cmd.getex,
			Access: command.ReadsAndWrites,
			Syntax: "key [" + times + "|PERSIST]", Summary: "Gives a string, and changes its expiry."},
		&command.Spec{Name: "getdel", Arity: 2, Flags: write | command.Takes | fast, Keys: key, Run: cmd.getdel,
			Access: command.ReadsAndWrites,
			Syntax: "key", Summary: "Gives a string, and deletes it."},
		&command.Spec{Name: "delex", Arity: -2, Flags: write | fast, Keys: key, Run: cmd.delex,
			Syntax:  "key [" + conditions + "]",
			Summary: "Deletes a key if it holds a given string, as the holder of a lock does."},
		&command.Spec{Name: "strlen", Arity: 2, Flags: read | fast, Keys: key, Run: strlen,
			Access: command.Inspects,
			Syntax: "key", Summary: "Gives a string's length."},
		&command.Spec{Name: "digest", Arity: 2, Flags: read, Keys: key, Run: digest,
			Syntax: "key", Summary: "Gives a string's hash, for IFDEQ and IFDNE."},
		&command.Spec{Name: "incr", Arity: 2, Flags: write | grows | fast, Keys: key, Run: cmd.add(1),
			Access: command.ReadsAndWrites,
			Syntax: "key", Summary: "Adds one to a number."},
		&command.Spec{Name: "incrby", Arity: 3, Flags: write | grows | fast, Keys: key, Run: cmd.add(1),
			Access: command.ReadsAndWrites,
			Syntax: "key amount", Summary: "Adds to a number."},
		&command.Spec{Name: "decr", Arity: 2, Flags: write | grows | fast, Keys: key, Run: cmd.add(-1),
			Access: command.ReadsAndWrites,
			Syntax: "key", Summary: "Takes one from a number."},
		&command.Spec{Name: "decrby", Arity: 3, Flags: write | grows | fast, Keys: key, Run: cmd.add(-1),
			Access: command.ReadsAndWrites,
			Syntax: "key amount", Summary: "Takes from a number."},
		&command.Spec{Name: "incrbyfloat", Arity: 3, Flags: write | grows | fast, Keys: key, Since: since,
			Run:    cmd.incrbyfloat,
			Access: command.ReadsAndWrites,
			Syntax: "key amount", Summary: "Adds to a number that may have a fraction."},
		&command.Spec{Name: "increx", Arity: -2, Flags: write | grows | fast, Keys: key, Since: since, Run: cmd.increx,
			Access: command.ReadsAndWrites,
			Syntax: "key [BYINT amount|BYFLOAT amount] [SATURATE] [LBOUND min] [UBOUND max] [" + times +
				"|PERSIST] [ENX]",
			Summary: "Adds to a number within bounds, and changes its expiry, as a rate limiter does."},
		&command.Spec{Name: "append", Arity: 3, Flags: write | grows | fast, Keys: key, Since: since, Run: cmd.append,
			Syntax: "key value", Summary: "Adds to the end of a string."},
		&command.Spec{Name: "setrange", Arity: 4, Flags: write | grows, Keys: key, Since: since, Run: cmd.setrange,
			Syntax: "key offset value", Summary: "Overwrites a part of a string."},
		&command.Spec{Name: "getrange", Arity: 4, Flags: read, Keys: key, Since: since, Run: getrange,
			Syntax: "key start stop", Summary: "Gives a part of a string."},
		&command.Spec{Name: "substr", Arity: 4, Flags: read, Keys: key, Since: since, Run: getrange,
			Syntax: "key start stop", Summary: "The same as GETRANGE."},
		&command.Spec{Name: "lcs", Arity: -3, Flags: read, Keys: command.Keys{First: 1, Last: 2}, Since: since, Run: lcs,
			Syntax:  "key key [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
			Summary: "Finds the longest common subsequence of two strings."},
	)...)
}

func get(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	s.write(c)
	return nil
}

func mget(c *command.Call) error {
	c.Out.Array(len(c.Args) - 1)
	for _, name := range c.Args[1:] {
		lookup(c, name).write(c)
		if c.Out.Failed() {
			break
		}
	}
	return nil
}

func strlen(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	c.Out.Int(int64(s.sizeBytes))
	return nil
}

func digest(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if !s.exists() {
		c.Out.Null()
		return nil
	}
	mayGoOn := c.Spend(command.WorkOfBytes(s.sizeBytes))
	if mayGoOn {
		c.Out.String(s.digest())
	}
	return nil
}

func (cmd commands) getdel(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	s.write(c)
	if s.exists() {
		cmd.Delete(c, c.Args[1], s.Value)
	}
	return nil
}

func (cmd commands) delex(c *command.Call) error {
	hasCondition := len(c.Args) == 4
	if len(c.Args) != 2 && !hasCondition {
		return command.WrongArity("delex")
	}
	s := lookup(c, c.Args[1])
	deletes := s.exists()
	if deletes && hasCondition {
		if s.Type != keyspace.String {
			return command.Error("ERR Key should be of string type if conditions are specified")
		}
		test, known := parseComparison(c.Args[2:])
		if !known {
			return command.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
		var err error
		deletes, err = test.evaluate(c, s)
		if err != nil || c.Yielded {
			return err
		}
	}
	if deletes {
		cmd.Delete(c, c.Args[1], s.Value)
	}
	c.Out.Bool(deletes)
	return nil
}
