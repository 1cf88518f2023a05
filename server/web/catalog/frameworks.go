package catalog

// This file says how each job framework names its keys.

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"quorill/fsm/keyspace"
)

const (
	list      = keyspace.List
	hash      = keyspace.Hash
	set       = keyspace.Set
	sortedSet = keyspace.SortedSet
)

var frameworks = []framework{
	{name: "BullMQ", isMarker: isBullMarker, discover: discoverBullMQ, describe: describeBullMQ},
	{name: "Bull", isMarker: isBullMarker, discover: discoverBull, describe: describeBull},
	{name: "Sidekiq", isMarker: isSidekiqMarker, discover: discoverSidekiq, describe: describeSidekiq},
	{name: "Celery", isMarker: isCeleryMarker, discover: discoverCelery, describe: describeCelery},
	{name: "RQ", isMarker: isSetNamed("rq:queues"), discover: discoverRQ, describe: describeRQ},
	{name: "asynq", isMarker: isSetNamed("asynq:queues"), discover: discoverAsynq, describe: describeAsynq},
}

func isSetNamed(name string) func([]byte, keyspace.Type) bool {
	return func(key []byte, t keyspace.Type) bool { return t == set && string(key) == name }
}

// lastWord returns what follows the last colon of a key, or else all of it.
func lastWord(key []byte) []byte { return key[bytes.LastIndexByte(key, ':')+1:] }

// beforeLastWord returns a key up to its last colon, and including that.
func beforeLastWord(key string) string { return key[:strings.LastIndexByte(key, ':')+1] }

// Bull and BullMQ name a queue's keys prefix:queue:word, and a job's hash prefix:queue:id.
const bullPrefix = "bull:"

func isBullMarker(key []byte, t keyspace.Type) bool {
	switch string(lastWord(key)) {
	case "events":
		return t == keyspace.Stream
	case "wait", "paused", "active":
		return t == list
	case "delayed", "failed", "completed":
		return t == sortedSet
	case "id", "meta": // other programs can have very many keys that end so
		return bytes.HasPrefix(key, []byte(bullPrefix))
	default:
		return false
	}
}

// isBullJobLog recognises a list that each job can have, and that is no queue.
func isBullJobLog(key []byte) bool {
	return bytes.HasPrefix(key, []byte(bullPrefix)) && bytes.HasSuffix(key, []byte(":logs"))
}

func isBullMQ(db database, marker string) bool {
	return db.field(beforeLastWord(marker)+"meta", "opts.maxLenEvents") != ""
}

func discoverBullMQ(db database, marker string) []JobQueueID {
	if !isBullMQ(db, marker) {
		return nil
	}
	return bullQueueOf(marker)
}

func discoverBull(db database, marker string) []JobQueueID {
	if !db.has(beforeLastWord(marker)+"id", keyspace.String) || isBullMQ(db, marker) {
		return nil
	}
	return bullQueueOf(marker)
}

func bullQueueOf(marker string) []JobQueueID {
	whole := strings.TrimSuffix(beforeLastWord(marker), ":")
	prefix := beforeLastWord(whole)
	if strings.HasPrefix(whole, bullPrefix) {
		prefix = bullPrefix
	}
	if prefix == "" || prefix == whole {
		return nil
	}
	return []JobQueueID{{Prefix: prefix, Name: whole[len(prefix):]}}
}

func describeBull(q *jobQueueBuilder, prefix, name string) {
	keys := prefix + name + ":"
	q.jobKey = func(id string) string { return keys + id }
	q.summaryFields = []string{"name", "data", "failedReason"}
	q.IsPaused = q.has(keys+"meta-paused", keyspace.String)
	q.add(Waiting, "wait", keys+"wait", list)
	q.add(Waiting, "paused", keys+"paused", list)
	q.add(Active, "active", keys+"active", list)
	q.add(Delayed, "delayed", keys+"delayed", sortedSet)
	q.add(Failed, "failed", keys+"failed", sortedSet)
	q.add(other, "completed", keys+"completed", sortedSet)
}

func describeBullMQ(q *jobQueueBuilder, prefix, name string) {
	describeBull(q, prefix, name)
	keys := prefix + name + ":"
	q.IsPaused = q.field(keys+"meta", "paused") != ""
	q.add(Waiting, "prioritized", keys+"prioritized", sortedSet)
	q.add(Waiting, "waiting-children", keys+"waiting-children", sortedSet)
	if q.May("xlen", []byte(keys+"events")) {
		q.add(other, "events", keys+"events", keyspace.Stream)
	}
}

// Sidekiq has a list for each queue, and names them in the set "queues". Its scheduled, retried and dead jobs
// are kept for all queues together. A namespace and a colon may come before each key.
func isSidekiqMarker(key []byte, t keyspace.Type) bool {
	switch string(lastWord(key)) {
	case "queues":
		return t == set && !slices.Contains([]string{"rq:queues", "asynq:queues", "resque:queues"}, string(key))
	case "schedule", "retry", "dead":
		return t == sortedSet
	default:
		return false
	}
}

