package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strings"

	"quorill/fsm/command"
)

const stagingPrefix = "quorill-import:"

// stagingPattern matches the names that newStagingName gives, and no key that merely has the same prefix.
func stagingPattern() string { return stagingPrefix + strings.Repeat("[A-Z2-7]", len(rand.Text())) }

func newStagingName() string { return stagingPrefix + rand.Text() }

// An uncopyableError is the reason that one key cannot be copied. The import goes on with the others.
type uncopyableError string

func (u uncopyableError) Error() string { return string(u) }

var (
	errGone    = errors.New("the key is gone from the source")
	errSkipped = errors.New("the key has been skipped")
)

func isSupportedType(kind string) bool { return kind == "string" || kind == "list" || kind == "stream" }

// copyAll copies the listed keys, after deleting the staging keys that an interrupted import has left.
func (d *database) copyAll(ctx context.Context) error {
	err := forEach(ctx, d.to.keys(ctx, stagingPattern()), func(ctx context.Context, leftover string) error {
		return d.to.do(ctx, "DEL", leftover).err
	})
	if err != nil {
		return err
	}
	return forEach(ctx, d.listing.keys, d.copyAndRecord)
}

// copyAndRecord copies one key, and either records why it could not, or notes the key for the comparison.
func (d *database) copyAndRecord(ctx context.Context, listed listedKey) error {
	key := listed.name
	copied, err := d.copyKey(ctx, key)
	reason, isUncopyable := errors.AsType[uncopyableError](err)
	switch {
	case isUncopyable:
		d.recordProblem(key, "not copied: "+string(reason))
		return nil
	case errors.Is(err, errGone) && !d.source.expiresSoon(listed.expiryMillis):
		d.recordProblem(key,
			"not copied: it was listed by the source, and then was not there, though it had not expired")
		return nil
	case errors.Is(err, errGone) || errors.Is(err, errSkipped):
		return nil
	case err != nil:
		return fmt.Errorf("copying %.200q: %w", key, err)
	}
	return d.toCompare.add(spooledKey{key, copied})
}

// copyKey copies one key. It reports false if it left a key that the cluster already had.
func (d *database) copyKey(ctx context.Context, key string) (copied bool, err error) {
	kind := d.from.do(ctx, "TYPE", key)
	switch {
	case kind.err != nil:
		return false, kind.err
	case kind.text() == "none":
		return false, errGone
	case !isSupportedType(kind.text()):
		d.recordSkip(key, fmt.Sprintf("because Quorill has no type %.40q", kind.text()), &d.result.Skipped)
		return false, errSkipped
	case len(key) > command.MaxNameBytes:
		return false, uncopyableError(fmt.Sprintf("its name is longer than %d bytes", command.MaxNameBytes))
	}
	here := d.to.do(ctx, "EXISTS", key)
	if here.err != nil {
		return false, here.err
	}
	if here.number() > 0 {
		if !d.Replace {
			return false, nil
		}
		if part, err := d.difference(ctx, key); part == "" {
			return false, err
		}
	}
	expiryMillis, err := d.from.expiry(ctx, key, d.source.isRedis6)
	switch {
	case err != nil:
	case expiryMillis == expiryOfMissingKey:
		return false, errGone
	case kind.text() == "string":
		copied, err = d.copyString(ctx, key, expiryMillis)
	default:
		copied, err = d.copyStaged(ctx, key, kind.text(), expiryMillis)
	}
	if isKeyChangedError(err) {
		if d.source.expiresSoon(expiryMillis) {
			return false, errGone
		}
		return false, uncopyableError("it changed while it was being copied")
	}
	if copied {
		d.copied.Add(1)
	}
	return copied, err
}

// checkSize refuses an item that would not fit in a request to the cluster.
func (d *database) checkSize(key string, item reply) error {
	const commandBytes = 200
	if size := len(key) + item.sizeBytes() + commandBytes; size > d.maxRequestBytes {
		return uncopyableError(fmt.Sprintf("it has a value of %d bytes: "+
			"start the nodes with a larger --max-request-bytes", size))
	}
	return nil
}

func (d *database) copyString(ctx context.Context, key string, expiryMillis int64) (copied bool, err error) {
	value := d.from.do(ctx, "GET", key)
	if err := cmp.Or(value.err, d.checkSize(key, value)); err != nil {
		return false, err
	}
	if value.value == nil {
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

// copyStaged builds a list or a stream under a staging name, and renames it once it is complete.
func (d *database) copyStaged(ctx context.Context, key, kind string, expiryMillis int64) (copied bool, err error) {
	stage := newStagingName()
	fill, count := d.fillList, "LLEN"
	if kind == "stream" {
		fill = d.fillStream
		count = "XLEN"
	}
	defer func() {
		if !copied {
			d.to.do(context.WithoutCancel(ctx), "DEL", stage) // If this fails, the next import deletes it.
		}
	}()
	items, err := fill(ctx, key, stage)
	if err != nil {
		return false, err
	}
	if staged := d.to.do(ctx, count, stage); staged.number() != items {
		return false, cmp.Or(staged.err, errors.New("its copy was deleted half way: is another import running?"))
	}
	var finish [][]any
	if expiryMillis != 0 {
		finish = append(finish, []any{"PEXPIREAT", stage, expiryMillis})
	}
	rename := "RENAMENX"
	if d.Replace {
		rename = "RENAME"
	}
	done, err := d.to.pipeline(ctx, append(finish, []any{rename, stage, key})...)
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
	_, err := d.to.pipeline(ctx, commands...)
	d.items.Add(int64(len(page)))
	return err
}

func (d *database) fillList(ctx context.Context, key, stage string) (items int64, err error) {
	return d.sendPages(ctx, d.from.elements(ctx, key), func(element reply) []any {
		return []any{"RPUSH", stage, element.value}
	})
}

// sendPages writes a command for each item, and returns how many items there were.
func (d *database) sendPages(
	ctx context.Context, pages iter.Seq2[[]reply, error], commandFor func(reply) []any,
) (items int64, err error) {
	for page, err := range pages {
		if err != nil {
			return items, err
		}
		if err := d.send(ctx, page, commandFor); err != nil {
			return items, err
		}
		items += int64(len(page))
	}
	return items, nil
}
