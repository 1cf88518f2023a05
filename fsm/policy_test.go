package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/internal/client"
)

// newQueue has entries 1-0 to n-0 in stream s, and group g with these options.
func newQueue(t *testing.T, n int, options string) *replica {
	t.Parallel()
	r := newReplica(t)
	lines := []string{"XGROUP CREATE s g 0 MKSTREAM"}
	for i := range n {
		lines = append(lines, fmt.Sprint("XADD s ", i+1, " job j", i+1))
	}
	if r.write(lines...); options != "" {
		expect(t, r.write("Q.POLICY s g "+options), "OK")
	}
	return r
}

func entryIDs(entries client.Value) (ids []string) {
	for _, e := range entries.Items {
		ids = append(ids, e.Items[0].Text)
	}
	return ids
}

func (r *replica) take(consumer string, count int) []string {
	r.t.Helper()
	reply := r.write(fmt.Sprint("XREADGROUP GROUP g ", consumer, " COUNT ", count, " STREAMS s >"))
	if reply.Absent {
		return nil
	}
	return entryIDs(reply.Items[0].Items[1])
}

func (r *replica) figure(name string) client.Value {
	return r.read("Q.INFO", "s").Field("groups").Items[0].Field(name)
}

// letters gives the values of each entry in "dead".
func (r *replica) letters() (all []string) {
	for _, e := range r.read("XRANGE", "dead", "-", "+").Items {
		var values []string
		for i := 1; i < len(e.Items[1].Items); i += 2 {
			values = append(values, e.Items[1].Items[i].Text)
		}
		all = append(all, strings.Join(values, ","))
	}
	return all
}

func (r *replica) refuses(line, cause string) {
	r.t.Helper()
	if reply := r.write(line); reply.Kind != client.Error || !strings.Contains(reply.Text, cause) {
		r.t.Fatalf("%.200s got %.200s, want an error with %q", line, reply, cause)
	}
}

// expectQuiet fails if anything will ever be due.
func (r *replica) expectQuiet() {
	r.t.Helper()
	dueMillis, err := r.DueMillis(true)
	if must(r.t, err); dueMillis < 1<<62 {
		r.t.Fatalf("a timer is due in %d ms", dueMillis-r.entry.TimeMicros/1000)
	}
}

// elect writes a new leader's first entry, after so long without any.
func (r *replica) elect(millis int64) {
	r.entry.TimeMicros, r.entry.ReleaseAll = r.entry.TimeMicros+1000*millis, true
	describe(r.t, r.apply())
	r.entry.ReleaseAll = false
}

func TestAnUnackedEntryComesBackFirstAndEverLater(t *testing.T) {
	r := newQueue(t, 3, "ACK-TIMEOUT 100 BACKOFF 1000 3000")
	expect(t, r.take("a", 1), "[1-0]")
	r.pass(101)
	expect(t, r.take("b", 1), "[2-0]")
	r.write("XACK s g 2")
	r.pass(1001)
	expect(t, r.take("b", 5), "[1-0 3-0]")
	r.write("XACK s g 3")
	for i, backoff := range []int64{2000, 3000, 3000} {
		r.apply(r.batch(request(7, "XREADGROUP GROUP g c BLOCK 0 STREAMS s >")))
		expect(t, fmt.Sprint(r.pass(100), r.pass(1), r.pass(backoff)), "[] [] []")
		expect(t, r.pass(1), `[7 served [[["s", [["1-0", ["job", "j1"]]]]]]]`)
		expect(t, r.read("XPENDING", "s", "g", "-", "+", "9"), fmt.Sprintf(`[["1-0", "c", 0, %d]]`, i+3))
		r.restart(r.checkpoint())
	}
	expect(t, fmt.Sprint(r.write("XACK s g 1"), r.figure("redeliveries")), "1 4")
	r.expectQuiet()
}

func TestAWorkerExtendsItsTimeAndMayAckLate(t *testing.T) {
	r := newQueue(t, 2, "ACK-TIMEOUT 100")
	r.take("a", 2)
	r.pass(90)
	r.write("XCLAIM s g a 0 1 JUSTID")
	r.pass(90)
	expect(t, fmt.Sprint(r.write("XACK s g 2"), r.take("b", 9)), "1 []")
	r.pass(11)
	expect(t, r.take("b", 9), "[1-0]")
	r.write("XNACK s g FAIL IDS 1 1")
	expect(t, r.take("c", 9), "[1-0]")
	r.write("XNACK s g FAIL IDS 1 1", "Q.POLICY s g ACK-TIMEOUT 0")
	expect(t, r.take("c", 9), "[]")
	r.expectQuiet()
}

