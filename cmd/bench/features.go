package main

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strings"
)

// moveScript takes a job from a sorted set, marks it in its hash, and puts it back for later. It is about as much work
// as a framework's script for fetching a job, and leaves as many jobs as it found.
const moveScript = `
local options = cjson.decode(ARGV[2])
local id = redis.call('ZPOPMIN', KEYS[1])[1]
local job = ARGV[1] .. id
redis.call('HSET', job, 'processedOn', options.now)
redis.call('HINCRBY', job, 'attemptsStarted', 1)
redis.call('ZADD', KEYS[1], options.now, id)
return redis.call('HGETALL', job)`

const loopScript = `for i = 1, 100 do redis.call('HINCRBY', KEYS[1], 'delay', i) end`

// A feature is some data of a given size, and the operations to time on it.
type feature struct {
	name string
	// onlyQuorill marks a feature that Redis does not have.
	onlyQuorill bool
	// setup runs first, and then store, once for each element.
	setup [][]string
	store operation
	// uses leave the size about as they found it, unless they come last.
	uses []featureUse
}

// A featureUse is an operation to time.
type featureUse struct {
	name      string
	isWrite   bool
	operation operation
}

// A dataSize is the number of elements or keys that a feature works on.
type dataSize int64

// anyOf returns the number of an element. A prime stride visits them out of order.
func (size dataSize) anyOf(n int64) int64 { return n * 7919 % int64(size) }

// commands returns an operation from lines of words. In a word, {any} stands for the number of a stored element, {new}
// for a number that no stored element has, {n} for the operation's own number, and {text} for a random payload.
func (size dataSize) commands(lines ...string) operation {
	var templates [][]string
	for _, line := range lines {
		templates = append(templates, strings.Fields(line))
	}
	return func(n int64) [][]string {
		filled := make([][]string, len(templates))
		for i, template := range templates {
			filled[i] = slices.Clone(template)
			for j, word := range template {
				if before, rest, hasField := strings.Cut(word, "{"); hasField {
					field, after, _ := strings.Cut(rest, "}")
					filled[i][j] = before + size.value(field, n) + after
				}
			}
		}
		return filled
	}
}

func (size dataSize) value(field string, n int64) string {
	switch field {
	case "any":
		return decimal(size.anyOf(n))
	case "new":
		return decimal(int64(size) + n)
	case "n":
		return decimal(n)
	case "text":
		return randomText(n, payloadBytes)
	default:
		panic("no field " + field)
	}
}

func (size dataSize) read(name string, lines ...string) featureUse {
	return featureUse{name, false, size.commands(lines...)}
}

func (size dataSize) write(name string, lines ...string) featureUse {
	return featureUse{name, true, size.commands(lines...)}
}

func (size dataSize) features() []feature {
	return []feature{
		size.strings(), size.lists(), size.hashes(), size.sets(), size.sortedSets(), size.streams(), size.jobs(),
		size.policies(),
	}
}

func (size dataSize) strings() feature {
	return feature{name: "strings", store: size.commands("SET k:{n} {text}"), uses: []featureUse{
		size.read("GET", "GET k:{any}"),
		size.read("GET of a missing key", "GET k:{new}"),
		size.read("SCAN of 100", "SCAN 0 COUNT 100"),
		size.write("SET", "SET k:{any} {text}"),
		size.write("SET NX PX and DEL, as a lock", "SET lock:{n} owner NX PX 30000", "DEL lock:{n}"),
		size.write("EXPIRE", "EXPIRE k:{any} 86400"),
		size.write("INCR", "INCR counter"),
	}}
}

func (size dataSize) lists() feature {
	return feature{name: "list", store: size.commands("RPUSH l {text}"), uses: []featureUse{
		size.read("LINDEX", "LINDEX l {any}"),
		size.read("LRANGE of 10", "LRANGE l -10 -1"),
		size.write("LPUSH and RPOP", "LPUSH l {text}", "RPOP l"),
		size.write("LSET", "LSET l {any} {text}"),
		size.write("LPUSH, LMOVE and LREM", "LPUSH l {text}", "LMOVE l active LEFT LEFT", "LREM active 1 {text}"),
	}}
}

func (size dataSize) hashes() feature {
	return feature{name: "hash", store: size.commands("HSET h f{n} {text}"), uses: []featureUse{
		size.read("HGET", "HGET h f{any}"),
		size.read("HSCAN of 100", "HSCAN h 0 COUNT 100"),
		size.write("HSET", "HSET h f{any} {text}"),
		size.write("HSET and HDEL", "HSET h f{new} {text}", "HDEL h f{new}"),
	}}
}

