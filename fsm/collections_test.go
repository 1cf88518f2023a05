package fsm_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/internal/client"
)

// withNumbered returns a command with so many more arguments, each of which is format with its number.
func withNumbered(start, format string, from, to int) string {
	line := []string{start}
	for i := from; i < to; i++ {
		line = append(line, fmt.Sprintf(format, i))
	}
	return strings.Join(line, " ")
}

func textsOf(v client.Value) (texts []string) {
	for _, item := range v.Items {
		texts = append(texts, item.Text)
	}
	return texts
}

func countDistinct(texts []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(texts))))
}

// valueRecords counts the stored records of all values in database 0.
func (r *replica) valueRecords() (count int) {
	view := r.view()
	defer view.Close()
	values := keyspace.Root().With(0, 'v')
	for range view.Read().Scan(values, values.End()) {
		count++
	}
	return count
}

func TestASmallHashIsOneRecordAndNoValueLeavesAny(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	job := withNumbered("HSET job data "+strings.Repeat("d", 500), "field%d value", 0, 12)
	work := r.workOf(job)
	expect(t, r.valueRecords(), "1")
	if work += r.workOf("DEL job"); work > 1000 {
		t.Errorf("making and deleting a job took %d units", work)
	}

	long := strings.Repeat("x", 20_000)
	r.write(withNumbered("HSET h "+long+" "+long, "f%d v", 0, 500), withNumbered("SADD s "+long, "m%d", 0, 500),
		"SUNIONSTORE t s", "SDIFFSTORE t t none", "SUNIONSTORE u s", "SET a "+long, "SETBIT b 99999999 1", "BITOP NOT c a")
	r.write(withNumbered("HDEL h "+long, "f%d", 0, 500), "SPOP s 300", "SPOP s 300", "SDIFFSTORE t t u", "PEXPIREAT u 1",
		"SET a short", "GETDEL a", "DEL b", "BITOP OR c none")
	expect(t, r.read("DBSIZE"), "0")
	expect(t, r.valueRecords(), "0")
}

func TestDeletingManySmallHashesLeavesNothingToASweep(t *testing.T) {
	t.Parallel()
	const count = command.LogEntryWork/command.DiscardWork + 100
	r := newReplica(t)
	for lines := range slices.Chunk(numbered(count, "HSET job# f v"), 2000) {
		r.write(lines...)
	}
	expect(t, r.write(withNumbered("DEL", "job%d", 1, count+1)), fmt.Sprint(count))
	expect(t, r.valueRecords(), "0")
}

func TestAScanMissesNothingWhileMembersComeAndGo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ add, format, scan, remove string }{
		{"SADD", "%d", "SSCAN k %s COUNT 20", "SREM"}, {"HSET", "%d v", "HSCAN k %s COUNT 20 NOVALUES", "HDEL"},
	} {
		r := newReplica(t)
		const size = 1000
		r.write(withNumbered(c.add+" k", c.format, 0, size))
		var seen []string
		for cursor, step := "", 0; cursor != "0"; step++ {
			reply := r.read(strings.Fields(fmt.Sprintf(c.scan, "0"+cursor))...)
			cursor = reply.Items[0].Text
			found := textsOf(reply.Items[1])
			seen = append(seen, found...)
			r.write(c.remove+" k none "+strings.Join(found, " "), withNumbered(c.add+" k", "new"+c.format, 5*step, 5*step+5))
		}
		seen = slices.DeleteFunc(seen, func(member string) bool { return strings.HasPrefix(member, "new") })
		expect(t, countDistinct(seen), fmt.Sprint(size))
	}
}

func TestSmallCollectionsHaveTheOrderThatRedisGives(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("HSET h z 1 a 2 m 3", "HSET h a 4", "SADD s 30 -5 100 2", "SADD t 7 2", withNumbered("SADD wide", "%d", -256, 256))
	expect(t, textsOf(r.read("HGETALL", "h")), "[z 1 a 4 m 3]")
	expect(t, textsOf(r.read("SMEMBERS", "s")), "[-5 2 30 100]")
	expect(t, textsOf(r.read("SSCAN", "s", "0").Items[1]), "[-5 2 30 100]")
	expect(t, textsOf(r.read("SUNION", "s", "t")), "[-5 2 7 30 100]")
	expect(t, textsOf(r.write("SPOP s 9")), "[-5 2 30 100]")
	expect(t, strings.Join(textsOf(r.read("SMEMBERS", "wide")), " "), withNumbered("-256", "%d", -255, 256))
}

