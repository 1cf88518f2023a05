package fsm_test

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/fsmtest"
	"quorill/fsm/meter"
	scripts "quorill/fsm/script"
)

// evalArgs returns a call of a script that declares no keys.
func evalArgs(text string, args ...string) []string {
	return append([]string{"EVAL", text, "0"}, args...)
}

func evalRequest(id uint64, text string, args ...string) fsm.Request {
	return fsm.Request{ID: id, Commands: commands(evalArgs(text, args...))}
}

func execArgs(id uint64, watch *fsm.Token, steps ...[]string) fsm.Request {
	return internal(id, fsm.Exec(watch, commands(steps...), len(steps)))
}

func hashOfScript(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }

// runAlone applies a request as a log entry of its own, and returns its last reply and the entry's work.
func (r *replica) runAlone(request fsm.Request) (reply string, work int64) {
	r.t.Helper()
	applied, err := r.applyAs(r.next(request))
	must(r.t, err)
	values := replies(r.t, applied.Receipts[1].Outcomes[0].Reply)
	return values[len(values)-1].String(), applied.Work
}

func (r *replica) eval(text string) string {
	r.t.Helper()
	reply, _ := r.runAlone(evalRequest(1, text))
	return reply
}

func expectContains(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Fatalf("got %.300s, which lacks %q", got, part)
	}
}

func TestAScriptSeesItsRepliesOnAReplicaThatSendsNone(t *testing.T) {
	t.Parallel()
	replying, discarding := newReplica(t), newReplica(t)
	discarding.discardsReplies = true
	large := strings.Repeat("v", 700<<10)
	replying.write("RPUSH l a "+large+" "+large, "SET s "+large, "XGROUP CREATE x g 0 MKSTREAM", "XADD x 1 f "+large)
	expect(t, replying.eval(`
		local entry = redis.call('XREADGROUP', 'GROUP', 'g', 'w', 'STREAMS', 'x', '>')[1][2][1]
		local popped = redis.call('RPOP', 'l', 2)
		local bytes = #entry[2][2] + #popped[1] + #popped[2] + #redis.call('GET', 's')
		return redis.call('INCRBY', redis.call('RPOP', 'l'), bytes)`), fmt.Sprint(4*len(large)))
	discarding.follow(replying)
	expect(t, discarding.digest(), replying.digest())
}

func TestAScriptRunsAtTheTimeOfItsLogEntry(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET undeclared v PX 100")
	r.entry.TimeMicros += 101_007
	expect(t, r.eval("return {redis.call('TIME'), redis.call('EXISTS', 'undeclared')}"), `[["1700000000", "101007"], 0]`)
}

func TestScriptsInOneLogEntryMakeDifferentRandomPicks(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SADD s" + strings.Join(numbered(1000, " #"), ""))
	for _, text := range []string{"return math.random(1e9)", "return redis.call('SRANDMEMBER', 's')"} {
		picks := describe(t, r.apply(r.batch(slices.Repeat([]fsm.Request{evalRequest(1, text)}, 10)...)))
		slices.Sort(picks)
		if distinct := slices.Compact(picks); len(distinct) < 8 {
			t.Errorf("%s gave only %v", text, distinct)
		}
	}
}

func TestWaitersAndWatchesSeeOnlyTheEndOfAScript(t *testing.T) {
	n := newNode(t)
	token := &fsm.Token{1}
	n.expect("0 done [OK]; 1 parked", watch(token, "l"), request(1, "BLPOP l 0"))
	n.expect("2 done [nil]", evalRequest(2, "redis.call('RPUSH', 'l', 'a') redis.call('DEL', 'l') return redis.call('BLPOP', 'l', 0)"))
	n.expect("3 done [nil-array]", exec(3, token, "SET k v"))
	n.expect("1 offered; 4 done [2]", evalRequest(4, "redis.call('RPUSH', 'l', 'a') return redis.call('LPUSH', 'l', 'b')"))
	n.expect(`1 served [["l", "b"]]`, n.accept(1))
}

const countThenPop = "redis.call('INCR', 'n') redis.call('RPUSH', 'log', 'x') redis.call('PUBLISH', 'c', 'm') " +
	"return redis.call('LPOP', 'l')"

