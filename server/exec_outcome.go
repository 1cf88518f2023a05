package server

import (
	"bytes"

	"quorill/fsm/command"
)

// An execOutcome is what became of a transaction that was sent to the cluster.
type execOutcome int

const (
	// execNoOutcome means that the state machine gave no reply. The client is told CLUSTERDOWN or
	// UNKNOWN, and its connection runs no further command.
	execNoOutcome execOutcome = iota
	// execCommitted means that its commands ran. Some of them may have answered with an error.
	execCommitted
	// execWatchBroken means that it changed nothing, because a watched key had changed.
	execWatchBroken
	// execRefused means that it changed nothing, because of a limit, a short disk or the like.
	execRefused
)

// parseExecOutcome returns the outcome that the reply to a lone EXEC stands for. Redis's protocol
// gives each outcome a reply type of its own. That type is all that there is to go by, because a
// reply from another node crosses the peer link as plain RESP.
func parseExecOutcome(reply *command.Reply) execOutcome {
	start, _ := reply.Encoded()
	switch {
	case len(start) == 0:
		return execNoOutcome // it was handed back or parked, and has not run yet
	case bytes.HasPrefix(start, []byte("*-1")), start[0] == '_': // a null, in RESP2 and in RESP3
		return execWatchBroken
	case start[0] == '*': // an array, with the reply to each command
		return execCommitted
	default: // an error
		return execRefused
	}
}
