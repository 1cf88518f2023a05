package fsm_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/fsmtest"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
)

// applyAs applies another replica's last log entry.
func (r *replica) applyAs(other *replica) (fsm.Applied, error) {
	r.log = other.log
	return r.Apply(uint64(len(r.log)), r.log[len(r.log)-1], func(fsm.Origin) bool { return !r.discardsReplies })
}

// next adds an entry to the log, and does not apply it.
func (r *replica) next(requests ...fsm.Request) *replica {
	entry := r.entry
	entry.Batches = [][]byte{r.batch(requests...)}
	r.log = append(r.log, entry.Encode())
	return r
}

func closeReplies(applied fsm.Applied) {
	for _, receipt := range applied.Receipts {
		for _, outcome := range receipt.Outcomes {
			outcome.Reply.Close()
		}
	}
}

func TestAllReplicasCountTheSameWork(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		replying, discarding, restarting := newReplica(t), newReplica(t), newReplica(t)
		discarding.discardsReplies = true
		large := strings.Repeat("v", 400<<10)
		pastTheAllowance := []fsm.Request{
			request(0, "RPUSH wide "+large+" "+large+" x "+large+" y", "SET long "+large, "XGROUP CREATE big g 0 MKSTREAM", "XADD big 1 f "+large, "XADD big 2 f v"),
			request(0, "GET long", "XREADGROUP GROUP g w STREAMS big >", "LPOP wide 4", "GET long", "XREADGROUP GROUP g w STREAMS big 0", "LMOVE wide wide LEFT LEFT"),
		}
		for _, m := range append(script(g), moment{startMicros, pastTheAllowance}) {
			replying.entry.TimeMicros = m.timeMicros
			for requests := range slices.Chunk(m.requests, 1+g.IntN(40)) {
				replying.next(requests...)
				if g.IntN(30) == 0 {
					must(t, restarting.Load(restarting.checkpoint()))
				}
				var work []int64
				for _, r := range []*replica{replying, discarding, restarting} {
					applied, err := r.applyAs(replying)
					must(t, err)
					closeReplies(applied)
					work = append(work, applied.Work)
				}
				expect(t, work, fmt.Sprint([]int64{work[0], work[0], work[0]}))
			}
		}
	})
}

func TestACommandPastTheBudgetChangesNothingAndSparesItsNeighbours(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET "+strings.Repeat("a", command.MaxNameBytes)+" v", "RPUSH l "+strings.Repeat("v", 4<<20))
	for _, heavy := range []fsm.Request{
		request(2, "DEL l"+strings.Repeat(" absent", meter.Budget/meter.SortedLookup)),
		exec(2, nil, "DEL l", "SCAN 0 MATCH *["+strings.Repeat("b", 16<<10)+"]"),
		exec(2, nil, slices.Repeat([]string{"LMOVE l l LEFT RIGHT"}, 100)...),
	} {
		heavy.Kind = fsm.PriorityRetry // or it would first be handed back
		got := describe(t, r.apply(r.batch(request(1, "SET k v"), heavy, request(3, "GETDEL k"))))
		expect(t, fmt.Sprint(got[0], got[2], strings.Contains(got[1], "limit of work")), `1 done [OK]3 done ["v"]true`)
		expect(t, r.read("LLEN", "l"), "1")
	}
}

func TestAFullLogEntryHandsCommandsBack(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("RPUSH l " + strings.Repeat("v", 15<<20))
	const move = "LMOVE l l LEFT RIGHT"
	many, priorityRetry := request(3, "DEL"+strings.Repeat(" k", 2000)), request(6, move, "DBSIZE")
	priorityRetry.Kind = fsm.PriorityRetry
	var got []string
	for _, outcome := range r.apply(r.batch(request(1, move), request(2, "DBSIZE"), many, priorityRetry, priorityRetry, request(7, "DBSIZE"))) {
		outcome.Reply.Close()
		got = append(got, fmt.Sprint(outcome.Ran, outcome.Kind == fsm.EntryFull))
	}
	expect(t, got, "[0 false 1 false 0 true 1 false 1 false 0 true]")
}

