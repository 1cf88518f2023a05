package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"iter"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A page grows to maxPageItems while the items are small, and shrinks to about pageBytes.
const maxPageItems, pageBytes = 500, 1 << 20

// pages yields what fetch gives, a page at a time. fetch is told how many items have
// come, and the last of them.
func pages(fetch func(count, seen int, last reply) reply) iter.Seq2[[]reply, error] {
	return func(yield func([]reply, error) bool) {
		var last reply
		for count, seen := 4, 0; ; {
			page := fetch(count, seen, last)
			if errors.Is(page.err, errPageTooLarge) {
				count = 1
				continue
			}
			items := page.items()
			if len(items) == 0 && page.err == nil || !yield(items, page.err) || len(items) < count {
				return
			}
			largest := 1
			for _, item := range items {
				largest = max(largest, item.sizeBytes())
			}
			count, seen, last = max(1, min(4*count, maxPageItems, pageBytes/largest)), seen+len(items), items[len(items)-1]
		}
	}
}

// after returns the start of the range that follows an item which begins with its ID.
func after(last reply) string {
	if last.value == nil {
		return "-"
	}
	return "(" + last.at(0).text()
}

func isLastPossible(last reply) bool {
	return last.at(0).text() == "18446744073709551615-18446744073709551615"
}

func (s side) elements(ctx context.Context, key string) iter.Seq2[[]reply, error] {
	return pages(func(count, seen int, _ reply) reply { return s.page(ctx, count, "LRANGE", key, seen, seen+count-1) })
}

func (s side) entries(ctx context.Context, key, lastID string) iter.Seq2[[]reply, error] {
	return pages(func(count, _ int, last reply) reply {
		if isLastPossible(last) {
			return reply{}
		}
		return s.page(ctx, count, "XRANGE", key, after(last), lastID, "COUNT", count)
	})
}

// pending sets nowMillis to the time from which each page's idle times count.
func (s side) pending(ctx context.Context, key, group string, nowMillis *int64) iter.Seq2[[]reply, error] {
	return pages(func(count, _ int, last reply) (page reply) {
		if !isLastPossible(last) {
			page, *nowMillis = s.timed(ctx, "XPENDING", key, group, after(last), "+", count)
		}
		return page
	})
}

// gone is the expiry of a key that does not exist.
const gone = -2

// An old source's expiry is worked out from two commands.
const expirySlackMillis = 1000

// expiry returns a key's last Unix time, zero for none, or gone.
func (s side) expiry(ctx context.Context, key string, isOld bool) (millis int64, err error) {
	expiries, err := s.expiries(ctx, []string{key}, isOld)
	if err != nil {
		return 0, err
	}
	return expiries[0], nil
}

// expiries is expiry for several keys, in one round trip.
func (s side) expiries(ctx context.Context, keys []string, isOld bool) ([]int64, error) {
	var commands [][]any
	for _, key := range keys {
		if isOld {
			commands = append(commands, []any{"PTTL", key}, []any{"TIME"})
		} else {
			commands = append(commands, []any{"PEXPIRETIME", key})
		}
	}
	replies, err := s.all(ctx, commands...)
	if err != nil {
		return nil, err
	}
	expiries := make([]int64, len(keys))
	for i := range keys {
		millis, fromMillis := replies[i].number(), int64(0)
		if isOld {
			millis, fromMillis = replies[2*i].number(), replies[2*i+1].unixMillis()
		}
		switch millis {
		case -1:
			expiries[i] = 0
		case gone:
			expiries[i] = gone
		default:
			expiries[i] = fromMillis + millis
		}
	}
	return expiries, nil
}

// A summary has a hash of each part of a key.
type summary struct {
	parts        map[string]hash.Hash
	expiryMillis int64
}

// The parts, as a message names them.
const (
	partType     = "its type or existence"
	partContents = "its contents"
	partCounters = "its last ID or counters"
	partGroups   = "its groups or their cursors"
	partMembers  = "its consumers"
	partPending  = "its pending entries"
	// partSizes has each side's own counts, which show up a source that cuts its replies short.
	partSizes = "its number of elements, entries, groups, consumers or pending entries"
)

