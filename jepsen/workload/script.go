package workload

import (
	"cmp"
	"context"
	"crypto/sha1"
	_ "embed" // for the script
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"quorill/internal/client"
	"quorill/internal/rig"
	"quorill/jepsen/history"
)

//go:embed advance.lua
var advanceScript string

// auditScript runs the commands that it is given as JSON, and returns their replies as a transaction would.
const auditScript = `local replies = {}
for i, command in ipairs(cjson.decode(ARGV[1])) do
  replies[i] = redis.call(unpack(command))
end
return replies`

func scriptHash(script string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(script))) }

// loadScripts returns once each script's SCRIPT LOAD has been acknowledged, or ctx has ended. No client loads them
// again, so every node must have them from then on, whatever happens to it.
func (l *Load) loadScripts(ctx context.Context) {
	for node, script := range []string{advanceScript, auditScript} {
		for ; ctx.Err() == nil; node++ {
			reply, err := client.Ask(ctx, l.Addrs[node%len(l.Addrs)], replyTimeout, "SCRIPT", "LOAD", script)
			if err == nil && reply.Text == scriptHash(script) {
				break
			}
			if err == nil && !slices.ContainsFunc([]string{"CLUSTERDOWN", "UNKNOWN", "OOM"}, reply.HasCode) {
				l.History.Report("wrong reply", "SCRIPT LOAD got %.300s", reply)
				return
			}
			rig.Sleep(ctx, 50*time.Millisecond)
		}
	}
}

// scriptStep adds jobs, has the script move them on, and reads where they are.
func scriptStep(s *session, key history.Key) bool {
	return s.call(key, s.pipeline(func() *history.Op {
		switch n := s.IntN(20); {
		case n < 5:
			return &history.Op{Kind: history.Push, Job: s.job()}
		case n < 7:
			return s.audit()
		default:
			return &history.Op{Kind: history.Advance, Job: s.job()}
		}
	})...)
}

func (s *session) audit() *history.Op { return &history.Op{Kind: history.Audit, Count: s.IntN(2)} }

func encodeScript(op *history.Op) [][]string {
	prefix := op.Key.Name
	switch op.Kind {
	case history.Push:
		return [][]string{{"LPUSH", prefix + ":waiting", op.Job}}
	case history.Advance:
		return [][]string{{"EVALSHA", scriptHash(advanceScript), "0", prefix, op.Job}}
	case history.Contents:
		return [][]string{{"LRANGE", prefix + ":journal", "0", "-1"}}
	}
	reads := [][]string{
		{"GET", prefix + ":begun"},
		{"LLEN", prefix + ":journal"},
		{"LRANGE", prefix + ":waiting", "0", "-1"},
		{"ZRANGE", prefix + ":active", "0", "-1"},
		{"HKEYS", prefix + ":done"},
		{"SMEMBERS", prefix + ":active-set"},
	}
	if op.Count == 0 {
		return slices.Concat([][]string{{"MULTI"}}, reads, [][]string{{"EXEC"}})
	}
	encoded, _ := json.Marshal(reads) // Strings always encode.
	return [][]string{{"EVALSHA_RO", scriptHash(auditScript), "0", string(encoded)}}
}

func decodeScript(op *history.Op, reply client.Value) bool {
	switch op.Kind {
	case history.Push:
		return reply.Kind == client.Integer
	case history.Advance:
		return decodeRuns(op, reply.Text)
	case history.Contents:
		return reply.Kind == client.Array && decodeRuns(op, texts(reply)...)
	}
	isError := func(v client.Value) bool { return v.Kind == client.Error }
	if len(reply.Items) != 6 || slices.ContainsFunc(reply.Items, isError) {
		return false
	}
	begun, err := strconv.Atoi(cmp.Or(reply.Items[0].Text, "0"))
	waiting := texts(reply.Items[2])
	slices.Reverse(waiting)
	op.Number = int(reply.Items[1].Int)
	op.State = &history.QueueState{
		Begun: begun,
		Ended: op.Number,
		Jobs: map[history.Stage][]string{
			history.Waiting: waiting, history.Active: texts(reply.Items[3]), history.Done: texts(reply.Items[4]),
		},
		ActiveSet: texts(reply.Items[5]),
	}
	return err == nil
}

func decodeRuns(op *history.Op, records ...string) bool {
	for _, record := range records {
		var run history.ScriptRun
		if json.Unmarshal([]byte(record), &run) != nil {
			return false
		}
		op.Runs = append(op.Runs, run)
		op.Number = run.Number
	}
	return true
}
