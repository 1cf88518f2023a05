package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

func internal(id uint64, args [][]byte) fsm.Request {
	c := fsm.Commands{Protocol: resp.RESP2}
	c.Add(args)
	return fsm.Request{ID: id, Commands: c}
}

func exec(id uint64, watch *fsm.Token, lines ...string) fsm.Request {
	return internal(id, fsm.Exec(watch, request(0, lines...).Commands, len(lines)))
}

func watch(token *fsm.Token, key string) fsm.Request {
	return internal(0, token.Watch(true, [][]byte{[]byte(key)}))
}

func TestWaitersSeeOnlyTheEndOfATransaction(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.apply(r.batch(request(1, "BLPOP l 0")))
	expect(t, describe(t, r.apply(r.batch(exec(2, nil, "RPUSH l a", "DEL l")))), `[2 done [[1, 1]]]`)
	expect(t, describe(t, r.apply(r.batch(exec(3, nil, "RPUSH l a", "LPUSH l b")))), `[3 done [[1, 2]] 1 served [["l", "b"]]]`)
}

func TestATransactionThatMeetsALimitLeavesNoTrace(t *testing.T) {
	t.Parallel()
	replying, discarding := newReplica(t), newReplica(t)
	discarding.discardsReplies = true
	both := func(requests ...fsm.Request) []string {
		got := describe(t, replying.apply(replying.batch(requests...)))
		discarding.follow(replying)
		return got
	}
	both(request(0, "RPUSH long"+strings.Repeat(" x", command.WorkBudget/2+1), "RPUSH wide "+strings.Repeat("v", command.TransactionReadBytes/30)))
	wideReads := strings.Split(strings.Repeat("LRANGE wide 0 -1,", 30), ",")[:30]
	for i, steps := range [][]string{
		append(slices.Repeat([]string{"LREM long 0 other"}, 50), "LRANGE long 0 -1"), slices.Repeat([]string{"LPOS long other"}, 50), wideReads,
		{"SET " + strings.Repeat("k", command.MaxNameBytes+1) + " v"},
	} {
		both(request(1, "BLPOP before 0"))
		steps = append(append([]string{"RPUSH during x"}, steps...), "DEL long wide")
		refused := exec(3, nil, steps...)
		refused.Kind = fsm.PriorityRetry // or a long one would first be handed back
		got := both(request(2, "RPUSH before x", "INCR n"), refused, request(4, "EXISTS long wide during"))
		expect(t, got[0], fmt.Sprint(`2 done [1 `, i+1, `]`))
		expect(t, got[2:], `[4 done [2] 1 served [["before", "x"]]]`)
		expect(t, replying.read("EXISTS", "before"), "0")
		if !strings.Contains(got[1], "EXECABORT") || !strings.Contains(got[1], "limit") || replying.digest() != discarding.digest() {
			t.Fatalf("got %.200s, or the replicas differ", got[1])
		}
	}
	replying.entry.DiskShort = true
	if got := describe(t, replying.apply(replying.batch(exec(5, nil, "LPOP long", "RPUSH other x"), exec(6, nil, "LLEN long")))); !strings.Contains(got[0], "EXECABORT") {
		t.Fatalf("on a short disk, got %s", got)
	} else {
		expect(t, got[1], fmt.Sprint("6 done [[", command.WorkBudget/2+1, "]]"))
	}
}

func TestAWatchBreaksOnlyIfItsKeyChanges(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET quiet v", "SET fading v PX 100", "SET faded v PX 1", "SET other v")
	empty := r.records()
	r.entry.TimeMicros += 2000
	var tokens [5]fsm.Token
	for i, key := range []string{"quiet", "fading", "faded", "served", "quiet"} {
		tokens[i][0] = byte(i)
		describe(t, r.apply(r.batch(watch(&tokens[i], key))))
	}
	r.apply(r.batch(request(1, "BLMOVE from served LEFT LEFT 0")))
	r.write("RPUSH from x", "SET other w", "DEL served")
	r.restart(r.checkpoint())
	r.entry.TimeMicros += 60e6
	r.entry.ReleaseAll = true // a new leader
	r.apply()
	r.entry.ReleaseAll = false
	ran := func(i int) bool { return !replies(t, r.apply(r.batch(exec(0, &tokens[i])))[0].Reply)[0].Absent }
	expect(t, []bool{ran(0), ran(1), ran(2), ran(3)}, "[true false true false]")

	// The last is that of a node that died.
	r.entry.TimeMicros += 3600e6
	r.apply()
	r.entry.ReleaseAll = true
	r.apply()
	const recordsOfAKeyThatExpires = 3
	expect(t, r.records(), fmt.Sprint(empty-2*recordsOfAKeyThatExpires))
}

func TestNewCommandsWaitForTheirBehaviourVersion(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.entry.Behaviour = 1
	r.write("XADD s 1 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g w STREAMS s >")
	before := r.digest()
	for _, req := range []fsm.Request{
		request(0, "RPUSH l x"), request(0, "SET k v"), request(0, "EXPIRE s 1"), request(0, "XADD s IDMP p t * f v"), request(0, "XTRIM s KEEPREF MAXLEN 0"),
		request(0, "XREADGROUP GROUP g w CLAIM 0 STREAMS s >"), request(0, "XNACK s g FAIL IDS 1 1"), exec(0, nil, "DEL s"), watch(new(fsm.Token), "s"),
	} {
		if got := describe(t, r.apply(r.batch(req)))[0]; !strings.Contains(got, "newer release on every node") || r.digest() != before {
			t.Errorf("%q: got %s, or the state changed", req.Encoded, got)
		}
	}
}

func TestAReplicaMeasuresReadsInTheClientsProtocol(t *testing.T) {
	t.Parallel()
	replying, discarding := newReplica(t), newReplica(t)
	discarding.discardsReplies = true
	waiter := request(1, "BLPOP w 0")
	waiter.Protocol = resp.RESP3
	// The nils take this over the limit in RESP2 only.
	const nils, framingBytes = 100, len("$16777216\r\n\r\n")
	steps := append(slices.Repeat([]string{"LINDEX none 0"}, nils), "LINDEX wide 0", "SET flag 1")
	pipeline := request(2, "RPUSH w x")
	pipeline.Encoded = append(pipeline.Encoded, exec(0, nil, steps...).Encoded...)
	for _, r := range []*replica{replying, discarding} {
		r.apply(r.batch(waiter, request(0, "RPUSH wide "+strings.Repeat("v", command.TransactionReadBytes-framingBytes-4*nils))))
		describe(t, r.apply(r.batch(pipeline)))
		expect(t, r.read("EXISTS", "flag"), "0")
	}
}

func TestATransactionMayFreeOnlySoMuch(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	if got := describe(t, r.apply(r.batch(exec(0, nil, slices.Repeat([]string{"SET k v", "FLUSHDB"}, 4000)...))))[0]; !strings.Contains(got, "EXECABORT") {
		t.Fatalf("got %.100s", got)
	}
}
