// These scripts use whole budgets of work, which the race detector would make slow.
//go:build !race

package fsm_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/meter"
)

// worstScriptText goes through its keys, and has dense code to compile. It has comments in place of
// spaces, since a line of setup is split at those.
var worstScriptText = strings.ReplaceAll("local n=#ARGV;for _,key in ipairs(KEYS)do n=n+redis.call('EXISTS',key)end;"+
	strings.Repeat("n=n+1;", 2000)+"return n", " ", "--[[]]")

var worstScript = worstGroup{
	setup: func(i int) []string {
		if i > 1 {
			return nil
		}
		return []string{"SCRIPT LOAD " + worstScriptText}
	},
	value: func(_ *worstCase, _ *command.Spec, form []string, at, seen int) (string, bool) {
		switch form[at] {
		case "script":
			return worstScriptText, true
		case "sha1":
			return hashOfScript(worstScriptText), true
		case "count":
			return fmt.Sprint(countOf(form[at+1:], "key")), true
		case "key", "argument":
			return fmt.Sprint("k", seen), true
		}
		return "", false
	},
}

// Each of these runs until a limit stops it, or would if n were endless.
var runawayScripts = map[string]string{
	"an empty loop":    "for i = 1, 100 * n do end",
	"pings":            "for i = 1, n do redis.call('PING') end",
	"errors":           "for i = 1, n do redis.pcall('NOPE') redis.pcall('INCRBY', 'k1', 'x') end",
	"new keys":         "for i = 1, n do redis.call('SET', 'new' .. i, i) end",
	"expiring keys":    "for i = 1, n do redis.call('SET', 'new' .. i, i, 'PX', 1e6 + i) end",
	"absent keys":      "for i = 1, n do redis.call('EXISTS', 'a' .. i, 'b' .. i, 'c' .. i) end",
	"large values":     "local v = string.rep('v', 8000) for i = 1, n do redis.call('SET', 'new' .. i, v) end",
	"messages":         "local m = string.rep('m', 1000) for i = 1, n do redis.call('PUBLISH', 'c', m) end",
	"long names":       "local k = string.rep('k', 6e4) for i = 1, n / 20 do redis.call('RPUSH', k .. i % 2, 1) end",
	"long arguments":   "local v = string.rep('v', 1e6) for i = 1, n / 100 do redis.pcall('TYPE', v, v) end",
	"numbers":          "for i = 1, n do redis.call('ECHO', i / 7) end",
	"range reads":      "for i = 1, n / 100 do redis.call('LRANGE', 'l', 0, 500) end",
	"pushes and pops":  "for i = 1, n do redis.call('RPUSH', 'q', i) redis.call('LPOP', 'q') end",
	"writes and scans": "for i = 1, n do redis.call('SET', 'new' .. i, i) redis.call('SCAN', 0, 'COUNT', 1) end",
	"hashing":          "local v = string.rep('v', 1e5) for i = 1, n / 100 do redis.sha1hex(v) end",
	"a doubling reply": "local t = {} for i = 1, math.min(90, math.log(n) * 2) do t = {t, t} end return t",
}