func TestHeavyCommandsThatLookSmallShareNoLogEntry(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET " + strings.Repeat("a", command.MaxNameBytes) + " v")
	const heavies = 24
	var requests []fsm.Request
	for id := range uint64(heavies) {
		requests = append(requests, exec(id+1, nil, "INCR n", "SCAN 0 MATCH *["+strings.Repeat("b", 16<<10)+"]"))
	}
	applied, err := r.applyAs(r.next(append(requests, request(heavies+1, "INCR n"))...))
	must(t, err)
	var ran []int
	for _, outcome := range applied.Receipts[1].Outcomes {
		ran = append(ran, outcome.Ran)
		expect(t, outcome.Kind == fsm.Done, "true")
	}
	closeReplies(applied)
	expect(t, ran, fmt.Sprint(append(make([]int, heavies), 1)))
	expect(t, applied.Work < meter.Budget/2, "true")
	expect(t, r.read("GET", "n"), `"1"`)
}

func TestALongCommandIsTheLastOfItsLogEntry(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET " + strings.Repeat("a", command.MaxNameBytes) + " v")
	long := exec(1, nil, "INCR n", "SCAN 0 MATCH *["+strings.Repeat("b", 600)+"]")
	long.Encoded = slices.Repeat(long.Encoded, 2)
	applied, err := r.applyAs(r.next(long))
	must(t, err)
	expect(t, applied.Receipts[1].Outcomes[0].Ran, "1")
	closeReplies(applied)
	expect(t, applied.Work < meter.Budget, "true")
}

func TestATransactionWaitsForExpiryInTheDatabaseThatItSelects(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write(numbered(3000, "SET k# v PX 1")...)
	r.entry.TimeMicros += 10_000
	var steps fsm.Commands
	steps.Add(fsm.Select(0))
	steps.Add([][]byte{[]byte("KEYS"), []byte("*")})
	listing := fsm.Request{ID: 1, Commands: fsm.Commands{DB: 1, Protocol: resp.RESP2}}
	listing.Add(fsm.Exec(nil, steps, 1))
	expect(t, describe(t, r.apply(r.batch(listing)))[0], "1 done []")
}

func TestATransactionThatListsKeysWaitsForTheirExpiryInSteps(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write(append(numbered(3000, "SET k# v PX 1"), "SET kept v")...)
	r.entry.TimeMicros += 10_000
	for attempts := 1; ; attempts++ {
		got := describe(t, r.apply(r.batch(exec(1, nil, "INCR n", "KEYS k*"))))[0]
		if got != "1 done []" {
			expect(t, got, `1 done [[1, ["kept"]]]`)
			expect(t, attempts > 1, "true")
			return
		}
	}
}

func TestASweepDoesOnlyTheWorkThatItIsGiven(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	lines := []string{"XGROUP CREATE s g 0 MKSTREAM", "Q.POLICY s g ACK-TIMEOUT 1 MAX-DELIVERIES 1 DEAD-LETTER dead"}
	for i := range 2000 {
		lines = append(lines, fmt.Sprint("SET k", i, " v PX 1"), "XADD s * f v", "Q.ADD later DELAY 1 f v")
	}
	r.write(append(lines, "XREADGROUP GROUP g w STREAMS s >")...)
	r.entry.TimeMicros += 10_000
	const work = 20_000
	for {
		writes, err := r.Due(r.entry.TimeMicros, work)
		must(t, err)
		if len(writes) == 0 {
			break
		}
		applied, err := r.applyAs(r.next(fsm.Request{Commands: writes[0]}))
		must(t, err)
		closeReplies(applied)
		if applied.Work > 3*work || applied.ClientWork > 0 {
			t.Fatalf("a sweep did %d, of which %d for clients", applied.Work, applied.ClientWork)
		}
	}
	expect(t, fmt.Sprint(r.read("DBSIZE"), r.read("XLEN", "dead"), r.read("XLEN", "later")), "3 2000 2000")
}

// crashing stands in for a bug: nodes never send this command without its argument.
const crashing = "q.say"