func TestDeadLettersSayWhereTheyCameFrom(t *testing.T) {
	r := newQueue(t, 5, "ACK-TIMEOUT 100 MAX-DELIVERIES 2 DEAD-LETTER dead")
	r.take("a", 5)
	r.write("XNACK s g FATAL IDS 1 2", "XDEL s 3 4", "XCLAIM s g b 0 4", "XACK s g 5")
	expect(t, r.letters(), "[j2,s,g,2-0,1,fatal,a, s,g,4-0,1,deleted,a,]")
	r.pass(101)
	expect(t, r.take("b", 9), "[1-0]")
	r.pass(60)
	expect(t, r.write("XREADGROUP GROUP g b STREAMS s 0"), `[["s", []]]`)
	r.pass(41)
	expect(t, r.letters()[2:], "[s,g,3-0,1,deleted,a, j1,s,g,1-0,2,max-deliveries,b,]")
	expect(t, fmt.Sprint(r.figure("pending"), r.figure("dead-letters")), "0 4")
	r.expectQuiet()

	r.write("XGROUP CREATE s other $", "XDEL s 2", "XADD dead * not one")
	expect(t, r.write("Q.REDRIVE dead COUNT 1"), `["returned", 0, "appended", 1, "remaining", 4, "problem", nil]`)
	reply := r.write("Q.REDRIVE dead")
	expect(t, fmt.Sprint(reply.Field("returned"), reply.Field("remaining"), strings.Contains(reply.Field("problem").Text, "no fields")), "1 3 true")
	expect(t, r.take("c", 9), "[2-0 1-0]")
	expect(t, r.read("XINFO", "GROUPS", "s").Items[1].Field("lag"), "0")
	expect(t, r.read("XPENDING", "s", "g", "-", "+", "1"), `[["1-0", "c", 0, 1]]`)
}

func TestAnEntryStaysPendingUntilItsDeadLetterCanBeMade(t *testing.T) {
	r := newQueue(t, 1, "MAX-DELIVERIES 1 DEAD-LETTER dead")
	r.take("a", 1)
	expectHeld := func(cause string) {
		t.Helper()
		r.pass(1000)
		expect(t, fmt.Sprint(r.take("b", 1), r.figure("pending"), strings.Contains(r.figure("problem").Text, cause)), "[] 1 true")
	}
	r.write("SET dead v", "XNACK s g FAIL IDS 1 1")
	expectHeld("not a stream")
	r.write("DEL dead", "XGROUP CREATE dead ops 0 MKSTREAM", "XADD dead 1 f v", "Q.RETAIN dead MAX-LEN 1", "PEXPIRE dead 2500")
	expectHeld("group 'ops'")
	r.entry.DiskShort = true
	expectHeld("disk")
	r.entry.DiskShort = false
	r.pass(1000)
	expect(t, fmt.Sprint(r.letters(), r.figure("problem"), r.read("TTL", "dead")), "[j1,s,g,1-0,1,max-deliveries,a,] nil -1")
}

func TestASilentConsumerGoesAndItsEntriesStay(t *testing.T) {
	r := newQueue(t, 4, "")
	r.take("early", 1)
	r.write("Q.POLICY s g CONSUMER-TTL 1000")
	r.take("acking", 2)
	r.take("deleted", 1)
	consumers := func() (names []string) {
		for _, c := range r.read("XINFO", "CONSUMERS", "s", "g").Items {
			names = append(names, c.Field("name").Text)
		}
		return names
	}
	expect(t, fmt.Sprint(r.write("XGROUP DELCONSUMER s g deleted"), r.take("blocked", 9)), "1 [4-0]")
	r.apply(r.batch(request(7, "XREADGROUP GROUP g blocked BLOCK 0 STREAMS s >")))
	r.pass(900)
	r.write("XACK s g 2")
	expect(t, r.pass(101), `[7 served [[["s", [["1-0", ["job", "j1"]]]]]]]`)
	expect(t, consumers(), "[acking blocked]")
	r.write("XACK s g 1 3 4")
	r.apply(r.batch(request(8, "XREADGROUP GROUP g blocked BLOCK 0 STREAMS s >")))
	r.pass(5000)
	r.expectQuiet()
	r.elect(0)
	r.pass(1000)
	expect(t, consumers(), "[blocked]")
	r.pass(1)
	expect(t, consumers(), "[]")
}

