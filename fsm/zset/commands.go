package zset

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// commands has the handlers that may delete a key of any type.
type commands struct{ types keyspace.Types }

const (
	read     = command.Read | command.AfterWaiters
	fastRead = read | command.Fast
	write    = command.Write
	grows    = write | command.Grows
)

// Commands returns the commands on sorted sets.
func Commands(types keyspace.Types) []*command.Spec {
	cmd := commands{types}
	specs := slices.Concat(cmd.onMembers(), cmd.onRanges(), cmd.pops(), cmd.combinations())
	return command.Since(command.SafeDelivery, command.InGroup("sorted-set", specs...)...)
}

func (commands) onMembers() []*command.Spec {
	const adds = grows | command.Fast | command.AfterWaiters
	key := command.Keys{First: 1, Last: 1}
	return []*command.Spec{
		{Name: "zadd", Arity: -4, Flags: adds, Keys: key, Run: zadd, KeepsOffered: addKeepsOffered, OnlyReplaces: addsNoMember,
			Syntax:  "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
			Summary: "Adds members, or changes their scores."},
		{Name: "zincrby", Arity: 4, Flags: adds, Keys: key, Run: zadd, KeepsOffered: addKeepsOffered,
			Access: command.ReadsAndWrites,
			Syntax: "key amount member", Summary: "Adds to a member's score."},
		{Name: "zrem", Arity: -3, Flags: write | command.Fast, Keys: key, Run: zrem, KeepsOffered: zremKeepsOffered,
			Syntax: "key member [member ...]", Summary: "Removes members."},
		{Name: "zcard", Arity: 2, Flags: fastRead, Keys: key, Run: zcard,
			Access: command.Inspects,
			Syntax: "key", Summary: "Counts the members."},
		{Name: "zscore", Arity: 3, Flags: fastRead, Keys: key, Run: zscore,
			Syntax: "key member", Summary: "Gives a member's score."},
		{Name: "zmscore", Arity: -3, Flags: fastRead, Keys: key, Run: zmscore,
			Syntax: "key member [member ...]", Summary: "Gives the scores of several members."},
		{Name: "zrank", Arity: -3, Flags: fastRead, Keys: key, Run: upwards.rank,
			Syntax: "key member [WITHSCORE]", Summary: "Counts the members that come before one."},
		{Name: "zrevrank", Arity: -3, Flags: fastRead, Keys: key, Run: downwards.rank,
			Syntax: "key member [WITHSCORE]", Summary: "Counts the members that come after one."},
		{Name: "zrandmember", Arity: -2, Flags: read, Keys: key, Run: zrandmember,
			Syntax: "key [count [WITHSCORES]]", Summary: "Gives members at random."},
		{Name: "zscan", Arity: -3, Flags: read, Keys: key, Run: zscan,
			Syntax:  "key cursor [MATCH pattern] [COUNT count]",
			Summary: "Lists members in steps. A cursor works on any node."},
	}
}

func (cmd commands) onRanges() []*command.Spec {
	const limit, form = " [LIMIT offset count]", " start stop [BYSCORE|BYLEX] [REV]"
	key := command.Keys{First: 1, Last: 1}
	reader := func(k rangeKind, d direction) command.Handler { return rangeQuery{kind: k, direction: d}.read }
	return []*command.Spec{
		{Name: "zcount", Arity: 4, Flags: fastRead, Keys: key, Run: byScore.count,
			Syntax: "key min max", Summary: "Counts the members in a range of scores, without reading them."},
		{Name: "zlexcount", Arity: 4, Flags: fastRead, Keys: key, Run: byLex.count,
			Syntax: "key min max", Summary: "The same for a range of names, if all members have one score."},
		{Name: "zrange", Arity: -4, Flags: read, Keys: key, Run: rangeQuery{direction: upwards, choosesForm: true}.read,
			Syntax: "key" + form + limit + " [WITHSCORES]", Summary: "Reads a range of ranks, scores or names."},
		{Name: "zrevrange", Arity: -4, Flags: read, Keys: key, Run: reader(byRank, downwards),
			Syntax: "key start stop [WITHSCORES]", Summary: "ZRANGE with REV."},
		{Name: "zrangebyscore", Arity: -4, Flags: read, Keys: key, Run: reader(byScore, upwards),
			Syntax: "key min max [WITHSCORES]" + limit, Summary: "ZRANGE with BYSCORE."},
		{Name: "zrevrangebyscore", Arity: -4, Flags: read, Keys: key, Run: reader(byScore, downwards),
			Syntax: "key max min [WITHSCORES]" + limit, Summary: "ZRANGE with BYSCORE and REV."},
		{Name: "zrangebylex", Arity: -4, Flags: read, Keys: key, Run: reader(byLex, upwards),
			Syntax: "key min max" + limit, Summary: "ZRANGE with BYLEX."},
		{Name: "zrevrangebylex", Arity: -4, Flags: read, Keys: key, Run: reader(byLex, downwards),
			Syntax: "key max min" + limit, Summary: "ZRANGE with BYLEX and REV."},
		{Name: "zrangestore", Arity: -5, Flags: grows, Keys: command.Keys{First: 1, Last: 2}, Run: cmd.zrangestore,
			Access: command.Stores,
			Syntax: "destination source" + form + limit, Summary: "Stores a range under another key."},
		{Name: "zremrangebyrank", Arity: 4, Flags: write, Keys: key, Run: cmd.rangeRemover(byRank),
			Syntax: "key start stop", Summary: "Removes a range of ranks."},
		{Name: "zremrangebyscore", Arity: 4, Flags: write, Keys: key, Run: cmd.rangeRemover(byScore),
			KeepsOffered: removalKeepsOffered,
			Syntax:       "key min max", Summary: "Removes a range of scores."},
		{Name: "zremrangebylex", Arity: 4, Flags: write, Keys: key, Run: cmd.rangeRemover(byLex),
			Syntax: "key min max", Summary: "Removes a range of names."},
	}
}

