package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm/fsmtest"
	"quorill/internal/client"
)

// addTagged appends the next entries, counting from an ID, with these values in the field k. A dash leaves the field out.
func (r *replica) addTagged(firstID int, values ...string) {
	var lines []string
	for i, value := range values {
		line := fmt.Sprint("XADD s ", firstID+i, " job j", firstID+i)
		if value != "-" {
			line += " k " + value
		}
		lines = append(lines, line)
	}
	for chunk := range slices.Chunk(lines, 1000) {
		r.write(chunk...)
	}
}

func newTaggedQueue(t *testing.T, options, values string) *replica {
	r := newQueue(t, 0, options)
	r.addTagged(1, strings.Fields(values)...)
	return r
}

func (r *replica) figures(names ...string) (values []client.Value) {
	for _, name := range names {
		values = append(values, r.figure(name))
	}
	return values
}

func TestOnlyTheOldestUnfinishedEntryOfAValueIsOut(t *testing.T) {
	r := newTaggedQueue(t, "ORDER-BY k ACK-TIMEOUT 100 BACKOFF 50 50 MAX-DELIVERIES 3 DEAD-LETTER dead", "a a b - - a")
	expect(t, r.figures("lag", "held-back"), "[6 2]")
	expect(t, r.take("w", 9), "[1-0 3-0 4-0 5-0]")
	r.write("XACK s g 3 4 5")
	expect(t, r.figures("lag", "held-back", "pending"), "[2 2 1]")
	expect(t, r.read("XINFO", "GROUPS", "s").Items[0].Field("last-delivered-id"), `"1-0"`)

	r.pass(101)
	expect(t, r.take("w", 9), "[]")
	r.pass(51)
	expect(t, r.take("w", 9), "[1-0]")
	r.write("XGROUP DELCONSUMER s g w")
	r.restart(r.checkpoint())
	r.pass(51)
	expect(t, r.take("x", 9), "[1-0]")

	r.apply(r.batch(request(7, "XREADGROUP GROUP g y BLOCK 0 STREAMS s >")))
	expect(t, r.pass(101), `[7 served [[["s", [["2-0", ["job", "j2", "k", "a"]]]]]]]`)
	expect(t, r.letters(), "[j1,a,s,g,1-0,3,max-deliveries,x,]")

	// The letter waits for the entry that is out, and then goes ahead of the later one.
	r.write("Q.REDRIVE dead")
	expect(t, r.take("x", 9), "[]")
	r.write("XACK s g 2")
	expect(t, r.take("x", 9), "[1-0]")
	r.write("XACK s g 1")
	expect(t, r.take("x", 9), "[6-0]")
	r.write("XACK s g 6")
	r.pass(1000)
	r.expectQuiet()
}

func TestALongLineHoldsUpNoOtherValue(t *testing.T) {
	const long = 50_000
	r := newQueue(t, 0, "ORDER-BY k")
	r.addTagged(1, append(slices.Repeat([]string{"busy"}, long), "quiet")...)
	expect(t, r.take("w", 9), fmt.Sprintf("[1-0 %d-0]", long+1))
	expect(t, r.figure("held-back"), fmt.Sprint(long-1))
}

func TestManyMoreValuesThanSlotsKeepTheirTurns(t *testing.T) {
	const count = 10_000
	r := newQueue(t, 0, "ORDER-BY k")
	var values []string
	for i := range count {
		values = append(values, fmt.Sprint(i))
	}
	r.addTagged(1, slices.Repeat(values, 3)...)
	for round := range 3 {
		ids := r.take("w", 2*count)
		expect(t, fmt.Sprint(len(ids), " ", ids[0], " ", ids[len(ids)-1]), fmt.Sprintf("%d %d-0 %d-0", count, round*count+1, (round+1)*count))
		r.write("XACK s g " + strings.Join(ids, " "))
	}
	r.addTagged(3*count+1, values...)
	expect(t, len(r.take("w", 2*count)), fmt.Sprint(count))
}

func TestTheHighestPriorityGoesFirst(t *testing.T) {
	r := newTaggedQueue(t, "PRIORITY-BY k", "0 5 x 9 10 - 5 -1")
	expect(t, r.figure("held-back"), "7")
	expect(t, r.take("w", 2), "[4-0 2-0]")
	r.addTagged(9, "6")
	expect(t, r.take("w", 9), "[9-0 7-0 1-0 3-0 5-0 6-0 8-0]")
}

