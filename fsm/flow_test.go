package fsm_test

import (
	"fmt"
	"strings"
	"testing"
)

// block parks a reader, and fails if it gets anything at once.
func (r *replica) block(id uint64, count int) {
	r.t.Helper()
	read := request(id, fmt.Sprint("XREADGROUP GROUP g w", id, " COUNT ", count, " BLOCK 0 STREAMS s >"))
	expect(r.t, describe(r.t, r.apply(r.batch(read))), fmt.Sprintf("[%d parked []]", id))
}

// servedBy applies a write, and returns the outcomes of waiters.
func (r *replica) servedBy(line string) []string {
	var served []string
	for _, outcome := range describe(r.t, r.apply(r.batch(request(0, line)))) {
		if !strings.HasPrefix(outcome, "0 done") {
			served = append(served, outcome)
		}
	}
	return served
}

func servedEntry(request, id int) string {
	return fmt.Sprintf(`%d served [[["s", [["%d-0", ["job", "j%[2]d"]]]]]]`, request, id)
}

func TestAPausedGroupDeliversNothingAndLosesNothing(t *testing.T) {
	r := newQueue(t, 3, "")
	r.take("a", 2)
	r.write("Q.POLICY s g PAUSED ON")
	expect(t, fmt.Sprint(r.take("a", 9), r.write("XACK s g 1"), r.figure("paused")), `[] 1 "on"`)
	expect(t, r.write("XCLAIM s g b 0 3 FORCE"), "[]")
	// A worker that restarts meanwhile finds no history, and so must get that entry later in another way.
	expect(t, r.write("XREADGROUP GROUP g a STREAMS s 0"), `[["s", []]]`)
	expect(t, r.write("XAUTOCLAIM s g b 0 0"), `["0-0", [], []]`)
	r.block(7, 1)
	r.block(8, 1)
	expect(t, r.pass(1000), "[]")
	expect(t, r.servedBy("Q.POLICY s g PAUSED OFF"), fmt.Sprint([]string{servedEntry(7, 2), servedEntry(8, 3)}))
	r.pass(1)
	r.refuses("Q.NACK s g w7 2", "has no policy")
	r.expectQuiet()
}

func TestARateHoldsForEveryPeriod(t *testing.T) {
	r := newQueue(t, 9, "RATE 3 1000")
	expect(t, r.take("a", 1), "[1-0]")
	r.pass(900)
	expect(t, r.take("b", 9), "[2-0 3-0]")
	expect(t, r.write("XCLAIM s g c 0 1 JUSTID"), `["1-0"]`)
	r.block(7, 9)
	r.block(8, 1)
	expect(t, r.pass(100), "[]")
	expect(t, r.pass(1), fmt.Sprint([]string{servedEntry(7, 4)}))
	expect(t, r.pass(899), "[]")
	expect(t, r.pass(1), fmt.Sprint([]string{servedEntry(8, 5)}))
	r.restart(r.checkpoint())
	expect(t, r.take("a", 9), "[6-0]")
	r.pass(-3_600_000)
	expect(t, r.take("a", 1), "[7-0]")
}

func TestMaxPendingCapsWhatConsumersHold(t *testing.T) {
	r := newQueue(t, 9, "MAX-PENDING 2 ACK-TIMEOUT 100 BACKOFF 500 500")
	expect(t, fmt.Sprint(r.take("a", 9), r.take("b", 9)), "[1-0 2-0] []")
	r.block(7, 9)
	r.block(8, 9)
	r.pass(50)
	expect(t, r.servedBy("XACK s g 1"), fmt.Sprint([]string{servedEntry(7, 3)}))
	expect(t, r.pass(51), fmt.Sprint([]string{servedEntry(8, 4)}))
	expect(t, r.write("XCLAIM s g b 0 2"), "[]")
}