func (sum *summary) add(part string, values ...reply) {
	if sum.parts[part] == nil {
		sum.parts[part] = sha256.New()
	}
	for _, v := range values {
		items := v.items()
		_, _ = fmt.Fprintf(sum.parts[part], "%d %d %d %s", len(items), v.number(), len(v.text()), v.text())
		sum.add(part, items...)
	}
}

func (sum *summary) addPages(part string, all iter.Seq2[[]reply, error], pick func(reply) []reply) error {
	for page, err := range all {
		if err != nil {
			return err
		}
		for _, item := range page {
			sum.add(part, pick(item)...)
		}
	}
	return nil
}

func whole(item reply) []reply { return []reply{item} }

// changed reports whether a key went, or became another, while it was read.
func changed(err error) bool {
	return redis.HasErrorPrefix(err, "WRONGTYPE") || redis.HasErrorPrefix(err, "NOGROUP") || strings.Contains(fmt.Sprint(err), "no such key")
}

// summarize leaves out idle times, which move on, and what an old source does not have.
func (d *database) summarize(ctx context.Context, s side, key string) (*summary, error) {
	sum, kind := &summary{parts: map[string]hash.Hash{}}, s.do(ctx, "TYPE", key)
	err := kind.err
	switch sum.add(partType, kind); kind.text() {
	case "string":
		value := s.do(ctx, "GET", key)
		sum.add(partContents, value)
		err = value.err
	case "list":
		length := s.do(ctx, "LLEN", key)
		sum.add(partSizes, length)
		err = cmp.Or(length.err, sum.addPages(partContents, s.elements(ctx, key), whole))
	case "stream":
		err = d.summarizeStream(ctx, s, key, sum)
	}
	if changed(err) {
		sum.add(partType, reply{value: s.name})
		err = nil
	}
	if err == nil {
		sum.expiryMillis, err = s.expiry(ctx, key, d.source.isOld)
	}
	return sum, err
}

func (d *database) summarizeStream(ctx context.Context, s side, key string, sum *summary) error {
	about, err := s.all(ctx, []any{"XINFO", "STREAM", key}, []any{"XINFO", "GROUPS", key})
	if err != nil {
		return err
	}
	info := about[0]
	sum.add(partSizes, info.field("length"), info.field("groups"))
	if sum.add(partCounters, info.field("last-generated-id")); !d.source.isOld {
		sum.add(partCounters, info.field("entries-added"), info.field("max-deleted-entry-id"))
	}
	err = sum.addPages(partContents, s.entries(ctx, key, info.field("last-generated-id").text()), whole)
	for _, group := range about[1].items() {
		if err != nil {
			break
		}
		sum.add(partGroups, group.field("name"), group.field("last-delivered-id"))
		sum.add(partSizes, group.field("consumers"), group.field("pending"))
		consumers := s.do(ctx, "XINFO", "CONSUMERS", key, group.field("name").text())
		for _, c := range consumers.items() {
			sum.add(partMembers, group.field("name"), c.field("name"))
		}
		err = cmp.Or(consumers.err, sum.addPages(partPending, s.pending(ctx, key, group.field("name").text(), new(int64)), func(p reply) []reply {
			return []reply{group.field("name"), p.at(0), p.at(1), p.at(3)}
		}))
	}
	return err
}

// difference names the first part in which a key is not the same on both sides, if any.
func (d *database) difference(ctx context.Context, key string) (part string, err error) {
	theirs, err := d.summarize(ctx, d.from, key)
	var ours *summary
	if err == nil {
		ours, err = d.summarize(ctx, d.to, key)
	}
	if err != nil {
		return "", err
	}
	if d.source.ending(theirs.expiryMillis) && d.source.ending(ours.expiryMillis) {
		return "", nil
	}
	for _, part := range []string{partType, partContents, partCounters, partGroups, partMembers, partPending, partSizes} {
		theirs.add(part)
		if ours.add(part); string(theirs.parts[part].Sum(nil)) != string(ours.parts[part].Sum(nil)) {
			return part, nil
		}
	}
	if gap := theirs.expiryMillis - ours.expiryMillis; gap != 0 && (!d.source.isOld || max(gap, -gap) > expirySlackMillis) {
		return "its expiry", nil
	}
	return "", nil
}
