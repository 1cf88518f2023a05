package keyspace

import (
	"bytes"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/store"
)

// TypeOps is what the commands on keys, and sweeps, need from one type of value.
type TypeOps struct {
	// Drop removes the records of a value, in time that does not grow with it.
	Drop func(*store.Tx, Value)
	// IsSmall, unless nil, reports whether dropping a value is no more work than leaving it to a sweep.
	IsSmall func(*store.Tx, Value) bool
	// LogicalBytes returns the size of what a value holds.
	LogicalBytes func(*store.Tx, Value) int64
	// Encoding returns the name that Redis would be likely to give to the value's layout in memory.
	// If it is nil, that is the type's name.
	Encoding func(*store.Tx, Value) string
	// OnTimer is set for a type that sets Timers. It handles about room items at most, and returns how
	// many it did. The value may have been deleted since the timer was set.
	OnTimer func(c *command.Call, t Timer, room int64) (work int64)
	// Horizon is set for a type that blocking commands take from.
	Horizon func(*store.Tx, Value) command.Horizon
	// Renamed, unless nil, is told a value's new name.
	Renamed func(c *command.Call, name []byte)
}

// Types gives the behaviour of every type.
type Types map[Type]TypeOps

// Commands returns the commands that work on keys of any type.
func Commands(types Types) []*command.Spec {
	const write, fastRead, afterWaiters = command.Write, command.Read | command.Fast, command.AfterWaiters
	oneKey := command.Keys{First: 1, Last: 1}
	twoKeys := command.Keys{First: 1, Last: 2}
	allKeys := command.Keys{First: 1, Last: -1}
	return slices.Concat(command.InGroup("generic",
		&command.Spec{Name: "del", Arity: -2, Flags: write, Keys: allKeys, Run: types.del,
			Syntax: "key [key ...]", Summary: "Deletes keys, in the same short time whatever their size."},
		&command.Spec{Name: "unlink", Arity: -2, Flags: write | command.Fast, Keys: allKeys, Run: types.del,
			Syntax: "key [key ...]", Summary: "The same as DEL."},
		&command.Spec{Name: "exists", Arity: -2, Flags: fastRead | afterWaiters, Keys: allKeys, Run: exists,
			Access: command.Inspects,
			Syntax: "key [key ...]", Summary: "Counts the keys that exist."},
		&command.Spec{Name: "touch", Arity: -2, Flags: fastRead | afterWaiters, Keys: allKeys,
			Since: command.SafeDelivery, Run: exists,
			Access: command.Inspects,
			Syntax: "key [key ...]", Summary: "The same as EXISTS, since no time of last use is kept."},
		&command.Spec{Name: "type", Arity: 2, Flags: fastRead | afterWaiters, Keys: oneKey, Run: typeOf,
			Access: command.Inspects,
			Syntax: "key", Summary: "Gives a key's type."},
		&command.Spec{Name: "scan", Arity: -2, Flags: command.Read | command.AnyKey, Run: scan,
			Syntax:  "cursor [MATCH pattern] [COUNT count] [TYPE type]",
			Summary: "Lists keys in steps. A cursor works on any node."},
		&command.Spec{Name: "keys", Arity: 2, Flags: command.Read | command.Dangerous | command.AnyKey, Run: keys,
			MeetsExpired: keysMeetsExpired,
			Syntax:       "pattern",
			Summary:      "Lists the keys that match."},
		&command.Spec{Name: "randomkey", Arity: 1, Flags: command.Read | command.AnyKey,
			Since: command.SafeDelivery, Run: randomKey, MeetsExpired: randomKeyMeetsExpired,
			Summary: "Gives the name of some key."},
		types.objectCommand(),
		&command.Spec{Name: "rename", Arity: 3, Flags: write, Keys: twoKeys, Since: command.FirstRelease,
			Run:     types.rename,
			Access:  command.Moves,
			Syntax:  "key new-key",
			Summary: "Renames a key, in the same short time whatever its size."},
		&command.Spec{Name: "renamenx", Arity: 3, Flags: write | command.Fast, Keys: twoKeys,
			Since: command.FirstRelease, Run: types.renameIfFree,
			Access:  command.Moves,
			Syntax:  "key new-key",
			Summary: "Renames a key unless the new name is taken."},
	), types.expiryCommands(), command.InGroup("server",
		&command.Spec{Name: "dbsize", Arity: 1, Flags: fastRead | command.AnyKey, Run: dbSize,
			Summary: "Counts the keys in the selected database."},
		&command.Spec{Name: "flushdb", Arity: -1, Flags: write | command.Dangerous | command.Audited, Run: flushDB,
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in the selected database."},
		&command.Spec{Name: "flushall", Arity: -1, Flags: write | command.Dangerous | command.Audited, Run: flushAll,
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in every database."},
		command.Container("memory", "server", "Reports sizes.",
			&command.Spec{Name: "memory|usage", Arity: -3, Flags: command.Read,
				Keys: command.Keys{First: 2, Last: 2}, Run: types.memoryUsage,
				Access:  command.Inspects,
				Syntax:  "key [SAMPLES count]",
				Summary: "Gives a key's size in logical bytes."}),
	))
}

// Delete removes a key that exists, with its value v. A command that has freed much already leaves the
// value's records to a sweep, so that it does not hold up other clients.
func (types Types) Delete(c *command.Call, name []byte, v Value) {
	types.drop(c, v)
	Of(c).Remove(name, v)
	Changed(c, name)
}

func (types Types) drop(c *command.Call, v Value) {
	ops := types[v.Type]
	hasRoom := c.Freed() < command.LogEntryWork || c.Behaviour < command.FirstRelease
	if hasRoom || ops.IsSmall != nil && ops.IsSmall(c.Tx, v) {
		ops.Drop(c.Tx, v)
	} else {
		Of(c).dropLater(v, c.NowMillis())
	}
}

// Replace deletes the named key, if it exists, and calls create, which may make it anew. The old value's
// records last until create returns, so the new value can be computed from them.
func (types Types) Replace(c *command.Call, name []byte, create func()) {
	old := Of(c).Lookup(name)
	if old.Type == None {
		create()
		return
	}
	Of(c).Remove(name, old)
	create()
	types.drop(c, old)
	Changed(c, name)
}

func (types Types) del(c *command.Call) error {
	db := Of(c)
	deleted := int64(0)
	for _, name := range c.Args[1:] {
		if v := db.Lookup(name); v.Type != None {
			types.Delete(c, name, v)
			deleted++
		}
	}
	c.Out.Int(deleted)
	return nil
}

func (types Types) rename(c *command.Call) error {
	_, err := types.move(c, true)
	if err == nil {
		c.Out.OK()
	}
	return err
}

func (types Types) renameIfFree(c *command.Call) error {
	moved, err := types.move(c, false)
	if err == nil {
		c.Out.Bool(moved)
	}
	return err
}

// move is RENAME, or RENAMENX unless replace is set. Only the name's record moves, not the value's.
func (types Types) move(c *command.Call, replace bool) (moved bool, err error) {
	db := Of(c)
	from := c.Args[1]
	to := c.Args[2]
	v := db.Lookup(from)
	old := db.Lookup(to)
	err = command.CheckName("key", to)
	switch {
	case v.Type == None:
		return false, command.ErrNoSuchKey
	case err != nil, bytes.Equal(from, to), old.Type != None && !replace:
		return false, err
	case old.Type != None:
		types.Delete(c, to, old)
	}
	db.Remove(from, v)
	db.link(to, v)
	if types[v.Type].Renamed != nil {
		types[v.Type].Renamed(c, to)
	}
	Changed(c, from)
	Changed(c, to)
	return true, nil
}

func exists(c *command.Call) error {
	db := Of(c)
	found := int64(0)
	for _, name := range c.Args[1:] {
		if db.Lookup(name).Type != None {
			found++
		}
	}
	c.Out.Int(found)
	return nil
}

func typeOf(c *command.Call) error {
	c.Out.Status(Of(c).Lookup(c.Args[1]).Type.String())
	return nil
}

func dbSize(c *command.Call) error {
	c.Out.Int(Of(c).Counts().Keys)
	return nil
}

func flushDB(c *command.Call) error { return flush(c, c.DB, c.DB+1) }

func flushAll(c *command.Call) error { return flush(c, 0, command.Databases) }

func flush(c *command.Call, from, to int) error {
	if len(c.Args) > 2 || len(c.Args) == 2 && !command.Is(c.Args[1], "sync") && !command.Is(c.Args[1], "async") {
		return command.ErrSyntax
	}
	if c.YieldIfOver(command.RangeDeleteWork) {
		return nil
	}
	for db := from; db < to; db++ {
		touchAll(c.Tx, db)
		hadKeys := Open(c.Tx, db).flush()
		if hadKeys {
			c.Emptied = append(c.Emptied, db)
		}
	}
	c.Out.OK()
	return nil
}

func (types Types) memoryUsage(c *command.Call) error {
	for rest := c.Args[3:]; len(rest) > 0; rest = rest[2:] {
		if len(rest) < 2 || !command.Is(rest[0], "samples") {
			return command.ErrSyntax
		}
		samples, err := command.Int(rest[1])
		if err != nil {
			return err
		}
		if samples < 0 {
			return command.ErrSyntax
		}
	}
	if v := Of(c).Lookup(c.Args[2]); v.Type == None {
		c.Out.Null()
	} else {
		c.Out.Int(int64(len(c.Args[2])) + types[v.Type].LogicalBytes(c.Tx, v))
	}
	return nil
}