func TestAHeldScriptLeavesNoTraceAndCostsOnlyItsOwnWork(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked", request(1, "BLPOP l 0"))
	token := &fsm.Token{1}
	n.expect("0 done [OK]; 1 offered; 2 done [2 1]", watch(token, "k"), request(2, "RPUSH l a b", "RPUSH log first"))
	digest := n.digest()
	workOf := func(count int, r fsm.Request) int64 {
		applied, err := n.applyAs(n.next(slices.Repeat([]fsm.Request{r}, count)...))
		must(t, err)
		expect(t, describe(t, applied.Receipts[1].Outcomes), fmt.Sprint(slices.Repeat([]string{"3 held []"}, count)))
		expect(t, fmt.Sprint(applied.Published, n.digest()), fmt.Sprint([]command.Message{}, digest))
		return applied.Work
	}
	for _, r := range []fsm.Request{
		evalRequest(3, countThenPop),
		execArgs(3, token, []string{"LPOP", "log"}, evalArgs(countThenPop)),
	} {
		if one, many := workOf(1, r), workOf(300, r); many > 300*one {
			t.Fatalf("one costs %d units, and 300 cost %d", one, many)
		}
	}
	// A long script outlasts its savepoint, and the attempt is dropped instead.
	workOf(2, evalRequest(3, "redis.call('SELECT', 1) redis.call('SET', 'k', 'v') "+
		"for i = 1, 1e5 do math.floor(i) end redis.call('SELECT', 0) "+countThenPop))

	pipeline := fsm.Request{ID: 4, Commands: commands([]string{"INCR", "before"}, evalArgs(countThenPop))}
	n.expect("4 held [1]", pipeline)
	n.expect(`1 served [["l", "a"]]; 5 done ["b"]; 6 done [2 2]`, n.accept(1), evalRequest(5, countThenPop), request(6, "INCR n", "LLEN log"))
}

func TestLaterOffersDoNotStarveAScript(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked", request(1, "BLPOP l 0"), request(2, "BLPOP l 0"))
	n.expect("1 offered; 3 done [1]", request(3, "RPUSH l a"))
	counting, deleting := evalRequest(4, "return redis.call('LLEN', 'l')"), evalRequest(5, "return redis.call('DEL', 'l')")
	n.expect("4 held; 5 held", counting, deleting)
	counting.Offer, deleting.Offer = n.holds[4].Offer, n.holds[5].Offer
	n.expect(`1 served [["l", "a"]]; 2 offered; 6 done [1]`, n.accept(1), request(6, "RPUSH l b"))
	n.expect("4 done [1]; 5 held", counting, deleting)
	deleting.Kind = fsm.PriorityRetry
	n.expect("5 done [1]", deleting)
}

func TestEndlessScriptsShareNoLogEntry(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	requests := append(slices.Repeat([]fsm.Request{evalRequest(1, "while true do end")}, 20), request(2, "INCR n"))
	applied, err := r.applyAs(r.next(requests...))
	must(t, err)
	for _, outcome := range applied.Receipts[1].Outcomes[:20] {
		expect(t, fmt.Sprint(outcome.Ran, replies(t, outcome.Reply)), "0 []")
	}
	if applied.Work > meter.Budget/2 {
		t.Fatalf("the log entry did %d units of work", applied.Work)
	}
}

func TestAShortDiskRefusesOnlyScriptsThatOnlyAdd(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("RPUSH wait j1 j2", "SET lock token")
	r.entry.DiskShort = true
	const add = "local id = redis.call('INCR', 'id') redis.pcall('HSET', id, 'f', 'v') redis.call('EXPIRE', id, 9) " +
		"redis.call('PUBLISH', 'c', id) return redis.call('LPUSH', 'wait', id)"
	const fetch = "local id = redis.call('RPOPLPUSH', 'wait', 'active') redis.call('HSET', id, 'at', 1) return id"
	const extend = "redis.call('SET', 'lock', 'token', 'PX', 30000) return redis.call('SREM', 'stalled', 'j2')"
	const saveError = "return redis.call('HSET', 'j2', 'error', 'text')"
	const finish = "redis.call('ZADD', 'done', 1, 'j2') return redis.call('LREM', 'active', -1, 'j2')"

	expectContains(t, r.eval(add), "(error) OOM ")
	reply, _ := r.runAlone(execArgs(1, nil, evalArgs(add), evalArgs(saveError)))
	expectContains(t, reply, "EXECABORT Transaction discarded because of: OOM")
	expect(t, r.read("EXISTS", "id", "1", "j2"), "0")
	expect(t, r.read("SCRIPT", "EXISTS", hashOfScript(add), hashOfScript(saveError)), "[1, 1]")

	expect(t, r.eval(fetch), `"j2"`)
	expect(t, r.eval(extend), "0")
	reply, _ = r.runAlone(execArgs(1, nil, evalArgs(saveError), evalArgs(finish)))
	expect(t, reply, "[1, 1]")
	expect(t, r.eval("#!lua flags=allow-oom\nreturn redis.call('INCR', 'id')"), "1")
}

