package importer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The number of items in a page grows to maxPageItems while they are small, and shrinks to keep it near pageBytes.
const (
	maxPageItems = 500
	pageBytes    = 1 << 20
)

// pages reads a long sequence a page at a time. The function fetch asks for count items, and is told how many have
// been seen so far, and the last of those.
func pages(fetch func(count, seen int, last reply) reply) iter.Seq2[[]reply, error] {
	return func(yield func([]reply, error) bool) {
		var last reply
		count, seen := 4, 0
		for {
			page := fetch(count, seen, last)
			if errors.Is(page.err, errPageTooLarge) {
				count = 1
				continue
			}
			items := page.items()
			if len(items) == 0 && page.err == nil {
				return
			}
			if !yield(items, page.err) || len(items) < count {
				return
			}
			largest := 1
			for _, item := range items {
				largest = max(largest, item.sizeBytes())
			}
			count = max(1, min(4*count, maxPageItems, pageBytes/largest))
			seen += len(items)
			last = items[len(items)-1]
		}
	}
}

// rangeStartAfter returns the start of the range that follows a stream entry or a pending entry, or "-" for none.
func rangeStartAfter(last reply) string {
	if last.value == nil {
		return "-"
	}
	return "(" + last.at(0).text()
}

// hasMaxID reports whether an item has the highest possible ID. Redis refuses a range that starts after it.
func hasMaxID(last reply) bool {
	return last.at(0).text() == "18446744073709551615-18446744073709551615"
}

func (e endpoint) elements(ctx context.Context, key string) iter.Seq2[[]reply, error] {
	return pages(func(count, seen int, _ reply) reply { return e.page(ctx, count, "LRANGE", key, seen, seen+count-1) })
}

func (e endpoint) entries(ctx context.Context, key, lastID string) iter.Seq2[[]reply, error] {
	return pages(func(count, _ int, last reply) reply {
		if hasMaxID(last) {
			return reply{}
		}
		return e.page(ctx, count, "XRANGE", key, rangeStartAfter(last), lastID, "COUNT", count)
	})
}

// pending reads a group's pending entries. Before each page, it sets nowMillis to the time from which that page's idle
// times count.
func (e endpoint) pending(ctx context.Context, key, group string, nowMillis *int64) iter.Seq2[[]reply, error] {
	return pages(func(count, _ int, last reply) (page reply) {
		if !hasMaxID(last) {
			page, *nowMillis = e.doWithTime(ctx, "XPENDING", key, group, rangeStartAfter(last), "+", count)
		}
		return page
	})
}

// expiryOfMissingKey stands in for the expiry of a key that does not exist, as in the reply to PTTL.
const expiryOfMissingKey = -2

// expirySlackMillis is how far two expiries may differ and still count as the same. Redis 6 gives only the time left,
// so its expiries are worked out from two commands, and are not exact.
const expirySlackMillis = 1000

// expiry returns the Unix time at which a key expires, zero if it never does, or expiryOfMissingKey.
func (e endpoint) expiry(ctx context.Context, key string, isRedis6 bool) (millis int64, err error) {
	expiries, err := e.expiries(ctx, []string{key}, isRedis6)
	if err != nil {
		return 0, err
	}
	return expiries[0], nil
}

// expiries is expiry for several keys, in one round trip.
func (e endpoint) expiries(ctx context.Context, keys []string, isRedis6 bool) ([]int64, error) {
	var commands [][]any
	for _, key := range keys {
		if isRedis6 {
			commands = append(commands, []any{"PTTL", key}, []any{"TIME"})
		} else {
			commands = append(commands, []any{"PEXPIRETIME", key})
		}
	}
	replies, err := e.pipeline(ctx, commands...)
	if err != nil {
		return nil, err
	}
	expiries := make([]int64, len(keys))
	for i := range keys {
		millis := replies[i].number()
		fromMillis := int64(0)
		if isRedis6 {
			millis = replies[2*i].number()
			fromMillis = replies[2*i+1].unixMillis()
		}
		switch millis {
		case -1:
			expiries[i] = 0
		case expiryOfMissingKey:
			expiries[i] = expiryOfMissingKey
		default:
			expiries[i] = fromMillis + millis
		}
	}
	return expiries, nil
}

// isKeyChangedError reports whether an error shows that a key was deleted or replaced while it was being read.
func isKeyChangedError(err error) bool {
	return redis.HasErrorPrefix(err, "WRONGTYPE") || redis.HasErrorPrefix(err, "NOGROUP") ||
		strings.Contains(fmt.Sprint(err), "no such key")
}
