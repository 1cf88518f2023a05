package fsm

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/keyspace"
)

// A workerWrite is a write that a job framework makes for a job that was already accepted, and that a short
// disk therefore allows. Often the job is only in the worker's memory at that moment, and a refusal would
// lose it.
type workerWrite struct {
	// commands lists their names. key is a pattern for the first argument, which allows for a key prefix.
	commands []string
	key      string
	// when, unless nil, tells the write from an enqueue that uses the same command and key.
	when func(write) bool
	// coversAll is set if the other writes of the same transaction or script are allowed with it.
	coversAll bool
}

// workerWrites leaves out the scripts that take or remove something, as those need no exception. A change to
// it needs a new behaviour version.
var workerWrites = []workerWrite{
	// Celery pops a task and then notes it. It gives a task back in the transaction that deletes the note.
	{commands: []string{"hset", "hdel", "zadd", "set"}, key: "*unacked*", coversAll: true},
	{commands: []string{"set", "setex"}, key: "*celery-task-meta-*"},
	{commands: []string{"set", "setex", "incr", "incrby", "zadd", "rpush"}, key: "*celery-taskset-meta-*"},
	{commands: []string{"sadd"}, key: "*_kombu.binding.*"},
	{commands: []string{"lpush"}, key: "*.pidbox*"},
	{commands: []string{"lpush"}, key: "*", when: isSentByCeleryTask},

	// RQ keeps each job in a hash, and moves only its ID. So all is allowed but to create that hash.
	{commands: []string{"hset", "hincrby", "hincrbyfloat"}, key: "rq:worker:*", coversAll: true},
	{commands: []string{"hset"}, key: "rq:job:*", when: write.keyExists},
	{commands: []string{"lpush", "rpush"}, key: "rq:queue:*", when: namesRQJob},
	{commands: []string{"zadd"}, key: "rq:*", when: namesRQJob},
	{commands: []string{"xadd"}, key: "rq:results:*"},
	{commands: []string{"set"}, key: "rq:*"},
	{commands: []string{"sadd"}, key: "rq:queues"},

	// Sidekiq pops a job to run it, and also to move it to its queue when it is due. It enqueues with LPUSH, and
	// uses RPUSH to give back the jobs of a worker that stops.
	{commands: []string{"zadd"}, key: "*retry", when: isSidekiqJob},
	{commands: []string{"zadd"}, key: "*dead", when: isSidekiqJob},
	{commands: []string{"rpush"}, key: "*queue:*", when: isSidekiqJob},
	{commands: []string{"lpush"}, key: "*queue:*", when: isDueSidekiqJob},
	{commands: []string{"sadd"}, key: "*queues"},
	{commands: []string{"sadd"}, key: "*processes", coversAll: true},
	{commands: []string{"incrby"}, key: "*stat:processed*", coversAll: true},
	{commands: []string{"incrby"}, key: "*stat:failed*"},

	// Symfony pops a delayed message, and then adds it to the stream, or puts it back if it is not yet due. Each
	// process begins by creating the group.
	{commands: []string{"xadd"}, key: "*", when: wasDelayedBySymfony},
	{commands: []string{"zadd"}, key: "*__queue", when: isKnownToSymfony},
	{commands: []string{"xgroup|create"}, key: "*", when: createsSymfonyGroup},

	// Bull and BullMQ look for stalled jobs, add a repeating job's next run, and let a job report on itself.
	{commands: []string{"set"}, key: "*:stalled-check", coversAll: true},
	{commands: []string{"zadd"}, key: "*:repeat", coversAll: true},
	{commands: []string{"hmset"}, key: "*:repeat:*", coversAll: true},
	{commands: []string{"hset"}, key: "*:*:*", when: updatesBullJob, coversAll: true},
	{commands: []string{"rpush"}, key: "*:*:logs"},

	// asynq lists its servers, and stores a task's result.
	{commands: []string{"zadd"}, key: "asynq:servers"},
	{commands: []string{"zadd"}, key: "asynq:workers"},
	{commands: []string{"hset"}, key: "asynq:*:t:*", when: write.keyExists},

	// Laravel counts a job's exceptions.
	{commands: []string{"setex", "incrby"}, key: "*job-exceptions:*"},
}

