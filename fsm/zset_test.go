package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/meter"
)

// addJobs adds the members [from, to) to a sorted set, each with its number as its score.
func (r *replica) addJobs(key string, from, to int) {
	for ; from < to; from += 5000 {
		args := []string{"ZADD", key}
		for i := from; i < min(to, from+5000); i++ {
			args = append(args, fmt.Sprint(i), fmt.Sprint("job:", i))
		}
		describe(r.t, r.apply(r.batch(fsm.Request{Commands: commands(args)})))
	}
}

// workOf returns the meter's units for a log entry with one transaction.
func (r *replica) workOf(lines ...string) int64 {
	entry := r.entry
	entry.Batches = [][]byte{r.batch(exec(1, nil, lines...))}
	r.log = append(r.log, entry.Encode())
	applied, err := r.Apply(uint64(len(r.log)), entry.Encode(), func(fsm.Origin) bool { return true })
	must(r.t, err)
	if reply := describe(r.t, applied.Receipts[1].Outcomes)[0]; strings.Contains(reply, "error") {
		r.t.Fatalf("%s: %s", lines, reply)
	}
	return applied.Work
}

func TestASortedSetCostsLittleMoreWhenItIsLarge(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.addJobs("small", 0, 1000)
	r.addJobs("large", 0, 30_000)
	for _, line := range []string{
		"ZADD %s 500.5 new", "ZADD %s 900.5 job:300", "ZPOPMIN %s", "ZRANK %s job:700", "ZCOUNT %s 100 25000",
		"ZRANGE %s 600 609", "ZRANGEBYSCORE %s 0 +inf LIMIT 800 10", "ZSCAN %s 0",
	} {
		small, large := r.workOf(fmt.Sprintf(line, "small")), r.workOf(fmt.Sprintf(line, "large"))
		t.Log(line, small, large)
		if large > 3*small {
			t.Errorf("%s costs %d units at 1,000 members, and %d at 30,000", line, small, large)
		}
	}

	// A scheduler adds at one end and removes from the other.
	const poll = "ZRANGEBYSCORE large -inf +inf LIMIT 0 1"
	before := r.workOf(poll)
	for from := 0; from < 20_000; from += 5000 {
		r.write(fmt.Sprint("ZREMRANGEBYSCORE large -inf (", from+5000))
	}
	r.addJobs("large", 30_000, 35_000)
	if after := r.workOf(poll); after > 2*before {
		t.Errorf("polling the head cost %d units, and %d after many removals", before, after)
	}
	if work := r.workOf("DEL large"); work > 2*meter.RangeDelete {
		t.Errorf("DEL cost %d units", work)
	}
}

func TestIntersectingLargeSortedSetsDoesNotLookUpEachMember(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.addJobs("a", 0, 4000)
	r.addJobs("b", 2000, 6000)
	expect(t, r.read("ZINTERCARD", "2", "a", "b"), "2000")
	expect(t, r.write("ZINTERSTORE both 2 a b", "ZSCORE both job:3999"), `"7998"`)
	expect(t, r.write("ZDIFFSTORE rest 2 a b", "ZRANGE rest -1 -1"), `["job:1999"]`)
	perLookup := r.workOf("ZINTERCARD 2 b a LIMIT 100") / 100
	if perMember := r.workOf("ZINTERCARD 2 b a") / 4000; perMember > perLookup*2/3 {
		t.Fatalf("a member costs %d units, and one that is looked up %d", perMember, perLookup)
	}
}

func TestRemovingMostOfASortedSetCostsOnlyWhatStays(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.addJobs("z", 0, 10_000)
	r.write("EXPIRE z 100")
	if work := r.workOf("ZREMRANGEBYRANK z 1 -201"); work > 2*meter.RangeDelete {
		t.Errorf("it cost %d units", work)
	}
	expect(t, fmt.Sprint(r.read("ZRANGE", "z", "0", "1"), r.read("ZRANK", "z", "job:9999"), r.read("TTL", "z")),
		`["job:0", "job:9800"] 200 100`)
	expect(t, r.write("ZREM z job:5000 job:9900"), "1")
}

func TestAPopRepliesWithMembersThatAreGoneBeforeItIsSent(t *testing.T) {
	t.Parallel()
	r, follower := newReplica(t), newReplica(t)
	follower.discardsReplies = true
	var names []string
	add := func(from, to int) []string {
		args := []string{"ZADD", "z"}
		for i := from; i < to; i++ {
			names = append(names, fmt.Sprint(i, strings.Repeat("x", []int{300, 20_000}[i%2])))
			args = append(args, fmt.Sprint(i), names[i])
		}
		return args
	}
	describe(t, r.apply(r.batch(fsm.Request{Commands: commands(add(0, 300))})))
	popped := r.apply(r.batch(fsm.Request{Commands: commands(add(300, 310), []string{"ZPOPMIN", "z", "305"}, []string{"DEL", "z"})}))
	r.write("ZADD z 1 other")
	if _, isWhole := popped[0].Reply.Encoded(); isWhole {
		t.Fatal("the whole reply is held in memory")
	}
	got := replies(t, popped[0].Reply)[1].Items
	expect(t, len(got), "610")
	for i, name := range names[:305] {
		if got[2*i].Text != name || got[2*i+1].Text != fmt.Sprint(i) {
			t.Fatalf("member %d is %.20s", i, got[2*i].Text)
		}
	}
	follower.follow(r)
	expect(t, follower.digest(), r.digest())
}

func TestAUnionPastItsLimitIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("ZADD out 1 old")
	for i := range 9 {
		args := []string{"ZADD", "z", "1", fmt.Sprint(i, strings.Repeat("x", 8<<20))}
		describe(t, r.apply(r.batch(fsm.Request{Commands: commands(args)})))
	}
	if reply := r.read("ZUNION", "1", "z").String(); !strings.Contains(reply, "limit of 67108864 bytes") {
		t.Fatalf("got %.100s", reply)
	}
	if reply := r.write("ZUNIONSTORE out 1 z").String(); !strings.Contains(reply, "limit") {
		t.Fatalf("got %.100s", reply)
	}
	expect(t, r.read("ZRANGE", "out", "0", "-1"), `["old"]`)
}
