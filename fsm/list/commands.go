package list

import "quorill/fsm/command"

// Commands returns the list commands. Those that move an element are not refused
// while disk is short, since they are how a safe consumer drains a list.
func Commands() []*command.Spec {
	const read, write, fast, afterWaiters = command.Read, command.Write, command.Fast, command.AfterWaiters
	const grows, blocking = command.Grows, write | command.Blocking
	key := command.Keys{First: 1, Last: 1}
	twoKeys := command.Keys{First: 1, Last: 2}
	beforeTimeout := command.Keys{First: 1, Last: -2}
	const (
		elements = "key element [element ...]"
		multiPop = "count key [key ...] LEFT|RIGHT [COUNT count]"
		move     = "source destination LEFT|RIGHT LEFT|RIGHT"
	)
	return command.Since(command.FirstRelease, command.InGroup("list",
		&command.Spec{Name: "lpush", Arity: -3, Flags: write | grows | fast | afterWaiters, Keys: key,
			Run: left.pusher(true), KeepsOffered: left.pushKeepsOffered,
			Syntax: elements, Summary: "Adds elements on the left."},
		&command.Spec{Name: "rpush", Arity: -3, Flags: write | grows | fast | afterWaiters, Keys: key,
			Run: right.pusher(true), KeepsOffered: right.pushKeepsOffered,
			Syntax: elements, Summary: "Adds elements on the right."},
		&command.Spec{Name: "lpushx", Arity: -3, Flags: write | grows | fast | afterWaiters, Keys: key,
			Run: left.pusher(false), KeepsOffered: left.pushKeepsOffered,
			Syntax: elements, Summary: "LPUSH, if the list exists."},
		&command.Spec{Name: "rpushx", Arity: -3, Flags: write | grows | fast | afterWaiters, Keys: key,
			Run: right.pusher(false), KeepsOffered: right.pushKeepsOffered,
			Syntax: elements, Summary: "RPUSH, if the list exists."},
		&command.Spec{Name: "lpop", Arity: -2, Flags: write | command.Takes | fast | afterWaiters, Keys: key, Run: left.pop,
			Access: command.ReadsAndWrites,
			Syntax: "key [count]", Summary: "Takes elements from the left."},
		&command.Spec{Name: "rpop", Arity: -2, Flags: write | command.Takes | fast | afterWaiters, Keys: key, Run: right.pop,
			Access: command.ReadsAndWrites,
			Syntax: "key [count]", Summary: "Takes elements from the right."},
		&command.Spec{Name: "lmpop", Arity: -4, Flags: write | command.Takes | afterWaiters, Keys: command.Keys{First: 1, Counted: true},
			Run:    lmpop,
			Access: command.ReadsAndWrites,
			Syntax: multiPop, Summary: "Takes elements from the first list that has any."},
		&command.Spec{Name: "lmove", Arity: 5, Flags: write | command.Takes | afterWaiters, Keys: twoKeys, Run: lmove,
			Access: command.Moves,
			Syntax: move, Summary: "Moves an element from one list to another."},
		&command.Spec{Name: "rpoplpush", Arity: 3, Flags: write | command.Takes | afterWaiters, Keys: twoKeys, Run: rpoplpush,
			Access: command.Moves,
			Syntax: "source destination", Summary: "LMOVE from the right to the left."},
		&command.Spec{Name: "blpop", Arity: -3, Flags: blocking | afterWaiters, Keys: beforeTimeout, Run: left.blockingPop,
			Access: command.ReadsAndWrites,
			Syntax: "key [key ...] timeout-seconds", Summary: "Waits to take an element from the left."},
		&command.Spec{Name: "brpop", Arity: -3, Flags: blocking | afterWaiters, Keys: beforeTimeout, Run: right.blockingPop,
			Access: command.ReadsAndWrites,
			Syntax: "key [key ...] timeout-seconds", Summary: "Waits to take an element from the right."},
		&command.Spec{Name: "blmpop", Arity: -5, Flags: blocking | afterWaiters,
			Keys: command.Keys{First: 2, Counted: true}, Run: blmpop,
			Access: command.ReadsAndWrites,
			Syntax: "timeout-seconds " + multiPop, Summary: "LMPOP that waits."},
		&command.Spec{Name: "blmove", Arity: 6, Flags: blocking | afterWaiters, Keys: twoKeys, Run: lmove,
			Access: command.Moves,
			Syntax: move + " timeout-seconds", Summary: "LMOVE that waits."},
		&command.Spec{Name: "brpoplpush", Arity: 4, Flags: blocking | afterWaiters, Keys: twoKeys, Run: rpoplpush,
			Access: command.Moves,
			Syntax: "source destination timeout-seconds", Summary: "RPOPLPUSH that waits."},
		&command.Spec{Name: "llen", Arity: 2, Flags: read | fast | afterWaiters, Keys: key, Run: llen,
			Access: command.Inspects,
			Syntax: "key", Summary: "Counts the elements."},
		&command.Spec{Name: "lrange", Arity: 4, Flags: read | afterWaiters, Keys: key, Run: lrange,
			Syntax: "key start stop", Summary: "Reads elements."},
		&command.Spec{Name: "lindex", Arity: 3, Flags: read | afterWaiters, Keys: key, Run: lindex,
			Syntax: "key index", Summary: "Reads one element, as fast in the middle as at an end."},
		&command.Spec{Name: "lpos", Arity: -3, Flags: read | afterWaiters, Keys: key, Run: lpos,
			Syntax: "key element [RANK rank] [COUNT count] [MAXLEN length]", Summary: "Finds elements."},
		&command.Spec{Name: "lset", Arity: 4, Flags: write | grows, Keys: key, Run: lset,
			Syntax: "key index element", Summary: "Replaces an element."},
		&command.Spec{Name: "linsert", Arity: 5, Flags: write | grows | afterWaiters, Keys: key, Run: linsert,
			Syntax: "key BEFORE|AFTER pivot element", Summary: "Adds an element beside another."},
		&command.Spec{Name: "lrem", Arity: 4, Flags: write, Keys: key, Run: lrem, KeepsOffered: lremKeepsOffered,
			Syntax: "key count element", Summary: "Removes elements that equal this one."},
		&command.Spec{Name: "ltrim", Arity: 4, Flags: write, Keys: key, Run: ltrim, KeepsOffered: ltrimKeepsOffered,
			Syntax: "key start stop", Summary: "Keeps only a range, in the same short time whatever it drops."},
	)...)
}
