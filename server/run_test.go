package server

import (
	"bytes"
	"strings"
	"testing"

	"quorill/fsm/command"
	"quorill/server/socket"
)

func TestWhereAPipelineIsCutIntoRuns(t *testing.T) {
	table := newCommandTable()
	manyReads := strings.Repeat("GET k,", maxLeadingLoggedReads)
	// A bar stands where a run must end.
	for _, want := range []string{
		"GET k,SET k v,GET k,SET k v",
		manyReads + "SET k v",
		manyReads + "GET k|SET k v",
		"GET k,KEYS *|SET k v|KEYS *,GET k",
	} {
		var got string
		p := pipeline{pending: run{buffers: new(socket.Pool)}}
		for line := range strings.SplitSeq(strings.ReplaceAll(want, "|", ","), ",") {
			args := bytes.Fields([]byte(line))
			spec := table.Find(args[0])
			separator := ","
			if !p.accepts(spec, args) {
				separator = "|"
				p.pending.reset()
			}
			p.pending.add(spec, args, spec.Is(command.Write), new(settings))
			got += separator + line
		}
		if got[1:] != want {
			t.Errorf("got  %s\nwant %s", got[1:], want)
		}
	}
}
