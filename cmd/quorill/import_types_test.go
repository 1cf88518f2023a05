package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/cmd/quorill/importer"
	"quorill/internal/ports"
)

func urlOf(source store) string { return "redis://:sesame@" + source.Options().Addr }

// knows reports whether a Redis is new enough to have a command.
func (s store) knows(command string) bool { return s.do("COMMAND INFO "+command) != "[<nil>]" }

// addVectorSet adds a key of a type that Quorill lacks, and returns how many it added: none to an older Redis.
func (s store) addVectorSet(key string) int {
	if !s.knows("VADD") {
		return 0
	}
	s.do("VADD " + key + " VALUES 2 1 2 element")
	return 1
}

// contents reads a whole key in a form that does not depend on the server's order or its way of printing scores.
func (s store) contents(key string) string {
	ctx := s.t.Context()
	switch kind := s.Type(ctx, key).Val(); kind {
	case "hash":
		return fmt.Sprintf("%q", s.HGetAll(ctx, key).Val())
	case "set":
		return fmt.Sprintf("%q", slices.Sorted(slices.Values(s.SMembers(ctx, key).Val())))
	case "zset":
		var text strings.Builder
		for _, z := range s.ZRangeWithScores(ctx, key, 0, -1).Val() {
			fmt.Fprintf(&text, "%q %b ", z.Member, z.Score)
		}
		return text.String()
	default:
		return kind
	}
}

// items returns a command that ends with n items. Each is format, with "#" replaced by its number.
func items(start string, n int, format string) string {
	words := []string{start}
	for i := range n {
		words = append(words, strings.ReplaceAll(format, "#", strconv.Itoa(i)))
	}
	return strings.Join(words, " ")
}

