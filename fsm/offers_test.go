package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/fsm"
)

// A node is a replica whose test answers offers itself.
type node struct {
	*replica
	// offers has the last offer to each request, and holds the last time that it was held.
	offers, holds map[uint64]fsm.Outcome
	// otherSequence is that of a second origin, which sends the requests from 100 on.
	otherSequence uint64
}

func newNode(t *testing.T) *node {
	t.Parallel()
	return &node{replica: newReplica(t), offers: map[uint64]fsm.Outcome{}, holds: map[uint64]fsm.Outcome{}}
}

// expect applies requests in one log entry, and checks the outcomes.
func (n *node) expect(want string, requests ...fsm.Request) {
	n.t.Helper()
	var batches [][]byte
	for _, r := range requests {
		if r.ID < 100 {
			batches = append(batches, n.batch(r))
		} else {
			n.otherSequence++
			batches = append(batches, fsm.Batch{Origin: 2, Sequence: n.otherSequence, Requests: []fsm.Request{r}}.Encode())
		}
	}
	outcomes := n.applyOnly(batches...)
	for _, o := range outcomes {
		if o.Kind == fsm.Offered {
			n.offers[o.Request] = o
		} else if o.Kind.HasOffer() {
			n.holds[o.Request] = o
		}
	}
	expect(n.t, strings.ReplaceAll(strings.Join(describe(n.t, outcomes), "; "), " []", ""), want)
}

func (n *node) accept(id uint64) fsm.Request { return accept(n.offers[id]) }

func release(id uint64) fsm.Request { return fsm.Request{Kind: fsm.Release, ID: id} }

// vouched is a request whose client is seen now.
func (n *node) vouched(id uint64, line, key string) fsm.Request {
	view := n.view()
	defer view.Close()
	r := request(id, line)
	var err error
	r.Seen, err = view.Horizons(0, [][]byte{[]byte(key)})
	must(n.t, err)
	return r
}

func TestAnElementIsTakenOnlyOnceItsOfferIsAccepted(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked; 3 parked; 4 parked", request(1, "BLPOP l 0"), request(2, "BLPOP l 0"), request(3, "BLPOP l 0"), request(4, "BLPOP l 0"))
	n.expect("1 offered; 2 offered; 3 offered; 9 done [3]", request(9, "RPUSH l a b c"))
	n.expect("", n.accept(3))
	n.restart(n.checkpoint())
	expect(t, n.elements(), "[a b c]")
	n.expect("1 released; 4 offered", release(1))
	n.expect(`2 served [["l", "a"]]; 3 served [["l", "b"]]`, n.accept(2), n.accept(2))
	n.entry.Gone = []fsm.Origin{1}
	n.expect("4 released", n.accept(4))
	expect(t, n.elements(), "[c]")
	n.expectQuiet()
}

func TestASlowNodeCostsTheOthersOnePause(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 101 parked; 102 parked", request(101, "BLPOP l 0"), request(102, "BLPOP l 0"), request(1, "BLPOP l 0"))
	n.expect("9 done [1]; 101 offered", request(9, "RPUSH l a"))
	// However long the commit took, the time runs from the reminder.
	expect(t, fmt.Sprint(n.pass(5000), n.pass(99)), "[] []")
	n.entry.TimeMicros += 1000
	n.expect("1 offered; 0 done; 102 offered", request(0, "q.lapse"))
	n.expect(`1 served [["l", "a"]]`, n.accept(1))

	// What came after an offer needs a new one, which reserves nothing.
	n.restart(n.checkpoint())
	n.expect("2 parked", request(2, "BLPOP l 0"), n.accept(101))
	n.expect("2 offered; 9 done [1]; 101 offered", request(9, "RPUSH l b"), n.accept(102))
	n.expect(`2 served [["l", "b"]]`, n.accept(2), n.accept(101))

	// With nobody else, its clients are served, and after a while they have their turn again.
	n.expect(`9 done [1]; 101 offered; 102 offered`, request(9, "RPUSH l c"))
	n.expect(`101 served [["l", "c"]]`, n.accept(101), n.accept(102))
	n.pass(10_000)
	n.expect("3 parked; 9 done [1]; 102 offered", request(3, "BLPOP l 0"), request(9, "RPUSH l d"))
}

