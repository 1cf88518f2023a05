package fsm_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/fsmtest"
	"quorill/internal/client"
)

// appendMany adds entries with the IDs from+1 to from+n.
func appendMany(r *replica, from, n int, value string) {
	var lines []string
	for i := range n {
		lines = append(lines, fmt.Sprint("XADD s ", from+i+1, " f ", value))
	}
	r.write(lines...)
}

func joined(ids []int) string { return strings.Trim(fmt.Sprint(ids), "[]") }

func idsOf(items []client.Value) (ids []int) {
	for _, item := range items {
		ids = append(ids, int(idParts(item.Items[0].Text)[0]))
	}
	return ids
}

// Ranks come from a tree over pages, whose upper levels only a long stream reaches.
func TestLongStreamMatchesASlice(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		r, top := newReplica(t), 0
		var live []int
		r.write("XGROUP CREATE s g 0 MKSTREAM")
		for step := range 60 {
			switch at := g.IntN(len(live) + 1); {
			case step%15 == 0:
				appendMany(r, top, 9000, "v")
				for range 9000 {
					top++
					live = append(live, top)
				}
			case step%3 > 0:
				end := min(len(live), at+[]int{1, 5, 400}[g.IntN(3)])
				expect(t, r.write("XDEL s 0 "+joined(live[at:end])), fmt.Sprint(end-at))
				live = slices.Delete(live, at, end)
			default:
				at /= 4
				expect(t, r.write(fmt.Sprint("XTRIM s MAXLEN ", len(live)-at)), fmt.Sprint(at))
				live = live[at:]
			}
			cursor := g.IntN(top)
			at, _ := slices.BinarySearch(live, cursor+1)
			r.write(fmt.Sprint("XGROUP SETID s g ", cursor))
			expect(t, r.read("XINFO", "GROUPS", "s").Items[0].Field("lag"), fmt.Sprint(len(live)-at))
			expect(t, idsOf(r.read("XRANGE", "s", fmt.Sprint(cursor+1), "+", "COUNT", "300").Items), fmt.Sprint(live[at:min(len(live), at+300)]))
			const keyBytes, groupBytes, entryBytes = 1, 1, 16 + 5
			expect(t, r.read("MEMORY", "USAGE", "s"), fmt.Sprint(keyBytes+groupBytes+entryBytes*len(live)))
		}
		slices.Reverse(live)
		expect(t, idsOf(r.read("XREVRANGE", "s", "+", "-").Items), fmt.Sprint(live))
	})
}

func TestLongPendingListMatchesAMap(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		const entries = 2000
		r, owners := newReplica(t), map[int]string{}
		appendMany(r, 0, entries, "v")
		r.write("XGROUP CREATE s g 0")
		for range 60 {
			consumer, from, stride := fmt.Sprint("w", g.IntN(3)), 1+g.IntN(entries), 1+g.IntN(3)
			var ids []int
			for id := from; id <= min(entries, from+400); id += stride {
				ids = append(ids, id)
			}
			if g.IntN(2) == 0 {
				g.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
			}
			switch n := g.IntN(12); {
			case n == 0:
				r.write("XGROUP DELCONSUMER s g " + consumer)
				maps.DeleteFunc(owners, func(_ int, owner string) bool { return owner == consumer })
			case n < 5:
				r.write("XACK s g " + joined(ids))
				maps.DeleteFunc(owners, func(id int, _ string) bool { return slices.Contains(ids, id) })
			default:
				r.write("XCLAIM s g " + consumer + " 0 " + joined(ids) + " FORCE JUSTID")
				for _, id := range ids {
					owners[id] = consumer
				}
			}
			all := slices.Sorted(maps.Keys(owners))
			expect(t, idsOf(r.read("XPENDING", "s", "g", "-", "+", "9999").Items), fmt.Sprint(all))
			if summary := r.read("XPENDING", "s", "g").Items; len(all) > 0 {
				expect(t, summary[:3], fmt.Sprintf(`[%d "%d-0" "%d-0"]`, len(all), all[0], all[len(all)-1]))
			}
			own := slices.DeleteFunc(all, func(id int) bool { return owners[id] != consumer })
			expect(t, idsOf(r.read("XPENDING", "s", "g", "-", "+", "9999", consumer).Items), fmt.Sprint(own))
		}
	})
}