func TestRandomPicksAreFairAndTheSameOnAllReplicas(t *testing.T) {
	t.Parallel()
	const size, picks = 5, 1000
	r, discarding := newReplica(t), newReplica(t)
	discarding.discardsReplies = true
	r.write(withNumbered("SADD s", "m%d", 0, size), withNumbered("HSET h", "m%d v", 0, size), "MSET a 1 b 2 c 3")
	for _, line := range []string{"SRANDMEMBER s", "SRANDMEMBER s 2", "HRANDFIELD h -1", "RANDOMKEY"} {
		// All the picks share one time.
		outcomes := r.apply(r.batch(exec(1, nil, slices.Repeat([]string{line}, picks)...)))
		counts := map[string]int{}
		for _, pick := range replies(t, outcomes[0].Reply)[0].Items {
			counts[append(textsOf(pick), pick.Text)[0]]++
		}
		if len(counts) != size || slices.Min(slices.Collect(maps.Values(counts))) < picks/size*3/4 {
			t.Errorf("%s gave %v", line, counts)
		}
	}

	r.write(withNumbered("SADD large", "m%d", 0, 3000))
	expect(t, countDistinct(textsOf(r.read("SRANDMEMBER", "large", "2999"))), "2999")
	popped := slices.Concat(textsOf(r.write("SPOP large 2000")), []string{r.write("SPOP large").Text})
	left := textsOf(r.read("SMEMBERS", "large"))
	expect(t, fmt.Sprint(len(left), countDistinct(slices.Concat(popped, left))), "999 3000")
	discarding.follow(r)
	expect(t, discarding.digest(), r.digest())
}

func TestHugeRequestsOnSetsAndStringsAreRefused(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SADD s "+strings.Repeat("m", 100_000), "SETRANGE long 10000 x", "SETBIT sparse 4294967295 1", "SET kept 1")
	endless := r.apply(r.batch(exec(1, nil, "SRANDMEMBER s -10000000")))
	for _, reply := range []client.Value{
		replies(t, endless[0].Reply)[0], r.read("LCS", "long", "long"), r.write("BITOP NOT kept sparse"),
	} {
		if reply.Kind != client.Error || !strings.Contains(reply.Text, "limit") {
			t.Errorf("got %.100s", reply)
		}
	}
	expect(t, r.read("GET", "kept"), `"1"`)

	// A long member makes a set a tree, of which one command may combine 2048.
	for lines := range slices.Chunk(numbered(2049, "SADD tree# "+strings.Repeat("m", 600)), 500) {
		r.write(lines...)
	}
	expect(t, len(r.read(strings.Fields(withNumbered("SUNION", "tree%d", 1, 2049))...).Items), "1")
	expect(t, r.read(strings.Fields(withNumbered("SUNION", "tree%d", 1, 2050))...),
		"(error) ERR combining these sets would take more than the limit of 67108864 bytes of memory; name fewer keys")
}

func TestASampleWithRepeatsHasALimit(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("HSET HRANDFIELD f v", "SADD SRANDMEMBER m", "ZADD ZRANDMEMBER 1 m")
	for _, name := range []string{"HRANDFIELD", "SRANDMEMBER", "ZRANDMEMBER"} {
		expect(t, r.read(name, name, "-10000001"),
			"(error) ERR this count asks for more than the limit of 10000000 random picks")
		expect(t, len(r.read(name, name, "10000001").Items), "1")
		expect(t, r.read(name, "missing", "-10000001"), "[]")
	}
}

