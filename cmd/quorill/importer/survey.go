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
	"time"

	"quorill/cluster/watch"
	"quorill/fsm/command"
)

// A source is what the Redis says of itself.
type source struct {
	// isOld is set for Redis 6, which has fewer of a stream's counters, and no PEXPIRETIME.
	isOld     bool
	databases []int
	// aheadMillis is how far the later of the two sides' clocks is ahead of this machine's.
	aheadMillis int64
}

// ending reports whether a key with this expiry is gone, or about to be, on either side.
func (s source) ending(expiryMillis int64) bool {
	return expiryMillis != 0 && expiryMillis <= time.Now().UnixMilli()+s.aheadMillis+expirySlackMillis
}

// maxClockGap is how far the clocks may differ. Expiries and delivery times are copied as they are.
const maxClockGap = 30 * time.Second

func (j *Job) survey(ctx context.Context) error {
	from, to := j.connect(j.From, 0, "the source at "+j.From.Addr), j.connect(j.To, 0, "Quorill")
	defer from.close()
	defer to.close()
	info, sourceMillis := from.timed(ctx, "INFO")
	if info.err != nil {
		return fmt.Errorf("%w\nCheck --from, and its password and certificate", info.err)
	}
	limit, ownMillis := to.timed(ctx, "CONFIG", "GET", "proto-max-bulk-len")
	j.maxRequestBytes, _ = strconv.Atoi(limit.at(1).text())
	j.source.aheadMillis = max(sourceMillis, ownMillis) - time.Now().UnixMilli()
	own, clusterID := to.do(ctx, "INFO"), regexp.MustCompile(`raft_cluster_id:\w+`)
	var major, minor int
	_, _ = fmt.Sscanf(regexp.MustCompile(`redis_version:\S*`).FindString(info.text()), "redis_version:%d.%d", &major, &minor)
	switch gap := time.Duration(sourceMillis-ownMillis) * time.Millisecond; {
	case limit.err != nil || own.err != nil:
		return errors.Join(limit.err, own.err)
	case clusterID.FindString(info.text()) == clusterID.FindString(own.text()):
		return errors.New("--from and --addr are the same cluster")
	case major < 6 || major == 6 && minor < 2:
		return fmt.Errorf("the source is Redis %d.%d: upgrade it, or a replica of it, to 6.2 or later", major, minor)
	case regexp.MustCompile(`_mode:(cluster|sentinel)`).MatchString(info.text()):
		return errors.New("the source is a Sentinel or part of a Redis Cluster: give the address of a standalone server")
	case isCutOffReplica(info.text()):
		return errCutOffReplica
	case gap.Abs() > maxClockGap:
		return fmt.Errorf("the source's clock is %s from Quorill's, so keys would expire at the wrong time: set both right", gap.Round(time.Second))
	}
	if info = j.awaitMaster(ctx, from, info); info.err != nil {
		return info.err
	}
	j.source.isOld, j.keysBefore = major < 7, keyCounts(own.text())
	return j.findDatabases(keyCounts(info.text()), j.keysBefore)
}

var errCutOffReplica = errors.New("the source is a replica that is not in step with its master: wait until it is, or import from the master")

func isCutOffReplica(info string) bool {
	return regexp.MustCompile(`master_link_status:down|master_sync_in_progress:1`).MatchString(info)
}

// masterPatience is above the 10 s between a master's pings, each of which moves the offset.
const masterPatience = 15 * time.Second

// awaitMaster returns a replica's INFO once it has heard from its master anew. One whose
// link has silently stalled reports it as up for a minute, and may lack the last writes.
func (j *Job) awaitMaster(ctx context.Context, from side, info reply) reply {
	j.awaitsMaster.Store(true)
	defer j.awaitsMaster.Store(false)
	offset := regexp.MustCompile(`slave_repl_offset:\d+`)
	for first, began := offset.FindString(info.text()), time.Now(); first != "" && offset.FindString(info.text()) == first; {
		if !watch.Pause(ctx, 50*time.Millisecond) || time.Since(began) > masterPatience {
			return reply{err: cmp.Or(ctx.Err(), errCutOffReplica)}
		}
		info = from.do(ctx, "INFO")
	}
	return info
}

// surveyAgain finds what has changed in the source outside the databases that were copied.
func (j *Job) surveyAgain(ctx context.Context, from side) error {
	info := from.do(ctx, "INFO")
	if isCutOffReplica(info.text()) {
		return errCutOffReplica
	}
	for number := range keyCounts(info.text()) {
		if !j.OneDB && number < command.Databases && !slices.Contains(j.source.databases, number) {
			j.note(Finding{DB: number, Key: "*", Reason: "appeared in the source during the import"}, &j.result.Problems)
		}
	}
	return info.err
}

// keyCounts returns those of the databases that INFO lists.
func keyCounts(info string) map[int]int64 {
	counts := map[int]int64{}
	for _, found := range regexp.MustCompile(`(?m)^db(\d+):keys=(\d+)`).FindAllStringSubmatch(info, -1) {
		number, _ := strconv.Atoi(found[1])
		counts[number], _ = strconv.ParseInt(found[2], 10, 64)
	}
	return counts
}

func (j *Job) findDatabases(theirs, ours map[int]int64) error {
	if j.source.databases = []int{j.From.DB}; j.From.DB >= command.Databases {
		return fmt.Errorf("there are only the databases 0 to %d here", command.Databases-1)
	}
	for _, number := range slices.Sorted(maps.Keys(theirs)) {
		switch all := (Finding{DB: number, Key: "*"}); {
		case number == j.From.DB:
		case j.OneDB:
			all.Skipped, all.Reason = true, fmt.Sprintf("skipped, all %d, because --from names database %d", theirs[number], j.From.DB)
			j.result.Skipped += theirs[number]
			j.note(all, nil)
		case number >= command.Databases:
			all.Reason = fmt.Sprintf("not copied: there are only the databases 0 to %d here, so MOVE these %d first", command.Databases-1, theirs[number])
			j.note(all, &j.result.Problems)
		default:
			j.source.databases = append(j.source.databases, number)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(ours)) {
		if !j.OneDB && !slices.Contains(j.source.databases, number) {
			j.result.OnlyHere += ours[number]
			j.note(Finding{DB: number, Key: "*", Reason: fmt.Sprintf("all %d are only in Quorill, and are left as they are", ours[number])}, nil)
		}
	}
	return nil
}
