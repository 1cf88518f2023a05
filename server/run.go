package server

import (
	"quorill/cluster/forward"
	"quorill/fsm"
	"quorill/fsm/command"
)

// A run is consecutive commands of one client that go to the cluster as one request. It is either
// a run of writes, which goes through the log, or a run of reads, which does not.
type run struct {
	commands fsm.Commands
	// specs has, for each command, the one that the client sent. That differs where an internal
	// command stands in for the client's.
	specs   []*command.Spec
	isWrite bool
	// taker is set if a command takes an item. Only the last one may block.
	taker *forward.Taker
	// onWriteReply, unless nil, is shown each reply from the log before it is sent.
	onWriteReply func(*command.Reply)
}

func (r *run) len() int { return len(r.specs) }

// acceptsWrite reports whether a write can join the run.
func (r *run) acceptsWrite() bool { return r.isWrite && r.hasRoom() }

// acceptsRead reports whether a read can join the run. A small read may go through the log among
// writes. That saves a mixed pipeline a round trip each time it changes from one kind to the other.
func (r *run) acceptsRead(spec *command.Spec, args [][]byte) bool {
	isSmall := spec.Is(command.Fast) && len(args) <= maxLoggedReadArguments
	return r.hasRoom() && (!r.isWrite || isSmall)
}

func (r *run) hasRoom() bool { return len(r.commands.Encoded) < maxRunBytes }

// add appends a command. The first one decides the kind of the run, its database and its protocol.
func (r *run) add(spec *command.Spec, args [][]byte, isWrite bool, s *settings) {
	if r.len() == 0 {
		r.commands.DB = s.db
		r.commands.Protocol = s.protocol
		r.isWrite = isWrite
	}
	r.commands.Add(args)
	r.specs = append(r.specs, spec)
}

// dropFirst removes the first n commands, which have been answered.
func (r *run) dropFirst(n int) {
	r.specs = r.specs[n:]
	if r.len() > 0 {
		_, r.commands = r.commands.Split(n)
	}
}

// reset empties the run. It keeps the memory for the next one, unless that is large.
func (r *run) reset() {
	if cap(r.commands.Encoded) > unbudgetedCommandBytes {
		*r = run{}
		return
	}
	*r = run{commands: fsm.Commands{Encoded: r.commands.Encoded[:0]}, specs: r.specs[:0]}
}