func TestASkippedCommandIsTheOnlyOneLost(t *testing.T) {
	t.Parallel()
	leader, follower, careless := newReplica(t), newReplica(t), newReplica(t)
	leader.next(request(1, "INCR n", crashing, "INCR n"), request(2, "INCR n"))
	_, err := careless.applyAs(leader)
	crash, crashed := errors.AsType[*fsm.Crash](err)
	if !crashed || !strings.Contains(crash.What, crashing) || !strings.Contains(crash.Error(), "index out of range") {
		t.Fatalf("got %v", err)
	}
	step, err := fsm.ParseStepID(crash.Step.String())
	must(t, err)
	follower.discardsReplies, leader.ToSkip, follower.ToSkip = true, []fsm.StepID{step}, []fsm.StepID{step}
	applied, err := leader.applyAs(leader)
	must(t, err)
	expect(t, describe(t, applied.Receipts[1].Outcomes), "[1 done [1 (error) ERR this command was skipped by the operator, as it crashed the server 2] 2 done [3]]")
	expect(t, len(applied.Skips), "1")
	_, err = follower.applyAs(leader)
	must(t, err)
	expect(t, follower.digest(), leader.digest())

	// A replica on which it did not crash, and which was not told, has other data.
	unaffected := newReplica(t)
	unaffected.write("INCR n")
	follower.ToSkip = nil
	must(t, follower.Load(follower.checkpoint()))
	leader.entry.Skipped, leader.entry.AppliedIndex = leader.Progress().Skipped, 1
	leader.next(request(3, "INCR n"))
	_, err = follower.applyAs(leader)
	must(t, err)
	_, err = unaffected.applyAs(leader)
	if _, differs := errors.AsType[*fsm.SkipMismatch](err); !differs {
		t.Fatalf("got %v", err)
	}
}

// numbered returns a format once for each of 1 to n, with the number in place of "#".
func numbered(n int, format string) (lines []string) {
	for i := range n {
		lines = append(lines, strings.ReplaceAll(format, "#", fmt.Sprint(i+1)))
	}
	return lines
}

// These are the amounts in docs/guarantees.md. Work grows in step with them, so a tenth of
// each is tried against a tenth of the budget.
func TestTheDocumentedAmountsFitTheBudget(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	value := strings.Repeat("v", 100)
	r.write("XGROUP CREATE s g 0 MKSTREAM")
	for lines := range slices.Chunk(numbered(70_000, "XADD s # f "+value), 500) {
		r.write(lines...)
	}
	long := func(start string, n int, format string) fsm.Request {
		return request(1, start+strings.Join(numbered(n, " "+format), ""))
	}
	for _, c := range []struct {
		name    string
		request fsm.Request
	}{
		{"keys set", long("MSET", 10_000, "k# v")},
		{"keys deleted", long("DEL", 10_000, "k#")},
		{"keys set one by one", exec(1, nil, numbered(10_000, "SET k# v")...)},
		{"absent keys", long("DEL", 25_000, "absent#")},
		{"lists created", exec(1, nil, numbered(4000, "RPUSH l# v")...)},
		{"streams created", exec(1, nil, numbered(4000, "XADD s# * f v")...)},
		{"elements pushed", long("RPUSH l", 100_000, "#")},
		{"entries delivered", request(1, "XREADGROUP GROUP g w COUNT 25000 STREAMS s >")},
		{"entries acked", long("XACK s g", 25_000, "#")},
		{"more delivered", request(1, "XREADGROUP GROUP g w COUNT 20000 STREAMS s >")},
		{"entries read again", request(1, "XREADGROUP GROUP g w COUNT 20000 STREAMS s 0")},
		{"entries claimed", request(1, "XCLAIM s g other 0"+strings.Join(numbered(45_000, " #")[25_000:], ""))},
		{"entries released", request(1, "XGROUP DELCONSUMER s g other")},
		{"IDs far apart", long("XDEL s", 500, "#00")},
		{"bytes", request(1, "RPUSH large "+strings.Repeat("v", 64<<20/10))},
		{"flushes", exec(1, nil, slices.Repeat([]string{"SET k v", "FLUSHDB"}, 25)...)},
	} {
		applied, err := r.applyAs(r.next(c.request))
		must(t, err)
		reply := describe(t, applied.Receipts[1].Outcomes)[0]
		t.Logf("%s: %d", c.name, applied.Work)
		if strings.Contains(reply, "(error)") || applied.Work > meter.Budget/10 {
			t.Errorf("%s: %d units of work, and %.80s", c.name, applied.Work, reply)
		}
	}
}
