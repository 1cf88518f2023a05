package fsm

import (
	"iter"

	"quorill/fsm/command"
)

// These methods are what a handler may ask of the state machine. command.Host describes them.

func (x *executor) Expire(c *command.Call, name []byte) { x.types.Expire(c, [][]byte{name}) }

func (x *executor) Step(what [][]byte, run func()) bool { return x.steps.run(what, run) }

func (x *executor) DiskShort() bool { return x.diskShort }

func (x *executor) Deadline(sinceMillis, forMillis int64) int64 {
	return x.outages.deadline(sinceMillis, forMillis)
}

func (x *executor) Waiting(key command.Key) iter.Seq[[][]byte] { return x.waiters.Commands(key) }
