package fsm

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// A host is an application as a command.Host.
type host struct{ *application }

func (h host) Expire(c *command.Call, name []byte) { h.types.Expire(c, [][]byte{name}) }

func (h host) Step(what [][]byte, run func()) bool { return h.doStep(what, run) }

func (h host) DiskShort() bool { return h.entry.DiskShort }

func (h host) Deadline(sinceMillis, forMillis int64) int64 {
	return h.next.outages.deadline(sinceMillis, forMillis)
}

func (h host) Waiting(key command.Key) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		for _, line := range h.waiters.lanes[key] {
			for _, w := range line {
				if !yield(wire.NewReader(w.command.Encoded).List(nil)) {
					return
				}
			}
		}
	}
}
