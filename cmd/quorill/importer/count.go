package importer

import (
	"context"
	"fmt"
	"time"

	"quorill/cluster/watch"
)

// A countCheck sets the source's own counts of a database's keys beside the number that the listing accounts for.
type countCheck struct {
	dbsize, info int64
	// The source should hold from atLeast to atMost of the listed keys. It is a range, as some expire while it counts.
	atLeast, atMost int64
	// mayHoldExpired is set if expired keys that SCAN never gave could explain a surplus.
	mayHoldExpired bool
	// isFiltered is set if the listing has keys that are not copied.
	isFiltered bool
}

func (t countCheck) agrees() bool {
	return t.atLeast <= min(t.dbsize, t.info) && max(t.dbsize, t.info) <= t.atMost
}

func (t countCheck) String() string {
	text := fmt.Sprintf("the source counts %d keys by DBSIZE and %d by INFO, but its SCAN accounts for %d, "+
		"so the copy may be partial. "+
		"Stop its clients, and give the address of Redis itself, not of a proxy", t.dbsize, t.info, t.atMost)
	if t.isFiltered {
		text += ". The keys that the filter leaves out are counted too, so their clients must also stop"
	}
	if t.mayHoldExpired {
		text += ". A replica, or a master under CLIENT PAUSE, also counts expired keys that it does not show: " +
			"import from a master that is not paused"
	}
	return text
}

const (
	// expiredKeysTimeout is how long a replica's master is given to remove expired keys.
	expiredKeysTimeout = 15 * time.Second
	recountInterval    = 200 * time.Millisecond
)

// checkCounts records a problem unless the listing has as many keys as the source says it has.
// Comparing both sides cannot show this, as it looks only at the keys that SCAN gives.
func (d *database) checkCounts(ctx context.Context) error {
	deadline := time.Now().Add(expiredKeysTimeout)
	for {
		t, err := d.count(ctx)
		if err != nil || t.agrees() {
			return err
		}
		if !d.source.isReplica || !t.mayHoldExpired || time.Now().After(deadline) {
			d.record(Finding{DB: d.number, Key: "*", Reason: t.String()}, &d.result.Problems)
			return nil
		}
		if !watch.Pause(ctx, recountInterval) {
			return ctx.Err()
		}
	}
}

func (d *database) count(ctx context.Context) (countCheck, error) {
	removed, err := d.countRemoved(ctx)
	if err != nil {
		return countCheck{}, err
	}
	replies, err := d.from.pipeline(ctx, []any{"DBSIZE"}, []any{"INFO", "keyspace"}, []any{"TIME"})
	if err != nil {
		return countCheck{}, err
	}
	info := keyCounts(replies[1].text())[d.number]
	t := countCheck{dbsize: replies[0].number(), info: info.keys, atMost: d.listing.size - removed}
	t.isFiltered = !d.filter.selectsAll()
	surplus := max(t.dbsize, t.info) - t.atMost
	t.mayHoldExpired = surplus > 0 && surplus <= info.expires
	t.atLeast, err = d.listing.countUnexpired(replies[2].unixMillis() + expirySlackMillis)
	return t, err
}

// countRemoved returns how many listed keys have expired and are no longer counted by the source. If the listing still
// counted them, they would make up for keys that SCAN did not give.
func (d *database) countRemoved(ctx context.Context) (int64, error) {
	now := d.from.do(ctx, "TIME")
	if now.err != nil {
		return 0, now.err
	}
	nowMillis := now.unixMillis()
	var total int64
	var expired []string
	for key, err := range d.listing.expiring.keys {
		if err != nil {
			return 0, err
		}
		if !key.expiresBy(nowMillis) {
			break
		}
		expired = append(expired, key.name)
		if len(expired) < scanKeys {
			continue
		}
		removed, probedMillis, err := d.probeExpired(ctx, expired)
		if err != nil {
			return 0, err
		}
		total += removed
		nowMillis = probedMillis
		expired = expired[:0]
	}
	removed, _, err := d.probeExpired(ctx, expired)
	return total + removed, err
}

// probeExpired counts the keys that the source no longer holds, and returns its time.
//
// Redis counts an expired key until it removes it. A master does that when asked EXISTS. A
// replica or a paused master only hides the key, from every command but MEMORY USAGE.
func (d *database) probeExpired(ctx context.Context, names []string) (removed, nowMillis int64, err error) {
	var commands [][]any
	for _, name := range names {
		commands = append(commands, []any{"EXISTS", name}, []any{"MEMORY", "USAGE", name})
	}
	// A source may lack MEMORY. Its keys are then taken as removed, which makes the check stricter.
	replies, _ := d.from.pipeline(ctx, append(commands, []any{"TIME"})...)
	for i := range names {
		exists, usage := replies[2*i], replies[2*i+1]
		if exists.err != nil {
			return 0, 0, exists.err
		}
		if exists.number() == 0 && usage.number() == 0 {
			removed++
		}
	}
	now := replies[len(commands)]
	return removed, now.unixMillis(), now.err
}
