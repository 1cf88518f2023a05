package importer

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// fillStream copies a stream's entries, counters and groups to the staging key, and returns the number of entries.
func (d *database) fillStream(ctx context.Context, key, stage string) (items int64, err error) {
	replies, err := d.from.pipeline(ctx, []any{"XINFO", "STREAM", key}, []any{"XINFO", "GROUPS", key})
	if err != nil {
		return 0, err
	}
	info, groups := replies[0], replies[1]
	lastID := info.field("last-generated-id").text()
	items, err = d.copyEntries(ctx, key, stage, lastID)
	if err != nil {
		return items, err
	}
	if n := info.field("iids-tracked").number(); n > 0 {
		d.recordSkip(key, fmt.Sprintf("only its %d IDMP tokens, which Redis does not show", n), nil)
	}
	if _, err := d.write(ctx, d.streamSettings(stage, lastID, info)...); err != nil {
		return items, err
	}
	for _, group := range groups.items() {
		if err := d.copyGroup(ctx, key, stage, group); err != nil {
			return items, err
		}
	}
	return items, nil
}

// copyEntries copies the entries up to lastID, and returns how many there were.
func (d *database) copyEntries(ctx context.Context, key, stage, lastID string) (items int64, err error) {
	for page, err := range d.from.entries(ctx, key, lastID) {
		if err != nil {
			return items, err
		}
		var commands [][]any
		for _, entry := range page {
			if err := d.limits.checkSize(entry.sizeBytes()); err != nil {
				return items, err
			}
			commands = append(commands, append([]any{"XADD", stage, entry.at(0).value}, entry.at(1).values()...))
		}
		if _, err := d.write(ctx, commands...); err != nil {
			return items, err
		}
		items += int64(len(page))
		d.items.Add(int64(len(page)))
	}
	return items, nil
}

// streamSettings returns the commands that give the staging key the counters and settings in a reply to XINFO STREAM.
func (d *database) streamSettings(stage, lastID string, info reply) [][]any {
	setID := []any{"XSETID", stage, lastID}
	if !d.source.isRedis6 {
		setID = append(setID, "ENTRIESADDED", info.field("entries-added").value)
		setID = append(setID, "MAXDELETEDID", info.field("max-deleted-entry-id").value)
	}
	// A stream without entries does not exist yet. Creating and destroying a group makes it.
	commands := [][]any{{"XGROUP", "CREATE", stage, "g", "0", "MKSTREAM"}, {"XGROUP", "DESTROY", stage, "g"}, setID}
	// A setting that was left at Redis's default gets Quorill's default.
	const redisDefault = 100
	for _, setting := range []string{"idmp-duration", "idmp-maxsize"} {
		if n := info.field(setting).number(); n != 0 && n != redisDefault {
			commands = append(commands, []any{"XCFGSET", stage, setting, n})
		}
	}
	return commands
}

// copyGroup copies a group's cursor, its consumers and its pending entries.
func (d *database) copyGroup(ctx context.Context, key, stage string, group reply) error {
	name := group.field("name").text()
	if err := checkName("the name of one of its groups", name); err != nil {
		return err
	}
	commands := [][]any{{"XGROUP", "CREATE", stage, name, group.field("last-delivered-id").value}}
	if read := group.field("entries-read"); read.value != nil {
		commands[0] = append(commands[0], "ENTRIESREAD", read.value)
	}
	consumers, nowMillis := d.from.doWithTime(ctx, "XINFO", "CONSUMERS", key, name)
	if consumers.err != nil {
		return consumers.err
	}
	for _, c := range consumers.items() {
		inactive := c.field("inactive")
		if inactive.value == nil {
			inactive = c.field("idle") // Before Redis 7.2, one field stood for both.
		}
		seenMillis := idleToUnixMillis(nowMillis, c.field("idle"))
		activeMillis := idleToUnixMillis(nowMillis, inactive)
		consumer := c.field("name").text()
		if err := checkName("the name of one of its consumers", consumer); err != nil {
			return err
		}
		commands = append(commands, []any{"Q.IMPORT", "CONSUMER", stage, name, consumer, seenMillis, activeMillis})
	}
	for some := range slices.Chunk(commands, maxPageItems) {
		if _, err := d.write(ctx, some...); err != nil {
			return err
		}
	}
	return d.copyPending(ctx, key, stage, name)
}

// copyPending copies the pending entries of a group whose consumers have been copied.
func (d *database) copyPending(ctx context.Context, key, stage, group string) error {
	var nowMillis int64
	for page, err := range d.from.pending(ctx, key, group, &nowMillis) {
		args := []any{"Q.IMPORT", "PENDING", stage, group}
		for _, p := range page {
			// A pending entry is its ID, its owner, its idle time and its number of deliveries.
			args = append(args, p.at(0).value, p.at(1).text(), idleToUnixMillis(nowMillis, p.at(2)), p.at(3).value)
		}
		if err == nil {
			_, err = d.write(ctx, args)
		}
		if strings.Contains(fmt.Sprint(err), "has no consumer") {
			return uncopyableError("it changed while it was being copied")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// idleToUnixMillis turns an idle time into the Unix time at which it began. In both, -1 stands for never.
func idleToUnixMillis(nowMillis int64, idle reply) int64 {
	if idle.number() < 0 {
		return -1
	}
	return max(0, nowMillis-idle.number())
}
