package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm/fsmtest"
	"quorill/internal/client"
)

// entriesOf returns all the entries in the reply to an XREADGROUP.
func entriesOf(reply client.Value) (entries []client.Value) {
	for _, stream := range reply.Items {
		entries = append(entries, stream.Items[1].Items...)
	}
	return entries
}

// However a worker gets its batches, and wherever the poison stands, only that ends as a
// dead letter. The worker acks nothing of a batch that has any.
func TestOnlyPoisonIsCondemned(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		for _, fetch := range [][]string{
			{"XREADGROUP GROUP g w COUNT 10 STREAMS s t > >"},
			{"XREADGROUP GROUP g w COUNT 10 BLOCK 0 STREAMS s t > >"},
			{"XREADGROUP GROUP g w COUNT 10 CLAIM 50 STREAMS s t > >"},
			{"XREADGROUP GROUP g w COUNT 10 STREAMS s t 0 0", "XREADGROUP GROUP g w COUNT 10 STREAMS s t > >"},
			{"XCLAIM s g w 50 " + joined(idsFrom(1)), "XCLAIM t g w 50 " + joined(idsFrom(101)), "XREADGROUP GROUP g w COUNT 10 STREAMS s t > >"},
			{"XAUTOCLAIM s g w 50 - COUNT 10", "XAUTOCLAIM t g w 50 - COUNT 10", "XREADGROUP GROUP g w COUNT 10 STREAMS s t > >"},
		} {
			r, limit := newReplica(t), 2+g.IntN(3)
			var want []string
			for i, key := range []string{"s", "t"} {
				r.write("XGROUP CREATE "+key+" g 0 MKSTREAM", fmt.Sprint("Q.POLICY ", key, " g ACK-TIMEOUT 100 MAX-DELIVERIES ", limit, " DEAD-LETTER dead"))
				for _, id := range idsFrom(100*i + 1) {
					job := []string{"good", "good", "good", "poison"}[g.IntN(4)]
					r.write(fmt.Sprint("XADD ", key, " ", id, " job ", job))
					if job == "poison" {
						want = append(want, fmt.Sprint("poison,", key, ",g,", id, "-0,", limit, ",max-deliveries,w,"))
					}
				}
			}
			done := int64(0)
			for range 150 {
				done += r.workOnce(fetch)
			}
			got := r.letters()
			slices.Sort(got)
			slices.Sort(want)
			expect(t, fmt.Sprint(fetch, done, got), fmt.Sprint(fetch, 30-len(want), want))
		}
	})
}

func idsFrom(first int) (ids []int) {
	for i := range 15 {
		ids = append(ids, first+i)
	}
	return ids
}

// workOnce takes the first batch that one of the commands brings, and returns how many it acked.
func (r *replica) workOnce(fetch []string) (acked int64) {
	var entries []client.Value
	for _, line := range fetch {
		outcomes := r.apply(r.batch(request(1, line)))
		outcomes = append(outcomes, r.apply(r.batch(release(1)))...)
		for _, o := range outcomes {
			for _, reply := range replies(r.t, o.Reply) {
				switch strings.Fields(line)[0] {
				case "XAUTOCLAIM":
					entries = reply.Items[1].Items
				case "XCLAIM":
					entries = reply.Items
				default:
					entries = entriesOf(reply)
				}
			}
		}
		if len(entries) > 0 {
			break
		}
	}
	if len(entries) == 0 || slices.ContainsFunc(entries, func(e client.Value) bool { return e.Items[1].Field("job").Text == "poison" }) {
		r.pass(60)
		return 0
	}
	for _, e := range entries {
		acked += r.write("XACK s g "+e.Items[0].Text).Int + r.write("XACK t g "+e.Items[0].Text).Int
	}
	return acked
}

func TestWithoutALimitPoisonDoesNotHoldUpItsBatchForEver(t *testing.T) {
	r := newQueue(t, 3, "ACK-TIMEOUT 100")
	for _, want := range []string{"[1-0 2-0 3-0]", "[1-0 2-0 3-0]", "[1-0]", "[2-0]"} {
		expect(t, r.take("a", 10), want)
		r.pass(101)
	}
}

func TestHistoryReadsKeepToTheLimit(t *testing.T) {
	r := newQueue(t, 1, "MAX-DELIVERIES 3 DEAD-LETTER dead")
	deliveries := len(r.take("a", 1))
	for range 10 {
		deliveries += len(entriesOf(r.write("XREADGROUP GROUP g a STREAMS s 0")))
	}
	r.pass(0)
	expect(t, fmt.Sprint(deliveries, r.letters(), r.figure("pending")), "3 [j1,s,g,1-0,3,max-deliveries,a,] 0")
}