func TestAnOutageUsesUpNoTime(t *testing.T) {
	r := newQueue(t, 1, "ACK-TIMEOUT 1000 MAX-DELIVERIES 1 DEAD-LETTER dead CONSUMER-TTL 1000")
	r.take("a", 1)
	for range 20 {
		r.pass(10)
		r.write("SET k v")
		r.elect(3_600_000)
		r.restart("")
	}
	r.pass(790)
	expect(t, fmt.Sprint(r.figure("consumers"), r.letters()), "1 []")
	r.pass(211)
	expect(t, fmt.Sprint(r.figure("consumers"), len(r.letters())), "0 1")
}

func TestManyEntriesTimeOutInSteps(t *testing.T) {
	const n = 12_000
	r := newQueue(t, n, "")
	r.take("a", n)
	r.write("Q.POLICY s g ACK-TIMEOUT 10 MAX-DELIVERIES 1 DEAD-LETTER dead", "RENAME s moved")
	before := len(r.log)
	r.pass(11)
	expect(t, fmt.Sprint(r.read("XLEN", "dead"), len(r.log) > before+10, r.letters()[n-1]), "12000 truej12000,moved,g,12000-0,1,max-deliveries,a,")
	expect(t, r.write("Q.REDRIVE dead"), `["returned", 10000, "appended", 0, "remaining", 2000, "problem", nil]`)
}

func TestNonsenseIsRefusedByNameAndChangesNothing(t *testing.T) {
	r := newQueue(t, 1, "ACK-TIMEOUT 5")
	r.write("SET text v")
	before := r.digest()
	for line, cause := range map[string]string{
		"Q.POLICY s g ACK-TIMEOUT 9 MAX-DELIVERIES 3":    "needs a DEAD-LETTER",
		"Q.POLICY s g MAX-DELIVERIES 3 DEAD-LETTER s":    "must differ",
		"Q.POLICY s g MAX-DELIVERIES 3 DEAD-LETTER text": "WRONGTYPE the DEAD-LETTER",
		"Q.POLICY s g ACK-TIMEOUT -1":                    "ACK-TIMEOUT",
		"Q.POLICY s g CONSUMER-TTL 9223372036854775807":  "CONSUMER-TTL",
		"Q.POLICY s g BACKOFF 9 8":                       "min-ms is above",
		"Q.POLICY s g BACKOFF 9 ACK-TIMEOUT 1":           "needs both",
		"Q.POLICY s g ACK-TIMEOUT 1 ack-timeout 2":       "twice",
		"Q.POLICY s g TIMEOUT 1":                         "unknown option 'TIMEOUT'",
		"Q.POLICY s nobody ACK-TIMEOUT 1":                "NOGROUP",
		"Q.RETAIN new MAX-LEN 5 MAX-AGE -5":              "MAX-AGE",
		"Q.RETAIN s WHEN-FULL BLOCK":                     "DROP or REJECT",
		"Q.RETAIN s MAX-LEN 1 ACKED":                     "no value",
		"Q.RETAIN text ACKED ON":                         "WRONGTYPE",
		"Q.ADD new DELAY -1 f v":                         "DELAY",
		"Q.ADD new AT 1700000000000000 f v":              "milliseconds",
		"Q.ADD new DELAY 1 f v odd":                      "wrong number",
		"Q.CANCEL s 1-0":                                 "token",
		"Q.REDRIVE s COUNT 0":                            "COUNT",
	} {
		r.refuses(line, cause)
	}
	expect(t, r.digest(), before)
}

func TestAChangedPolicyAppliesToWhatIsWaiting(t *testing.T) {
	r := newQueue(t, 2, "BACKOFF 86400000 86400000")
	r.take("a", 2)
	r.write("XNACK s g FAIL IDS 1 1", "XNACK s g FATAL IDS 1 2", "Q.POLICY s g BACKOFF 0 MAX-DELIVERIES 2 DEAD-LETTER dead")
	expect(t, r.take("b", 9), "[1-0]")
	expect(t, r.write("XREADGROUP GROUP g c CLAIM 0 STREAMS s >"), "nil-array")
	r.pass(0)
	expect(t, r.letters(), "[j1,s,g,1-0,2,max-deliveries,b, j2,s,g,2-0,1,fatal,a,]")

	r.write("XTRIM s MAXLEN 0", "Q.RETAIN s MAX-LEN 1 WHEN-FULL DROP")
	expect(t, fmt.Sprint(r.write("Q.REDRIVE dead").Field("remaining"), r.take("d", 9)), "0 [1-0 2-0]")
}
