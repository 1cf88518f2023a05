package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/stream"
)

// Commands returns the stream commands, with policies in force, and the Q commands.
func Commands() []*command.Spec { return append(stream.Commands(layer{}), queueCommands()...) }

func queueCommands() []*command.Spec {
	const read, write, grows, fast = command.Read, command.Write, command.Grows, command.Fast
	key := command.Keys{First: 1, Last: 1}
	subjectKey := command.Keys{First: 2, Last: 2}
	return command.Since(command.FirstRelease, command.InGroup("stream",
		&command.Spec{Name: "q.policy", Arity: -4, Flags: write,
			Keys: command.Keys{First: 1, Last: 1, More: deadLetterKeys}, Run: qpolicy, KeepsOffered: command.AlwaysKeepsOffered,
			Access: policyAccess,
			Syntax: "key group [ACK-TIMEOUT ms] [BACKOFF min-ms max-ms] [MAX-DELIVERIES n DEAD-LETTER key] " +
				"[CONSUMER-TTL ms] [ORDER-BY field] [PRIORITY-BY field] [PAUSED ON|OFF] [RATE n ms] [MAX-PENDING n]",
			Summary: "Sets in which order and how fast a group delivers, and what it does when a delivery fails."},
		&command.Spec{Name: "q.nack", Arity: -5, Flags: write | fast, Keys: key, Run: qnack, Since: command.SafeDelivery,
			KeepsOffered: command.AlwaysKeepsOffered,
			Syntax:       "key group consumer id [DELAY ms] [FATAL] [REASON text]",
			Summary:      "Fails a delivery, if that consumer still holds the entry."},
		&command.Spec{Name: "q.extend", Arity: 5, Flags: write | fast, Keys: key, Run: qextend, Since: command.SafeDelivery,
			KeepsOffered: command.AlwaysKeepsOffered,
			Syntax:       "key group consumer id",
			Summary:      "Restarts an entry's ack timeout, if that consumer still holds it."},
		&command.Spec{Name: "q.retain", Arity: -3, Flags: write, Keys: key, Run: qretain,
			Syntax:  "key [MAX-AGE ms] [MAX-BYTES n] [MAX-LEN n] [ACKED ON|OFF] [WHEN-FULL REJECT|DROP]",
			Summary: "Sets what a stream keeps."},
		&command.Spec{Name: "q.add", Arity: -6, Flags: write | grows | fast, Keys: key, Run: qadd,
			KeepsOffered: command.AlwaysKeepsOffered,
			Syntax:       "key [IDMP producer token] DELAY|AT ms|unix-ms field value [field value ...]",
			Summary:      "Appends an entry later, and gives a token for it."},
		&command.Spec{Name: "q.cancel", Arity: 3, Flags: write | fast, Keys: key, Run: qcancel, KeepsOffered: command.AlwaysKeepsOffered,
			Syntax: "key token", Summary: "Deletes a delayed entry, unless it has been appended."},
		&command.Spec{Name: "q.delayed", Arity: -2, Flags: read, Keys: key, Run: qdelayed,
			Syntax:  "key [AFTER token] [COUNT n]",
			Summary: "Lists delayed entries, soonest first: 10 by default, and at most 10,000."},
		&command.Spec{Name: "q.redrive", Arity: -2, Flags: write | grows | command.TouchesUnnamedKeys, Keys: key, Run: qredrive,
			Access: command.ReadsAndWrites,
			Syntax: "dead-letter-key [COUNT n | IDS count id [id ...]]", Summary: "Hands dead letters back to the groups that failed them."},
		&command.Spec{Name: "q.info", Arity: 2, Flags: read | command.AfterWaiters, Keys: key, Run: qinfo,
			Syntax: "key", Summary: "Gives a stream's policies and live figures."},
		command.Container("q.import", "stream", "Sets what no Redis command can, for `quorill import`.",
			&command.Spec{Name: "q.import|consumer", Arity: 7, Flags: write | grows, Keys: subjectKey,
				Since: command.FirstRelease, Run: importConsumer, KeepsOffered: command.AlwaysKeepsOffered,
				Syntax:  "key group consumer seen-unix-ms active-unix-ms",
				Summary: "Creates a consumer with its times, for `quorill import`."},
			&command.Spec{Name: "q.import|pending", Arity: -8, Flags: write | grows, Keys: subjectKey,
				Since: command.FirstRelease, Run: importPending, KeepsOffered: command.AlwaysKeepsOffered,
				Syntax:  "key group id consumer unix-ms deliveries [id ...]",
				Summary: "Makes entries pending, even deleted ones. A time of -1 leaves them with no consumer."}),
	)...)
}
