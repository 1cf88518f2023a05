package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm/fsmtest"
	"quorill/internal/client"
)

func (r *replica) kept() []string { return entryIDs(r.read("XRANGE", "s", "-", "+")) }

func (r *replica) jobs() (jobs []string) {
	for _, e := range r.read("XRANGE", "s", "-", "+").Items {
		jobs = append(jobs, e.Items[1].Field("job").Text)
	}
	return jobs
}

func TestDelayedEntriesComeOnceInOrderAndNeverEarly(t *testing.T) {
	r := newQueue(t, 0, "")
	r.entry.TimeMicros += 500
	r.write("Q.ADD s DELAY 200 job c", "Q.ADD s DELAY 100 job a", "Q.ADD s DELAY 100 job b", "Q.ADD s AT 1 job now")
	token := r.write("Q.ADD s DELAY 150 job cancelled").Text
	expect(t, fmt.Sprint(r.jobs(), r.read("Q.INFO", "s").Field("delayed")), "[now] 4")
	expect(t, r.read("Q.DELAYED", "s", "AFTER", token).Items[0].Items[1], `["job", "c"]`)
	expect(t, fmt.Sprint(r.write("Q.CANCEL s "+token), r.write("Q.CANCEL s "+token)), "1 0")
	r.take("a", 1)
	r.write("RENAME s away", "RENAME away s")
	r.apply(r.batch(request(7, "XREADGROUP GROUP g w COUNT 1 BLOCK 0 STREAMS s >")))
	expect(t, r.pass(100), "[]")
	expect(t, r.pass(1), `[7 served [[["s", [["1700000000101-0", ["job", "a"]]]]]]]`)
	r.restart(r.checkpoint())
	r.elect(5000)
	r.pass(0)
	expect(t, fmt.Sprint(r.jobs(), r.read("Q.INFO", "s").Field("delayed-bytes")), "[now a b c] 0")
	r.expectQuiet()
	r.write("Q.ADD s DELAY 10 job deleted", "DEL s", "XADD s * job new")
	r.expectQuiet()
	r.pass(20)
	expect(t, r.jobs(), "[new]")
}

func TestAckedEntriesGoOnceEveryGroupIsDone(t *testing.T) {
	r := newQueue(t, 5, "")
	r.write("XGROUP DESTROY s g", "Q.RETAIN s ACKED ON")
	r.pass(100)
	r.write("XGROUP CREATE s g 0", "XGROUP CREATE s h 3")
	r.take("a", 5)
	for _, step := range [][2]string{
		{"XACK s g 2 4 5", "[1-0 3-0 4-0 5-0]"},
		{"XREADGROUP GROUP h w COUNT 1 NOACK STREAMS s >", "[1-0 3-0 5-0]"},
		{"XACK s g 3", "[1-0 5-0]"},
		{"XGROUP DESTROY s h", "[1-0]"},
		{"XGROUP DELCONSUMER s g a", "[]"},
	} {
		r.write(step[0])
		r.pass(50)
		expect(t, r.kept(), step[1])
		r.expectQuiet()
	}
}

func TestAFullStreamRefusesRatherThanLose(t *testing.T) {
	r := newQueue(t, 3, "")
	r.write("Q.ADD s DELAY 10 job delayed", "Q.RETAIN s MAX-LEN 3")
	r.refuses("XADD s * job no", "MAX-LEN 3, and group 'g'")
	r.refuses("Q.ADD s DELAY 5 job no", "MAX-LEN 3, and group 'g'")
	r.take("a", 3)
	if got := describe(t, r.apply(r.batch(exec(1, nil, "SET done 1", "XADD s * job no"))))[0]; !strings.Contains(got, "EXECABORT") || r.read("EXISTS", "done").Int != 0 {
		t.Fatalf("a transaction that met a full stream got %s", got)
	}
	r.pass(10)
	expect(t, strings.Contains(r.read("Q.INFO", "s").Field("problem").Text, "is due, but stream 's' is full"), "true")
	r.expectQuiet()
	r.write("XACK s g 2")
	r.refuses("XADD s * job no", "is full")
	expect(t, r.jobs(), "[j1 j3 delayed]")

	r.write("Q.RETAIN s MAX-LEN 0 MAX-BYTES 60")
	r.refuses("XADD s * job no", "MAX-BYTES 60, and group 'g'")
	r.write("Q.RETAIN s WHEN-FULL DROP", "XADD s * job j4")
	r.refuses("XADD s * job "+strings.Repeat("v", 60), "cannot fit")
	expect(t, fmt.Sprint(r.jobs(), r.read("Q.INFO", "s").Field("bytes")), "[delayed j4] 53")
}

