package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/fsm/fsmtest"
)

func TestAStreamWithNoGroupIsFullRatherThanLose(t *testing.T) {
	r := newQueue(t, 3, "")
	r.write("XGROUP DESTROY s g", "Q.RETAIN s MAX-LEN 2")
	r.pass(100)
	r.refuses("XADD s * job no", "MAX-LEN 2, and no group")
	r.refuses("Q.ADD s DELAY 5 job no", "MAX-LEN 2, and no group")
	r.write("Q.RETAIN s MAX-LEN 0 MAX-BYTES 80")
	r.refuses("XADD s * job no", "MAX-BYTES 80, and no group")
	r.write("XGROUP CREATE s late $")
	r.refuses("XADD s * job no", "nobody has read")
	expect(t, r.jobs(), "[j1 j2 j3]")

	r.write("XGROUP DESTROY s late", "Q.RETAIN s WHEN-FULL DROP", "XADD s * job j4")
	expect(t, r.jobs(), "[j2 j3 j4]")
	r.write("Q.RETAIN s WHEN-FULL REJECT MAX-AGE 1000")
	expect(t, r.jobs(), "[j4]")
	r.pass(1001)
	expect(t, r.jobs(), "[]")
}

func TestAFullDeadLetterStreamLosesNoJob(t *testing.T) {
	r := newQueue(t, 8, "ACK-TIMEOUT 10 MAX-DELIVERIES 1 DEAD-LETTER dead")
	r.write("Q.RETAIN dead MAX-LEN 3", "Q.RETAIN s ACKED ON")
	r.take("a", 8)
	r.pass(2000)
	expect(t, fmt.Sprint(len(r.letters()), r.figure("pending"), strings.Contains(r.figure("problem").Text, "is full")), "3 5 true")
	r.write("Q.RETAIN dead MAX-LEN 8")
	r.pass(1000)
	expect(t, len(r.letters()), "8")
}

func TestAStreamThatWasARingBufferUnderTheOldRulesIsFull(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.entry.Behaviour = 3
	r.write("Q.RETAIN s MAX-LEN 2", "XADD s 1 job j1", "XADD s 2 job j2", "XADD s 3 job j3")
	r.entry.Behaviour = 4
	r.refuses("XADD s 4 job j4", "is full")
	expect(t, r.jobs(), "[j2 j3]")
}

func TestAckedRemovesOnlyWhatWasGiven(t *testing.T) {
	r := newQueue(t, 2, "")
	r.write("XGROUP DESTROY s g", "XGROUP CREATE s g $", "Q.RETAIN s ACKED ON")
	for id := 3; id <= 8; id++ {
		r.write(fmt.Sprint("XADD s ", id, " job j", id))
	}
	const readOne = "XREADGROUP GROUP g w COUNT 1 NOACK STREAMS s >"
	for _, step := range [][2]string{
		{readOne, "[1-0 2-0 4-0 5-0 6-0 7-0 8-0]"},
		{"XGROUP SETID s g 4", "[1-0 2-0 4-0 5-0 6-0 7-0 8-0]"},
		{readOne, "[1-0 2-0 4-0 6-0 7-0 8-0]"},
		{"XCLAIM s g w 0 2 FORCE LASTID 7", "[1-0 2-0 4-0 6-0 7-0 8-0]"},
		{"XACK s g 2", "[1-0 4-0 6-0 7-0 8-0]"},
		{"XGROUP SETID s g $", "[1-0 4-0 6-0 7-0 8-0]"},
		{"XGROUP SETID s g 0", "[1-0 4-0 6-0 7-0 8-0]"},
		{"XREADGROUP GROUP g w NOACK STREAMS s >", "[]"},
	} {
		r.write(step[0])
		r.pass(50)
		expect(t, r.kept(), step[1])
		r.expectQuiet()
	}
}

// Groups come, go, read and jump at random. What is kept must be exactly what some group
// needs, or none has been given.
func TestRetentionKeepsExactlyWhatIsNeededOrUnread(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		r := newReplica(t)
		r.write("XGROUP CREATE s first 0 MKSTREAM", "XGROUP DESTROY s first")
		last, given, removed := 0, map[string]bool{}, map[string]bool{}
		for step := range 300 {
			group := fmt.Sprint("g", g.IntN(3))
			switch g.IntN(12) {
			case 0:
				r.write(fmt.Sprint("XGROUP CREATE s ", group, " ", g.IntN(last+3)))
			case 1:
				r.write(fmt.Sprint("XGROUP SETID s ", group, " ", g.IntN(last+3)))
			case 2:
				r.write([]string{"XGROUP DESTROY s " + group, "XGROUP CREATE s " + group + " $"}[g.IntN(2)])
			case 3, 4, 5:
				for range g.IntN(6) {
					last++
					r.write(fmt.Sprint("XADD s ", last, " job j"))
				}
			default:
				for _, e := range entriesOf(r.write(fmt.Sprint("XREADGROUP GROUP ", group, " w COUNT ", 1+g.IntN(20), " STREAMS s >"))) {
					given[e.Items[0].Text] = true
					if g.IntN(8) > 0 {
						r.write("XACK s " + group + " " + e.Items[0].Text)
					}
				}
			}
			if step < 50 {
				continue
			}
			r.write("Q.RETAIN s ACKED ON")
			r.pass(50)
			needed, hasGroups := r.needed(last)
			var want []string
			for n := 1; n <= last; n++ {
				id := fmt.Sprint(n, "-0")
				removed[id] = removed[id] || hasGroups && given[id] && !needed[id]
				if !removed[id] {
					want = append(want, id)
				}
			}
			expect(t, r.kept(), fmt.Sprint(want))
		}
	})
}

// needed returns those of the IDs up to last that some group has yet to read or ack.
func (r *replica) needed(last int) (ids map[string]bool, hasGroups bool) {
	ids = map[string]bool{}
	groups := r.read("XINFO", "GROUPS", "s").Items
	for _, group := range groups {
		for n := int(idParts(group.Field("last-delivered-id").Text)[0]) + 1; n <= last; n++ {
			ids[fmt.Sprint(n, "-0")] = true
		}
		for _, d := range r.read("XPENDING", "s", group.Field("name").Text, "-", "+", "9999").Items {
			ids[d.Items[0].Text] = true
		}
	}
	return ids, len(groups) > 0
}

func TestAnIDInTheFutureIsNamedAsAProblem(t *testing.T) {
	r := newQueue(t, 1, "")
	problem := func() string { return r.read("Q.INFO", "s").Field("problem").Text }
	r.write("XADD s 9700000000000 job typo", "XADD s * job next")
	expect(t, problem(), "")
	r.write("Q.RETAIN s MAX-AGE 1000")
	expect(t, strings.Contains(problem(), "ID 9700000000000-0 is in the future"), "true")
	r.write("XTRIM s MAXLEN 0")
	expect(t, strings.Contains(problem(), "ID 9700000000000-1 is in the future"), "true")
	r.write("XSETID s 1700000000000")
	expect(t, problem(), "")
}

func TestATimeInSecondsIsRefused(t *testing.T) {
	r := newQueue(t, 0, "")
	r.refuses("Q.ADD s AT 1700000060 job early", "in seconds; give it in milliseconds")
	r.write("Q.ADD s AT 0 job now", "Q.ADD s AT 1600000000000 job late")
	expect(t, r.jobs(), "[now late]")
}
