// Package hash owns hashes. A hash is a paged.Dict from its fields to their values, so a small one is a
// single record. The package lays out no record itself, and knows no other type.
package hash

import (
	"slices"

	"quorill/fsm/collection"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
)

// TypeOps returns what the commands on keys need from hashes.
func TypeOps() keyspace.TypeOps {
	return collection.DictOps(func(d *paged.Dict) string {
		if d.IsInline() {
			return "listpack"
		}
		return "hashtable"
	})
}

// countedFields is the syntax of a list of fields in the newer commands.
const countedFields = "FIELDS count field [field ...]"

// Commands returns the commands on hashes.
func Commands(keyspace.Types) []*command.Spec {
	const read, write, grows, fast = command.Read, command.Write, command.Grows, command.Fast
	const pairs = "field value [field value ...]"
	specs := slices.Concat([]*command.Spec{
		{Name: "hset", Arity: -4, Flags: write | grows | fast, Run: hset,
			Syntax: "key " + pairs, Summary: "Sets fields, and counts the new ones."},
		{Name: "hmset", Arity: -4, Flags: write | grows | fast, Run: hmset,
			Syntax: "key " + pairs, Summary: "HSET that replies OK."},
		{Name: "hsetnx", Arity: 4, Flags: write | grows | fast, Run: hsetnx,
			Syntax: "key field value", Summary: "Sets a field unless it exists."},
		{Name: "hsetex", Arity: -6, Flags: write | grows | fast, Run: hsetex,
			Syntax:  "key [FNX|FXX] [KEEPTTL] FIELDS count " + pairs,
			Summary: "Sets fields, if need be only when none or all of them exist. It takes no expiry."},
		{Name: "hincrby", Arity: 4, Flags: write | grows | fast, Run: hincrby,
			Access: command.ReadsAndWrites,
			Syntax: "key field amount", Summary: "Adds to a field's number."},
		{Name: "hincrbyfloat", Arity: 4, Flags: write | grows | fast, Run: hincrbyfloat,
			Access: command.ReadsAndWrites,
			Syntax: "key field amount", Summary: "Adds to a number that may have a fraction."},
		{Name: "hdel", Arity: -3, Flags: write | fast, Run: onHash(collection.DeleteNames),
			Syntax: "key field [field ...]", Summary: "Deletes fields."},
		{Name: "hgetdel", Arity: -5, Flags: write | command.Takes | fast, Run: onHash(hgetdel),
			Access: command.ReadsAndWrites,
			Syntax: "key " + countedFields, Summary: "Gives the values of fields, and deletes them."},
		{Name: "hget", Arity: 3, Flags: read | fast, Run: onHash(hget),
			Syntax: "key field", Summary: "Gives a field's value."},
		{Name: "hmget", Arity: -3, Flags: read | fast, Run: onHash(hmget),
			Syntax: "key field [field ...]", Summary: "Gives the values of several fields."},
		{Name: "hgetex", Arity: -5, Flags: write | fast, Run: onHash(hgetex),
			Access: command.ReadsAndWrites,
			Syntax: "key [PERSIST] " + countedFields, Summary: "The same. It takes no expiry."},
		{Name: "hexists", Arity: 3, Flags: read | fast, Run: onHash(collection.WriteHas),
			Access: command.Inspects,
			Syntax: "key field", Summary: "Says whether a field exists."},
		{Name: "hstrlen", Arity: 3, Flags: read | fast, Run: onHash(hstrlen),
			Access: command.Inspects,
			Syntax: "key field", Summary: "Gives the length of a field's value."},
		{Name: "hlen", Arity: 2, Flags: read | fast, Run: onHash(collection.WriteLen),
			Access: command.Inspects,
			Syntax: "key", Summary: "Counts the fields."},
		{Name: "hgetall", Arity: 2, Flags: read, Run: onHash(hgetall),
			Syntax: "key", Summary: "Gives all fields with their values."},
		{Name: "hkeys", Arity: 2, Flags: read, Run: onHash(hkeys),
			Syntax: "key", Summary: "Gives all fields."},
		{Name: "hvals", Arity: 2, Flags: read, Run: onHash(hvals),
			Syntax: "key", Summary: "Gives all values."},
		{Name: "hrandfield", Arity: -2, Flags: read, Run: hrandfield,
			Syntax: "key [count [WITHVALUES]]", Summary: "Gives fields at random. With a negative count they may repeat."},
		{Name: "hscan", Arity: -3, Flags: read, Run: hscan,
			Syntax:  "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
			Summary: "Lists fields and values in steps. A cursor works on any node."},
	}, fieldExpiryCommands())
	for _, spec := range specs {
		spec.Keys = command.Keys{First: 1, Last: 1}
	}
	return command.Since(command.SafeDelivery, command.InGroup("hash", specs...)...)
}

func onHash(run collection.DictHandler) command.Handler { return collection.OnDict(keyspace.Hash, run) }

func find(c *command.Call) (collection.KeyedDict, error) {
	return collection.FindDict(c, c.Args[1], keyspace.Hash)
}

func findToAdd(c *command.Call) (collection.KeyedDict, error) {
	return collection.FindDictToAdd(c, c.Args[1], keyspace.Hash)
}
