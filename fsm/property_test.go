package fsm_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"quorill/fsm"
	"quorill/fsm/fsmtest"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/wire"
	"quorill/internal/client"
)

var seeds = fsmtest.SeedFlags(3)

// A moment is requests that share one time, so they may be packed in any way.
type moment struct {
	timeMicros int64
	requests   []fsm.Request
}

// script adds to the generator's commands what depends on time, and on waiting.
func script(g *fsmtest.Generator) (moments []moment) {
	now, id, lastWaiter := int64(startMicros), uint64(0), uint64(0)
	for range 25 {
		now += g.Int64N(150_000) - 10_000 // it can step back
		m := moment{timeMicros: now}
		for range g.IntN(200) {
			id++
			key, group := g.Keys[g.IntN(2)], g.Groups[g.IntN(2)]
			r := fsm.Request{ID: id, Commands: commands(g.Next())}
			switch g.IntN(50) {
			case 0, 1:
				r, lastWaiter = request(id, fmt.Sprintf("XREADGROUP GROUP %s b%d BLOCK 0 COUNT 2 STREAMS %s >", group, g.IntN(3), key)), id
			case 2:
				r = fsm.Request{Kind: fsm.Release, ID: lastWaiter}
			case 3:
				r = request(id, fmt.Sprintf("XAUTOCLAIM %s %s w1 %d - COUNT 30", key, group, g.IntN(100)))
			case 4:
				r = request(id, fmt.Sprintf("XADD timed IDMP p %d MAXLEN ~ 20 LIMIT 3 * f v", g.IntN(30)), "XCFGSET timed IDMP-DURATION 1")
			case 5, 6:
				r, lastWaiter = fsm.Request{ID: id, Commands: commands(g.Blocking())}, id
			case 7:
				r, lastWaiter = request(id, fmt.Sprintf("XREADGROUP GROUP %s c BLOCK 0 COUNT 2 CLAIM %d STREAMS %s >", group, 1+g.IntN(99), key)), id
			case 8:
				r = fsm.Request{ID: id, Commands: commands([]string{"PEXPIRE", g.Name(), fmt.Sprint(g.IntN(200))})}
			case 9, 10:
				r = internal(id, (&fsm.Token{byte(g.IntN(3))}).Watch(g.IntN(3) > 0, [][]byte{[]byte(g.Name())}))
			case 14, 15, 16:
				r = request(id, queueCommand(g, key, group))
			case 17, 18:
				r = fsm.Request{ID: id, Commands: commands(g.UnrepeatableScript())}
			case 11, 12, 13:
				steps := g.Transaction()
				r = internal(id, fsm.Exec([]*fsm.Token{nil, {0}, {1}, {2}}[g.IntN(4)], commands(steps...), len(steps)))
			}
			r.Protocol, r.DB = resp.Protocol(2+g.IntN(2)), g.IntN(20)/19
			m.requests = append(m.requests, r)
		}
		moments = append(moments, m)
	}
	return moments
}

// withAnswers puts answers to most offers among the requests after the one at a position.
// The others are left to lapse.
func withAnswers(g *fsmtest.Generator, requests []fsm.Request, at int, outcomes []fsm.Outcome) []fsm.Request {
	for _, o := range outcomes {
		if o.Kind != fsm.Offered {
			continue
		}
		answers := [][]fsm.Request{{}, {{Kind: fsm.Release, ID: o.Request}}, {{Kind: fsm.TimeOut, ID: o.Request}, accept(o)}, {accept(o)}}
		requests = slices.Insert(requests, min(len(requests), at+1+g.IntN(10)), answers[min(3, g.IntN(10))]...)
	}
	return requests
}

func TestOnlyTheCommandsDecideRepliesAndState(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		plain, repacked, discarding := newReplica(t), newReplica(t), newReplica(t)
		discarding.discardsReplies = true
		checkpoint := ""
		for i, m := range script(g) {
			plain.entry.TimeMicros, repacked.entry.TimeMicros, discarding.entry.TimeMicros = m.timeMicros, m.timeMicros, m.timeMicros
			due, err := plain.Due(m.timeMicros, keyspace.DefaultSweepWork)
			must(t, err)
			for _, c := range due {
				m.requests = slices.Insert(m.requests, 0, fsm.Request{Commands: c})
			}
			var want []string
			for at := 0; at < len(m.requests); at++ {
				outcomes := plain.applyOnly(plain.batch(m.requests[at]))
				m.requests = withAnswers(g, m.requests, at, outcomes)
				want = append(want, describe(t, outcomes)...)
			}
			discarding.applyOnly(discarding.batch(m.requests...))

			var outcomes []fsm.Outcome
			for rest := m.requests; len(rest) > 0; {
				var batches [][]byte
				for len(rest) > 0 && (batches == nil || g.IntN(3) > 0) {
					n := min(len(rest), 1+g.IntN(25))
					batches, rest = append(batches, repacked.batch(rest[:n]...)), rest[n:]
					if g.IntN(4) == 0 {
						batches = append(batches, batches[g.IntN(len(batches))]) // sent again
					}
				}
				outcomes = append(outcomes, repacked.applyOnly(batches...)...)
				switch g.IntN(20) {
				case 0:
					checkpoint = repacked.checkpoint()
				case 1:
					repacked.restart(checkpoint)
				case 2:
					repacked.restart(repacked.checkpoint())
				}
			}
			got := describe(t, outcomes)
			expect(t, len(got), fmt.Sprint(len(want)))
			for j := range want {
				expect(t, got[j], want[j])
			}
			if digest := plain.digest(); repacked.digest() != digest || discarding.digest() != digest {
				t.Fatalf("the digests differ after moment %d", i)
			}
			for _, key := range g.Keys {
				checkCounts(repacked, key)
			}
		}
	})
}

