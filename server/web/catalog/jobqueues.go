package catalog

import (
	"io"
	"slices"

	"quorill/fsm/browse"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
)

// A JobQueueID names a queue of a job framework. Prefix starts all its keys. An empty Name stands for
// what the framework keeps for all its queues together.
type JobQueueID struct {
	DB                      int
	Framework, Prefix, Name string
}

// A JobQueue is the keys in which a framework keeps one queue.
type JobQueue struct {
	DB        int    `json:"db"`
	Framework string `json:"framework"`
	Prefix    Name   `json:"prefix"`
	Name      Name   `json:"name"`
	IsPaused  bool   `json:"paused"`
	Parts     []Part `json:"parts"`

	// jobKey returns the key of a job's hash, given a member of a part. It is nil if the members are the jobs themselves.
	jobKey func(member string) string
	// summaryFields are those of that hash that say what the job is, and why it has failed.
	summaryFields []string
}

// A JobState is how far a job has come.
type JobState string

// The states. A framework keeps only some of them.
const (
	Waiting JobState = "waiting"
	Active  JobState = "active"
	Delayed JobState = "delayed"
	Failed  JobState = "failed"
	// other is for a part that is shown, and not counted.
	other JobState = ""
)

// A Part is one key of a JobQueue. The key need not exist.
type Part struct {
	// Label is the framework's own word for it.
	Label string   `json:"label"`
	State JobState `json:"state"`
	Key   Name     `json:"key"`
	Count int64    `json:"count"`
}

// Count returns the number of jobs in a state, if the framework keeps that for this queue.
func (q *JobQueue) Count(state JobState) (count int64, isKept bool) {
	for _, part := range q.Parts {
		if part.State == state {
			count += part.Count
			isKept = true
		}
	}
	return count, isKept
}

// A framework knows how one job framework names its keys.
type framework struct {
	name string
	// isMarker reports whether a key's name and type suggest the framework. It is asked about every key.
	isMarker func(key []byte, t keyspace.Type) bool
	// discover returns the queues that a marker leads to, without their DB and Framework.
	discover func(db database, marker string) []JobQueueID
	describe func(q *jobQueueBuilder, prefix, name string)
}

func isMarker(key []byte, t keyspace.Type) bool {
	return slices.ContainsFunc(frameworks, func(f framework) bool { return f.isMarker(key, t) })
}

func (r Reader) discover(marker command.Key) (found []JobQueueID) {
	name := []byte(marker.Name)
	t := r.Lookup(marker.DB, name).Type
	for _, f := range frameworks {
		if !f.isMarker(name, t) {
			continue
		}
		for _, id := range f.discover(database{r, marker.DB}, marker.Name) {
			id.DB = marker.DB
			id.Framework = f.name
			found = append(found, id)
		}
	}
	return found
}

// JobQueue describes a queue. It returns nil unless the user may ask for the length of each of its keys.
func (r Reader) JobQueue(id JobQueueID) *JobQueue {
	at := slices.IndexFunc(frameworks, func(f framework) bool { return f.name == id.Framework })
	if at < 0 {
		return nil
	}
	q := &jobQueueBuilder{database: database{r, id.DB}, JobQueue: JobQueue{
		DB: id.DB, Framework: id.Framework, Prefix: NewName([]byte(id.Prefix)), Name: NewName([]byte(id.Name)),
	}}
	frameworks[at].describe(q, id.Prefix, id.Name)
	if q.isForbidden {
		return nil
	}
	return &q.JobQueue
}

// A Job is the hash that a member of a part stands for.
type Job struct {
	Key Name
	// Summary has a few of its fields, each followed by its value.
	Summary [][]byte
}

// Job returns nil unless the member stands for a hash that the user may read.
func (r Reader) Job(q *JobQueue, member []byte) *Job {
	if q.jobKey == nil {
		return nil
	}
	db := database{r, q.DB}
	key := q.jobKey(string(member))
	if !r.May("hgetall", []byte(key)) || !db.has(key, keyspace.Hash) {
		return nil
	}
	job := &Job{Key: NewName([]byte(key))}
	for _, name := range q.summaryFields {
		if value := db.field(key, name); value != "" {
			job.Summary = append(job.Summary, []byte(name), []byte(value))
		}
	}
	return job
}

type jobQueueBuilder struct {
	JobQueue
	database
	isForbidden bool
}

// add adds a part whose count is the length of its key, and returns it.
func (q *jobQueueBuilder) add(state JobState, label, key string, t keyspace.Type) *Part {
	q.isForbidden = q.isForbidden || !q.May(lengthCommand(t), []byte(key))
	count := browse.Length(q.Tx, q.lookup(key, t))
	q.Parts = append(q.Parts, Part{Label: label, State: state, Key: NewName([]byte(key)), Count: count})
	return &q.Parts[len(q.Parts)-1]
}

// A database reads the keys of one database. A key of another type than expected counts as missing.
type database struct {
	Reader
	number int
}

func (db database) lookup(key string, t keyspace.Type) keyspace.Value {
	if v := db.Lookup(db.number, []byte(key)); v.Type == t {
		return v
	}
	return keyspace.Value{}
}

func (db database) has(key string, t keyspace.Type) bool { return db.lookup(key, t).Type == t }

// readable returns a key's value if the user has the right to read that key.
func (db database) readable(key string, t keyspace.Type) keyspace.Value {
	if !db.user.MayRead([]byte(key)) {
		return keyspace.Value{}
	}
	return db.lookup(key, t)
}

// members returns the first members of a set or a sorted set, each cut to the longest name that a key can have.
func (db database) members(key string, t keyspace.Type, limit int) (members []string) {
	limit = min(limit, *db.membersLeft)
	for row := range browse.Open(db.Tx, db.readable(key, t)).Rows(paged.ID{}, browse.Ascending) {
		if len(members) == limit {
			break
		}
		start, _ := io.ReadAll(io.LimitReader(row.Load().At(0), command.MaxNameBytes)) // it reads from memory
		members = append(members, string(start))
	}
	*db.membersLeft -= len(members)
	return members
}

// field returns a field of a hash, or an empty string.
func (db database) field(key, field string) string {
	v := db.readable(key, keyspace.Hash)
	if v.Type == keyspace.None {
		return ""
	}
	value, found := paged.OpenDict(db.Tx, v.Prefix).Get([]byte(field))
	if !found {
		return ""
	}
	return string(value.Bytes())
}