func discoverSidekiq(db database, marker string) []JobQueueID {
	prefix := beforeLastWord(marker)
	hasJob := func(key string, t keyspace.Type) bool {
		first := db.members(prefix+key, t, 1)
		return len(first) == 1 && strings.Contains(first[0], `"jid":`)
	}
	isSidekiq := hasJob("schedule", sortedSet) || hasJob("retry", sortedSet) || hasJob("dead", sortedSet) ||
		db.has(prefix+"stat:processed", keyspace.String) || db.has(prefix+"processes", set)
	// A few queues are enough to tell, and other programs can have very many sets with such a name.
	const sampledQueues = 5
	hasQueuedJob := func(name string) bool { return hasJob("queue:"+name, list) }
	if !isSidekiq && !slices.ContainsFunc(db.members(prefix+"queues", set, sampledQueues), hasQueuedJob) {
		return nil
	}
	found := []JobQueueID{{Prefix: prefix}}
	for _, name := range db.members(prefix+"queues", set, maxQueues) {
		found = append(found, JobQueueID{Prefix: prefix, Name: name})
	}
	return found
}

func describeSidekiq(q *jobQueueBuilder, prefix, name string) {
	if name != "" {
		q.add(Waiting, "queue", prefix+"queue:"+name, list)
		return
	}
	// Each process notes with its heartbeat how many jobs it is running.
	busy := q.add(Active, "busy", prefix+"processes", set)
	busy.Count = 0
	for _, process := range q.members(prefix+"processes", set, maxQueues) {
		q.isForbidden = q.isForbidden || !q.user.MayRead([]byte(prefix+process))
		count, _ := strconv.ParseInt(q.field(prefix+process, "busy"), 10, 64) // zero for a process that has gone
		busy.Count += count
	}
	q.add(Delayed, "schedule", prefix+"schedule", sortedSet)
	q.add(Delayed, "retry", prefix+"retry", sortedSet)
	q.add(Failed, "dead", prefix+"dead", sortedSet)
}

// Celery has a set of bindings for each exchange, and a list for each priority of a queue. The tasks that workers
// hold are kept for all queues together.
const celeryBindings = "_kombu.binding."

// celerySeparators are its default, and the one that its manual sets for priorities.
var celerySeparators = []string{"\x06\x16", ":"}

func isCeleryMarker(key []byte, t keyspace.Type) bool {
	if t != set {
		return false
	}
	_, exchange, isBinding := bytes.Cut(key, []byte(celeryBindings))
	carriesControl := bytes.HasSuffix(exchange, []byte(".pidbox")) || string(exchange) == "celeryev"
	return isBinding && !carriesControl
}

func discoverCelery(db database, marker string) []JobQueueID {
	prefix, _, _ := strings.Cut(marker, celeryBindings)
	found := []JobQueueID{{Prefix: prefix}}
	for _, binding := range db.members(marker, set, maxQueues) {
		// A binding is a routing key, a pattern and a queue.
		for _, separator := range celerySeparators {
			if words := strings.Split(binding, separator); len(words) == 3 {
				found = append(found, JobQueueID{Prefix: prefix, Name: words[2]})
				break
			}
		}
	}
	return found
}

func describeCelery(q *jobQueueBuilder, prefix, name string) {
	if name == "" {
		q.add(Active, "unacked", prefix+"unacked", hash)
		return
	}
	q.add(Waiting, "queue", prefix+name, list)
	for priority := '1'; priority <= '9'; priority++ {
		for _, separator := range celerySeparators {
			if key := prefix + name + separator + string(priority); q.has(key, list) {
				q.add(Waiting, "priority "+string(priority), key, list)
			}
		}
	}
}

func discoverRQ(db database, marker string) (found []JobQueueID) {
	for _, key := range db.members(marker, set, maxQueues) {
		found = append(found, JobQueueID{Name: strings.TrimPrefix(key, "rq:queue:")})
	}
	return found
}

func describeRQ(q *jobQueueBuilder, _, name string) {
	q.jobKey = func(member string) string {
		id, _, _ := strings.Cut(member, ":") // for a job that has started, the ID of the run follows
		return "rq:job:" + id
	}
	q.summaryFields = []string{"description"}
	q.add(Waiting, "queued", "rq:queue:"+name, list)
	q.add(Waiting, "deferred", "rq:deferred:"+name, sortedSet)
	q.add(Active, "started", "rq:wip:"+name, sortedSet)
	q.add(Delayed, "scheduled", "rq:scheduled:"+name, sortedSet)
	q.add(Failed, "failed", "rq:failed:"+name, sortedSet)
	q.add(other, "finished", "rq:finished:"+name, sortedSet)
}

func discoverAsynq(db database, marker string) (found []JobQueueID) {
	for _, name := range db.members(marker, set, maxQueues) {
		found = append(found, JobQueueID{Name: name})
	}
	return found
}

func describeAsynq(q *jobQueueBuilder, _, name string) {
	keys := "asynq:{" + name + "}:"
	q.jobKey = func(id string) string { return keys + "t:" + id }
	q.summaryFields = []string{"msg"}
	q.IsPaused = q.has(keys+"paused", keyspace.String)
	q.add(Waiting, "pending", keys+"pending", list)
	q.add(Active, "active", keys+"active", list)
	q.add(Delayed, "scheduled", keys+"scheduled", sortedSet)
	q.add(Delayed, "retry", keys+"retry", sortedSet)
	q.add(Failed, "archived", keys+"archived", sortedSet)
	q.add(other, "completed", keys+"completed", sortedSet)
}