func TestImportCopiesHashesSetsAndSortedSetsExactly(t *testing.T) {
	t.Parallel()
	source, cluster := startRedis(t), startAlone(t)
	const odd = "odd\x00\xff\r\n"
	scores := "-inf a inf b 0.1 c 5e-324 d 1.7976931348623157e308 e 9007199254740993 f 0 " + odd + " 0 "
	lines := []string{
		"HSET hash " + odd + " " + odd + "  ", "SADD set  " + odd, "SADD numbers 3 1 2", "ZADD zset " + scores,
		items("HSET large-hash", 2500, "f#"+odd+" #"), "HSET large-hash long " + strings.Repeat("v", 5<<20),
		items("SADD large-set", 2500, odd+"#"), items("SADD many-numbers", 1500, "#"), "ZADD large-zset " + scores,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 2500 {
		if score := math.Float64frombits(random.Uint64()); !math.IsNaN(score) {
			lines = append(lines, fmt.Sprint("ZADD large-zset ", score, " m", i))
		}
	}
	source.do(lines...)
	expiring := []string{"hash", "set", "zset", "large-hash", "large-set", "large-zset"}
	for _, key := range expiring {
		source.do("EXPIRE " + key + " 9000")
	}
	args := importArgs(urlOf(source), cluster)
	run(t, true, "Keys copied: 8,", args...)
	cluster.check("DBSIZE", "8")
	for _, key := range append(expiring, "numbers", "many-numbers") {
		if got, want := cluster.contents(key), source.contents(key); got != want {
			t.Errorf("%s\ngot  %.300s\nwant %.300s", key, got, want)
		}
	}
	for _, key := range expiring {
		cluster.check("TTL "+key, `89\d\d|9000`)
	}
	cluster.check("TTL numbers", "-1")
	run(t, true, "Already there: 8.", args...)

	// Each change keeps the key's size, and the scores differ only in their last bit.
	cluster.do("HSET hash "+odd+" other", "SREM set "+odd, "SADD set other", "ZADD zset 0.10000000000000002 c",
		"HSET large-hash f7"+odd+" other", "SREM large-set "+odd+"7", "SADD large-set other",
		"ZADD large-zset 0.10000000000000002 c", "EXPIRE numbers 9000", "SADD many-numbers -1")
	out := run(t, false, "not the same on both sides: 8,", args...)
	for _, key := range expiring {
		expectFinding(t, out, key, "differs in its contents")
	}
	expectFinding(t, out, "numbers", "differs in its expiry")
	expectFinding(t, out, "many-numbers", "differs in its number of")
	run(t, true, "Keys copied: 8,", append(args, "--replace")...)
	cluster.check("ZSCORE zset c", `0\.1`)
	cluster.check("DBSIZE", "8")
}

func expectFinding(t *testing.T, out, key, want string) {
	t.Helper()
	_, rest, _ := strings.Cut(out, fmt.Sprintf("key %q: ", key))
	if line, _, _ := strings.Cut(rest, "\n"); !strings.Contains(line, want) {
		t.Errorf("there is no finding %q for the key %q:\n%.3000s", want, key, out)
	}
}

// editPage changes the items in the replies to HSCAN or SSCAN.
func editPage(name string, change func(items []any) []any) rewrite {
	return on(name, func(reply any) any {
		page := reply.([]any)
		return []any{page[0], change(page[1].([]any))}
	})
}

func TestImportBearsScansThatRepeatItemsAndFailsOnThoseThatOmitThem(t *testing.T) {
	t.Parallel()
	source, cluster := startRedis(t), startAlone(t)
	source.do(documentedUser, "HSET hash a 1 b 2", "SADD set a b c", "ZADD zset 1 a 2 b",
		items("HSET large-hash", 1200, "f# v"), items("SADD large-set", 1200, "m#"))
	twice := func(items []any) []any { return slices.Repeat(items, 2) }
	args := importArgs(startProxy(t, source, editPage("HSCAN", twice), editPage("SSCAN", twice)), cluster)
	run(t, true, "Keys copied: 5, with 2407 entries", args...)

	cluster.do("FLUSHALL")
	cut := func(items []any) []any { return items[:min(2, len(items))] }
	proxy := startProxy(t, source, editPage("HSCAN", cut), editPage("SSCAN", cut),
		cutToTwoItems("HRANDFIELD"), cutToTwoItems("SRANDMEMBER"), cutToTwoItems("ZRANGE"))
	args = importArgs(proxy, cluster)
	out := run(t, false, "not the same on both sides: 5,", args...)
	for _, key := range []string{"hash", "set", "zset", "large-hash", "large-set"} {
		expectFinding(t, out, key, "its number of")
	}
}

func TestImportNeverDropsTheExpiryOfAFieldUnasked(t *testing.T) {
	t.Parallel()
	source, cluster := startRedis(t), startAlone(t)
	if !source.knows("HEXPIRE") {
		t.Skip("needs Redis 7.4")
	}
	source.do(documentedUser, "HSET plain a 1", "HSET small a 1 b 2", "HEXPIRE small 9000 FIELDS 1 b",
		items("HSET large", 1500, "f# v"), "HEXPIRE large 9000 FIELDS 1 f700")
	// A fork of Redis may have field expiries under an older version number.
	fork := startProxy(t, source, editInfo(`redis_version:\S*`, "redis_version:7.2.4"))
	for _, from := range []string{urlOf(source), fork} {
		out := run(t, false, "not the same on both sides: 2,", importArgs(from, cluster)...)
		expectFinding(t, out, "small", "not copied: some of its fields have their own expiry")
		expectFinding(t, out, "large", "not copied: some of its fields have their own expiry")
		cluster.check("KEYS *", `\[plain\]`)
	}
	args := importArgs(urlOf(source), cluster)
	out := run(t, true, "Keys copied: 2,", append(args, "--persist-fields")...)
	expectFinding(t, out, "small", "skipped only the expiries of its fields")
	expectFinding(t, out, "large", "skipped only the expiries of its fields")
	cluster.check("HLEN large", "1500")
	out = run(t, false, "not the same on both sides: 2,", args...)
	expectFinding(t, out, "small", "differs in the expiries of its fields")
	expectFinding(t, out, "large", "differs in the expiries of its fields")
}

func addSmallKeys(source store, n int) {
	formats := []string{"SET k# v#", "RPUSH k# a #", "HSET k# f # g #", "SADD k# a #", "ZADD k# # a 1 b"}
	var lines []string
	for i := range n {
		lines = append(lines, strings.ReplaceAll(formats[i%len(formats)], "#", strconv.Itoa(i)))
	}
	source.do(lines...)
}

func TestImportSendsSmallKeysInBatchesAndLeavesThoseThatAppearMeanwhile(t *testing.T) {
	t.Parallel()
	source, cluster := startRedis(t), startAlone(t)
	const keys = 1200
	addSmallKeys(source, keys)
	// The cluster's own clients create a key of each type after the import has seen that it is empty.
	intrude := sync.OnceFunc(func() {
		cluster.MSet(t.Context(), "k0", "mine", "k1", "mine", "k2", "mine", "k3", "mine", "k4", "mine")
	})
	watched := spyOn(t, source.Options().Addr, func(line string) {
		if line == "MEMORY" {
			intrude()
		}
	})
	out := run(t, false, "not the same on both sides: 5,", importArgs("redis://:sesame@"+watched, cluster)...)
	expectFinding(t, out, "k2", "was already in Quorill, and is left as it is")
	cluster.check("MGET k0 k1 k2 k3 k4", `\[mine mine mine mine mine\]`)
	cluster.check("DBSIZE", fmt.Sprint(keys))
	if entries := lastLogIndex(cluster); entries > keys/20 {
		t.Errorf("%d keys took %d log entries", keys, entries)
	}
	run(t, true, "Keys copied: 5, with 8 entries and elements. Already there: 1195.", append(importArgs(urlOf(source), cluster), "--replace")...)
}

func TestImportIntoAClusterWithKeysComparesEachOnceEvenIfTheListingMissedIt(t *testing.T) {
	t.Parallel()
	source, cluster := startRedis(t), startAlone(t)
	source.check(documentedUser, "OK")
	source.check("HSET h f v", "1")
	cluster.check("RPUSH q mine", "1")
	var comparisons atomic.Int64
	from := startProxy(t, source,
		onceAt("HRANDFIELD", func() { source.RPush(t.Context(), "q", "theirs") }),
		on("HLEN", func(reply any) any {
			comparisons.Add(1)
			return reply
		}))
	out := run(t, false, "not the same on both sides: 1,", importArgs(from, cluster)...)
	expectFinding(t, out, "q", "changed during the import")
	if n := comparisons.Load(); n != 1 {
		t.Errorf("the hash was compared %d times", n)
	}
}

func lastLogIndex(cluster store) int {
	index, err := strconv.Atoi(cluster.InfoMap(cluster.t.Context(), "raft").Item("Raft", "raft_last_index"))
	must(cluster.t, err)
	return index
}

func TestImportGivesUpABatchThatHoldsHugeValues(t *testing.T) {
	t.Parallel()
	source, cluster := startRedis(t), startAlone(t)
	addSmallKeys(source, 20)
	huge := strings.Repeat("v", 3<<20)
	source.do(documentedUser, "SET string "+huge, "HSET hash f "+huge, "RPUSH list "+huge)
	for _, size := range []any{int64(50), errors.New("ERR unknown command")} {
		cluster.do("FLUSHALL")
		// Only a key that is copied alone is asked for its length.
		var alone atomic.Int64
		countAlone := on("STRLEN", func(reply any) any {
			alone.Add(1)
			return reply
		})
		run(t, true, "Keys copied: 23,", importArgs(startProxy(t, source, answer("MEMORY", size), countAlone), cluster)...)
		cluster.check("HSTRLEN hash f", fmt.Sprint(len(huge)))
		if size == int64(50) && alone.Load() != 5 {
			t.Errorf("%d of the batch's 5 strings were copied alone", alone.Load())
		}
	}
}

func TestImportCopiesOnlyWhatTheFilterSelectsAndStillCountsEveryKey(t *testing.T) {
	t.Parallel()
	source, cluster := startRedis(t), startAlone(t)
	source.do(documentedUser, "MSET bull:a 1 bull:b,c 2 bull:lock 3 cache:a 4 cache:b 5", "HSET queue f v")
	cluster.do("MSET cache:a other unrelated v", "SELECT 2", "SET unrelated v", "SELECT 0")
	filtered := func(from string, more ...string) []string {
		return slices.Concat(importArgs(from, cluster), []string{"--match", "bull:*", "--match", "queue", "--exclude", "*:lock"}, more)
	}
	out := run(t, true, "Keys copied: 3, with 1 entries and elements. Already there: 0. Skipped: 0.\nBoth sides agree", filtered(urlOf(source), "--match", "typo,*")...)
	for _, want := range []string{`the pattern "typo,*" matches no key`, "leaves out, which were not compared: 3."} {
		if !strings.Contains(out, want) {
			t.Errorf("it should print %q:\n%s", want, out)
		}
	}
	cluster.check("MGET bull:a bull:b,c bull:lock cache:a cache:b", `\[1 2 <nil> other <nil>\]`)

	cluster.do("SET bull:old v", "SELECT 2", "SET bull:old v", "SELECT 0")
	run(t, true, "Keys that only Quorill has: 2.", filtered(urlOf(source))...)
	source.do("SET bull:hidden v")
	run(t, false, "but its SCAN accounts for", filtered(startProxy(t, source, hideFromScan("bull:hidden")))...)
	run(t, false, "leave out every key", append(importArgs(urlOf(source), cluster), "--match", "typo")...)
}

func TestImportDryRunWritesNothingAndPredictsTheResult(t *testing.T) {
	t.Parallel()
	source := startRedis(t)
	addr := ports.Addr(reservePort(t))
	start(t, "serve", "--listen", addr, "--max-request-bytes", fmt.Sprint(1<<20))
	cluster := connect(t, redis.Options{Addr: addr})
	addSmallKeys(source, 10)
	long, huge := strings.Repeat("n", 64<<10+1), strings.Repeat("v", 1<<20)
	source.do(items("ZADD large", 1500, "# m#"), "XADD stream 1 f v", "XGROUP CREATE stream g 0", "XREADGROUP GROUP g c STREAMS stream >",
		"SET "+long+" v", "SET string "+huge, "HSET hash f "+huge, "XGROUP CREATE group "+long+" 0 MKSTREAM",
		"ZADD member 1 "+long, "HSET field "+long+" v", "SADD set "+long)
	skipped := source.addVectorSet("vectors")
	leftover := "quorill-import:" + strings.Repeat("A", 26)
	cluster.do("SET k0 v0", "SET k1 mine", "SET "+leftover+" v")
	var sent sync.Map
	isCommand := regexp.MustCompile(`^[A-Z.]+$`).MatchString
	args := []string{"import", "--from", urlOf(source), "--addr", spyOn(t, addr, func(line string) {
		if isCommand(line) {
			sent.Store(line, true)
		}
	})}
	sentWrites := func() (writes []any) {
		for name := range sent.Range {
			if strings.Contains(cluster.do(fmt.Sprint("COMMAND INFO ", name)), "@write") {
				writes = append(writes, name)
			}
		}
		return writes
	}

	out := run(t, false, fmt.Sprintf("Already there: 1. Skipped: %d.\n  hash: 3\n", skipped), append(args, "--dry-run")...)
	expectFinding(t, out, "k1", "differs in its type")
	expectFinding(t, out, "string", "--max-request-bytes")
	expectFinding(t, out, "hash", "--max-request-bytes")
	expectFinding(t, out, "group", "the name of one of its groups is longer than")
	expectFinding(t, out, long[:200], "its name is longer than")
	out = run(t, false, "This was a dry run", append(args, "--dry-run", "--replace")...)
	expectFinding(t, out, "k1", "would be replaced")
	run(t, true, "Nothing stands in the way", append(args, "--dry-run", "--match", "k[2-9]")...)
	predicted := importResult(t, append(args, "--dry-run", "--replace"))
	if writes := sentWrites(); writes != nil {
		t.Fatalf("the dry runs sent %v", writes)
	}

	done := importResult(t, append(args, "--replace"))
	if sentWrites() == nil {
		t.Fatal("the import's writes were not seen")
	}
	counts := func(r importer.Result) []int64 {
		return []int64{r.Copied, r.Items, r.AlreadyThere, r.Skipped, r.Problems}
	}
	if !slices.Equal(counts(predicted), counts(done)) || !maps.Equal(predicted.CopiedByType, done.CopiedByType) {
		t.Errorf("the dry run gave %+v\nand the import %+v", predicted, done)
	}
	cluster.check("DBSIZE", fmt.Sprint(done.Copied+done.AlreadyThere))
}

// importResult runs an import that is to fail for some keys, and returns what it reports.
func importResult(t *testing.T, args []string) (result importer.Result) {
	out := run(t, false, `"copied"`, append(args, "--json")...)
	_, report, _ := strings.Cut(out, "{") // The findings come before it.
	must(t, json.NewDecoder(strings.NewReader("{"+report)).Decode(&result))
	return result
}
