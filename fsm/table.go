package fsm

import (
	"fmt"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/hash"
	"quorill/fsm/keyspace"
	"quorill/fsm/list"
	"quorill/fsm/queue"
	"quorill/fsm/script"
	"quorill/fsm/set"
	"quorill/fsm/str"
	"quorill/fsm/zset"
)

// A new command is a command.Spec in the package of its data type. A new data type goes into both
// allTypes and Specs; docs/architecture.md lists the other places.

// allTypes returns what the commands on keys, such as DEL, need from each data type.
func allTypes() keyspace.Types {
	return keyspace.Types{
		keyspace.Stream:    queue.TypeOps(),
		keyspace.List:      list.TypeOps(),
		keyspace.String:    str.TypeOps(),
		keyspace.Hash:      hash.TypeOps(),
		keyspace.Set:       set.TypeOps(),
		keyspace.SortedSet: zset.TypeOps(),
	}
}

// Specs returns the commands by which clients read or change the state. Each result has its own cache
// of compiled scripts, and so is for one machine.
func Specs() []*command.Spec {
	types := allTypes()
	specs := slices.Concat(queue.Commands(), list.Commands(), str.Commands(types),
		hash.Commands(types), set.Commands(types), zset.Commands(types), keyspace.Commands(types))
	specs = append(specs, &command.Spec{
		Name: "time", Arity: 1, Flags: command.Read | command.Fast, Run: clusterTime,
		Group: "server", Summary: "Gives the cluster's time, by which IDs and idle times go.",
	})
	return append(specs, script.Commands(specs)...)
}

func clusterTime(c *command.Call) error {
	c.Out.Strings(fmt.Sprint(c.NowMicros/1e6), fmt.Sprint(c.NowMicros%1e6))
	return nil
}

// resolve is Table.Resolve for a command that is about to run. It refuses one that has no handler,
// such as a bare XGROUP, unless the executor itself implements it.
func resolve(table *command.Table, args [][]byte) (*command.Spec, error) {
	spec, err := table.Resolve(args)
	if err != nil {
		return nil, err
	}
	if spec.Run == nil && !spec.Is(command.Internal) {
		return nil, command.WrongArity(spec.Name)
	}
	return spec, nil
}