// checkCounts compares each stored count with the things that it counts. A full
// read would share the stored count, so entries are fetched one at a time.
func checkCounts(r *replica, key string) {
	if r.read("TYPE", key).Text != "stream" {
		return
	}
	var ids []string
	for from := "+"; ; {
		found := r.read("XREVRANGE", key, from, "-", "COUNT", "1").Items
		if len(found) == 0 {
			break
		}
		ids = append(ids, found[0].Items[0].Text)
		from = "(" + ids[len(ids)-1]
	}
	expect(r.t, r.read("XLEN", key), fmt.Sprint(len(ids)))
	for _, group := range r.read("XINFO", "GROUPS", key).Items {
		name, cursor := group.Field("name").Text, group.Field("last-delivered-id").Text
		unread := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Compare(idParts(id), idParts(cursor)) <= 0 })
		pending := r.read("XPENDING", key, name, "-", "+", "999999").Items
		if lag := int(group.Field("lag").Int); lag != len(unread) {
			if !r.mayHaveReordered(name) {
				r.t.Fatalf("%s of %q has a lag of %d, with %d entries after its cursor", name, key, lag, len(unread))
			}
			// A pending entry is part of the lag too, if the cursor has been moved back over it.
			least := len(r.stillToDeliver(key, name, entryIDs(client.Value{Items: pending})))
			if lag < least || lag > least+len(pending) {
				r.t.Fatalf("%s of %q has a lag of %d, with %d to deliver and %d pending", name, key, lag, least, len(pending))
			}
		}
		expect(r.t, group.Field("pending"), fmt.Sprint(len(pending)))
		consumers := r.read("XINFO", "CONSUMERS", key, name).Items
		expect(r.t, group.Field("consumers"), fmt.Sprint(len(consumers)))
		for _, c := range consumers {
			own := slices.DeleteFunc(slices.Clone(pending), func(d client.Value) bool { return d.Items[1].Text != c.Field("name").Text || d.Items[2].Int < 0 })
			expect(r.t, c.Field("pending"), fmt.Sprint(len(own)))
			expect(r.t, r.read("XPENDING", key, name, "-", "+", "999999", c.Field("name").Text).Items, fmt.Sprint(own))
		}
	}
}

// mayHaveReordered reports whether a group of that name was ever told to deliver out of the stream's order.
func (r *replica) mayHaveReordered(group string) bool {
	return slices.ContainsFunc(r.log, func(entry []byte) bool {
		named := wire.AppendBytes(nil, group)
		return bytes.Contains(entry, wire.AppendBytes(named, "ORDER-BY")) || bytes.Contains(entry, wire.AppendBytes(named, "PRIORITY-BY"))
	})
}

// stillToDeliver drains a group on a copy of the state, and returns the entries that were not pending.
func (r *replica) stillToDeliver(key, group string, pending []string) (ids []string) {
	other := newReplica(r.t)
	other.follow(r)
	other.entry = r.entry
	other.sequence = r.sequence
	other.elect(0)                               // or blocked readers would take some
	write := func(args ...string) client.Value { // a key's name may hold spaces
		outcomes := other.apply(other.batch(fsm.Request{Commands: commands(args)}))
		describe(r.t, outcomes[1:])
		return replies(r.t, outcomes[0].Reply)[0]
	}
	write("Q.POLICY", key, group, "ORDER-BY", "0", "PRIORITY-BY", "0", "PAUSED", "0", "RATE", "0", "MAX-PENDING", "0")
	for {
		reply := write("XREADGROUP", "GROUP", group, "drainer", "STREAMS", key, ">")
		if reply.Absent {
			return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(pending, id) })
		}
		ids = append(ids, entryIDs(reply.Items[0].Items[1])...)
	}
}

func idParts(id string) []uint64 {
	dash := slices.Index([]byte(id), '-')
	ms, _ := strconv.ParseUint(id[:dash], 10, 64)
	seq, _ := strconv.ParseUint(id[dash+1:], 10, 64)
	return []uint64{ms, seq}
}
