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
	// isOld is set for Redis 6, which has fewer of a stream's counters, and no PEXPIRETIME.
	isOld     bool
	isReplica bool
	databases []int
	// surveyed has the databases that held keys at the start, whether or not they are copied.
	surveyed map[int]keyCount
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
	case isCutOffReplica(info.text()):
		return errCutOffReplica
	case gap.Abs() > maxClockGap:
		return fmt.Errorf("the source's clock is %s from Quorill's, so keys would expire at the wrong time: set both right", gap.Round(time.Second))
	}
	if info = j.awaitMaster(ctx, from, info); info.err != nil {
		return info.err
	}
	if err := j.checkScope(ctx, info.text()); err != nil {
		return err
	}
	j.source.isOld = major < 7
	j.source.isReplica = isReplica(info.text())
	j.source.surveyed = keyCounts(info.text())
	j.keysBefore = keyCounts(own.text())
	return j.findDatabases(j.source.surveyed, j.keysBefore)
}

var errCutOffReplica = errors.New("the source is a replica that is not in step with its master: wait until it is, or import from the master")

func isReplica(info string) bool {
	return regexp.MustCompile(`(?m)^role:(slave|replica)`).MatchString(info)
}

// isCutOffReplica also holds for one that gives no offset, and so cannot show that it is in step.
func isCutOffReplica(info string) bool {
	if isReplica(info) && !strings.Contains(info, "slave_repl_offset:") {
		return true
	}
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
	if info.err != nil {
		return info.err
	}
	if isCutOffReplica(info.text()) {
		return errCutOffReplica
	}
	for number := range keyCounts(info.text()) {
		_, wasSurveyed := j.source.surveyed[number]
		if !j.OneDB && !wasSurveyed && !slices.Contains(j.source.databases, number) {
			j.note(Finding{DB: number, Key: "*", Reason: "appeared in the source during the import"}, &j.result.Problems)
		}
	}
	return j.checkScope(ctx, info.text())
}

func (j *Job) findDatabases(theirs, ours map[int]keyCount) error {
	if j.source.databases = []int{j.From.DB}; j.From.DB >= command.Databases {
		return fmt.Errorf("there are only the databases 0 to %d here", command.Databases-1)
	}
	for _, number := range slices.Sorted(maps.Keys(theirs)) {
		switch all := (Finding{DB: number, Key: "*"}); {
		case number == j.From.DB:
		case j.OneDB:
			all.Skipped, all.Reason = true, fmt.Sprintf("skipped, all %d, because --from names database %d", theirs[number].keys, j.From.DB)
			j.result.Skipped += theirs[number].keys
			j.note(all, nil)
		case number >= command.Databases:
			all.Reason = fmt.Sprintf("not copied: there are only the databases 0 to %d here, so MOVE these %d first", command.Databases-1, theirs[number].keys)
			j.note(all, &j.result.Problems)
		default:
			j.source.databases = append(j.source.databases, number)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(ours)) {
		if !j.OneDB && !slices.Contains(j.source.databases, number) {
			j.result.OnlyHere += ours[number].keys
			j.note(Finding{DB: number, Key: "*", Reason: fmt.Sprintf("all %d are only in Quorill, and are left as they are", ours[number].keys)}, nil)
		}
	}
	return nil
}