func TestARedriveReachesOnlyTheGroupThatFailedIt(t *testing.T) {
	r := newQueue(t, 1, "MAX-DELIVERIES 1 DEAD-LETTER dead")
	const billing = "XREADGROUP GROUP billing w NOACK STREAMS s >"
	r.write("XGROUP CREATE s billing 0", "Q.RETAIN s ACKED ON", billing)
	r.take("a", 1)
	r.write("XNACK s g FAIL IDS 1 1", "XTRIM dead MAXLEN 0", "XADD s 2 job j2", billing)
	r.take("a", 1)
	r.write("XNACK s g FAIL IDS 1 2")
	r.pass(50)
	expect(t, r.write("Q.REDRIVE dead"), `["returned", 0, "appended", 1, "remaining", 0, "problem", nil]`)
	r.restart(r.checkpoint())
	expect(t, fmt.Sprint(r.write(billing), r.read("XREAD", "STREAMS", "s", "0")), "nil-array nil-array")
	expect(t, r.write("XREADGROUP GROUP g b STREAMS s >"), `[["s", [["2-0", ["job", "j2"]]]]]`)
	expect(t, fmt.Sprint(r.write("XACK s g 2"), r.take("b", 9), r.write("Q.REDRIVE dead").Field("appended")), "1 [] 0")
}

func TestARedrivenJobKeepsItsFields(t *testing.T) {
	r := newQueue(t, 0, "MAX-DELIVERIES 1 DEAD-LETTER dead")
	large := strings.Repeat("v", 2<<20)
	r.write("Q.RETAIN s MAX-AGE 1000 WHEN-FULL DROP", "XADD s * job small", "XADD s * job "+large)
	fail := func() {
		reply := r.write("XREADGROUP GROUP g a STREAMS s >")
		for i, e := range entriesOf(reply) {
			expect(t, e.Items[1].Field("job").Text == []string{"small", large}[i], "true")
			r.write("XNACK s g FAIL IDS 1 " + e.Items[0].Text)
		}
		expect(t, r.read("XLEN", "dead"), "2")
	}
	fail()
	r.pass(990)
	expect(t, r.write("Q.REDRIVE dead").Field("returned"), "2")
	r.pass(100)
	r.write("XADD s DELREF MAXLEN 0 * job trimmed")
	expect(t, fmt.Sprint(r.jobs(), r.read("MEMORY", "USAGE", "s").Int > 2<<20), "[] true")
	fail()
	expect(t, fmt.Sprint(r.letters()[0], " ", r.read("MEMORY", "USAGE", "s").Int < 1000), "small,s,g,1700000000000-0,1,max-deliveries,a, true")
}

func TestARedriveIntoAStreamThatWasMadeAnewTakesNoOthersID(t *testing.T) {
	r := newQueue(t, 2, "DEAD-LETTER dead")
	r.write("XNACK s g FATAL IDS 2 1 2 FORCE", "DEL s", "XADD s 1 job other", "XGROUP CREATE s g 0", "Q.POLICY s g DEAD-LETTER dead", "Q.REDRIVE dead")
	var got []string
	for _, e := range entriesOf(r.write("XREADGROUP GROUP g a STREAMS s >")) {
		got = append(got, e.Items[1].Field("job").Text)
	}
	expect(t, fmt.Sprint(got, r.figure("pending")), "[j1 j2 other] 3")
}

func TestAHistoryReadCondemnsNoJobThatIsStillInTime(t *testing.T) {
	r := newQueue(t, 1, "ACK-TIMEOUT 100 MAX-DELIVERIES 1 DEAD-LETTER dead")
	r.take("a", 1)
	expect(t, r.write("XREADGROUP GROUP g a STREAMS s 0"), `[["s", []]]`)
	r.pass(90)
	expect(t, fmt.Sprint(r.write("XACK s g 1"), r.letters()), "1 []")
}

func TestAnotherGroupCannotDeleteARedrivenJob(t *testing.T) {
	r := newQueue(t, 1, "DEAD-LETTER dead")
	r.take("a", 1)
	r.write("XGROUP CREATE s billing 0", "XREADGROUP GROUP billing w STREAMS s >", "XNACK s g FATAL IDS 1 1", "Q.REDRIVE dead")
	r.write("XACKDEL s billing DELREF IDS 1 1", "XDELEX s DELREF IDS 1 1")
	expect(t, r.write("XREADGROUP GROUP g a STREAMS s >"), `[["s", [["1-0", ["job", "j1"]]]]]`)
}

func TestARedriveAheadOfTheCursorIsDeliveredOnce(t *testing.T) {
	r := newQueue(t, 2, "DEAD-LETTER dead")
	r.write("XNACK s g FATAL IDS 1 1 FORCE", "Q.REDRIVE dead")
	expect(t, fmt.Sprint(r.take("a", 1), r.write("XACK s g 1"), r.take("a", 9)), "[1-0] 1 [2-0]")
	r.write("XGROUP SETID s g 0")
	expect(t, r.take("a", 9), "[1-0 2-0]")
}