func TestRemovalLeavesNoRecordBehind(t *testing.T) {
	t.Parallel()
	records := func(entries int, removal ...string) int {
		r := newReplica(t)
		appendMany(r, 0, entries, "v")
		appendMany(r, entries, 1+entries/100, strings.Repeat("v", 2000))
		r.write("XGROUP CREATE s g 0", "XREADGROUP GROUP g w COUNT 99999 STREAMS s >", "XDEL s 2 300 9000")
		r.write("XREADGROUP GROUP g w COUNT 1 CLAIM 0 STREAMS s >")
		r.write(removal...)
		return r.records()
	}
	for _, removal := range [][]string{
		{"DEL s"}, {"FLUSHALL"}, {"XTRIM s MAXLEN 0", "XGROUP DESTROY s g"}, {"XTRIM s MINID 99999", "XGROUP DELCONSUMER s g w"},
		{"XTRIM s MAXLEN 0 DELREF"},
	} {
		least := records(1, removal...)
		expect(t, []int{records(500, removal...), records(40_000, removal...)}, fmt.Sprint([]int{least, least}))
	}
}

func TestAReadWithoutCountIsCapped(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	appendMany(r, 0, command.DefaultReadCount+5, "v")
	r.write("XGROUP CREATE s g 0")
	for _, read := range []struct {
		from string
		want int
	}{{">", command.DefaultReadCount}, {">", 5}, {"0", command.DefaultReadCount + 5}} {
		expect(t, len(r.write("XREADGROUP GROUP g w STREAMS s " + read.from).Items[0].Items[1].Items), fmt.Sprint(read.want))
	}
}

func TestWorkPastTheBudgetChangesNothing(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	appendMany(r, 0, 2000, "v")
	r.write("XGROUP CREATE s g 0", "XREADGROUP GROUP g w STREAMS s >")
	before := r.digest()
	reply := r.write("XREADGROUP GROUP g w STREAMS " + strings.Repeat("s ", 600) + strings.Repeat("0 ", 600))
	if !strings.Contains(reply.Text, "smaller COUNT") || r.digest() != before {
		t.Fatalf("got %.200s, or the state changed", reply)
	}
}

func TestScanVisitsEveryKeyOnce(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	var want, got, lines []string
	for i := range 500 {
		want, lines = append(want, fmt.Sprint("k", i)), append(lines, fmt.Sprint("XADD k", i, " 1 f v"))
	}
	r.write(lines...)
	for cursor := "00"; cursor != "0"; {
		page := r.read("SCAN", cursor, "COUNT", "7", "MATCH", "k*").Items
		for _, key := range page[1].Items {
			got = append(got, key.Text)
		}
		cursor = page[0].Text
		r.write("XADD other" + cursor + " 1 f v")
	}
	expect(t, slices.Sorted(slices.Values(got)), fmt.Sprint(slices.Sorted(slices.Values(want))))
}

func TestHeavyCommandsLeaveRoomForOthersInALogEntry(t *testing.T) {
	t.Parallel()
	r := newUnmeteredReplica(t)
	appendMany(r, 0, command.LogEntryWork, "v")
	r.write("XGROUP CREATE s g 0", "XREADGROUP GROUP g w COUNT 99999 STREAMS s >")
	const history, small = "XREADGROUP GROUP g w STREAMS s 0", "XREADGROUP GROUP g w COUNT 1 STREAMS s 0"
	priorityRetry := request(4, history, history)
	priorityRetry.Kind = fsm.PriorityRetry
	ran := func(requests ...fsm.Request) (counts []int) {
		for _, outcome := range r.apply(r.batch(requests...)) {
			outcome.Reply.Close()
			counts = append(counts, outcome.Ran)
		}
		return counts
	}
	expect(t, ran(request(1, history, "XLEN s", history, "DEL s"), request(2, history), request(3, small), priorityRetry), "[2 0 1 1]")
	expect(t, r.read("XPENDING", "s", "g", "2", "+", "1"), `[["2-0", "w", 0, 3]]`)
	flushes := slices.Repeat([]string{"XADD t 2 f v", "FLUSHDB"}, 1000)
	expect(t, ran(request(5, flushes...)), fmt.Sprint([]int{2*command.LogEntryWork/command.RangeDeleteWork + 1}))
}

func TestAListOfIDsIsLimitedByThePagesThatItVisits(t *testing.T) {
	t.Parallel()
	const entries = 10_000
	r := newUnmeteredReplica(t)
	appendMany(r, 0, entries, "v")
	r.write("XGROUP CREATE s g 0", "XREADGROUP GROUP g w STREAMS s >")
	var toAndFro []int
	for id := 1; id <= entries/2; id++ {
		toAndFro = append(toAndFro, entries/2+id, id)
	}
	before, counted := r.digest(), fmt.Sprint(" IDS ", entries, " ")
	r.refuses("XNACK s g FAIL"+counted+joined(toAndFro), "fewer IDs")
	r.refuses("XCLAIM s g other 0 "+joined(toAndFro), "fewer IDs")
	r.refuses("XACK s g "+strings.Repeat("1 ", command.WorkBudget+1), "fewer IDs")
	steps := slices.Repeat([]string{"XCLAIM s g other 0 " + joined(toAndFro[:32])}, 300)
	expect(t, strings.Contains(describe(t, r.apply(r.batch(exec(1, nil, steps...))))[0], "EXECABORT"), "true")
	expect(t, r.digest(), before)
	newestFirst := slices.SortedFunc(slices.Values(toAndFro), func(a, b int) int { return b - a })
	expect(t, r.write("XNACK s g FAIL"+counted+joined(newestFirst)), fmt.Sprint(entries))
	expect(t, r.write("XACKDEL s g IDS 5 9000 7 9000 99999 1"), "[1, 1, -1, -1, 1]")
	expect(t, r.write("XACK s g "+joined(toAndFro)), fmt.Sprint(entries-3))
	expect(t, r.write("XDEL s "+joined(toAndFro[2:])), fmt.Sprint(entries-4))
	expect(t, r.kept(), "[5001-0]")
}

