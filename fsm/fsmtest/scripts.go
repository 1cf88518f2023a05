package fsmtest

import (
	"crypto/sha1"
	"fmt"
	"slices"
	"strings"
)

// script returns a call of a script, by its text or its hash, or a SCRIPT command.
func (g *Generator) script() []string {
	args := g.wrappedCommand()
	if args[0] != "EVAL" {
		return args
	}
	if g.chance(50) && g.Between() {
		args = g.jobScript()
	}
	hash := fmt.Sprintf("%x", sha1.Sum([]byte(args[1])))
	switch n := g.IntN(100); {
	case !g.Between() || n < 55:
		return args
	case n < 80:
		return slices.Concat(words("EVALSHA", hash), args[2:])
	case n < 85:
		return slices.Concat(words("EVAL_RO"), args[1:])
	case n < 88:
		return slices.Concat(words("EVALSHA_RO", strings.ToUpper(hash)), args[2:])
	case n < 93:
		return words("SCRIPT", "LOAD", args[1])
	case n < 99:
		return words("SCRIPT", "EXISTS", hash, "none")
	default:
		return words("SCRIPT", "FLUSH")
	}
}

// wrappedCommand returns a script that runs one of the other commands, and converts its reply in some
// way. It returns the command itself if two right servers could reply to it differently.
func (g *Generator) wrappedCommand() []string {
	makers := []func() []string{g.onLists, g.onLists, g.onStrings, g.onHashes, g.onSets, g.onSortedSets, g.onSortedSets}
	args := makers[g.IntN(len(makers))]()
	const varying = " HGETALL HKEYS HVALS HSCAN HRANDFIELD SMEMBERS SINTER SUNION SDIFF SSCAN SPOP SRANDMEMBER " +
		"ZSCAN ZRANDMEMBER TTL PTTL OBJECT MEMORY "
	if len(args) > 1000 || strings.Contains(varying, " "+strings.ToUpper(args[0])+" ") {
		return args
	}
	text := g.pick(
		"return redis.call(unpack(ARGV))",
		"return {redis.pcall(unpack(ARGV)), 'end'}",
		"redis.setresp(3) return redis.call(unpack(ARGV))",
		"local ok, reply = pcall(redis.call, unpack(ARGV)) return {ok, type(reply), reply}",
	)
	return append(words("EVAL", text, "0"), args...)
}

// jobScript returns a script such as job frameworks have, whose writes depend on what it has read.
func (g *Generator) jobScript() []string {
	keys := words("3", g.list(), g.list(), "jobs:due")
	text := g.pick(
		`local job = redis.call('RPOP', KEYS[1])
		if job then redis.call('ZADD', KEYS[3], ARGV[1] * 4096 + #job, job) end
		return {job, redis.call('ZCARD', KEYS[3])}`,

		`local due = redis.call('ZRANGEBYSCORE', KEYS[3], '-inf', ARGV[1] * 4096, 'LIMIT', 0, 5)
		for _, job in ipairs(due) do redis.call('LPUSH', KEYS[2], job) redis.call('ZREM', KEYS[3], job) end
		return due`,

		`local id = redis.call('INCR', 'jobs:id') % 20
		redis.call('HSET', 'jobs:' .. id, 'data', cjson.encode({id, ARGV[1], ARGV[1] / 7}), 'at', ARGV[1] / 3)
		redis.call('LPUSH', KEYS[1], id)
		return id .. ''`,

		`local id = redis.call('RPOPLPUSH', KEYS[1], KEYS[2])
		local data = id and redis.call('HGET', 'jobs:' .. id, 'data')
		if not data then return redis.error_reply('NOJOB there is none') end
		redis.call('DEL', 'jobs:' .. id)
		return cmsgpack.unpack(cmsgpack.pack(cjson.decode(data)))`,

		`local bytes = 0
		for _, job in ipairs(redis.call('LRANGE', KEYS[1], 0, ARGV[1])) do bytes = bytes + #job end
		redis.call('SET', 'jobs:bytes', bytes)
		if bytes % 3 == 0 then error('after a write') end
		return redis.status_reply(string.format('%05d', bytes))`,

		`redis.call('SELECT', 15)
		redis.call('PUBLISH', 'events', ARGV[1])
		return redis.call('INCRBY', 'jobs:other', ARGV[1])`,
	)
	return slices.Concat(words("EVAL", text), keys, words(g.number(100)))
}

// UnrepeatableScript returns a script whose reply and writes depend on the time, on random picks, on the
// order of a table or on the last bit of a float. Redis's would differ, but all replicas must agree.
func (g *Generator) UnrepeatableScript() []string {
	text := g.pick(
		`local now = redis.call('TIME')
		redis.call('SET', 'varying:lock', now[1] .. '.' .. now[2], 'PX', ARGV[1] + 1)
		return {redis.call('PTTL', 'varying:lock'), redis.call('XADD', 'varying:log', 'MAXLEN', 9, '*', 'f', 'v')}`,

		`for i = 1, 4 do redis.call('SADD', 'varying:set', math.random(500)) end
		local picked = {redis.call('SRANDMEMBER', 'varying:set'), redis.call('SPOP', 'varying:set'), redis.call('RANDOMKEY')}
		redis.call('RPUSH', KEYS[1], unpack(picked))
		return picked`,

		`local x, texts = ARGV[1] / 7 + 0.1, {}
		local all = {x * x + x, x ^ 1.7, x % 0.3, math.exp(x), math.log(x), math.log10(x), math.sqrt(x), math.sin(x),
			math.cos(x), math.tan(x), math.atan2(x, 3), math.sinh(x), math.fmod(x * 1e9, 7), 2 ^ 63 * x}
		for i, y in ipairs(all) do
			texts[i] = string.format('%.17g %d %x', y, y, bit.tobit(y))
			redis.call('ZINCRBY', 'varying:scores', y, i)
		end
		redis.call('INCRBYFLOAT', 'varying:sum', x)
		redis.call('HINCRBYFLOAT', 'varying:sums', 'f', x * x)
		redis.call('ZUNIONSTORE', 'varying:weighted', 2, 'varying:scores', 'varying:scores', 'WEIGHTS', x, 1 / 3)
		return {texts, all, redis.call('ZRANDMEMBER', 'varying:weighted', 3, 'WITHSCORES')}`,

		`local nan = 0 / 0
		local odd = {tostring(nan), tostring(-nan), struct.pack('>dd', nan, math.huge - math.huge), cmsgpack.pack(nan, 2 ^ 64)}
		redis.call('SET', 'varying:odd', table.concat(odd) .. redis.call('ECHO', nan))
		return {odd, nan, 1e300, -1e300}`,

		`local t, order = {[{}] = 1, [function() end] = 2, [true] = 3, [0.5] = 4}, {}
		for i = 1, ARGV[1] do t['k' .. i] = i end
		for k in pairs(t) do order[#order + 1] = tostring(k) end
		redis.call('SET', 'varying:order', table.concat(order, ' '))
		return {order, collectgarbage('count'), redis.call('SCAN', 0, 'COUNT', 5)}`,
	)
	return words("EVAL", text, "1", g.Lists[1], g.number(100))
}
