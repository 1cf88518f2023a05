package importer

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The number of items in a page grows to maxPageItems while they are small, and shrinks to keep it near pageBytes.
const (
	firstPageItems = 4
	maxPageItems   = 500
	pageBytes      = 1 << 20
)

// nextPageItems returns how many items to ask for, after asking for count gave this page.
func nextPageItems(count int, page []any) int {
	largest := 1
	for _, v := range page {
		largest = max(largest, reply{value: v}.sizeBytes())
	}
	return max(1, min(4*count, maxPageItems, pageBytes/largest))
}

// pagesByID reads a stream's entries or pending entries a page at a time. The function fetch asks for count items, and
// is given the last one so far.
func pagesByID(fetch func(count int, last reply) reply) iter.Seq2[[]reply, error] {
	return func(yield func([]reply, error) bool) {
		var last reply
		count := firstPageItems
		for {
			page := fetch(count, last)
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
			count = nextPageItems(count, page.values())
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

func (e *endpoint) entries(ctx context.Context, key, lastID string) iter.Seq2[[]reply, error] {
	return pagesByID(func(count int, last reply) reply {
		if hasMaxID(last) {
			return reply{}
		}
		return e.page(ctx, count, "XRANGE", key, rangeStartAfter(last), lastID, "COUNT", count)
	})
}

// pending reads a group's pending entries. Before each page, it sets nowMillis to the time from which that page's idle
// times count.
func (e *endpoint) pending(ctx context.Context, key, group string, nowMillis *int64) iter.Seq2[[]reply, error] {
	return pagesByID(func(count int, last reply) (page reply) {
		if !hasMaxID(last) {
			page, *nowMillis = e.doWithTime(ctx, "XPENDING", key, group, rangeStartAfter(last), "+", count)
		}
		return page
	})
}

// isKeyChangedError reports whether an error shows that a key was deleted or replaced while it was being read.
func isKeyChangedError(err error) bool {
	if err == nil {
		return false
	}
	return redis.HasErrorPrefix(err, "WRONGTYPE") || redis.HasErrorPrefix(err, "NOGROUP") ||
		strings.Contains(err.Error(), "no such key")
}