func TestALapsedOfferGivesNoShortReplyFromALongerStream(t *testing.T) {
	n := newNode(t)
	n.write("XGROUP CREATE s g 0 MKSTREAM", "XADD s 1 f a", "XADD s 2 f b")
	n.expect("101 parked; 101 offered", request(101, "XREADGROUP GROUP g slow COUNT 9 BLOCK 0 STREAMS s >"))
	n.pass(5000)
	n.pass(100)
	n.write("XADD s 3 f c", "XREADGROUP GROUP g quick COUNT 1 STREAMS s >")
	n.expect("101 offered", n.accept(101))

	// The new offer reserves although the node is slow, so it stands however much more comes.
	n.pass(100)
	n.pass(800)
	n.expect(`9 done ["4-0"]; 8 held`, request(9, "XADD s 4 f d"), request(8, "XREADGROUP GROUP g quick STREAMS s >"))
	n.expect(`101 served [[["s", [["2-0", ["f", "b"]], ["3-0", ["f", "c"]]]]]]`, n.accept(101))
}

func TestAPopTakesAtOnceOnlyWhatItsNodeHadSeen(t *testing.T) {
	n := newNode(t)
	early := n.vouched(1, "BLPOP l 0", "l")
	n.expect("9 done [2]; 1 parked; 1 offered; 1 released", request(9, "RPUSH l a b"), early, release(1))
	first, second, third := n.vouched(2, "BLPOP l 0", "l"), n.vouched(3, "BLPOP l 0", "l"), n.vouched(4, "BLPOP l 0", "l")
	n.expect(`9 done [4]; 2 done [["l", "a"]]; 3 done [["l", "b"]]; 4 parked; 4 offered`, request(9, "RPUSH l c d"), first, second, third)
	// It needs no offer, but does not pass an older one.
	n.expect("5 parked", n.vouched(5, "BLPOP l 0", "l"))
	n.expect(`4 served [["l", "c"]]; 5 served [["l", "d"]]`, n.accept(4))
}

func TestAnOfferCoversNothingThatCameLater(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 1 offered; 9 done [1]", request(1, "BLMPOP 0 1 l LEFT COUNT 5"), request(9, "RPUSH l a"))
	n.expect(`9 done [2]; 1 served [["l", ["a"]]]`, request(9, "RPUSH l b"), n.accept(1))

	n.expect("2 parked; 2 offered", request(2, "BLPOP l 0"))
	for _, steps := range [][]string{{"RPUSH l c", "LPOP l"}, {"DEL l", "RPUSH l d"}} {
		thief := exec(9, nil, steps...)
		thief.Kind, thief.Offer = fsm.PriorityRetry, 1 // it was held before the offer was made
		describe(t, n.applyOnly(n.batch(thief)))
		n.expect("2 offered", n.accept(2))
	}
	n.expect(`2 served [["l", "d"]]`, n.accept(2))
}

func TestATimeoutLeavesWhatCameInTime(t *testing.T) {
	n := newNode(t)
	timeOut := func(id uint64) fsm.Request { return fsm.Request{Kind: fsm.TimeOut, ID: id, Offer: n.holds[id].Offer} }
	n.expect("1 parked; 2 parked; 1 offered; 9 done [1]", request(1, "BLPOP l 0.001"), request(2, "BLPOP l 0.001"), request(9, "RPUSH l a"))
	n.expect("1 contested; 2 contested", timeOut(1), timeOut(2))
	n.expect("1 released; 2 offered; 2 contested", release(1), timeOut(2))
	n.expect(`2 served [["l", "a"]]`, n.accept(2))

	// An offer that was made after the timeout does not put it off.
	n.expect("5 parked; 6 parked; 7 parked; 5 offered; 9 done [1]; 7 contested",
		request(5, "BLPOP l 0"), request(6, "BLPOP l 0"), request(7, "BLPOP l 0.001"), request(9, "RPUSH l b"), timeOut(7))
	n.expect(`5 served [["l", "b"]]; 6 offered; 9 done [1]; 7 timed out`, n.accept(5), request(9, "RPUSH l c"), timeOut(7))

	// What is offered to another group is no reason to wait.
	n.write("XADD s 1 f v", "XGROUP CREATE s g 0", "XGROUP CREATE s h $")
	n.expect("3 parked; 3 offered; 4 parked; 4 timed out",
		request(3, "XREADGROUP GROUP g w BLOCK 1 STREAMS s >"), request(4, "XREADGROUP GROUP h w BLOCK 1 STREAMS s >"), timeOut(4))
}