func TestAnOptionIsSetAndClearedOnABacklogInSteps(t *testing.T) {
	const long = 70_000
	r := newQueue(t, 0, "")
	r.addTagged(1, append(slices.Repeat([]string{"1"}, long), "9")...)
	expect(t, r.take("w", 1), "[1-0]")
	r.write("Q.POLICY s g PRIORITY-BY k")
	expect(t, r.take("w", 1), "[]") // anything else would be out of order
	r.apply(r.batch(request(7, "XREADGROUP GROUP g w COUNT 1 BLOCK 0 STREAMS s >")))
	if served := fmt.Sprint(r.pass(1)); !strings.Contains(served, fmt.Sprint(long+1, "-0")) {
		t.Fatalf("the blocked reader got %s", served)
	}

	// The entry that was out beforehand keeps its turn.
	r.write("Q.POLICY s g PRIORITY-BY 0 ORDER-BY k")
	r.pass(1)
	expect(t, r.take("w", 9), "[]")
	r.write("XACK s g 1")
	expect(t, r.take("w", 9), "[2-0]")

	r.write("Q.POLICY s g ORDER-BY 0", fmt.Sprint("XADD s ", long+2, " job last"))
	expect(t, fmt.Sprint(r.take("w", 2), r.figure("lag")), fmt.Sprint("[3-0 4-0] ", long-3))
	expect(t, r.take("w", long)[long-5:], fmt.Sprintf("[%d-0 %d-0]", long, long+2))
	r.pass(1)
	r.refuses("Q.NACK s g w 2", "has no policy")
	r.expectQuiet()
}

func TestHeldEntriesAreSafeFromRetentionAndNotFromDeletes(t *testing.T) {
	r := newTaggedQueue(t, "ORDER-BY k", "a a b a a")
	r.write("Q.RETAIN s ACKED ON MAX-AGE 1 MAX-LEN 4", "XGROUP CREATE s other $")
	r.take("w", 9)
	r.write("XACK s g 3", "XTRIM s MAXLEN 0 ACKED", "XDELEX s ACKED IDS 1 2")
	r.pass(1000)
	expect(t, r.kept(), "[1-0 2-0 4-0 5-0]")
	r.refuses("XADD s * f v", "is full")
	expect(t, r.read("Q.INFO", "s").Field("full"), "1")

	r.write("XDEL s 4", "XACK s g 1")
	expect(t, fmt.Sprint(r.figure("lag"), r.read("Q.INFO", "s").Field("full")), "2 0")
	r.write("XTRIM s MINID 3")
	expect(t, fmt.Sprint(r.figure("lag"), r.take("w", 9)), "1 [5-0]")
}

func TestEntriesThatWereOnlyHeldCountAsUnreadOnceTheirGroupIsGone(t *testing.T) {
	r := newTaggedQueue(t, "ORDER-BY k", "a a")
	r.take("w", 9)
	r.write("XACK s g 1", "XGROUP CREATE s other $", "XGROUP DESTROY s g", "Q.RETAIN s ACKED ON")
	r.pass(1000)
	expect(t, r.kept(), "[2-0]")
}

func TestARingBufferCountsWhatItDiscardsUnfinished(t *testing.T) {
	r := newTaggedQueue(t, "PRIORITY-BY k", "1 1 1")
	r.write("Q.RETAIN s MAX-LEN 3 WHEN-FULL DROP")
	r.take("w", 2)
	r.write("XACK s g 2")
	r.addTagged(4, slices.Repeat([]string{"1"}, 100)...)
	expect(t, fmt.Sprint(r.read("Q.INFO", "s").Field("dropped"), r.figure("lag"), r.take("w", 9)), "99 3 [101-0 102-0 103-0]")
}

func TestAReaderTakesNothingThatCameAfterItsOffer(t *testing.T) {
	n := newNode(t)
	n.write("XGROUP CREATE s g 0 MKSTREAM", "Q.POLICY s g PRIORITY-BY k")
	read := func(id uint64) string { return fmt.Sprint("XREADGROUP GROUP g w", id, " COUNT 1 BLOCK 0 STREAMS s >") }
	n.expect(`1 parked; 1 offered; 9 done ["1-0"]`, request(1, read(1)), request(9, "XADD s 1 k 0"))
	n.expect(`9 done ["2-0"]; 1 served [[["s", [["1-0", ["k", "0"]]]]]]`, request(9, "XADD s 2 k 9"), n.accept(1))

	early := n.vouched(2, read(2), "s")
	n.expect(`9 done ["3-0"]; 2 done [[["s", [["2-0", ["k", "9"]]]]]]`, request(9, "XADD s 3 k 1"), early)
	early = n.vouched(3, read(3), "s")
	n.expect(`9 done ["4-0"]; 3 parked; 3 offered`, request(9, "XADD s 4 k 9"), early)
}

// An orderModel says which entries a group may deliver, by looking at all that are unfinished.
type orderModel struct {
	option     string
	values     map[string]string
	unfinished []string
	pending    map[string]bool
}

func (m *orderModel) next(count int) (ids []string) {
	busy := map[string]bool{}
	for id := range m.pending {
		busy[m.values[id]] = true
	}
	for _, id := range m.unfinished {
		value := m.values[id]
		if !m.pending[id] && (m.option != "ORDER-BY" || value == "-" || !busy[value]) {
			ids = append(ids, id)
			busy[value] = true
		}
	}
	if m.option == "PRIORITY-BY" {
		priority := func(id string) string { return max(m.values[id], "0") }
		slices.SortStableFunc(ids, func(a, b string) int { return strings.Compare(priority(b), priority(a)) })
	}
	return ids[:min(count, len(ids))]
}

