package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"quorill/cluster/watch"
	"quorill/fsm/command"
)

// A source is what the Redis says of itself.
type source struct {
	// isRedis6 is set for Redis 6, which has fewer of a stream's counters, and no PEXPIRETIME.
	isRedis6  bool
	isReplica bool
	// knowsFieldExpiries is set if a field of a hash can have its own expiry, as it can from Redis 7.4 on.
	knowsFieldExpiries bool
	// databases has the numbers of those to copy.
	databases []int
	// keysAtStart has the databases that held keys at the start, whether or not they are copied.
	keysAtStart map[int]keyCount
	// aheadMillis is how far the later of the two sides' clocks is ahead of this machine's.
	aheadMillis int64
}

// expiresSoon reports whether a key with this expiry has expired, or is about to, on either side.
func (s source) expiresSoon(expiryMillis int64) bool {
	return expiryMillis != 0 && expiryMillis <= time.Now().UnixMilli()+s.aheadMillis+expirySlackMillis
}

// maxClockGap is how far the two sides' clocks may differ. It matters because expiries and delivery times are copied
// as Unix times.
const maxClockGap = 30 * time.Second

// inspect learns what it needs of both sides, and refuses a source from which a complete copy cannot be made.
func (j *Job) inspect(ctx context.Context) error {
	from := connect(j.From, 0, "the source at "+j.From.Addr)
	to := connect(j.To, 0, "Quorill")
	defer from.close()
	defer to.close()
	info, sourceMillis := from.doWithTime(ctx, "INFO")
	if info.err != nil {
		return fmt.Errorf("%w\nCheck --from, and its password and certificate", info.err)
	}
	limit, ownMillis := to.doWithTime(ctx, "CONFIG", "GET", "proto-max-bulk-len")
	j.limits.maxRequestBytes, _ = strconv.Atoi(limit.at(1).text())
	j.source.aheadMillis = max(sourceMillis, ownMillis) - time.Now().UnixMilli()
	own := to.do(ctx, "INFO")
	clusterID := regexp.MustCompile(`raft_cluster_id:\w+`)
	var major, minor int
	versionField := regexp.MustCompile(`redis_version:\S*`).FindString(info.text())
	_, _ = fmt.Sscanf(versionField, "redis_version:%d.%d", &major, &minor)
	gap := time.Duration(sourceMillis-ownMillis) * time.Millisecond
	switch {
	case limit.err != nil || own.err != nil:
		return errors.Join(limit.err, own.err)
	case clusterID.FindString(info.text()) == clusterID.FindString(own.text()):
		return errors.New("--from and --addr are the same cluster")
	case major < 6 || major == 6 && minor < 2:
		return fmt.Errorf("the source is Redis %d.%d: upgrade it, or a replica of it, to 6.2 or later", major, minor)
	case isCutOffReplica(info.text()):
		return errCutOffReplica
	case gap.Abs() > maxClockGap:
		return fmt.Errorf("the source's clock is %s from Quorill's, so keys would expire at the wrong time: "+
			"set both right", gap.Round(time.Second))
	}
	info = j.awaitMaster(ctx, from, info)
	if info.err != nil {
		return info.err
	}
	if err := j.checkScope(ctx, info.text()); err != nil {
		return err
	}
	j.source.isRedis6 = major < 7
	j.source.isReplica = isReplica(info.text())
	j.source.keysAtStart = keyCounts(info.text())
	j.clusterKeysAtStart = keyCounts(own.text())
	j.source.knowsFieldExpiries = major > 7 || major == 7 && minor >= 4 || knowsFieldExpiries(ctx, from)
	if err := j.findDatabases(j.source.keysAtStart); err != nil {
		return err
	}
	return j.findDatabasesOnlyHere(ctx)
}

var errCutOffReplica = errors.New("the source is a replica that is not in step with its master: " +
	"wait until it is, or import from the master")

func isReplica(info string) bool {
	return regexp.MustCompile(`(?m)^role:(slave|replica)`).MatchString(info)
}

// isCutOffReplica reports whether INFO is that of a replica that is not in step with its master. A replica that gives
// no offset counts too, because it cannot show that it is.
func isCutOffReplica(info string) bool {
	if isReplica(info) && !strings.Contains(info, "slave_repl_offset:") {
		return true
	}
	return regexp.MustCompile(`master_link_status:down|master_sync_in_progress:1`).MatchString(info)
}

