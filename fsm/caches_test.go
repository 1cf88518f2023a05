package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/fsm/fsmtest"
	"quorill/fsm/keyspace"
)

// These tests are for what a log entry keeps decoded or changes in place, and for other shortcuts that no
// reply may show.

// The two streams get the same IDs. Only one gets them at the time that they stand for, and so has short pages.
func TestASlowStreamAnswersAsAFastOneDoes(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		slow, fast := newReplica(t), newReplica(t)
		fast.entry.TimeMicros = 1
		startMillis := slow.entry.TimeMicros / 1000
		someID := func() int64 { return startMillis + 5*g.Int64N(1+(slow.entry.TimeMicros/1000-startMillis)/5) }
		slow.write("XGROUP CREATE s g 0 MKSTREAM")
		fast.write("XGROUP CREATE s g 0 MKSTREAM")
		for i := range 300 {
			slow.entry.TimeMicros += 5000
			lines := []string{fmt.Sprint("XADD s ", slow.entry.TimeMicros/1000, "-0 v ", i, element)}
			for range g.IntN(50) / 40 * 5 {
				lines = append(lines, []string{
					fmt.Sprint("XDEL s ", someID()),
					fmt.Sprint("XTRIM s MAXLEN ", 100+g.IntN(200)),
					fmt.Sprint("XGROUP SETID s g ", someID()),
					fmt.Sprint("XREADGROUP GROUP g w COUNT ", 1+g.IntN(40), " STREAMS s >"),
					fmt.Sprint("XREADGROUP GROUP g w COUNT ", 1+g.IntN(40), " STREAMS s >"),
				}[g.IntN(5)])
			}
			want := describe(t, fast.apply(fast.batch(request(0, lines...))))
			expect(t, describe(t, slow.apply(slow.batch(request(0, lines...)))), fmt.Sprint(want))
		}
		expect(t, slow.read("XRANGE", "s", "-", "+"), fast.read("XRANGE", "s", "-", "+").String())
		expect(t, slow.read("XREVRANGE", "s", "+", "-"), fast.read("XREVRANGE", "s", "+", "-").String())
	})
}

func TestADeferredPopIsNotChangedByALaterPush(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("RPUSH large " + strings.Repeat("v", 2<<20))
	// The first reply is too large to hold, so all after it are deferred too.
	outcomes := r.apply(r.batch(request(0, "RPOP large", "RPUSH l a b", "RPOP l", "RPUSH l c")))
	expect(t, replies(t, outcomes[0].Reply)[1:], `[2 "b" 2]`)
}

// The group's timer comes first. It deletes the expired key and makes it anew, after the sweep has loaded
// that key's timer.
func TestASweepSparesAKeyThatAnEarlierTimerMadeAnew(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("XADD dead * old letter", "PEXPIRE dead 100", "XADD s * f v", "XGROUP CREATE s g 0",
		"Q.POLICY s g ACK-TIMEOUT 10 MAX-DELIVERIES 1 DEAD-LETTER dead", "XREADGROUP GROUP g w STREAMS s >")
	r.entry.TimeMicros += 1_000_000
	r.sweepOnce(keyspace.DefaultSweepWork)
	expect(t, r.read("XLEN", "dead"), "1")
	expect(t, r.read("DBSIZE"), "2")
}

func TestASweepUsesMostOfItsRoomForDeadLetters(t *testing.T) {
	t.Parallel()
	const work = 20_000
	r := newReplica(t)
	r.write(append(numbered(1000, "XADD s * f #"), "XGROUP CREATE s g 0",
		"Q.POLICY s g ACK-TIMEOUT 10 MAX-DELIVERIES 1 DEAD-LETTER dead", "XREADGROUP GROUP g w COUNT 1000 STREAMS s >")...)
	r.entry.TimeMicros += 1_000_000
	r.sweepOnce(work)
	if made := r.read("XLEN", "dead").Int; made < 100 || made > 500 {
		t.Fatalf("a sweep made %d dead letters", made)
	}
}
