package server

import (
	"testing"

	"quorill/fsm/command"
)

func TestEachTypeOfReplyToExecIsItsOwnOutcome(t *testing.T) {
	for reply, want := range map[string]execOutcome{
		"":                            execNoOutcome,
		"*0\r\n":                      execCommitted,
		"*2\r\n-ERR failed\r\n:1\r\n": execCommitted,
		"*-1\r\n":                     execWatchBroken,
		"_\r\n":                       execWatchBroken,
		"-EXECABORT too large\r\n":    execRefused,
	} {
		if got := parseExecOutcome(command.EncodedReply([]byte(reply))); got != want {
			t.Errorf("%q: got outcome %d, want %d", reply, got, want)
		}
	}
}
