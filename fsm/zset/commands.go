// Package zset owns sorted sets.
package zset

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// TypeOps returns what the commands on keys need from this type.
func TypeOps() keyspace.TypeOps { return keyspace.TypeOps{} }

// Commands returns the commands on sorted sets.
func Commands(keyspace.Types) []*command.Spec { return nil }
