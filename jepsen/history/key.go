package history

import (
	"hash/crc32"
	"time"
)

// A KeyType says what a Key holds, and so which workloads and checkers apply to it.
type KeyType uint8

// The types of key.
const (
	// Stream is a plain stream, perhaps with a consumer group.
	Stream KeyType = iota
	// List is a list of jobs, with a second list to which consumers move those that they work on.
	List
	// Counter is a number and a list that transactions change together, so that the number counts the list's jobs.
	Counter
	// Channel is a pub/sub channel.
	Channel
	// Queue is a stream whose group has a policy, with ack timeouts and dead letters.
	Queue
	// Schedule is a sorted set of jobs, which consumers take in the order of their scores.
	Schedule
	// ScriptedQueue is several keys, between which a script moves jobs.
	ScriptedQueue
)

// A Key is the unit that is checked: the calls on one key are judged together, and apart from all others.
type Key struct {
	Name string
	Type KeyType
	// Long marks a key for which a search for a linearization would take too long, because it lasts the whole run or
	// has many calls at once. It gets only the other checks.
	Long bool
	// Dense marks a stream that is trimmed. Its IDs are 1-0, 1-1 and so on, so a checker can tell how many entries were
	// trimmed before anybody saw them.
	Dense bool
	// Grouped marks a stream with a consumer group, which is drained at the end.
	Grouped bool
	// Ordered marks a Queue whose jobs are ordered by their OrderValue, and which is paused now and then.
	Ordered bool
}

// The policy that every Queue has.
const (
	AckTimeout    = 200 * time.Millisecond
	MaxDeliveries = 3
)

// OrderValue returns what a job of an Ordered queue has in the field of ORDER-BY.
func OrderValue(job string) uint32 {
	const values = 100
	return crc32.ChecksumIEEE([]byte(job)) % values
}