// masterContactTimeout is longer than the 10 s between a master's pings, each of which moves a replica's offset.
const masterContactTimeout = 15 * time.Second

// awaitMaster returns a replica's INFO once its replication offset has moved, and a master's at once. A replica whose
// link has silently stalled reports it as up for a minute, and may lack the last writes.
func (j *Job) awaitMaster(ctx context.Context, from *endpoint, info reply) reply {
	j.awaitsMaster.Store(true)
	defer j.awaitsMaster.Store(false)
	offset := regexp.MustCompile(`slave_repl_offset:\d+`)
	first := offset.FindString(info.text())
	began := time.Now()
	for first != "" && offset.FindString(info.text()) == first {
		if !watch.Pause(ctx, 50*time.Millisecond) || time.Since(began) > masterContactTimeout {
			return reply{err: cmp.Or(ctx.Err(), errCutOffReplica)}
		}
		info = from.do(ctx, "INFO")
	}
	return info
}

// inspectAgain finds what has changed in the source outside the databases that were copied.
func (j *Job) inspectAgain(ctx context.Context, from *endpoint) error {
	info := from.do(ctx, "INFO")
	if info.err != nil {
		return info.err
	}
	if isCutOffReplica(info.text()) {
		return errCutOffReplica
	}
	for number := range keyCounts(info.text()) {
		_, hadKeysAtStart := j.source.keysAtStart[number]
		if !j.OneDB && !hadKeysAtStart && !slices.Contains(j.source.databases, number) {
			j.record(Finding{DB: number, Key: "*", Reason: "appeared in the source during the import"},
				&j.result.Problems)
		}
	}
	return j.checkScope(ctx, info.text())
}

// findDatabases chooses the databases to copy, and records a finding for each other one that has keys.
func (j *Job) findDatabases(inSource map[int]keyCount) error {
	j.source.databases = []int{j.From.DB}
	if j.From.DB >= command.Databases {
		return fmt.Errorf("there are only the databases 0 to %d here", command.Databases-1)
	}
	for _, number := range slices.Sorted(maps.Keys(inSource)) {
		wholeDB := Finding{DB: number, Key: "*"}
		switch {
		case number == j.From.DB:
		case j.OneDB:
			wholeDB.Skipped = true
			wholeDB.Reason = fmt.Sprintf("skipped, all %d, because --from names database %d",
				inSource[number].keys, j.From.DB)
			j.result.Skipped += inSource[number].keys
			j.record(wholeDB, nil)
		case number >= command.Databases:
			wholeDB.Reason = fmt.Sprintf("not copied: there are only the databases 0 to %d here, "+
				"so MOVE these %d first", command.Databases-1, inSource[number].keys)
			j.record(wholeDB, &j.result.Problems)
		default:
			j.source.databases = append(j.source.databases, number)
		}
	}
	return nil
}

// findDatabasesOnlyHere records a finding for each database that has keys in the cluster, and none in the source.
func (j *Job) findDatabasesOnlyHere(ctx context.Context) error {
	for _, number := range slices.Sorted(maps.Keys(j.clusterKeysAtStart)) {
		if j.OneDB || slices.Contains(j.source.databases, number) {
			continue
		}
		keys, err := j.countSelectedInCluster(ctx, number)
		if err != nil {
			return err
		}
		if keys > 0 {
			j.result.OnlyHere += keys
			reason := fmt.Sprintf("all %d are only in Quorill, and are left as they are", keys)
			j.record(Finding{DB: number, Key: "*", Reason: reason}, nil)
		}
	}
	return nil
}

// countSelectedInCluster returns how many keys of one of the cluster's databases the filter selects.
func (j *Job) countSelectedInCluster(ctx context.Context, number int) (keys int64, err error) {
	if j.filter.selectsAll() {
		return j.clusterKeysAtStart[number].keys, nil
	}
	to := connect(j.To, number, "Quorill")
	defer to.close()
	// The job's own filter is to note only the patterns that match in the source.
	filter := newFilter(j.Match, j.Exclude)
	for names, err := range to.scan(ctx, "*") {
		if err != nil {
			return 0, err
		}
		keys += int64(len(filter.selected(names)))
	}
	return keys, nil
}
