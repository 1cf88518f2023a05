// Package set owns sets. A set is a paged.Dict whose values are empty, so a small one is a single record.
// The package lays out no record itself, and knows no other type.
package set

import (
	"slices"

	"quorill/fsm/collection"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
)

// TypeOps returns what the commands on keys need from sets.
func TypeOps() keyspace.TypeOps { return collection.DictOps(encoding) }

func encoding(d *paged.Dict) string {
	switch {
	case d.Len() <= maxSortedMembers && sortIfIntegers(slices.Collect(membersOf(d))):
		return "intset"
	case d.IsInline():
		return "listpack"
	default:
		return "hashtable"
	}
}

// commands has the handlers that delete keys. They need all the types, since a result replaces a key of any.
type commands struct{ keyspace.Types }

// Commands returns the commands on sets.
func Commands(types keyspace.Types) []*command.Spec {
	const read, write, grows, fast = command.Read, command.Write, command.Grows, command.Fast
	const members, keys = "key member [member ...]", "key [key ...]"
	cmd := commands{types}
	key := command.Keys{First: 1, Last: 1}
	allKeys := command.Keys{First: 1, Last: -1}
	return command.Since(command.SafeDelivery, command.InGroup("set",
		&command.Spec{Name: "sadd", Arity: -3, Flags: write | grows | fast, Keys: key, Run: sadd,
			Syntax: members, Summary: "Adds members, and counts the new ones."},
		&command.Spec{Name: "srem", Arity: -3, Flags: write | fast, Keys: key, Run: onSet(collection.DeleteNames),
			Syntax: members, Summary: "Removes members."},
		&command.Spec{Name: "smove", Arity: 4, Flags: write | fast, Keys: command.Keys{First: 1, Last: 2}, Run: smove,
			Access: command.Moves,
			Syntax: "source destination member", Summary: "Moves a member from one set to another."},
		&command.Spec{Name: "spop", Arity: -2, Flags: write | command.Takes | fast, Keys: key, Run: cmd.spop,
			Access: command.ReadsAndWrites,
			Syntax: "key [count]", Summary: "Takes members at random."},
		&command.Spec{Name: "scard", Arity: 2, Flags: read | fast, Keys: key, Run: onSet(collection.WriteLen),
			Access: command.Inspects,
			Syntax: "key", Summary: "Counts the members."},
		&command.Spec{Name: "sismember", Arity: 3, Flags: read | fast, Keys: key, Run: onSet(collection.WriteHas),
			Access: command.Inspects,
			Syntax: "key member", Summary: "Says whether a set has a member."},
		&command.Spec{Name: "smismember", Arity: -3, Flags: read | fast, Keys: key, Run: onSet(smismember),
			Syntax: members, Summary: "The same for several members."},
		&command.Spec{Name: "smembers", Arity: 2, Flags: read, Keys: key, Run: onSet(smembers),
			Syntax: "key", Summary: "Gives all members."},
		&command.Spec{Name: "srandmember", Arity: -2, Flags: read, Keys: key, Run: srandmember,
			Syntax: "key [count]", Summary: "Gives members at random. With a negative count they may repeat."},
		&command.Spec{Name: "sscan", Arity: -3, Flags: read, Keys: key, Run: sscan,
			Syntax:  "key cursor [MATCH pattern] [COUNT count]",
			Summary: "Lists members in steps. A cursor works on any node."},
		&command.Spec{Name: "sunion", Arity: -2, Flags: read, Keys: allKeys, Run: replyWith(union),
			Syntax: keys, Summary: "Gives the members that are in any of the sets."},
		&command.Spec{Name: "sinter", Arity: -2, Flags: read, Keys: allKeys, Run: replyWith(intersection),
			Syntax: keys, Summary: "Gives the members that are in all of the sets."},
		&command.Spec{Name: "sdiff", Arity: -2, Flags: read, Keys: allKeys, Run: replyWith(difference),
			Syntax: keys, Summary: "Gives the members that are only in the first set."},
		&command.Spec{Name: "sintercard", Arity: -3, Flags: read, Keys: command.Keys{First: 1, Counted: true},
			Run:    sintercard,
			Syntax: "count " + keys + " [LIMIT count]", Summary: "Counts the members that are in all of the sets."},
		&command.Spec{Name: "sunionstore", Arity: -3, Flags: write | grows, Keys: allKeys, Run: cmd.storing(union),
			Access: command.Stores,
			Syntax: "destination " + keys, Summary: "Stores the result of SUNION."},
		&command.Spec{Name: "sinterstore", Arity: -3, Flags: write | grows, Keys: allKeys,
			Run:    cmd.storing(intersection),
			Access: command.Stores,
			Syntax: "destination " + keys, Summary: "Stores the result of SINTER."},
		&command.Spec{Name: "sdiffstore", Arity: -3, Flags: write | grows, Keys: allKeys, Run: cmd.storing(difference),
			Access: command.Stores,
			Syntax: "destination " + keys, Summary: "Stores the result of SDIFF."},
	)...)
}

func onSet(run collection.DictHandler) command.Handler { return collection.OnDict(keyspace.Set, run) }

func find(c *command.Call, name []byte) (collection.KeyedDict, error) {
	return collection.FindDict(c, name, keyspace.Set)
}

func findToAdd(c *command.Call, name []byte) (collection.KeyedDict, error) {
	return collection.FindDictToAdd(c, name, keyspace.Set)
}
