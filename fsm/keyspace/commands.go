package keyspace

import (
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/store"
)

// Behaviour is what the commands on keys need from a type.
type Behaviour struct {
	// Drop removes the records of a value, in time that does not grow with it.
	Drop func(*store.Tx, Value)
	// LogicalBytes returns the size of what a value holds.
	LogicalBytes func(*store.Tx, Value) int64
}

// Types gives the behaviour of every type.
type Types map[Type]Behaviour

// Commands returns the commands that work on keys of any type.
func Commands(types Types) []*command.Spec {
	const write, fastRead = command.Write, command.Read | command.Fast
	oneKey, allKeys := command.Keys{First: 1, Last: 1}, command.Keys{First: 1, Last: -1}
	return append(command.InGroup("generic",
		&command.Spec{Name: "del", Arity: -2, Flags: write, Keys: allKeys, Run: types.del,
			Syntax: "key [key ...]", Summary: "Deletes keys, in the same short time whatever their size."},
		&command.Spec{Name: "unlink", Arity: -2, Flags: write | command.Fast, Keys: allKeys, Run: types.del,
			Syntax: "key [key ...]", Summary: "The same as DEL."},
		&command.Spec{Name: "exists", Arity: -2, Flags: fastRead, Keys: allKeys, Run: exists,
			Syntax: "key [key ...]", Summary: "Counts the keys that exist."},
		&command.Spec{Name: "type", Arity: 2, Flags: fastRead, Keys: oneKey, Run: typeOf,
			Syntax: "key", Summary: "Gives a key's type."},
		&command.Spec{Name: "scan", Arity: -2, Flags: command.Read, Run: scan,
			Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Lists keys in steps. A cursor works on any node."},
		&command.Spec{Name: "keys", Arity: 2, Flags: command.Read | command.Dangerous, Run: keys,
			Syntax: "pattern", Summary: "Lists the keys that match."},
	), command.InGroup("server",
		&command.Spec{Name: "dbsize", Arity: 1, Flags: fastRead, Run: dbSize,
			Summary: "Counts the keys in the selected database."},
		&command.Spec{Name: "flushdb", Arity: -1, Flags: write | command.Dangerous, Run: flushDB,
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in the selected database."},
		&command.Spec{Name: "flushall", Arity: -1, Flags: write | command.Dangerous, Run: flushAll,
			Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in every database."},
		command.Container("memory", "server", "Reports sizes.",
			&command.Spec{Name: "memory|usage", Arity: -3, Flags: command.Read, Keys: command.Keys{First: 2, Last: 2},
				Run: types.memoryUsage, Syntax: "key [SAMPLES count]", Summary: "Gives a key's size in logical bytes."}),
	)...)
}

func (types Types) del(c *command.Call) error {
	db, deleted := Of(c), int64(0)
	for _, name := range c.Args[1:] {
		if v := db.Lookup(name); v.Type != None {
			types[v.Type].Drop(c.Tx, v)
			db.Remove(name)
			c.Signal(name)
			deleted++
		}
	}
	c.Out.Int(deleted)
	return nil
}

func exists(c *command.Call) error {
	db, found := Of(c), int64(0)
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
	c.Out.Int(Of(c).Len())
	return nil
}

func flushDB(c *command.Call) error { return flush(c, c.DB, c.DB+1) }

func flushAll(c *command.Call) error { return flush(c, 0, command.Databases) }

func flush(c *command.Call, from, to int) error {
	if len(c.Args) > 2 || len(c.Args) == 2 && !command.Is(c.Args[1], "sync") && !command.Is(c.Args[1], "async") {
		return command.ErrSyntax
	}
	if c.Yields(command.RangeDeleteWork) {
		return nil
	}
	for db := from; db < to; db++ {
		if Open(c.Tx, db).Flush() {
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
		if samples, err := command.Int(rest[1]); err != nil {
			return err
		} else if samples < 0 {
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

// A selection is the keys that a SCAN or KEYS returns. They are walked twice,
// to count and to send, so that none is held in memory.
type selection struct {
	cursor   uint64
	visits   int64 // zero for no limit
	pattern  []byte
	typeName []byte // nil for any
}

func (s selection) each(db DB, visit func(name []byte) (more bool)) (nextCursor uint64) {
	visited, last := int64(0), uint64(0)
	for key := range db.Keys(s.cursor) {
		if s.visits > 0 && visited >= s.visits && key.Cursor != last {
			return key.Cursor
		}
		visited, last = visited+1, key.Cursor
		if glob.Match(s.pattern, key.Name) && (s.typeName == nil || command.Is(s.typeName, key.Type.String())) && !visit(key.Name) {
			break
		}
	}
	return 0
}

func (s selection) count(db DB) (n int, nextCursor uint64) {
	nextCursor = s.each(db, func([]byte) bool { n++; return true })
	return n, nextCursor
}

func (s selection) write(c *command.Call, n int) {
	c.Out.Array(n)
	s.each(Of(c), func(name []byte) bool { c.Out.Bulk(name); return !c.Out.Failed() })
}

func keys(c *command.Call) error {
	s := selection{pattern: c.Args[1]}
	n, _ := s.count(Of(c))
	s.write(c, n)
	return nil
}

func scan(c *command.Call) error {
	cursor, ok := command.Uint(c.Args[1])
	if !ok {
		return command.Error("ERR invalid cursor")
	}
	s := selection{cursor: cursor, visits: 10, pattern: []byte("*")}
	for rest := c.Args[2:]; len(rest) > 0; rest = rest[2:] {
		var err error
		switch {
		case len(rest) < 2:
			return command.ErrSyntax
		case command.Is(rest[0], "count"):
			if s.visits, err = command.Int(rest[1]); err != nil {
				return err
			} else if s.visits < 1 {
				return command.ErrSyntax
			}
		case command.Is(rest[0], "match"):
			s.pattern = rest[1]
		case command.Is(rest[0], "type"):
			s.typeName = rest[1]
		default:
			return command.ErrSyntax
		}
	}
	n, next := s.count(Of(c))
	c.Out.Array(2)
	c.Out.String(strconv.FormatUint(next, 10))
	s.write(c, n)
	return nil
}