func (cmd commands) pops() []*command.Spec {
	const takes, blocks = write | command.Takes | command.AfterWaiters, write | command.Blocking | command.AfterWaiters
	const multiPop = "count key [key ...] MIN|MAX [COUNT count]"
	key := command.Keys{First: 1, Last: 1}
	beforeTimeout := command.Keys{First: 1, Last: -2}
	return []*command.Spec{
		{Name: "zpopmin", Arity: -2, Flags: takes | command.Fast, Keys: key, Run: cmd.popper(upwards),
			Access: command.ReadsAndWrites,
			Syntax: "key [count]", Summary: "Takes the members with the lowest scores."},
		{Name: "zpopmax", Arity: -2, Flags: takes | command.Fast, Keys: key, Run: cmd.popper(downwards),
			Access: command.ReadsAndWrites,
			Syntax: "key [count]", Summary: "Takes the members with the highest scores."},
		{Name: "zmpop", Arity: -4, Flags: takes, Keys: command.Keys{First: 1, Counted: true}, Run: cmd.zmpop,
			Access: command.ReadsAndWrites,
			Syntax: multiPop, Summary: "Takes members from the first sorted set that has any."},
		{Name: "bzpopmin", Arity: -3, Flags: blocks | command.Fast, Keys: beforeTimeout, Run: cmd.blockingPopper(upwards),
			Access: command.ReadsAndWrites,
			Syntax: "key [key ...] timeout-seconds", Summary: "Waits to take the member with the lowest score."},
		{Name: "bzpopmax", Arity: -3, Flags: blocks | command.Fast, Keys: beforeTimeout, Run: cmd.blockingPopper(downwards),
			Access: command.ReadsAndWrites,
			Syntax: "key [key ...] timeout-seconds", Summary: "Waits to take the member with the highest score."},
		{Name: "bzmpop", Arity: -5, Flags: blocks, Keys: command.Keys{First: 2, Counted: true}, Run: cmd.bzmpop,
			Access: command.ReadsAndWrites,
			Syntax: "timeout-seconds " + multiPop, Summary: "ZMPOP that waits."},
	}
}

func (cmd commands) combinations() []*command.Spec {
	const keys = "count key [key ...]"
	const weighted = keys + " [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT]"
	sources := command.Keys{First: 1, Counted: true}
	withDestination := command.Keys{First: 1, Last: 1, More: storeSources}
	return []*command.Spec{
		{Name: "zunion", Arity: -3, Flags: read, Keys: sources, Run: union.read,
			Syntax: weighted + " [WITHSCORES]", Summary: "Gives the members of any of several sets, sorted or plain."},
		{Name: "zinter", Arity: -3, Flags: read, Keys: sources, Run: intersection.read,
			Syntax: weighted + " [WITHSCORES]", Summary: "Gives the members that are in all of several sets."},
		{Name: "zdiff", Arity: -3, Flags: read, Keys: sources, Run: difference.read,
			Syntax: keys + " [WITHSCORES]", Summary: "Gives the members of the first set that are in no other."},
		{Name: "zintercard", Arity: -3, Flags: read, Keys: sources, Run: zintercard,
			Syntax: keys + " [LIMIT count]", Summary: "Counts the members that are in all of several sets."},
		{Name: "zunionstore", Arity: -4, Flags: grows, Keys: withDestination, Run: cmd.storer(union),
			Access: command.Stores,
			Syntax: "destination " + weighted, Summary: "Stores the result of ZUNION."},
		{Name: "zinterstore", Arity: -4, Flags: grows, Keys: withDestination, Run: cmd.storer(intersection),
			Access: command.Stores,
			Syntax: "destination " + weighted, Summary: "Stores the result of ZINTER."},
		{Name: "zdiffstore", Arity: -4, Flags: grows, Keys: withDestination, Run: cmd.storer(difference),
			Access: command.Stores,
			Syntax: "destination " + keys, Summary: "Stores the result of ZDIFF."},
	}
}