func TestOldEntriesGoFromAnIdleStream(t *testing.T) {
	r := newQueue(t, 0, "")
	r.write("Q.RETAIN s MAX-AGE 1000", "XADD s * job held", "XADD s * job acked")
	r.pass(500)
	r.write("XADD s * job later")
	ids := r.take("a", 3)
	r.write("XACK s g " + ids[1] + " " + ids[2])
	for _, step := range []struct {
		millis int64
		want   string
	}{{400, "[held acked later]"}, {101, "[held later]"}, {500, "[held]"}} {
		r.pass(step.millis)
		expect(t, r.jobs(), step.want)
	}
	r.expectQuiet()
	r.write("XGROUP DESTROY s g", "XADD s * job last")
	r.pass(1000)
	expect(t, r.jobs(), "[last]")
	r.pass(50)
	expect(t, r.jobs(), "[]")
}

// queueCommand returns a command that uses one of the queue service's features.
func queueCommand(g *fsmtest.Generator, key, group string) string {
	pick := func(choices ...string) string { return choices[g.IntN(len(choices))] }
	return pick(
		fmt.Sprint("Q.POLICY ", key, " ", group, " ", pick("ACK-TIMEOUT 0", "ACK-TIMEOUT 40", "BACKOFF 20 90", "BACKOFF 0 0", "CONSUMER-TTL 0", "CONSUMER-TTL 120",
			"ORDER-BY f", "ORDER-BY 0", "PRIORITY-BY f", "PRIORITY-BY 0", "PAUSED ON", "PAUSED OFF RATE 0 MAX-PENDING 0", "RATE 5 50", "MAX-PENDING 4",
			"MAX-DELIVERIES 0", "MAX-DELIVERIES 2 DEAD-LETTER dead", "MAX-DELIVERIES 3 DEAD-LETTER "+g.Keys[1])),
		fmt.Sprint("Q.RETAIN ", pick(key, "dead"), " ", pick("ACKED ON", "ACKED OFF", "MAX-LEN 0", "MAX-LEN 20", "MAX-BYTES 0", "MAX-BYTES 3000", "WHEN-FULL DROP", "WHEN-FULL REJECT")),
		fmt.Sprint("Q.ADD ", pick("dead", g.Keys[1]), " DELAY ", g.IntN(300), " f v"),
		"Q.REDRIVE "+pick("dead", g.Keys[1])+" COUNT 3",
	)
}

// Two groups work a stream at random. Retention must keep exactly what they need, and
// each job must end as one ack or one dead letter.
func TestAQueueKeepsWhatIsNeededAndLosesNothing(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		r, groups := newReplica(t), []string{"g", "h"}
		r.write("XGROUP CREATE s g 0 MKSTREAM", "XGROUP CREATE s h 0", "Q.RETAIN s "+[]string{"ACKED ON", "MAX-LEN 300", "MAX-BYTES 9000", "MAX-AGE 70"}[g.IntN(4)])
		for _, group := range groups {
			r.write("Q.POLICY s " + group + " ACK-TIMEOUT 300 BACKOFF 5 50 MAX-DELIVERIES 3 DEAD-LETTER dead CONSUMER-TTL 200")
		}
		added, ends := 0, map[string]int{}
		work := func(group string, careless bool) {
			reply := r.write(fmt.Sprint("XREADGROUP GROUP ", group, " w", g.IntN(20), " COUNT ", 1+g.IntN(90), " STREAMS s >"))
			for i := 0; !reply.Absent && i < len(reply.Items[0].Items[1].Items); i++ {
				switch e := reply.Items[0].Items[1].Items[i]; {
				case !careless || g.IntN(3) > 0:
					ends[e.Items[1].Field("job").Text+","+group] += int(r.write("XACK s " + group + " " + e.Items[0].Text).Int)
				case g.IntN(2) == 0:
					r.write(fmt.Sprint("XNACK s ", group, []string{" FAIL", " SILENT", " FATAL"}[g.IntN(3)], " IDS 1 ", e.Items[0].Text))
				}
			}
		}
		for range 150 {
			for range g.IntN(20) {
				if r.write(fmt.Sprintf([]string{"XADD s * job j%d", "Q.ADD s DELAY 90 job j%d"}[g.IntN(2)], added)).Kind == client.Bulk {
					added++
				}
			}
			work(groups[g.IntN(2)], true)
			if r.pass(g.Int64N(30)); g.IntN(20) == 0 {
				r.write(fmt.Sprint("Q.POLICY s g MAX-DELIVERIES ", 2+g.IntN(3)))
			}
		}
		checkCounts(r, "s")
		for range 200 {
			work("g", false)
			work("h", false)
			r.pass(100)
		}
		for _, letter := range r.letters() {
			values := strings.Split(letter, ",")
			ends[values[0]+","+values[2]]++
		}
		expect(t, len(ends), fmt.Sprint(2*added))
		for job, n := range ends {
			expect(t, fmt.Sprint(job, " ", n), job+" 1")
		}
		if info := r.read("Q.INFO", "s"); info.Field("length").Int > info.Field("max-len").Int && info.Field("bytes").Int > info.Field("max-bytes").Int {
			t.Fatalf("too much is kept: %s", info)
		}
		r.pass(1000)
		r.expectQuiet()
	})
}

