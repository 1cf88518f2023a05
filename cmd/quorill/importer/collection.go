package importer

import (
	"context"
	"errors"
	"iter"
	"strconv"
)

// A collection describes a type whose value is a number of like items: a list, a hash, a set or a sorted set. A page of
// one is the flat array that Redis gives, such as a hash's fields and values in turn.
type collection struct {
	// These are the commands that count the items, read a page of them, and add some.
	count, read, add string
	// lookUp is the command that finds given items. It is set for the types that have no order, and are read by a scan.
	lookUp string
	// pick is the command that gives random items of such a type.
	pick string
	// width is the number of values in an item.
	width int
	// hasScores is set if each item is a member and its score.
	hasScores bool
}

var collections = map[string]*collection{
	"list": {count: "LLEN", read: "LRANGE", add: "RPUSH", width: 1},
	"hash": {count: "HLEN", read: "HSCAN", add: "HSET", lookUp: "HMGET", pick: "HRANDFIELD", width: 2},
	"set":  {count: "SCARD", read: "SSCAN", add: "SADD", lookUp: "SMISMEMBER", pick: "SRANDMEMBER", width: 1},
	"zset": {count: "ZCARD", read: "ZRANGE", add: "ZADD", width: 2, hasScores: true},
}

func isSupportedType(kind string) bool {
	return kind == "string" || kind == "stream" || collections[kind] != nil
}

func (c *collection) isOrdered() bool { return c.lookUp == "" }

// A position is where a page starts: a scan's cursor, or the rank of an item. Zero is the start.
type position uint64

// readCommand asks for a page of count items. A scan takes the count only as a hint, and may repeat items.
func (c *collection) readCommand(key string, from position, count int) []any {
	start := uint64(from)
	switch {
	case !c.isOrdered():
		return []any{c.read, key, start, "COUNT", count}
	case c.hasScores:
		return []any{c.read, key, start, start + uint64(count) - 1, "WITHSCORES"}
	default:
		return []any{c.read, key, start, start + uint64(count) - 1}
	}
}

// sampleCommand asks for count items, as a flat array. If there are fewer, it gives them all. For a hash or a set, that
// costs Redis a fraction of what a scan does, and unlike HGETALL it is bounded if the key has grown.
func (c *collection) sampleCommand(key string, count int) []any {
	switch {
	case c.isOrdered():
		return c.readCommand(key, 0, count)
	case c.width == 2:
		return []any{c.pick, key, count, "WITHVALUES"}
	default:
		return []any{c.pick, key, count}
	}
}

// parsePage reads the reply to readCommand. After the last page, next is zero.
func (c *collection) parsePage(r reply, from position, count int) (page []any, next position, err error) {
	if r.err != nil {
		return nil, 0, r.err
	}
	page = r.values()
	if !c.isOrdered() {
		var cursor uint64
		cursor, err = strconv.ParseUint(r.at(0).text(), 10, 64)
		page, next = r.at(1).values(), position(cursor)
	} else if len(page) >= count*c.width {
		next = from + position(len(page)/c.width)
	}
	if err != nil || len(page)%c.width != 0 {
		return nil, 0, errors.New("the reply to " + c.read + " is not as Redis gives it")
	}
	return page, next, nil
}

// pages reads a whole collection. It yields no empty page.
func (c *collection) pages(ctx context.Context, e *endpoint, key string) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		var at position
		count := firstPageItems
		for {
			page, next, err := c.parsePage(e.page(ctx, count, c.readCommand(key, at, count)...), at, count)
			if errors.Is(err, errPageTooLarge) {
				count = 1
				continue
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if len(page) > 0 && !yield(page, nil) || next == 0 {
				return
			}
			count = nextPageItems(count, page)
			at = next
		}
	}
}

// split cuts a page into parts of at most maxBytes, or of one item.
func (c *collection) split(page []any, maxBytes int) iter.Seq[[]any] {
	return func(yield func([]any) bool) {
		start, partBytes := 0, 0
		for i := 0; i < len(page); i += c.width {
			itemBytes := sizeOfAll(page[i : i+c.width])
			if i > start && partBytes+itemBytes > maxBytes {
				if !yield(page[start:i]) {
					return
				}
				start, partBytes = i, 0
			}
			partBytes += itemBytes
		}
		yield(page[start:])
	}
}

// addCommand writes a page. A score is passed on as the source's text, which has all its digits.
func (c *collection) addCommand(key string, page []any) []any {
	args := append(make([]any, 0, 2+len(page)), c.add, key)
	if !c.hasScores {
		return append(args, page...)
	}
	for i := 0; i < len(page); i += 2 {
		args = append(args, page[i+1], page[i])
	}
	return args
}

// appendNames appends the first value of each item: a field or a member.
func appendNames(args, page []any, width int) []any {
	for i := 0; i < len(page); i += width {
		args = append(args, page[i])
	}
	return args
}

// canonical returns a page's value in the form in which the two sides can be compared. Versions of Redis print one
// score in different ways, and do not all keep the sign of a zero.
func (c *collection) canonical(page []any, i int) string {
	text, _ := page[i].(string)
	if !c.hasScores || i%2 == 0 {
		return text
	}
	score, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return text
	case score == 0:
		return "0"
	default:
		return strconv.FormatFloat(score, 'b', -1, 64)
	}
}

// isSame reports whether two pages have the same items.
func (c *collection) isSame(a, b []any) bool {
	if len(a) != len(b) {
		return false
	}
	inSameOrder := true
	for i := 0; i < len(a) && inSameOrder; i++ {
		inSameOrder = c.canonical(a, i) == c.canonical(b, i)
	}
	if inSameOrder || c.isOrdered() {
		return inSameOrder
	}
	unmatched := make(map[string]string, len(a)/c.width)
	for i := 0; i < len(a); i += c.width {
		unmatched[c.canonical(a, i)] = c.canonical(a, i+c.width-1)
	}
	for i := 0; i < len(b); i += c.width {
		name := c.canonical(b, i)
		if value, found := unmatched[name]; !found || value != c.canonical(b, i+c.width-1) {
			return false
		}
		delete(unmatched, name)
	}
	return true
}

// hasAll reports whether a hash or a set has every item of a page.
func (c *collection) hasAll(ctx context.Context, e *endpoint, key string, page []any) (bool, error) {
	for part := range c.split(page, pageBytes) {
		count := len(part) / c.width
		found := e.page(ctx, count, appendNames([]any{c.lookUp, key}, part, c.width)...)
		if errors.Is(found.err, errPageTooLarge) {
			return false, nil // The same values would have fitted.
		}
		if found.err != nil {
			return false, found.err
		}
		for i := range count {
			isThere := found.at(i).number() == 1
			if c.width == 2 {
				value, isText := found.at(i).value.(string)
				isThere = isText && value == c.canonical(part, 2*i+1)
			}
			if !isThere {
				return false, nil
			}
		}
	}
	return true, nil
}
