package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/fsmtest"
	"quorill/fsm/meter"
)

func (r *replica) records() (n int) {
	view := r.view()
	defer view.Close()
	for range view.Read().Scan([]byte{0}, []byte{0xff}) {
		n++
	}
	return n
}

// cost runs a command, and returns the bytes that it wrote plus about the items that it handled.
func (r *replica) cost(line string) int {
	entry := r.entry
	entry.Batches = [][]byte{r.batch(request(0, line))}
	r.log = append(r.log, entry.Encode())
	applied, err := r.Apply(uint64(len(r.log)), entry.Encode(), func(fsm.Origin) bool { return false })
	must(r.t, err)
	return applied.WrittenBytes + int(applied.Work/meter.Item)
}

func (r *replica) elements() (all []string) {
	for _, item := range r.read("LRANGE", "l", "0", "-1").Items {
		all = append(all, item.Text)
	}
	return all
}

// Large elements lie apart from their pages, and trims drop them by ranges of labels.
// Each must stay for just as long as it is in the list.
func TestLongListMatchesASlice(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		r, made := newReplica(t), 0
		r.write("RPUSH l x", "DEL l")
		empty := r.records()
		var model []string
		fresh := func() string {
			made++
			return fmt.Sprint(made, strings.Repeat("L", 260*g.IntN(2)))
		}
		for step := range 40 {
			switch at := g.IntN(max(1, len(model))); {
			case len(model) < 2 || step%8 == 0:
				var batch []string
				for range 1200 {
					batch = append(batch, fresh())
				}
				r.write("RPUSH l "+strings.Join(batch[:600], " "), "LPUSH l "+strings.Join(batch[600:], " "))
				slices.Reverse(batch[600:])
				model = slices.Concat(batch[600:], model, batch[:600])
			case step%4 == 1:
				// Inserted elements share their pivot's label, and a trim then cuts among them.
				for range 3 {
					e := fresh()
					r.write(fmt.Sprint("LINSERT l AFTER ", model[at], " ", e))
					model = slices.Insert(model, at+1, e)
				}
				from, to := at+2, len(model)-1
				if g.IntN(2) == 0 {
					from, to = 0, at+1
				}
				r.write(fmt.Sprint("LTRIM l ", from, " ", to))
				model = model[from : to+1]
			case step%4 == 2:
				twin := g.IntN(len(model))
				r.write(fmt.Sprint("LSET l ", twin, " ", model[at]))
				model[twin] = model[at]
				gone, before := model[at], len(model)
				model = slices.DeleteFunc(model, func(e string) bool { return e == gone })
				expect(t, r.write("LREM l 0 "+gone), fmt.Sprint(before-len(model)))
			default:
				r.write("LMOVE l l LEFT RIGHT", fmt.Sprint("RPOP l ", at/2))
				model = append(model[1:], model[0])[:len(model)-at/2]
			}
			if !slices.Equal(r.elements(), model) {
				t.Fatalf("the list is wrong after step %d", step)
			}
			large := len(slices.DeleteFunc(slices.Clone(model), func(e string) bool { return len(e) < 260 }))
			const nameAndEnds, pageElements = 2, 64
			if pages := r.records() - empty - nameAndEnds - large; len(model) > 0 && (pages < 1 || pages > len(model)/pageElements+2) {
				t.Fatalf("after step %d, %d elements leave %d records for pages", step, len(model), pages)
			}
		}
		r.write("LTRIM l 1 0")
		expect(t, r.records(), fmt.Sprint(empty))
	})
}

func TestOnlySearchesMindAListsLength(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("RPUSH l first" + strings.Repeat(" x", command.WorkBudget) + " last")
	for _, line := range []string{"LPUSH l y", "LPOP l", "RPUSH l y", "RPOP l", "LSET l 100000 y", "LINSERT l AFTER first y", "LREM l 1 y"} {
		if cost := r.cost(line); cost > 2000 {
			t.Errorf("%s cost %d", line, cost)
		}
	}
	before := r.digest()
	for _, line := range []string{"LREM l 0 x", "LREM l 1 last", "LINSERT l BEFORE last y", "LPOP l 999999"} {
		if reply := r.write(line); !strings.Contains(reply.Text, "more than the limit") || r.digest() != before {
			t.Errorf("%s: got %.100s, or the state changed", line, reply)
		}
	}
	expect(t, r.read("LPOS", "l", "last"), fmt.Sprint(command.WorkBudget+1))
	expect(t, r.write("LREM l -1 last"), "1")
	if cost := r.cost("LTRIM l 100000 100001"); cost > 2000 {
		t.Errorf("a trim cost %d", cost)
	}
	expect(t, r.elements(), "[y x]")
}

