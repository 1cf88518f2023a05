package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/keyspace"
)

// pass moves the time on, and writes what the leader would. It returns the outcomes of waiters.
func (r *replica) pass(millis int64) (served []string) {
	r.entry.TimeMicros += 1000 * millis
	for range 1000 {
		writes, err := r.Due(r.entry.TimeMicros, keyspace.DefaultSweepWork)
		if must(r.t, err); len(writes) == 0 {
			return served
		}
		for _, c := range writes {
			outcomes := describe(r.t, r.apply(r.batch(fsm.Request{Commands: c})))
			served = append(served, slices.DeleteFunc(outcomes, func(o string) bool { return strings.HasPrefix(o, "0 done") })...)
		}
	}
	r.t.Fatal("something stays due")
	return nil
}

func TestAKeyIsGoneOnlyOnceTheLogSaysSo(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET k v PX 100", "RPUSH l x", "PEXPIRE l 100", "SET kept v PX 5000")
	overdue := func(line string) bool {
		view := r.view()
		defer view.Close()
		writes, err := view.Overdue(request(0, line).Commands, r.entry.TimeMicros)
		if must(t, err); writes.Encoded != nil {
			describe(t, r.apply(r.batch(fsm.Request{Commands: writes})))
		}
		return writes.Encoded != nil
	}
	r.entry.TimeMicros += 100_000
	expect(t, fmt.Sprint(overdue("GET k"), r.read("PTTL", "k")), "false 0")
	r.entry.TimeMicros += 1000
	expect(t, []bool{overdue("GET kept"), overdue("MGET kept k"), overdue("GET k")}, "[false true false]")
	r.entry.TimeMicros -= 50_000
	expect(t, fmt.Sprint(r.read("GET", "k"), r.read("LLEN", "l")), "nil 1")
	r.entry.TimeMicros += 50_000
	expect(t, fmt.Sprint(overdue("KEYS *"), r.read("KEYS", "*")), `true ["kept"]`)
}

func TestAWriteMeetsNoExpiredKey(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET k 5 PX 1", "RPUSH l old", "PEXPIRE l 1", "XGROUP CREATE s streams 0 MKSTREAM", "PEXPIRE s 1", "SET to v PX 1")
	r.entry.TimeMicros += 2000
	expect(t, describe(t, r.apply(r.batch(request(1, "INCR k", "TTL k", "RPUSH l new", "LMOVE l to LEFT LEFT")))), `[1 done [1 -1 1 "new"]]`)
	if reply := r.write("XREADGROUP COUNT 1 GROUP streams w STREAMS s >"); !reply.HasCode("NOGROUP") {
		t.Fatalf("got %s", reply)
	}
}

func TestKeysThatNobodyAsksForAreSweptAway(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET k v", "DEL k")
	empty := r.records()
	lines := []string{"XGROUP CREATE s g 0 MKSTREAM", "PEXPIRE s 50", "RPUSH l x", "PEXPIRE l 60000", "RENAME l moved", "SET kept v PX 1", "PERSIST kept"}
	for i := range 9000 {
		lines = append(lines, fmt.Sprint("SET k", i, " v PX ", 100+i%2))
	}
	r.write(lines...)
	r.apply(r.batch(request(7, "XREADGROUP GROUP g w BLOCK 0 STREAMS s >")))
	r.restart(r.checkpoint())
	if served := r.pass(101); len(served) != 1 || !strings.Contains(served[0], "NOGROUP") {
		t.Fatalf("the waiter on an expired stream got %v", served)
	}
	expect(t, r.read("DBSIZE"), "4502")
	r.pass(1)
	expect(t, r.read("DBSIZE"), "2")
	r.pass(60_000)
	expect(t, r.write("DEL kept moved"), "1")
	expect(t, r.records(), fmt.Sprint(empty))
}

func TestABlockedClaimWakesWhenAnEntryIsIdleEnough(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("XGROUP CREATE s g 0 MKSTREAM")
	claim := func(id uint64, minIdle int) fsm.Request {
		return request(id, fmt.Sprint("XREADGROUP GROUP g w", id, " BLOCK 0 CLAIM ", minIdle, " STREAMS s >"))
	}
	entry := func(id, idle, deliveries int) string {
		return fmt.Sprintf(`%d served [[["s", [["1-0", ["f", "v"], %d, %d]]]]]`, id, idle, deliveries)
	}
	r.apply(r.batch(request(1, "XREADGROUP GROUP g w BLOCK 0 STREAMS s >"), claim(2, 5000), claim(3, 100), claim(4, 100)))
	expect(t, describe(t, r.apply(r.batch(request(9, "XADD s 1 f v"))))[1], `1 served [[["s", [["1-0", ["f", "v"]]]]]]`)
	expect(t, r.pass(99), "[]")
	expect(t, r.pass(1), "["+entry(3, 100, 1)+"]")
	expect(t, r.pass(150), "["+entry(4, 150, 2)+"]")
	expect(t, describe(t, r.apply(r.batch(request(9, "XNACK s g SILENT IDS 1 1"))))[1], entry(2, int(r.entry.TimeMicros/1000), 2))
	expect(t, r.pass(10_000), "[]")
}

func TestIdempotentIDsAreForgottenInTime(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("XADD s IDMP p first * f v", "XTRIM s MAXLEN 0")
	r.pass(101_000)
	without := r.records()
	var lines []string
	for i := range 6000 {
		lines = append(lines, fmt.Sprint("XADD s IDMP p", i%2*i, " t", i, " MAXLEN 0 * f v"))
	}
	last := r.write(lines...)
	r.pass(99_000)
	r.restart(r.checkpoint())
	expect(t, r.write(lines...), last.String())
	recent := r.write("XADD s IDMP p0 recent MAXLEN 0 * f v")
	r.pass(2000)
	info := r.read("XINFO", "STREAM", "s")
	expect(t, fmt.Sprint(info.Field("pids-tracked"), info.Field("iids-tracked"), info.Field("iids-duplicates")), "1 1 6000")
	expect(t, r.write("XADD s IDMP p0 recent * f v"), recent.String())
	r.pass(100_000)
	expect(t, r.records(), fmt.Sprint(without))
}
