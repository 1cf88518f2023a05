package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"quorill/fsm/command"
)

const stagingPrefix = "quorill-import:"

// stagingPattern matches only the names that staging gives.
func stagingPattern() string { return stagingPrefix + strings.Repeat("[A-Z2-7]", len(rand.Text())) }

func staging() string { return stagingPrefix + rand.Text() }

// unfit is the reason that one key cannot be copied.
type unfit string

func (u unfit) Error() string { return string(u) }

var (
	errGone    = errors.New("the key is gone from the source")
	errSkipped = errors.New("the key has been skipped")
)

func isCopied(kind string) bool { return kind == "string" || kind == "list" || kind == "stream" }

// copyKey reports whether it wrote the key, as against finding one there.
func (d *database) copyKey(ctx context.Context, key string) (copied bool, err error) {
	kind := d.from.do(ctx, "TYPE", key)
	switch {
	case kind.err != nil:
		return false, kind.err
	case kind.text() == "none":
		return false, errGone
	case !isCopied(kind.text()):
		d.skip(key, fmt.Sprintf("because Quorill has no type %.40q", kind.text()), &d.result.Skipped)
		return false, errSkipped
	case len(key) > command.MaxNameBytes:
		return false, unfit(fmt.Sprintf("its name is longer than %d bytes", command.MaxNameBytes))
	}
	here := d.to.do(ctx, "EXISTS", key)
	if here.err != nil || here.number() > 0 && !d.Replace {
		return false, here.err
	} else if here.number() > 0 {
		if part, err := d.difference(ctx, key); part == "" {
			return false, err
		}
	}
	expiryMillis, err := d.from.expiry(ctx, key, d.source.isOld)
	switch {
	case err != nil:
	case expiryMillis == gone:
		return false, errGone
	case kind.text() == "string":
		copied, err = d.copyString(ctx, key, expiryMillis)
	default:
		copied, err = d.copyStaged(ctx, key, kind.text(), expiryMillis)
	}
	if changed(err) {
		if d.source.ending(expiryMillis) {
			return false, errGone
		}
		return false, unfit("it changed while it was being copied")
	} else if copied {
		d.copied.Add(1)
	}
	return copied, err
}

func (d *database) checkSize(key string, item reply) error {
	const commandBytes = 200
	if size := len(key) + item.sizeBytes() + commandBytes; size > d.maxRequestBytes {
		return unfit(fmt.Sprintf("it has a value of %d bytes: start the nodes with a larger --max-request-bytes", size))
	}
	return nil
}

func (d *database) copyString(ctx context.Context, key string, expiryMillis int64) (copied bool, err error) {
	value := d.from.do(ctx, "GET", key)
	if err := cmp.Or(value.err, d.checkSize(key, value)); err != nil {
		return false, err
	} else if value.value == nil {
		return false, errGone
	}
	set := []any{"SET", key, value.value}
	if expiryMillis != 0 {
		set = append(set, "PXAT", expiryMillis)
	}
	if !d.Replace {
		set = append(set, "NX")
	}
	done := d.to.do(ctx, set...)
	return done.value != nil, done.err
}

func (d *database) copyStaged(ctx context.Context, key, kind string, expiryMillis int64) (copied bool, err error) {
	stage, fill, count := staging(), d.fillList, "LLEN"
	if kind == "stream" {
		fill, count = d.fillStream, "XLEN"
	}
	defer func() {
		if !copied {
			d.to.do(context.WithoutCancel(ctx), "DEL", stage) // or else the next import does
		}
	}()
	items, err := fill(ctx, key, stage)
	if err != nil {
		return false, err
	} else if staged := d.to.do(ctx, count, stage); staged.number() != items {
		return false, cmp.Or(staged.err, errors.New("its copy was deleted half way: is another import running?"))
	}
	var finish [][]any
	if expiryMillis != 0 {
		finish = append(finish, []any{"PEXPIREAT", stage, expiryMillis})
	}
	rename := map[bool]string{true: "RENAME", false: "RENAMENX"}[d.Replace]
	done, err := d.to.all(ctx, append(finish, []any{rename, stage, key})...)
	return err == nil && (d.Replace || done[len(done)-1].number() == 1), err
}