func (m *orderModel) finish(id string) {
	delete(m.pending, id)
	m.unfinished = slices.DeleteFunc(m.unfinished, func(other string) bool { return other == id })
}

func TestDeliveriesFollowAModelWhileTheOptionsChange(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		r := newReplica(t)
		r.write("XGROUP CREATE s g 0 MKSTREAM", "Q.RETAIN s ACKED ON")
		m := orderModel{values: map[string]string{}, pending: map[string]bool{}}
		for range 400 {
			switch n := g.IntN(20); {
			case n == 0:
				m.option = []string{"ORDER-BY", "PRIORITY-BY", ""}[g.IntN(3)]
				r.write("Q.POLICY s g ORDER-BY 0 PRIORITY-BY 0")
				if m.option != "" {
					r.write("Q.POLICY s g " + m.option + " k")
				}
				r.pass(60)
			case n < 5:
				values := make([]string, 1+g.IntN(70))
				for i := range values {
					values[i] = string("-012345"[g.IntN(7)])
				}
				r.addTagged(len(m.values)+1, values...)
				for _, value := range values {
					id := fmt.Sprint(len(m.values)+1, "-0")
					m.values[id] = value
					m.unfinished = append(m.unfinished, id)
				}
			case n < 11:
				count := 1 + g.IntN(30)
				want := m.next(count)
				expect(t, r.take("w", count), fmt.Sprint(want))
				for _, id := range want {
					m.pending[id] = true
				}
			default:
				for _, id := range slices.Clone(m.unfinished) {
					switch n := g.IntN(200); {
					case m.pending[id] && n < 100:
						r.write("XACK s g " + id)
						m.finish(id)
					case !m.pending[id] && n == 0:
						r.write("XDEL s " + id)
						m.finish(id)
					}
				}
			}
			expect(t, r.figures("lag", "pending"), fmt.Sprint([]int{len(m.unfinished) - len(m.pending), len(m.pending)}))
		}
		r.pass(1000)
		expect(t, r.kept(), fmt.Sprint(m.unfinished))
		follower := newReplica(t)
		follower.discardsReplies = true
		follower.follow(r)
		expect(t, follower.digest(), r.digest())
	})
}

func TestBlockedReadersWakeWhenAnotherReaderEndsTheSorting(t *testing.T) {
	r := newQueue(t, 0, "PAUSED ON")
	r.addTagged(1, slices.Repeat([]string{"1"}, 10_000)...)
	r.block(7, 1)
	r.write("Q.POLICY s g PAUSED OFF PRIORITY-BY k")
	served := r.servedBy("XREADGROUP GROUP g w COUNT 1 STREAMS s >")
	served = append(served, r.pass(1000)...)
	expect(t, served, `[7 served [[["s", [["2-0", ["job", "j2", "k", "1"]]]]]]]`)
}

func TestAnAddThatTrimsAckedEntriesSeldomScansALongBacklog(t *testing.T) {
	const long, adds = 20_000, 1024
	r := newQueue(t, 0, "ORDER-BY k")
	r.addTagged(1, append(slices.Repeat([]string{"busy"}, long), "quiet")...)
	r.take("w", 9)
	r.write(fmt.Sprint("XACK s g ", long+1))
	plain, trimming := 0, 0
	for range adds {
		plain += r.cost("XADD s * k busy")
	}
	for range adds {
		trimming += r.cost("XADD s ACKED MAXLEN 10 * k busy")
	}
	if trimming > 3*plain {
		t.Errorf("the adds cost %d with a trim, and %d without", trimming, plain)
	}
	expect(t, r.read("XLEN", "s"), fmt.Sprint(long+2*adds))
}

func TestTrimsFindAckedEntriesBehindHeldOnes(t *testing.T) {
	r := newTaggedQueue(t, "ORDER-BY k", "a a b")
	r.take("w", 9)
	r.write("XACK s g 3", "XADD s ACKED MAXLEN 0 4 k a")
	expect(t, r.kept(), "[1-0 2-0 4-0]")

	const long = 1000
	r.addTagged(5, append(slices.Repeat([]string{"a"}, long), "b")...)
	r.take("w", 9)
	expect(t, r.write(fmt.Sprint("XACK s g ", long+5), "XTRIM s MAXLEN 0 ACKED"), "1")
}

func TestEntriesAckedAmongHeldOnesCountAsReadAfterTheCursorJumps(t *testing.T) {
	r := newTaggedQueue(t, "ORDER-BY k", "a a b a c")
	r.take("w", 9)
	r.write("XACK s g 1 3 5", "XGROUP SETID s g $", "Q.RETAIN s ACKED ON")
	r.pass(1000)
	expect(t, r.kept(), "[2-0 4-0]")
}