func TestAChainOfMovesWakesThrough(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.apply(r.batch(request(1, "BLPOP c 0"), request(2, "BLMOVE b c LEFT LEFT 0"), request(3, "BRPOPLPUSH a b 0"), request(4, "BLPOP other a 0")))
	r.restart(r.checkpoint())
	expect(t, describe(t, r.apply(r.batch(request(5, "RPUSH a job")))), `[5 done [1] 3 served ["job"] 2 served ["job"] 1 served [["c", "job"]]]`)
	// A key of another type feeds nobody, and one that is renamed into place does.
	expect(t, describe(t, r.apply(r.batch(request(6, "XADD a 1 f v", "RPUSH x job", "RENAME x a")))), `[6 done ["1-0" 1 OK] 4 served [["a", "job"]]]`)
	expect(t, r.read("DBSIZE"), "0")
}

func TestWaitersCannotCopyWithoutBoundInOneLogEntry(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	var waiters []fsm.Request
	for id := range 30 {
		waiters = append(waiters, request(uint64(id), "BLMOVE l l LEFT RIGHT 0"))
	}
	r.apply(r.batch(waiters...))
	kinds := map[fsm.OutcomeKind]int{}
	for _, outcome := range r.apply(r.batch(request(100, "RPUSH l"+strings.Repeat(" "+strings.Repeat("v", 1<<20), len(waiters))))) {
		kinds[outcome.Kind]++
		outcome.Reply.Close()
	}
	expect(t, []int{kinds[fsm.Served], kinds[fsm.Released]}, "[18 12]")
}

func TestAWaiterOnManyKeysRunsOnceForAFlush(t *testing.T) {
	t.Parallel()
	r, keys := newReplica(t), ""
	for i := range 2000 {
		keys += fmt.Sprint(" q", i)
	}
	r.write("SET k v")
	r.apply(r.batch(request(1, "BLPOP"+keys+" 0")))
	if cost := r.cost("FLUSHDB"); cost > 3000 {
		t.Fatalf("it cost %d", cost)
	}
}

func TestManyListsAreFreedInSteps(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("RPUSH l x", "DEL l")
	empty, keys := r.records(), ""
	for i := range 60 {
		keys += fmt.Sprint(" l", i)
		r.write(fmt.Sprint("RPUSH l", i, strings.Repeat(" x", 1100)))
	}
	expect(t, r.write("DEL"+keys, "RPUSH l0 new", "LPOP l0 9"), `["new"]`)
	if r.records() == empty {
		t.Fatal("one command freed them all")
	}
	r.restart(r.checkpoint())
	r.pass(0)
	expect(t, r.records(), fmt.Sprint(empty))
}

func TestALargePopOutlivesItsElements(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	var want []string
	for i := range 6000 {
		want = append(want, fmt.Sprint(i, strings.Repeat("v", 200+i%2*200)))
	}
	r.write("RPUSH l "+strings.Join(want[:5000], " "), "SET k "+want[1])
	outcome := r.apply(r.batch(request(1, "RPUSH l "+strings.Join(want[5000:], " "), "LPOP l 5990", "GETDEL k", "LPUSH l other", "FLUSHALL")))[0]
	if held, whole := outcome.Reply.Encoded(); whole || len(held) > 2<<20 {
		t.Fatalf("the reply holds %d bytes", len(held))
	}
	r.restart(r.checkpoint())
	got := replies(t, outcome.Reply)
	expect(t, len(got[1].Items), "5990")
	for i, e := range got[1].Items {
		expect(t, e.Text, want[i])
	}
	expect(t, got[2].Text, want[1])
}
