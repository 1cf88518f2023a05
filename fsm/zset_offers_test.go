package fsm_test

import (
	"strings"
	"testing"

	"quorill/fsm"
)

// arrivedEarlier marks a request as one that was first held before any present offer was made.
func arrivedEarlier(r fsm.Request) fsm.Request {
	r.Kind = fsm.PriorityRetry
	r.Offer = 1
	return r
}

func TestOnlyWritesThatCouldChangeWhatASortedSetOffersAreHeld(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked; 1 offered; 2 offered; 9 done [4]",
		request(1, "BZPOPMIN z 0"), request(2, "BZPOPMAX z 0"), request(9, "ZADD z 1 low 4 m 5 n 9 high"))
	n.restart(n.checkpoint())
	for _, line := range []string{
		"ZADD z 0 new", "ZADD z 10 new", "ZADD z 1 a", "ZADD z 2 low", "ZADD z 3 new 0 m", "ZINCRBY z 9 m", "ZREM z m high",
		"ZPOPMIN z", "ZREMRANGEBYSCORE z 0 1", "ZREMRANGEBYRANK z 0 0", "ZUNIONSTORE z 1 absent", "ZRANGESTORE copy z 0 -1",
	} {
		n.expect("9 held; 8 held", request(9, line), exec(8, nil, "INCR n", line))
	}
	for _, line := range []string{
		"ZADD z 1 lower", "ZADD z 3 m", "ZINCRBY z 1 n", "ZADD z XX 0 new", "ZREM z m absent", "ZREMRANGEBYSCORE z 20 30",
	} {
		if outcome := describe(t, n.applyOnly(n.batch(request(9, line))))[0]; !strings.HasPrefix(outcome, "9 done") {
			t.Errorf("%s: %s", line, outcome)
		}
	}
	n.expect(`1 served [["z", "low", "1"]]; 2 served [["z", "high", "9"]]`, n.accept(1), n.accept(2))
}

func TestATransactionMayAddAnOfferedMemberAgain(t *testing.T) {
	n := newNode(t)
	const mark = "ZADD marker 0 0"
	n.expect("1 parked; 1 offered; 9 done [1]", request(1, "BZPOPMIN marker 0"), request(9, mark))
	n.expect("8 done [[0, 1]]; 9 held", exec(8, nil, mark, "ZADD marker 5 1"), request(9, mark))
	n.expect(`1 served [["marker", "0", "0"]]`, n.accept(1))

	// These pops would have to show members that were added before the transaction, so it must come after them.
	for _, pop := range []string{"BZMPOP 0 1 marker MIN COUNT 2", "BZPOPMIN other marker 0"} {
		n.expect("2 parked; 2 offered", request(2, pop))
		n.restart(n.checkpoint())
		n.expect("8 held; 2 released", exec(8, nil, "ZADD marker 5 1"), release(2))
	}
}

func TestAPopTakesNoMemberThatWentAheadAfterItsClientWasSeen(t *testing.T) {
	n := newNode(t)
	n.write("ZADD z 5 a 6 b 7 c 8 d")
	first, second, third := n.vouched(1, "BZPOPMIN z 0", "z"), n.vouched(2, "BZPOPMIN z 0", "z"), n.vouched(3, "BZPOPMIN z 0", "z")
	n.expect(`9 done [1]; 1 done [["z", "a", "5"]]`, request(9, "ZADD z 9 behind"), first)
	n.expect("9 done [0]; 2 parked; 2 offered; 2 released", request(9, "ZADD z 1 d"), second, release(2))
	n.expect("9 done [1 1]; 3 parked; 3 offered", request(9, "ZREM z d", "ZADD z 1 ahead"), third)
	n.expect(`3 served [["z", "ahead", "1"]]`, n.accept(3))
}

func TestALapsedOfferThatIsOvertakenIsMadeAgainAndThenStands(t *testing.T) {
	n := newNode(t)
	n.expect("9 done [1]; 101 parked; 101 offered", request(9, "ZADD z 5 a"), request(101, "BZPOPMIN z 0"))
	n.pass(5000)
	n.pass(100)
	n.expect("9 done [1]; 101 offered", request(9, "ZADD z 4 b"), n.accept(101))
	n.expect(`9 held; 101 served [["z", "b", "4"]]`, request(9, "ZADD z 3 c"), n.accept(101))
}

func TestWritesThatArrivedBeforeAnOfferCannotPutOffItsPop(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 1 offered; 9 done [1]", request(1, "BZPOPMIN z 0"), request(9, "ZADD z 5 a"))
	n.expect(`9 done [1]; 1 served [["z", "b", "4"]]`, arrivedEarlier(request(9, "ZADD z 4 b")), n.accept(1))

	// Members that come and go behind the offered one do not count against it.
	n.expect("2 parked; 2 offered", request(2, "BZPOPMIN z 0"))
	n.expect(`9 done [1 1]; 2 served [["z", "a", "5"]]`, request(9, "ZADD z 9 x", "ZREM z x"), n.accept(2))

	// There was no moment at which the pop could have got b alone.
	n.expect("3 parked; 3 offered; 9 done [1]", request(3, "BZMPOP 0 1 z MIN COUNT 5"), request(9, "ZADD z 5 a"))
	n.expect("9 done [1]; 3 offered", arrivedEarlier(request(9, "ZADD z 4 b")), n.accept(3))
	n.expect(`3 served [["z", [["b", "4"], ["a", "5"]]]]`, n.accept(3))

	// A member that replaces the offered one needs a new offer.
	n.expect("4 parked; 4 offered; 9 done [1]", request(4, "BZPOPMIN z 0"), request(9, "ZADD z 5 a"))
	n.expect(`9 done [1]; 8 done [["a", "5"]]; 4 offered`,
		request(9, "ZADD z 6 later"), arrivedEarlier(request(8, "ZPOPMIN z")), n.accept(4))
}

func TestAWaiterForAnotherTypeKeepsNobodyWaiting(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked; 3 parked", request(1, "BLPOP k 0"), request(2, "BZPOPMIN k 0"), request(3, "BZPOPMIN k 0"))
	n.expect("2 offered; 9 done [1]", request(9, "ZADD k 1 a"))
	n.expect(`2 served [["k", "a", "1"]]; 1 offered; 9 done [1]`, n.accept(2), request(9, "RPUSH k b"))
}

// A pop of most of a large set moves the rest to new records, to which the later offer does not refer.
func TestAWaiterBehindAPopOfMostOfASetIsOfferedItsMemberAgain(t *testing.T) {
	n := newNode(t)
	n.expect("1 parked; 2 parked; 1 offered; 2 offered; 9 done [1102]", request(1, "BZMPOP 0 1 z MIN COUNT 1100"),
		request(2, "BZPOPMIN z 0"), request(9, withNumbered("ZADD z", "1 %d", 1000, 2102)))
	outcomes := n.apply(n.batch(n.accept(2), n.accept(1)))
	expect(t, len(replies(t, outcomes[0].Reply)[0].Items[1].Items), "1100")
	expect(t, describe(t, outcomes[1:]), `[2 served [["z", "2100", "1"]]]`)
	expect(t, textsOf(n.read("ZRANGE", "z", "0", "-1")), "[2101]")
}