func TestMemoryUsageFollowsTheContentOfEachType(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	usage := func() (sizes []string) {
		for _, key := range []string{"h", "s", "z", "b"} {
			sizes = append(sizes, r.read("MEMORY", "USAGE", key).String())
		}
		return sizes
	}
	r.write("HSET h field value", "SADD s member", "ZADD z 1 member", "SET b text")
	expect(t, usage(), "[11 7 15 5]")

	long := strings.Repeat("x", 2000)
	r.write(withNumbered("HSET h field "+long+" "+long+" v", "%d v", 100, 600), withNumbered("SADD s "+long, "%d", 100, 600),
		withNumbered("ZADD z 2 member 1 "+long, "1 %d", 100, 600), "SETRANGE b 99999 x")
	expect(t, usage(), "[6007 3507 7523 100001]")

	r.write("HSET h field value", withNumbered("HDEL h "+long, "%d", 100, 600), withNumbered("SREM s "+long, "%d", 100, 600),
		"ZREMRANGEBYSCORE z 1 1", "SET b text")
	expect(t, usage(), "[11 7 15 5]")
}

func TestChangingAPartOfAStringCostsTheSameAtAnySize(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("SET small "+strings.Repeat("x", 20_000), "SET large "+strings.Repeat("x", 20_000+2<<20))
	for _, line := range []string{"APPEND %s more", "SETRANGE %s 9000 part", "SETBIT %s 8 1", "BITFIELD %s INCRBY u16 #9 1"} {
		small, large := r.workOf(fmt.Sprintf(line, "small")), r.workOf(fmt.Sprintf(line, "large"))
		if large > small*11/10 {
			t.Errorf("%s took %d units, and %d on a small string", line, large, small)
		}
	}
}

func TestALongStringFromTheFirstReleaseCanBeChanged(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	text := strings.Repeat("0123456789", 3000)
	r.entry.Behaviour = command.FirstRelease
	r.write("SET a "+text, "SET b "+text)
	expect(t, r.valueRecords(), "4")
	r.entry.Behaviour = fsm.BehaviourVersion
	expect(t, r.read("GETRANGE", "a", "8190", "8194"), `"01234"`)
	r.write("APPEND a end", "SET b "+text+"end")
	expect(t, r.read("GET", "a").Text, text+"end")
	expect(t, r.read("DIGEST", "a"), r.read("DIGEST", "b").String())
	r.write("DEL a b")
	expect(t, r.valueRecords(), "0")
}

// A large reply is loaded only as it is sent, which is after the rest of its log entry has been applied.
func TestALargeReplyShowsTheValueAsItWas(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	text := strings.Repeat("x", 2<<20)
	r.write("SETRANGE k 20000 "+text, "HSET h f "+text)
	outcomes := r.apply(r.batch(request(0,
		"SETRANGE k 20000 y", "GET k", "SETRANGE k 20000 z", "HGETDEL h FIELDS 1 f", "FLUSHDB")))
	r.write("SET k other")
	got := replies(t, outcomes[0].Reply)
	expect(t, got[1].Text, strings.Repeat("\x00", 20000)+"y"+text[1:])
	expect(t, got[3].Items[0].Text, text)
}

// The reply passes its allowance, so it refers to the values, which the same command then deletes.
func TestFieldsThatAreDeletedOneByOneKeepTheirValuesInTheReply(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("HSET h a 1 b 2 c 3 d 4")
	filler := strings.Repeat("x", 1000)
	r.write("HSET filler f " + filler)
	expect(t, r.write("HMGET filler"+strings.Repeat(" f", 2000), "HGETDEL h FIELDS 3 a b c"), `["1", "2", "3"]`)
}

func TestAskingForAFieldsExpiryUndoesItsTransaction(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	outcomes := r.apply(r.batch(exec(1, nil, "HSET h f v", "HEXPIRE h 10 FIELDS 1 f")))
	expect(t, replies(t, outcomes[0].Reply)[0].HasCode("EXECABORT"), "true")
	expect(t, r.read("EXISTS", "h"), "0")
}

func TestRandomKeyGivesNoExpiredKey(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write(withNumbered("MSETEX 5000", "k%d v", 0, 5000)+" PX 10", "SET live v")
	r.entry.TimeMicros += 1_000_000
	const yielded = "1 done []"
	got := yielded
	for got == yielded {
		got = describe(t, r.apply(r.batch(exec(1, nil, "RANDOMKEY"))))[0]
	}
	expect(t, got, `1 done [["live"]]`)
}