func TestEntriesDeletedFromTheMiddleGiveBackTheirSpace(t *testing.T) {
	t.Parallel()
	for _, valueBytes := range []int{1000, 100_000} {
		r, random, noise := newReplica(t), rand.NewChaCha8([32]byte{}), make([]byte, valueBytes/2)
		var lines []string
		var ids []int
		for id := 1; id <= 12_000_000/valueBytes; id++ {
			_, _ = random.Read(noise)
			lines, ids = append(lines, fmt.Sprintf("XADD s %d f %x", id, noise)), append(ids, id)
		}
		r.write(lines...)
		tableBytes := func() (sum int64) {
			tables, _ := filepath.Glob(filepath.Join(r.checkpoint(), "*"))
			for _, table := range tables {
				info, err := os.Stat(table)
				must(t, err)
				sum += info.Size()
			}
			return sum
		}
		full := tableBytes()
		r.write("XDEL s " + joined(ids[1:len(ids)-1]))
		files, err := r.Files()
		must(t, err)
		// Pebble rewrites blob files in the background.
		for deadline := time.Now().Add(time.Minute); tableBytes() > full/10 && time.Now().Before(deadline); {
			must(t, files.Reclaim(t.Context(), false))
		}
		if files.Close(); tableBytes() > full/10 {
			t.Errorf("with values of %d bytes, %d of %d bytes are left", valueBytes, tableBytes(), full)
		}
	}
}

func TestATransactionDescribesOnlySoManyConsumers(t *testing.T) {
	t.Parallel()
	r := newUnmeteredReplica(t)
	lines := []string{"XGROUP CREATE s g 0 MKSTREAM"}
	for i := range 1000 {
		lines = append(lines, fmt.Sprint("XGROUP CREATECONSUMER s g ", i))
	}
	r.write(lines...)
	for _, read := range []string{"XINFO CONSUMERS s g", "XINFO STREAM s FULL", "XPENDING s g"} {
		for times, refused := range map[int]bool{2: false, 40: true} {
			reply := describe(t, r.apply(r.batch(exec(1, nil, slices.Repeat([]string{read}, times)...))))
			expect(t, strings.Contains(reply[0], "EXECABORT"), fmt.Sprint(refused))
		}
	}
}

func TestDeletingReferencesCountsThePagesOfEveryGroup(t *testing.T) {
	t.Parallel()
	r := newUnmeteredReplica(t)
	appendMany(r, 0, 6400, "v")
	var ids []int
	for i := range 100 {
		r.write(fmt.Sprint("XGROUP CREATE s g", i, " 0"), fmt.Sprint("XREADGROUP GROUP g", i, " w STREAMS s >"))
		ids = append(ids, 1+64*i)
	}
	r.refuses("XDELEX s DELREF IDS 100 "+joined(ids), "in every group")
	expect(t, r.write("XDELEX s DELREF IDS 2 "+joined(ids[:2])), "[1, 1]")
}

func TestAutoClaimStopsAtItsLimitWithACursor(t *testing.T) {
	t.Parallel()
	const limit = command.MaxAutoClaimLooks
	r := newReplica(t)
	appendMany(r, 0, limit+2, "v")
	r.write("XGROUP CREATE s g 0", fmt.Sprint("XREADGROUP GROUP g w COUNT ", limit+2, " STREAMS s >"))
	first := r.write("XAUTOCLAIM s g other 0 0 COUNT 100000 JUSTID")
	expect(t, len(first.Items[1].Items), fmt.Sprint(limit))
	expect(t, first.Items[0].Text, fmt.Sprint(limit+1, "-0"))
	rest := r.write("XAUTOCLAIM s g other 0 " + first.Items[0].Text + " COUNT 100000 JUSTID")
	expect(t, len(rest.Items[1].Items), "2")
	expect(t, rest.Items[0].Text, "0-0")
}