func (size dataSize) sets() feature {
	return feature{name: "set", store: size.commands("SADD s {n}"), uses: []featureUse{
		size.read("SISMEMBER", "SISMEMBER s {any}"),
		size.read("SRANDMEMBER", "SRANDMEMBER s"),
		size.write("SADD and SREM", "SADD s {any}+", "SREM s {any}+"),
		size.write("SADD and SPOP", "SADD s {new}", "SPOP s"),
	}}
}

func (size dataSize) sortedSets() feature {
	return feature{name: "sorted set", store: size.commands("ZADD z {n} m{n}"), uses: []featureUse{
		size.read("ZRANK", "ZRANK z m{any}"),
		size.read("ZRANGE of 10, by score", "ZRANGE z {any} +inf BYSCORE LIMIT 0 10"),
		size.write("ZINCRBY", "ZINCRBY z 100 m{any}"),
		size.write("ZADD and ZPOPMIN", "ZADD z {new} m{new}", "ZPOPMIN z"),
	}}
}

// addPending returns the commands that append an entry and deliver one. With 0-* the server numbers the entries 0-1,
// 0-2 and so on, so that other operations can name them.
func addPending() []string {
	return []string{"XADD q 0-* v {text}", "XREADGROUP GROUP g w COUNT 1 STREAMS q >"}
}

func (size dataSize) ackAndClaim() featureUse {
	return size.write("XACK and XCLAIM", "XACK q g 0-{any}", "XCLAIM q g w 0 0-{any} FORCE JUSTID")
}

func (size dataSize) streams() feature {
	return feature{
		name: "stream, all pending", setup: line("XGROUP CREATE q g 0 MKSTREAM"), store: size.commands(addPending()...),
		uses: []featureUse{
			size.read("XRANGE of 10", "XRANGE q 0-{any} + COUNT 10"),
			size.read("XPENDING of 10", "XPENDING q g 0-{any} + 10"),
			size.read("XINFO GROUPS", "XINFO GROUPS q"),
			size.ackAndClaim(),
			size.write("XAUTOCLAIM of 10", "XAUTOCLAIM q g other 0 0-{any} COUNT 10"),
			size.write("XADD with MAXLEN", "XADD q MAXLEN "+decimal(int64(size))+" 0-* v {text}"),
		},
	}
}

func (size dataSize) jobs() feature {
	sum := sha1.Sum([]byte(moveScript))
	moveSHA := hex.EncodeToString(sum[:])
	const job = jobPrefix + "{any}"
	store := func(n int64) [][]string {
		return [][]string{jobHash(n), {"ZADD", "scheduled", memberScore(n), decimal(n)}}
	}
	addAndDelete := func(n int64) [][]string {
		add := jobHash(int64(size) + n)
		return [][]string{add, {"DEL", add[1]}}
	}
	move := func(n int64) [][]string {
		return one("EVALSHA", moveSHA, "1", "scheduled", jobPrefix, `{"now":`+memberScore(int64(size)+n)+`}`)
	}
	increment := "HINCRBY " + job + " delay 1"
	hundred := slices.Concat([]string{"MULTI"}, slices.Repeat([]string{increment}, 100), []string{"EXEC"})
	return feature{name: "job hashes", setup: one("SCRIPT", "LOAD", moveScript), store: store, uses: []featureUse{
		size.read("HGETALL", "HGETALL "+job),
		size.write("HINCRBY", increment),
		{"HSET of a job, and DEL", true, addAndDelete},
		size.write("MULTI of 2", "MULTI", increment, "ZADD scheduled XX {n} {any}", "EXEC"),
		size.write("MULTI of 100", hundred...),
		size.write("WATCH, and MULTI of 1", "WATCH "+job, "MULTI", increment, "EXEC"),
		{"EVALSHA of five commands", true, move},
		{"EVAL of 100 commands", true, func(n int64) [][]string {
			return one("EVAL", loopScript, "1", jobPrefix+decimal(size.anyOf(n)))
		}},
	}}
}

func (size dataSize) policies() feature {
	const later = "Q.ADD q DELAY 86400000 v {text}"
	return feature{
		name: "policies", onlyQuorill: true,
		setup: slices.Concat(
			line("XGROUP CREATE q g 0 MKSTREAM"),
			line("Q.POLICY q g ACK-TIMEOUT 3600000 BACKOFF 100 10000 MAX-DELIVERIES 1000000 DEAD-LETTER dead"),
			line("Q.RETAIN q MAX-AGE 86400000 MAX-LEN "+decimal(int64(size))+" WHEN-FULL DROP")),
		store: size.commands(append(addPending(), later)...),
		uses: []featureUse{
			size.read("Q.INFO", "Q.INFO q"),
			size.read("Q.DELAYED", "Q.DELAYED q"),
			size.ackAndClaim(),
			size.write("XADD to a full stream, and XREADGROUP", addPending()...),
			size.write("Q.ADD", later),
		},
	}
}
