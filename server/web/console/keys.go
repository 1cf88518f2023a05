package console

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"

	"quorill/fsm/command"
	"quorill/server/web/catalog"
)

// maxListedGroups bounds the groups that the first page goes through, to find each stream's worst.
const maxListedGroups = 10_000

// queues describes those whose names contain a text.
func (c *Console) queues(r request) (reading[catalog.Survey], error) {
	return read(c, r, func(reader catalog.Reader) (catalog.Survey, error) {
		return reader.Survey(catalog.Filter{Part: r.FormValue("match"), HidesJobQueueKeys: true, MaxGroups: maxListedGroups}), nil
	})
}

// keys gives a page of the keys of all types.
func (c *Console) keys(r request) (reading[catalog.KeyPage], error) {
	return read(c, r, func(reader catalog.Reader) (catalog.KeyPage, error) {
		if !c.mayRun(r.user, "scan") {
			return catalog.KeyPage{}, refusal{http.StatusForbidden, "This needs a user who may run SCAN."}
		}
		db, dbErr := r.database()
		hash, hashErr := strconv.ParseUint(cmp.Or(r.FormValue("hash"), "0"), 10, 64)
		if errors.Join(dbErr, hashErr) != nil {
			return catalog.KeyPage{}, errBadAddress
		}
		return reader.Keys(catalog.Cursor{DB: db, Hash: hash}, []byte(r.FormValue("match")), r.FormValue("type")), nil
	})
}

type keySummary struct {
	catalog.Key
	Stream   *catalog.Stream   `json:"stream"`
	JobQueue *catalog.JobQueue `json:"job_queue"`
	// Actions names those that the user may take on this key.
	Actions []string `json:"actions"`
}

// key describes one key, and the job queue that the request says it belongs to.
func (c *Console) key(r request) (reading[keySummary], error) {
	return read(c, r, func(reader catalog.Reader) (keySummary, error) {
		t, err := r.target()
		if err != nil {
			return keySummary{}, err
		}
		jobQueue, err := r.jobQueue(reader, t.db)
		if err != nil {
			return keySummary{}, err
		}
		v := reader.Lookup(t.db, t.key)
		return keySummary{
			Key:      reader.Key(t.db, t.key, v),
			Stream:   reader.Stream(t.db, t.key, v),
			JobQueue: jobQueue,
			Actions:  allowedActions(reader, t.key),
		}, nil
	})
}

var errBadAddress = badRequest("This address is not one that the console gives. Go back to the queues.")

// A target is the key, and perhaps the group, that a request names.
type target struct {
	db         int
	key, group []byte
}

// target returns a refusal if the user has no right to the key.
func (r request) target() (target, error) {
	t, err := r.parseTarget()
	if err == nil && !r.user.MayUse(t.key) {
		return t, refusal{http.StatusForbidden, "This user may not see that key."}
	}
	return t, err
}

func (r request) parseTarget() (target, error) {
	db, dbErr := r.database()
	key, keyErr := r.name("key")
	group, groupErr := r.name("group")
	if errors.Join(dbErr, keyErr, groupErr) != nil {
		return target{}, errBadAddress
	}
	return target{db: db, key: key, group: group}, nil
}

// jobQueue returns the queue to which the request says that its key belongs, or nil.
func (r request) jobQueue(reader catalog.Reader, db int) (*catalog.JobQueue, error) {
	prefix, prefixErr := r.name("prefix")
	name, nameErr := r.name("queue")
	if errors.Join(prefixErr, nameErr) != nil {
		return nil, errBadAddress
	}
	return reader.JobQueue(catalog.JobQueueID{DB: db, Framework: r.FormValue("framework"), Prefix: string(prefix), Name: string(name)}), nil
}

func (r request) database() (int, error) {
	db, err := strconv.Atoi(cmp.Or(r.FormValue("db"), "0"))
	if err != nil || db < 0 || db >= command.Databases {
		return 0, errBadAddress
	}
	return db, nil
}

// name returns a parameter that can be any bytes, and so comes in base64.
func (r request) name(parameter string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(r.FormValue(parameter))
}