func TestOnlyTheHolderFailsOrExtendsADelivery(t *testing.T) {
	r := newQueue(t, 2, "ACK-TIMEOUT 100 BACKOFF 10 10 MAX-DELIVERIES 3 DEAD-LETTER dead")
	r.take("slow", 1)
	r.pass(90)
	expect(t, fmt.Sprint(r.write("Q.EXTEND s g other 1"), r.write("Q.EXTEND s g slow 1")), "0 1")
	r.pass(90)
	expect(t, r.read("XPENDING", "s", "g", "-", "+", "1"), `[["1-0", "slow", 90, 1]]`)
	r.pass(11)
	r.pass(11)
	expect(t, r.take("b", 1), "[1-0]")
	expect(t, fmt.Sprint(r.write("Q.NACK s g slow 1 FATAL"), r.write("Q.EXTEND s g slow 1")), "0 0")

	expect(t, fmt.Sprint(r.write("Q.NACK s g b 1 DELAY 5000 REASON busy"), r.write("Q.NACK s g b 1")), "1 0")
	r.write("Q.POLICY s g BACKOFF 1 1")
	r.pass(5000)
	expect(t, r.take("c", 1), "[2-0]")
	r.write("Q.NACK s g c 2 FATAL REASON malformed")
	r.pass(1)
	expect(t, r.take("d", 1), "[1-0]")
	r.write("XGROUP DELCONSUMER s g d")
	expect(t, r.letters(), "[j2,s,g,2-0,1,fatal,c,malformed j1,s,g,1-0,3,max-deliveries,d,busy]")
	expect(t, r.figures("dead-letters", "dead-letters-waiting"), "[2 2]")

	second := entryIDs(r.read("XRANGE", "dead", "-", "+"))[1]
	expect(t, r.write("Q.REDRIVE dead IDS 2 5-5 "+second), `["returned", 1, "appended", 0, "remaining", 1, "problem", "5-5 is not there"]`)
	expect(t, r.write("XREADGROUP GROUP g e STREAMS s >"), `[["s", [["1-0", ["job", "j1"]]]]]`)
	expect(t, r.figures("dead-letters", "dead-letters-waiting"), "[2 1]")
}

func TestADelayedEntryWithIDMPIsStoredOnce(t *testing.T) {
	r := newQueue(t, 0, "")
	const add = "Q.ADD s IDMP p t DELAY 10 job once"
	token := r.write(add).String()
	expect(t, r.write(add), token)
	r.pass(20)
	expect(t, r.write(add), token)
	r.write("XADD s IDMP p t * job other")
	r.pass(20)
	expect(t, r.jobs(), "[once other]")
}

func TestBadFlowOptionsAreRefusedByName(t *testing.T) {
	r := newQueue(t, 1, "ORDER-BY k")
	r.take("w", 1)
	before := r.read("Q.INFO", "s").String()
	for line, cause := range map[string]string{
		"Q.POLICY s g PAUSED ON PRIORITY-BY p":                 "ORDER-BY and PRIORITY-BY cannot be combined",
		"Q.POLICY s g PAUSED YES":                              "PAUSED must be ON or OFF",
		"Q.POLICY s g RATE 5":                                  "RATE needs",
		"Q.POLICY s g RATE 5 0":                                "RATE needs",
		"Q.POLICY s g RATE -1 5":                               "RATE must be",
		"Q.POLICY s g RATE 1 -5":                               "RATE's period must be",
		"Q.POLICY s g MAX-PENDING many":                        "MAX-PENDING must be",
		"Q.POLICY s g ORDER-BY " + strings.Repeat("k", 70_000): "ORDER-BY field name is longer",
		"Q.NACK s g w 1 DELAY -1":                              "DELAY must be",
		"Q.NACK s g w 1 DELAY 1 FATAL":                         "cannot be combined",
		"Q.NACK s g w 1 REASON":                                "syntax error at 'REASON'",
		"Q.NACK s g w 1 REASON " + strings.Repeat("r", 70_000): "REASON is longer",
		"Q.NACK s g w first":                                   "Invalid stream ID",
		"Q.EXTEND s nobody w 1":                                "NOGROUP",
		"Q.REDRIVE dead IDS 2 1":                               "the number of IDs",
		"Q.ADD s IDMP p DELAY 1 f v":                           "wrong number",
	} {
		r.refuses(line, cause)
	}
	expect(t, r.read("Q.INFO", "s"), before)

	for i := range 99 {
		r.write(fmt.Sprint("XGROUP CREATE s g", i, " 0"), fmt.Sprint("Q.POLICY s g", i, " PRIORITY-BY p"))
	}
	r.write("XGROUP CREATE s last 0")
	r.refuses("Q.POLICY s last ORDER-BY k", "limited to 100 groups")
	expect(t, r.write("XGROUP DESTROY s g0", "Q.POLICY s last ORDER-BY k"), "OK")

	old := newUnmeteredReplica(t)
	old.write("XGROUP CREATE s g 0 MKSTREAM")
	old.refuses("Q.POLICY s g PAUSED ON", "needs a newer release")
}

func TestReadersBehindAnOfferWaitForTheRate(t *testing.T) {
	r := newQueue(t, 0, "RATE 1 1000")
	r.block(7, 1)
	r.block(8, 1)
	r.block(9, 1)
	expect(t, r.servedBy("XADD s 1 job j1"), fmt.Sprint([]string{servedEntry(7, 1)}))
	r.write("XADD s 2 job j2", "XADD s 3 job j3")
	expect(t, r.pass(1001), fmt.Sprint([]string{servedEntry(8, 2)}))
	expect(t, r.pass(1001), fmt.Sprint([]string{servedEntry(9, 3)}))
	expect(t, r.pass(1001), "[]")
	r.expectQuiet()
}
