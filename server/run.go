package server

import (
	"quorill/cluster/forward"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/wire"
	"quorill/server/socket"
)

// A run is consecutive commands of one client that go to the cluster as one request. It is either
// a run of writes, which goes through the log, or a run of reads, which does not.
type run struct {
	buffers  *socket.Pool
	commands fsm.Commands
	// specs has, for each command, the one that the client sent. That differs where an internal
	// command stands in for the client's.
	specs   []*command.Spec
	isWrite bool
	// hasLargeRead is set if one of the commands is a read that may not go through the log.
	hasLargeRead bool
	// triedReads counts the commands that are from fsm.TryRead.
	triedReads int
	// hasAwaitedDelivery is set once a PUBLISH in the run has let the node catch up with its subscribers.
	hasAwaitedDelivery bool
	// taker is set if a command takes an item. Only the last one may block.
	taker *forward.Taker
	// onWriteReply, unless nil, is shown each reply from the log before it is sent.
	onWriteReply func(*command.Reply)
}

func (r *run) len() int { return len(r.specs) }

// isSmallRead reports whether a read may go through the log among writes. That saves a mixed
// pipeline a round trip each time it changes from one kind to the other.
func isSmallRead(spec *command.Spec, args [][]byte) bool {
	return spec.Is(command.Fast) && len(args) <= maxLoggedReadArguments
}

// acceptsWrite reports whether a write can join the run.
func (r *run) acceptsWrite() bool {
	return r.hasRoom() && (r.isWrite || !r.hasLargeRead && r.len() <= maxLeadingLoggedReads)
}

// acceptsRead reports whether a read can join the run.
func (r *run) acceptsRead(spec *command.Spec, args [][]byte) bool {
	return r.hasRoom() && (!r.isWrite || isSmallRead(spec, args))
}

func (r *run) hasRoom() bool { return len(r.commands.Encoded) < maxRunBytes }

// add appends a command. The first one decides the run's database and its protocol.
func (r *run) add(spec *command.Spec, args [][]byte, isWrite bool, s *settings) {
	if r.len() == 0 {
		r.commands.DB = s.db
		r.commands.Protocol = s.protocol
	}
	if isWrite {
		r.isWrite = true
	} else if !isSmallRead(spec, args) {
		r.hasLargeRead = true
	}
	r.commands.Encoded = r.buffers.Grow(r.commands.Encoded, wire.ListBytes(args))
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
		r.buffers.Put(r.commands.Encoded)
		*r = run{buffers: r.buffers}
		return
	}
	*r = run{buffers: r.buffers, commands: fsm.Commands{Encoded: r.commands.Encoded[:0]}, specs: r.specs[:0]}
}
