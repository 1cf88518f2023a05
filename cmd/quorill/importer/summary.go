package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"iter"
)

// A summary has a hash of each part of a key, so that a key of any size can be compared in little memory.
type summary struct {
	kind         string
	parts        map[string]hash.Hash
	expiryMillis int64
}

// The parts of a key, in the words of the message that reports a difference.
const (
	partType          = "its type or existence"
	partContents      = "its contents"
	partFieldExpiries = "the expiries of its fields, which Quorill lacks (see --persist-fields)"
	partCounters      = "its last ID or counters"
	partGroups        = "its groups or their cursors"
	partConsumers     = "its consumers"
	partPending       = "its pending entries"
	// partSizes has each side's own counts, which show up a source that cuts its replies short.
	partSizes = "its number of elements, fields, members, entries, groups, consumers or pending entries"
)

// add hashes values into a part. The lengths are included, so that different values never give the same input.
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

// digest returns the hash of a part, which may be empty.
func (sum *summary) digest(part string) []byte {
	sum.add(part)
	return sum.parts[part].Sum(nil)
}

// addPages hashes what pick selects from each item.
func (sum *summary) addPages(part string, pages iter.Seq2[[]reply, error], pick func(reply) []reply) error {
	for page, err := range pages {
		if err != nil {
			return err
		}
		for _, item := range page {
			sum.add(part, pick(item)...)
		}
	}
	return nil
}

func wholeItem(item reply) []reply { return []reply{item} }

// summarize reads a key from one side. It leaves out idle times, which keep changing, and what Redis 6 does not have.
func (d *database) summarize(ctx context.Context, s *endpoint, key string) (*summary, error) {
	kind := s.do(ctx, "TYPE", key)
	sum := &summary{kind: kind.text(), parts: map[string]hash.Hash{}}
	err := kind.err
	sum.add(partType, kind)
	switch kind.text() {
	case "string":
		value := s.do(ctx, "GET", key)
		sum.add(partContents, value)
		err = value.err
	case "stream":
		err = d.summarizeStream(ctx, s, key, sum)
	}
	if c := collections[kind.text()]; c != nil {
		err = sum.addCollection(ctx, s, key, c)
	}
	if isKeyChangedError(err) {
		// The key changed while it was read. The side's name makes sure that the two summaries differ.
		sum.add(partType, reply{value: s.name})
		err = nil
	}
	if err == nil {
		sum.expiryMillis, err = s.expiry(ctx, key)
	}
	return sum, err
}

// addCollection hashes the count of a collection, and its items if they have an order. The two sides scan the other
// types in different orders and may repeat items, so those are compared by unorderedDifference.
func (sum *summary) addCollection(ctx context.Context, s *endpoint, key string, c *collection) error {
	count := s.do(ctx, c.count, key)
	sum.add(partSizes, count)
	if count.err != nil || !c.isOrdered() {
		return count.err
	}
	for page, err := range c.pages(ctx, s, key) {
		if err != nil {
			return err
		}
		for i := range page {
			sum.add(partContents, reply{value: c.canonical(page, i)})
		}
	}
	return nil
}

func (d *database) summarizeStream(ctx context.Context, s *endpoint, key string, sum *summary) error {
	replies, err := s.pipeline(ctx, []any{"XINFO", "STREAM", key}, []any{"XINFO", "GROUPS", key})
	if err != nil {
		return err
	}
	info, groups := replies[0], replies[1]
	lastID := info.field("last-generated-id")
	sum.add(partSizes, info.field("length"), info.field("groups"))
	sum.add(partCounters, lastID)
	if !d.source.isRedis6 {
		sum.add(partCounters, info.field("entries-added"), info.field("max-deleted-entry-id"))
	}
	if err := sum.addPages(partContents, s.entries(ctx, key, lastID.text()), wholeItem); err != nil {
		return err
	}
	for _, group := range groups.items() {
		if err := sum.addGroup(ctx, s, key, group); err != nil {
			return err
		}
	}
	return nil
}

func (sum *summary) addGroup(ctx context.Context, s *endpoint, key string, group reply) error {
	name := group.field("name")
	sum.add(partGroups, name, group.field("last-delivered-id"))
	sum.add(partSizes, group.field("consumers"), group.field("pending"))
	consumers := s.do(ctx, "XINFO", "CONSUMERS", key, name.text())
	for _, c := range consumers.items() {
		sum.add(partConsumers, name, c.field("name"))
	}
	// A pending entry is its ID, its owner, its idle time and its number of deliveries.
	withoutIdleTime := func(p reply) []reply { return []reply{name, p.at(0), p.at(1), p.at(3)} }
	err := sum.addPages(partPending, s.pending(ctx, key, name.text(), new(int64)), withoutIdleTime)
	return cmp.Or(consumers.err, err)
}