// With -v and -worst-items 10000000 every script runs into its limit, and the test shows after how long.
func TestTheMeterSeesWhatRunawayScriptsDo(t *testing.T) {
	const tolerance, attempts = 8, 3
	w := newWorstCase(t, 1000)
	plain := w.measure(request(1, "MSET"+strings.Join(numbered(3000, " new# v"), "")))
	for name, body := range runawayScripts {
		r := evalRequest(1, "local n = tonumber(ARGV[1]) "+body, fmt.Sprint(*worstItems))
		var all []measure
		for len(all) == 0 || len(all) < attempts && all[len(all)-1].perUnit() > tolerance*plain.perUnit() {
			all = append(all, w.measure(r)) // the collector may have borrowed its thread
		}
		m, report := all[len(all)-1], t.Logf
		if m.perUnit() > tolerance*plain.perUnit() || m.work > 9*meter.Budget {
			report = t.Errorf
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		report("%5d ms %4.0f ns/unit, heap %3d MB  %s: %s", m.cpu.Milliseconds(), m.perUnit(), memory.HeapInuse>>20, name, m.reply)
	}
}

// drainScript runs the same commands for each job as BullMQ's drain.
const drainScript = `
	local jobs = {}
	for _, id in ipairs(redis.call('LRANGE', 'bull:queue:wait', 0, -1)) do table.insert(jobs, id) end
	for _, id in ipairs(jobs) do
		local key = 'bull:queue:' .. id
		if redis.call('HGET', key, 'parentKey') or redis.call('HGET', key, 'deid') then error('unexpected') end
		redis.call('DEL', key, key .. ':logs', key .. ':dependencies', key .. ':processed', key .. ':failed', key .. ':unsuccessful')
	end
	redis.call('LTRIM', 'bull:queue:wait', #jobs, -1)
	return redis.call('EXISTS', 'bull:queue:wait', 'bull:queue:1')`

// Work grows in step with the jobs, so by default a few are tried against their share of the limit.
func TestDrainingAHundredThousandJobsFitsTheLimit(t *testing.T) {
	r, jobs := newReplica(t), min(*worstItems, 100_000)
	job := "HSET bull:queue:# name email data " + strings.Repeat("d", 300) + ` opts {"attempts":3} timestamp 1700000000000 delay 0 priority 0`
	for lines := range slices.Chunk(slices.Concat(numbered(jobs, job), numbered(jobs, "LPUSH bull:queue:wait #")), 500) {
		r.write(lines...)
	}
	must(t, r.Load(r.checkpoint()))
	drain := evalRequest(1, drainScript)
	drain.Kind = fsm.PriorityRetry
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := threadTime()
	reply, work := r.runAlone(drain)
	t.Logf("%d jobs took %d units and %v", jobs, work, threadTime()-began)
	if reply != "0" || work*100_000/int64(jobs) > 6*meter.Budget {
		t.Fatalf("got %s", reply)
	}
}

func TestAScriptPastALimitChangesNothingAndSparesItsNeighbours(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("RPUSH wide " + strings.Repeat("v", 1<<20))
	for body, limit := range map[string]string{
		"while true do end": "limit of work for one script",
		"local t = {} while true do t[#t + 1] = string.rep('x', 1e6) .. #t end":           "limit",
		"redis.call('SET', string.rep('k', 1e5), 'v')":                                    "limit of 65536 bytes",
		"redis.call('PUBLISH', string.rep('c', 5000), 'm')":                               "limit of 4096 bytes",
		"redis.call('SET', 's', string.rep('v', 1e6)) redis.call('MGET', unpack(ARGV))":   "limit of 32 MiB",
		"local m = string.rep('m', 4000) while true do redis.call('PUBLISH', 'c', m) end": "limit of 128 MiB",
	} {
		text := "redis.call('DEL', 'wide') pcall(function() " + body + " end) return 'survived'"
		heavy := evalRequest(2, text, slices.Repeat([]string{"s"}, 40)...)
		heavy.Kind = fsm.PriorityRetry // or it would first be handed back
		got := describe(t, r.apply(r.batch(request(1, "SET k v"), heavy)))
		expect(t, got[0], "1 done [OK]")
		expectContains(t, got[1], limit)
		expect(t, r.read("EXISTS", "wide", "s"), "1")
		expect(t, r.read("SCRIPT", "EXISTS", hashOfScript(text)), "[1]")
	}
	reply, _ := r.runAlone(execArgs(1, nil, []string{"DEL", "wide"}, evalArgs("redis.pcall('SET', string.rep('k', 1e5), 'v')")))
	expectContains(t, reply, "EXECABORT")
	expect(t, r.read("EXISTS", "wide"), "1")
}

func TestAScriptEarnsWorkByRunningCommands(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	notes := 0
	r.OnLongWork = func() { notes++ }
	reply, work := r.runAlone(evalRequest(1, "local v = string.rep('v', 1e6) redis.call('SET', 'k', v) "+
		"for i = 1, 2e4 do redis.call('STRLEN', 'k') redis.call('EXISTS', 'a' .. i, 'b' .. i, 'c' .. i, 'd' .. i) "+
		"redis.call('GETRANGE', 'k', 0, 2000) end return 'finished'"))
	if reply != `"finished"` || work < meter.Budget || notes < 7 {
		t.Fatalf("got %s after %d units of work, and %d notes of progress", reply, work, notes)
	}
}