// send writes a command for each item of a page.
func (d *database) send(ctx context.Context, page []reply, commandFor func(reply) []any) error {
	var commands [][]any
	for _, item := range page {
		if err := d.checkSize("", item); err != nil {
			return err
		}
		commands = append(commands, commandFor(item))
	}
	_, err := d.to.all(ctx, commands...)
	d.items.Add(int64(len(page)))
	return err
}

func (d *database) fillList(ctx context.Context, key, stage string) (items int64, err error) {
	for page, err := range d.from.elements(ctx, key) {
		if err == nil {
			err = d.send(ctx, page, func(element reply) []any { return []any{"RPUSH", stage, element.value} })
		}
		if items += int64(len(page)); err != nil {
			return items, err
		}
	}
	return items, nil
}

func (d *database) fillStream(ctx context.Context, key, stage string) (items int64, err error) {
	about, err := d.from.all(ctx, []any{"XINFO", "STREAM", key}, []any{"XINFO", "GROUPS", key})
	if err != nil {
		return 0, err
	}
	info, lastID := about[0], about[0].field("last-generated-id").text()
	for page, err := range d.from.entries(ctx, key, lastID) {
		if err == nil {
			err = d.send(ctx, page, func(entry reply) []any {
				fields, _ := entry.at(1).value.([]any)
				return append([]any{"XADD", stage, entry.at(0).value}, fields...)
			})
		}
		if items += int64(len(page)); err != nil {
			return items, err
		}
	}
	// The first two make the stream if it is empty.
	commands := [][]any{{"XGROUP", "CREATE", stage, "g", "0", "MKSTREAM"}, {"XGROUP", "DESTROY", stage, "g"}, {"XSETID", stage, lastID}}
	if !d.source.isOld {
		commands[2] = append(commands[2], "ENTRIESADDED", info.field("entries-added").value, "MAXDELETEDID", info.field("max-deleted-entry-id").value)
	}
	// Redis's default for both is 100. What was left at that gets Quorill's.
	for _, setting := range []string{"idmp-duration", "idmp-maxsize"} {
		if n := info.field(setting).number(); n != 0 && n != 100 {
			commands = append(commands, []any{"XCFGSET", stage, setting, n})
		}
	}
	if n := info.field("iids-tracked").number(); n > 0 {
		d.skip(key, fmt.Sprintf("only its %d IDMP tokens, which Redis does not show", n), nil)
	}
	_, err = d.to.all(ctx, commands...)
	for _, group := range about[1].items() {
		if err == nil {
			err = d.copyGroup(ctx, key, stage, group)
		}
	}
	return items, err
}

// since turns an idle time into a Unix time. -1 stands for none in both.
func since(nowMillis int64, idle reply) int64 {
	if idle.number() < 0 {
		return -1
	}
	return max(0, nowMillis-idle.number())
}

func (d *database) copyGroup(ctx context.Context, key, stage string, group reply) error {
	name := group.field("name").text()
	commands := [][]any{{"XGROUP", "CREATE", stage, name, group.field("last-delivered-id").value}}
	if read := group.field("entries-read"); read.value != nil {
		commands[0] = append(commands[0], "ENTRIESREAD", read.value)
	}
	consumers, nowMillis := d.from.timed(ctx, "XINFO", "CONSUMERS", key, name)
	if consumers.err != nil {
		return consumers.err
	}
	for _, c := range consumers.items() {
		inactive := c.field("inactive")
		if inactive.value == nil {
			inactive = c.field("idle") // before Redis 7.2 the two were one
		}
		commands = append(commands, []any{"Q.IMPORT", "CONSUMER", stage, name, c.field("name").value, since(nowMillis, c.field("idle")), since(nowMillis, inactive)})
	}
	for some := range slices.Chunk(commands, maxPageItems) {
		if _, err := d.to.all(ctx, some...); err != nil {
			return err
		}
	}
	for page, err := range d.from.pending(ctx, key, name, &nowMillis) {
		args := []any{"Q.IMPORT", "PENDING", stage, name}
		for _, p := range page {
			args = append(args, p.at(0).value, p.at(1).text(), since(nowMillis, p.at(2)), p.at(3).value)
		}
		if err == nil {
			err = d.to.do(ctx, args...).err
		}
		if strings.Contains(fmt.Sprint(err), "has no consumer") {
			return unfit("it changed while it was being copied")
		} else if err != nil {
			return err
		}
	}
	return nil
}
