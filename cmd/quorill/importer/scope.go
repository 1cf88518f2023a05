package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// A keyCount is one database's line in INFO.
type keyCount struct{ keys, expires int64 }

// keyCounts returns the count of each database that a reply to INFO lists.
func keyCounts(info string) map[int]keyCount {
	counts := map[int]keyCount{}
	line := regexp.MustCompile(`(?m)^db(\d+):keys=(\d+)(?:,expires=(\d+))?`)
	for _, found := range line.FindAllStringSubmatch(info, -1) {
		number, _ := strconv.Atoi(found[1])
		keys, _ := strconv.ParseInt(found[2], 10, 64)
		expires, _ := strconv.ParseInt(found[3], 10, 64)
		counts[number] = keyCount{keys, expires}
	}
	return counts
}

var errNotStandalone = errors.New("the source is a Sentinel or part of a Redis Cluster: " +
	"give the address of a standalone server")

// checkScope refuses a source that shows only part of the data, or gives no means to tell.
// info is its reply to INFO.
func (j *Job) checkScope(ctx context.Context, info string) error {
	if regexp.MustCompile(`_mode:(cluster|sentinel)|cluster_enabled:1`).MatchString(info) {
		return errNotStandalone
	}
	// Even an empty Redis has the heading.
	if !regexp.MustCompile(`(?mi)^# Keyspace`).MatchString(info) {
		return errors.New("the source's INFO has no Keyspace section, " +
			"so a copy cannot be checked against its key counts: give the address of Redis itself, not of a proxy")
	}
	// These connections are used for nothing else, as the search leaves them in other databases.
	from := connect(j.From, 0, "the source")
	defer from.close()
	if err := checkAllKeysReadable(ctx, from); err != nil {
		return err
	}
	if j.OneDB {
		return nil
	}
	return checkAllDatabasesListed(ctx, from, info)
}

// checkAllKeysReadable asks for two arbitrary keys in different hash slots. A shard refuses
// that whatever its INFO says, and so does an ACL that covers only some keys.
func checkAllKeysReadable(ctx context.Context, from *endpoint) error {
	err := from.do(ctx, "EXISTS", rand.Text()+"{a}", rand.Text()+"{b}").err
	isShardError := slices.ContainsFunc([]string{"CROSSSLOT", "MOVED", "ASK", "CLUSTERDOWN"}, func(code string) bool {
		return redis.HasErrorPrefix(err, code)
	})
	switch {
	case isShardError:
		return errNotStandalone
	case redis.IsPermissionError(err):
		return fmt.Errorf("%w\nThe source's user may not read every key: give it `~* +@read +info +time +select`", err)
	default:
		return err
	}
}

// checkAllDatabasesListed refuses a source that has keys in a database that its INFO leaves out.
func checkAllDatabasesListed(ctx context.Context, from *endpoint, infoBefore string) error {
	inUse, err := databasesInUse(ctx, from)
	if err != nil {
		return err
	}
	// A database may have got its first key, or lost its last, during the search.
	infoAfter := from.do(ctx, "INFO", "keyspace")
	if infoAfter.err != nil {
		return infoAfter.err
	}
	before := keyCounts(infoBefore)
	after := keyCounts(infoAfter.text())
	for _, number := range inUse {
		if before[number].keys == 0 && after[number].keys == 0 {
			return fmt.Errorf("the source has keys in database %d, which its INFO does not list, "+
				"so a copy cannot be checked: give the address of Redis itself, not of a proxy", number)
		}
	}
	return nil
}

const (
	// maxSearchedDatabases ends the search on a source that accepts any number in SELECT.
	maxSearchedDatabases = 1024
	databasesPerPipeline = 32
)

// databasesInUse tries each number until the source has no more. Asking how many there are
// would take CONFIG, which the source's user need not have.
func databasesInUse(ctx context.Context, from *endpoint) ([]int, error) {
	var inUse []int
	for first := 0; first < maxSearchedDatabases; first += databasesPerPipeline {
		var commands [][]any
		for i := range databasesPerPipeline {
			commands = append(commands, []any{"SELECT", first + i}, []any{"DBSIZE"}, []any{"SCAN", 0})
		}
		replies, _ := from.pipeline(ctx, commands...) // Each reply has its own error.
		for i := range databasesPerPipeline {
			selected := replies[3*i]
			size := replies[3*i+1]
			scanned := replies[3*i+2]
			if redis.HasErrorPrefix(selected.err, "DB index is out of range") {
				return inUse, nil
			}
			if selected.err != nil {
				return nil, fmt.Errorf("%w\nThe source's databases cannot be searched: "+
					"allow its user SELECT, or name one database in --from, as in redis://host/0", selected.err)
			}
			if err := cmp.Or(size.err, scanned.err); err != nil {
				return nil, fmt.Errorf("%w\nA copy cannot be checked without it: "+
					"give the address of Redis itself, and a user with +@read", err)
			}
			if size.number() > 0 || len(scanned.at(1).items()) > 0 {
				inUse = append(inUse, first+i)
			}
		}
	}
	return inUse, nil
}