func TestCommandsThatWouldShowAnOfferComeAfterIt(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked", request(1, "BLMOVE l to LEFT LEFT 0"), request(2, "BLPOP l 0"))
	n.expect("1 offered; 9 held [1]; 8 held; 7 done [0]", request(9, "RPUSH l a", "LPOP l"), exec(8, nil, "SET k v", "LLEN to"), request(7, "LLEN other"))
	holds := func(line string) bool { return n.HoldsReads(request(0, line).Commands, n.holds[9].Offer) }
	expect(t, []bool{holds("LLEN l"), holds("LRANGE to 0 -1"), holds("LLEN other"), holds("GET l")}, "[true true false false]")

	// A later offer holds it no longer, or a busy queue would starve it.
	again := request(9, "LPOP l")
	again.Offer = n.holds[9].Offer
	n.expect(`9 held; 2 offered; 6 done [2]; 1 served ["a"]; 9 done ["b"]`, again, request(6, "RPUSH l b"), n.accept(1), again)
	expect(t, holds("LLEN l"), "false")
}

func TestAGroupUsesUpNoDeliveryOnAReaderThatIsGone(t *testing.T) {
	n := newNode(t)
	n.write("XGROUP CREATE s g 0 MKSTREAM", "Q.POLICY s g MAX-DELIVERIES 2 DEAD-LETTER dead")
	read := func(id uint64, options string) fsm.Request {
		return n.vouched(id, fmt.Sprint("XREADGROUP GROUP g w", id, " COUNT 5 BLOCK 0 ", options, " STREAMS s >"), "s")
	}
	pending := func() string { return n.read("XPENDING", "s", "g", "-", "+", "9").String() }
	n.expect(`1 parked; 1 offered; 9 done ["1-0"]; 1 released`, read(1, "NOACK"), request(9, "XADD s 1 f v"), release(1))
	expect(t, n.figure("lag"), "1")
	n.expect(`2 done [[["s", [["1-0", ["f", "v"]]]]]]`, read(2, ""))

	n.expect("3 parked; 3 offered; 3 released", read(3, "CLAIM 0"), release(3))
	expect(t, pending(), `[["1-0", "w2", 0, 1]]`)
	n.expect("9 done [1]; 4 parked; 4 offered; 5 parked", request(9, "XNACK s g FAIL IDS 1 1"), read(4, ""), read(5, ""))
	n.expect("4 released; 5 offered", release(4))
	n.expect(`5 served [[["s", [["1-0", ["f", "v"]]]]]]`, n.accept(5))
	expect(t, pending(), `[["1-0", "w5", 0, 2]]`)
}

// The reader gets one entry although there are two by then. So a claim that follows the second must see the first.
func TestAClaimWaitsForAReadThatTakesEffectAsOfItsOffer(t *testing.T) {
	n := newNode(t)
	n.write("XGROUP CREATE s g 0 MKSTREAM")
	n.expect(`1 parked; 1 offered; 9 done ["1-0" "2-0"]`,
		request(1, "XREADGROUP GROUP g w COUNT 3 BLOCK 0 STREAMS s >"), request(9, "XADD s 1 f v", "XADD s 2 f v"))
	n.expect("8 held; 9 held", request(8, "XAUTOCLAIM s g other 0 0"), request(9, "XCLAIM s g other 0 1"))
	n.expect(`1 served [[["s", [["1-0", ["f", "v"]]]]]]; 9 done [["1-0"]]`, n.accept(1), request(9, "XCLAIM s g other 0 1 JUSTID"))
}