// A write is a command that may be one of the workerWrites.
type write struct {
	args      [][]byte
	db        keyspace.DB
	nowMicros int64
}

// findWorkerWrite returns nil if w is none of the workerWrites.
func findWorkerWrite(spec *command.Spec, w write) *workerWrite {
	for i := range workerWrites {
		row := &workerWrites[i]
		if slices.Contains(row.commands, spec.Name) && glob.Match(row.key, w.args[1]) && (row.when == nil || row.when(w)) {
			return row
		}
	}
	return nil
}

func (w write) keyExists() bool { return w.db.Lookup(w.args[1]).Type != keyspace.None }

// last returns the last argument, which is the job in all these commands.
func (w write) last() []byte { return w.args[len(w.args)-1] }

func (w write) mentions(text string) bool { return bytes.Contains(w.last(), []byte(text)) }

// textBetween returns what stands in the job between the last start and the next end. A framework's own
// fields come after the job's arguments, which could have the same names.
func (w write) textBetween(start, end string) string {
	at := bytes.LastIndex(w.last(), []byte(start))
	if at < 0 {
		return ""
	}
	text, _, _ := bytes.Cut(w.last()[at+len(start):], []byte(end))
	return string(text)
}

// isSentByCeleryTask recognises a retry, the next step of a chain and a chord's callback. They cannot be told
// from other tasks that a running task sends.
func isSentByCeleryTask(w write) bool {
	return w.mentions(`"parent_id": "`) && w.mentions(`"delivery_tag": "`)
}

func namesRQJob(w write) bool {
	return w.db.Lookup(append([]byte("rq:job:"), w.last()...)).Type != keyspace.None
}

func isSidekiqJob(w write) bool { return w.mentions(`"jid":"`) }

// isDueSidekiqJob recognises a job that has waited between its creation and this push. The scheduler pushes
// one job at a time, whereas a large batch of new ones can be slow to prepare.
func isDueSidekiqJob(w write) bool {
	const minWaitSeconds = 0.1
	if len(w.args) != 3 || !isSidekiqJob(w) {
		return false
	}
	created := sidekiqSeconds(w, `"created_at":`)
	return created > 0 && sidekiqSeconds(w, `"enqueued_at":`)-created >= minWaitSeconds
}

// sidekiqSeconds returns a time in a job, or zero. Sidekiq 8 counts milliseconds, and earlier ones seconds.
func sidekiqSeconds(w write, field string) float64 {
	const minMillis = 1e11
	text := bytes.TrimRight([]byte(w.textBetween(field, ",")), "}")
	number, _ := strconv.ParseFloat(string(text), 64)
	if number > minMillis {
		return number / 1000
	}
	return number
}

// wasDelayedBySymfony recognises a message that is due, is retried or has failed. A new message with a delay
// goes to the sorted set instead.
func wasDelayedBySymfony(w write) bool { return hasSymfonyStamp(w, "DelayStamp") }

// isKnownToSymfony recognises a retry, and a message that is put back. The latter's ID starts with the time at
// which it was first added, in hexadecimal seconds.
func isKnownToSymfony(w write) bool {
	const timeDigits, minAgeSeconds = 8, 2
	if hasSymfonyStamp(w, "RedeliveryStamp") {
		return true
	}
	id := w.textBetween(`"uniqid":"`, `"`)
	addedSeconds, err := strconv.ParseInt(id[:min(len(id), timeDigits)], 16, 64)
	return err == nil && w.nowMicros/1e6-addedSeconds >= minAgeSeconds
}

// hasSymfonyStamp also looks in a body that is in base64, as one with binary data is. There the name can start
// at any of the three bytes of a group.
func hasSymfonyStamp(w write, name string) bool {
	for skipped := range 3 {
		rest := name[skipped:]
		wholeGroups := rest[:len(rest)/3*3]
		if w.mentions(base64.StdEncoding.EncodeToString([]byte(wholeGroups))) {
			return true
		}
	}
	return w.mentions(name)
}

func createsSymfonyGroup(w write) bool { return string(w.args[3]) == "symfony" }

func updatesBullJob(w write) bool {
	field := string(w.args[2])
	return len(w.args) == 4 && (field == "progress" || field == "data") && w.keyExists()
}