func TestAFloodOfScriptsEvictsNoneThatIsInUse(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	const once, loaded, calledOnce, sentOften = "return 'once'", "return 'loaded'", "return 'called'", "return 'often'"
	r.runAlone(fsm.Request{Commands: commands(evalArgs(once), []string{"SCRIPT", "LOAD", loaded},
		evalArgs(calledOnce), []string{"EVALSHA", hashOfScript(calledOnce), "0"}, []string{"FLUSHALL"})})
	for round := range 15 {
		flood := [][]string{evalArgs(sentOften)}
		for i := range 100 {
			flood = append(flood, evalArgs(fmt.Sprint("return ", round*100+i)))
		}
		r.runAlone(fsm.Request{Commands: commands(flood...)})
	}
	r.restart(r.checkpoint())
	expect(t, r.read("SCRIPT", "EXISTS", hashOfScript(once), hashOfScript(loaded), hashOfScript(calledOnce), hashOfScript(sentOften)), "[0, 1, 1, 1]")
	expect(t, r.write("EVALSHA "+hashOfScript(loaded)+" 0"), `"loaded"`)
	count := func() string {
		view := r.view()
		defer view.Close()
		n, textBytes := scripts.Count(view.Read())
		return fmt.Sprint(n, textBytes < 17<<20)
	}
	expect(t, count(), "1026 true")

	for i := range 20 {
		r.eval(fmt.Sprint("return ", i, " --", strings.Repeat("x", 1000<<10)))
	}
	expect(t, count(), "18 true")
	r.write("SCRIPT FLUSH")
	expect(t, r.digest(), newReplica(t).digest())
}

func TestALargeScriptIsPaidForOnce(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	text := strings.Repeat("if false then redis.call('PING') end\n", 1000)
	_, first := r.runAlone(evalRequest(1, text))
	digest := r.digest()
	_, second := r.runAlone(evalRequest(1, text))
	if second > first/10 || r.digest() != digest {
		t.Fatalf("it costs %d units and then %d, or has written again", first, second)
	}
}

func TestAScriptThatTheCacheCannotKeepIsPaidForEachTime(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	dense := "if false then " + strings.Repeat("a()", 10_000) + " end"
	invalid := dense + " end"
	r.eval(dense)
	r.entry.DiskShort = true // a refused transaction stores its scripts without compiling them
	r.runAlone(execArgs(1, nil, []string{"SET", "k", "v"}, evalArgs(invalid)))
	expect(t, r.read("SCRIPT", "EXISTS", hashOfScript(invalid)), "[1]")
	for _, text := range []string{dense, invalid} {
		for _, request := range []fsm.Request{evalRequest(1, text), request(1, "EVALSHA "+hashOfScript(text)+" 0")} {
			if reply, work := r.runAlone(request); work < 5*int64(len(text)) {
				t.Errorf("%s cost only %d units", reply, work)
			}
		}
	}
}

func TestTheLineBreaksThatAnErrorReplyDropsArePaidFor(t *testing.T) {
	t.Parallel()
	reply, work := newReplica(t).runAlone(evalRequest(1,
		`local e, all = {err = 'E' .. string.rep('\n', 1e4)}, {} for i = 1, 100 do all[i] = e end return all`))
	if work < 100*1e4/meter.ReplyBytesPerUnit {
		t.Fatalf("%.50s cost only %d units", reply, work)
	}
}

func TestScriptsWaitForTheirBehaviourVersion(t *testing.T) {
	t.Parallel()
	r := newUnmeteredReplica(t)
	r.entry.DiskShort = true
	expect(t, r.eval("return 1"), "(error) "+command.ErrNotUpgraded.Error())
	r.runAlone(execArgs(1, nil, evalArgs("return 1"), []string{"SET", "k", "v"}))
	expect(t, r.digest(), newReplica(t).digest())
}

// The crash is raised by the hook that a long script calls, from within the runtime.
func TestAScriptThatCrashesCanBeNamedAndSkipped(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.OnLongWork = func() { panic("a bug") }
	const text = "pcall(function() while true do redis.call('INCR', 'n') end end)"
	r.next(request(1, "INCR n"), evalRequest(2, text))
	_, err := r.applyAs(r)
	crash, crashed := errors.AsType[*fsm.Crash](err)
	if !crashed || !strings.Contains(crash.What, text) {
		t.Fatalf("got %v", err)
	}
	r.ToSkip = []fsm.StepID{crash.Step}
	applied, err := r.applyAs(r)
	must(t, err)
	expectContains(t, describe(t, applied.Receipts[1].Outcomes)[1], "skipped by the operator")
	expect(t, r.read("GET", "n"), `"1"`)
}

// A script that failed early would compare little between replicas.
func TestTheUnrepeatableScriptsRunToTheirEnd(t *testing.T) {
	t.Parallel()
	r, g := newReplica(t), fsmtest.New(1)
	for range 40 {
		if reply, _ := r.runAlone(fsm.Request{Commands: commands(g.UnrepeatableScript())}); strings.Contains(reply, "(error)") {
			t.Fatal(reply)
		}
	}
}