func TestAReaderOfABusyCappedStreamGetsSomething(t *testing.T) {
	n := newNode(t)
	n.write("XGROUP CREATE s g 0 MKSTREAM")
	n.expect(`1 parked; 1 offered; 9 done ["1-0"]`, request(1, "XREADGROUP GROUP g w BLOCK 0 STREAMS s >"), request(9, "XADD s MAXLEN 1 1 f v"))
	priorityRetry := request(9, "XADD s MAXLEN 1 2 f v")
	n.expect("9 held", priorityRetry)
	priorityRetry.Kind, priorityRetry.Offer = fsm.PriorityRetry, 1 // as if it had been held before the offer was made
	n.expect(`9 done ["2-0"]; 1 served [[["s", [["2-0", ["f", "v"]]]]]]`, priorityRetry, n.accept(1))
}

func TestOnlyWritesThatCouldTouchAnOfferedItemAreHeld(t *testing.T) {
	n := newNode(t)
	n.write("XADD s 1 f v", "XADD s 2 f v", "XADD s 3 f v", "XGROUP CREATE s g $", "RPUSH doing x")
	n.expect(`1 parked; 2 parked; 1 offered; 2 offered; 9 done [1 "4-0"]`,
		request(1, "BLMOVE l doing LEFT LEFT 0"), request(2, "XREADGROUP GROUP g w BLOCK 0 STREAMS s >"), request(9, "RPUSH l a", "XADD s 4 f v"))
	held := []string{
		"LPUSH l b", "LTRIM l 1 -1", "LREM l 0 a", "LSET l 0 b", "DEL l", "RENAME l m", "RENAME doing l", "SET l v", "PEXPIRE l 1", "FLUSHDB", "DEL doing",
		"XDEL s 1 4", "XDELEX s IDS 1 4", "XACKDEL s g IDS 1 4", "XTRIM s MAXLEN 0", "XADD s MAXLEN 1 * f v", "XGROUP SETID s g $", "Q.RETAIN s MAX-AGE 1",
	}
	for _, line := range held {
		n.expect("9 held; 8 held", request(9, line), exec(8, nil, "INCR n", line))
	}
	n.expect("8 held", exec(8, nil, "INCR n", "RPUSH l b", "LTRIM l -1 -1"))
	expect(t, fmt.Sprint(n.read("GET", "n"), n.elements()), "nil [a]")
	for _, line := range []string{
		"RPUSH l b", "LTRIM l 0 9", "EXPIRE l 60", "LREM doing 1 x", "XDEL s 1", "XACKDEL s g IDS 1 2", "XTRIM s MAXLEN 2", "XADD s MAXLEN 2 5 f v", "XACK s g 1",
	} {
		if outcome := describe(t, n.applyOnly(n.batch(request(9, line))))[0]; !strings.HasPrefix(outcome, "9 done") {
			t.Errorf("%s: %s", line, outcome)
		}
	}
	n.expect(`1 served ["a"]; 2 served [[["s", [["4-0", ["f", "v"]]]]]]`, n.accept(1), n.accept(2))
}

func TestAnOfferDoesNotFollowItsListToAnotherName(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked; 1 offered; 9 done [1]", request(1, "BLPOP a 0"), request(2, "BLPOP b 0"), request(9, "RPUSH a x"))
	rename := request(9, "RENAME a b")
	rename.Kind, rename.Offer = fsm.PriorityRetry, 1
	n.expect("2 offered; 9 done [OK]", rename)
	n.expect(`2 served [["b", "x"]]`, n.accept(1), n.accept(2))
}

func TestAConsumerWithAnOfferIsNotSilent(t *testing.T) {
	n := newNode(t)
	n.write("XGROUP CREATE s g 0 MKSTREAM", "Q.POLICY s g CONSUMER-TTL 10")
	n.expect(`1 parked; 1 offered; 9 done ["1-0"]`, request(1, "XREADGROUP GROUP g w BLOCK 0 STREAMS s >"), request(9, "XADD s 1 f v"))
	n.pass(100)
	expect(t, n.figure("consumers"), "1")
}
