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
	// offers has the last offer to each request.
	offers map[uint64]fsm.Outcome
}

func newNode(t *testing.T) *node {
	t.Parallel()
	return &node{newReplica(t), map[uint64]fsm.Outcome{}}
}

// expect applies requests in one log entry, and checks the outcomes.
func (n *node) expect(want string, requests ...fsm.Request) {
	n.t.Helper()
	outcomes := n.applyOnly(n.batch(requests...))
	for _, o := range outcomes {
		if o.Kind.HasOffer() {
			n.offers[o.Request] = o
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

func TestAnOfferThatHasNoAnswerLapsesAndCanStillBeAccepted(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked; 1 offered; 9 done [1]", request(1, "BLPOP l 0"), request(2, "BLPOP l 0"), request(9, "RPUSH l a"))
	expect(t, n.pass(499), "[]")
	expect(t, n.pass(1), `[2 served [["l", "a"]]]`)
	// What came after the offer needs a new one.
	n.expect("9 done [1]; 1 offered", request(9, "RPUSH l b"), n.accept(1))
	expect(t, n.pass(500), "[]")
	n.restart(n.checkpoint())
	n.expect(`1 served [["l", "b"]]`, n.accept(1))
	n.expectQuiet()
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
		thief.Offer = 1 // it was sent before the offer was made
		describe(t, n.applyOnly(n.batch(thief)))
		n.expect("2 offered", n.accept(2))
	}
	n.expect(`2 served [["l", "d"]]`, n.accept(2))
}

func TestATimeoutLeavesWhatCameInTime(t *testing.T) {
	n := newNode(t)
	timeOut := func(id uint64) fsm.Request { return fsm.Request{Kind: fsm.TimeOut, ID: id} }
	n.expect("1 parked; 2 parked; 1 offered; 9 done [1]", request(1, "BLPOP l 0.001"), request(2, "BLPOP l 0.001"), request(9, "RPUSH l a"))
	n.expect("1 contested; 2 contested", timeOut(1), timeOut(2))
	n.expect("1 released; 2 offered; 2 contested", release(1), timeOut(2))
	n.expect(`2 served [["l", "a"]]`, n.accept(2))

	// What is offered to another group is no reason to wait.
	n.write("XADD s 1 f v", "XGROUP CREATE s g 0", "XGROUP CREATE s h $")
	n.expect("3 parked; 3 offered; 4 parked; 4 timed out",
		request(3, "XREADGROUP GROUP g w BLOCK 1 STREAMS s >"), request(4, "XREADGROUP GROUP h w BLOCK 1 STREAMS s >"), timeOut(4))
}

func TestCommandsThatWouldShowAnOfferComeAfterIt(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked", request(1, "BLMOVE l to LEFT LEFT 0"), request(2, "BLPOP l 0"))
	n.expect("1 offered; 9 held [1]; 8 held; 7 done [0]", request(9, "RPUSH l a", "LPOP l"), exec(8, nil, "SET k v", "LLEN to"), request(7, "LLEN other"))
	holds := func(line string) bool { return n.HoldsReads(request(0, line).Commands, n.offers[9].Offer) }
	expect(t, []bool{holds("LLEN l"), holds("LRANGE to 0 -1"), holds("LLEN other"), holds("GET l")}, "[true true false false]")

	// A later offer holds it no longer, or a busy queue would starve it.
	again := request(9, "LPOP l")
	again.Offer = n.offers[9].Offer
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

func TestAReaderOfABusyCappedStreamGetsSomething(t *testing.T) {
	n := newNode(t)
	n.write("XGROUP CREATE s g 0 MKSTREAM")
	n.expect(`1 parked; 1 offered; 9 done ["1-0"]`, request(1, "XREADGROUP GROUP g w BLOCK 0 STREAMS s >"), request(9, "XADD s MAXLEN 1 1 f v"))
	n.expect(`9 done ["2-0"]; 1 served [[["s", [["2-0", ["f", "v"]]]]]]`, request(9, "XADD s MAXLEN 1 2 f v"), n.accept(1))
}

func TestAConsumerWithAnOfferIsNotSilent(t *testing.T) {
	n := newNode(t)
	n.write("XGROUP CREATE s g 0 MKSTREAM", "Q.POLICY s g CONSUMER-TTL 10")
	n.expect(`1 parked; 1 offered; 9 done ["1-0"]`, request(1, "XREADGROUP GROUP g w BLOCK 0 STREAMS s >"), request(9, "XADD s 1 f v"))
	n.pass(100)
	expect(t, n.figure("consumers"), "1")
}