func TestDelayedEntriesThatWaitForRoomComeFirst(t *testing.T) {
	r := newQueue(t, 0, "")
	r.write("Q.ADD s DELAY 10 job "+strings.Repeat("v", 99), "Q.RETAIN s MAX-BYTES 100", "XADD s * job small")
	r.pass(10)
	r.refuses("XADD s * job no", "is due, but stream 's' is full")
	r.write("XTRIM s MAXLEN 0")
	r.pass(50)
	expect(t, r.read("Q.INFO", "s").Field("bytes"), "121")

	r.write(append([]string{"Q.RETAIN s MAX-BYTES 0 MAX-LEN 1000"}, slices.Repeat([]string{"Q.ADD s DELAY 10 job delayed"}, 900)...)...)
	r.write(slices.Repeat([]string{"XADD s * job plain"}, 999)...)
	r.pass(10)
	r.write("XREADGROUP GROUP g w NOACK STREAMS s >")
	r.refuses("XADD s * job no", "come first")
	r.pass(0)
	r.write("XADD s * job last")
	expect(t, r.jobs()[998:], "[delayed last]")
}

func TestRoomIsFoundBehindManyPendingEntries(t *testing.T) {
	const n = 30_000
	r := newQueue(t, n, "")
	for i := range 20 {
		r.write(fmt.Sprint("XGROUP CREATE s other", i, " $"))
	}
	r.write(fmt.Sprint("Q.RETAIN s MAX-LEN ", n))
	r.take("a", n)
	r.write(fmt.Sprint("XACK s g ", n))
	r.pass(50)
	expect(t, describe(t, r.apply(r.batch(exec(1, nil, "XADD s 99999 job fits")))), `[1 done [["99999-0"]]]`)
}

func TestRetentionComesToRestWithVeryManyGroups(t *testing.T) {
	r := newQueue(t, 1, "")
	lines := []string{"XGROUP SETID s g $"}
	for i := range 4200 {
		lines = append(lines, fmt.Sprint("XGROUP CREATE s g", i, " $"))
	}
	r.write(append(lines, "Q.RETAIN s MAX-LEN 1000")...)
	r.pass(100)
	r.expectQuiet()
}

func TestADeadLetterThatCannotGoBackHoldsUpNoOther(t *testing.T) {
	r := newQueue(t, 2, "DEAD-LETTER dead")
	r.write("XGROUP CREATE s h 0", "Q.POLICY s h DEAD-LETTER dead", "XNACK s h FATAL IDS 1 1 FORCE", "XGROUP DESTROY s h", "XNACK s g FATAL IDS 1 2 FORCE")
	reply := r.write("XGROUP SETID s g $", "Q.REDRIVE dead")
	expect(t, fmt.Sprint(reply.Field("remaining"), r.take("a", 9), strings.Contains(reply.Field("problem").Text, "group 'h'")), "1 [2-0] true")
}
