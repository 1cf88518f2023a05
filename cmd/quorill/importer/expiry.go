package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/redis/go-redis/v9"
)

// expiryOfMissingKey stands in for the expiry of a key that does not exist, as in the reply to PTTL.
const expiryOfMissingKey = -2

// expirySlackMillis is how far two expiries may differ and still count as the same. Redis 6 gives only the time left,
// so its expiries are worked out from two commands, and are not exact.
const expirySlackMillis = 1000

// A pendingExpiry is a key's expiry that has been asked for. Only a source that gives the time left has to give now.
type pendingExpiry struct{ millis, now pendingReply }

func (p pipeline) addExpiry(key string) pendingExpiry {
	if p.endpoint.lacksExpireTime {
		return pendingExpiry{millis: p.add("PTTL", key), now: p.add("TIME")}
	}
	return pendingExpiry{millis: p.add("PEXPIRETIME", key)}
}

// get returns the Unix time at which the key expires, zero if it never does, or expiryOfMissingKey.
func (e pendingExpiry) get() (millis int64, err error) {
	expiry, now := e.millis.get(), e.now.get()
	err = cmp.Or(expiry.err, now.err)
	switch {
	case err != nil || expiry.number() == -1:
		return 0, err
	case expiry.number() == expiryOfMissingKey || now.value == nil:
		return expiry.number(), nil
	default:
		return now.unixMillis() + expiry.number(), nil
	}
}

// expiry asks for one key's expiry.
func (e *endpoint) expiry(ctx context.Context, key string) (millis int64, err error) {
	p := e.newPipeline(ctx)
	expiry := p.addExpiry(key)
	if err := p.send(); err != nil {
		return 0, err
	}
	return expiry.get()
}

// isSameExpiry reports whether two expiries are as close as the source can tell.
func (s source) isSameExpiry(a, b int64) bool {
	return a == b || s.isRedis6 && max(a-b, b-a) <= expirySlackMillis
}

// The findings about a hash with fields that have their own expiry, which Quorill cannot keep.
const (
	errFieldsExpire uncopyableError = "some of its fields have their own expiry, which Quorill lacks: " +
		"pass --persist-fields to keep those fields for good, or --exclude the key"
	fieldExpiriesDropped = "only the expiries of its fields, which are now kept for good"
)

// knowsFieldExpiries reports whether a source that says it is older than Redis 7.4 can give a hash field its own expiry
// all the same, as some forks of Redis can. It answers no only if the source rejects the command as such.
func knowsFieldExpiries(ctx context.Context, from *endpoint) bool {
	err := from.do(ctx, "HPTTL", rand.Text(), "FIELDS", 1, "f").err
	_, isReply := errors.AsType[redis.Error](err)
	return !isReply || redis.IsPermissionError(err)
}

// noteExpiryCounts asks both sides what has an expiry in this database. Where a side counts nothing, the keys need not
// be asked one by one, which would be much of the work for a small key.
func (d *database) noteExpiryCounts(ctx context.Context) error {
	inSource := d.from.do(ctx, "INFO", "keyspace")
	noFields := regexp.MustCompile(fmt.Sprintf(`(?m)^db%d:.*,subexpiry=0\b`, d.number))
	d.mayHaveFieldExpiries = d.source.knowsFieldExpiries && !noFields.MatchString(inSource.text())
	// A node answers INFO from its own state. DBSIZE comes first, so that the counts can be seen to be up to date.
	replies, err := d.to.pipeline(ctx, []any{"DBSIZE"}, []any{"INFO", "keyspace"})
	inCluster := keyCounts(replies[1].text())[d.number]
	d.clusterHasExpiries = inCluster.expires > 0 || inCluster.keys != replies[0].number()
	return cmp.Or(inSource.err, err)
}

// addFieldExpiries asks the source for the expiries of the fields in a page, if that is of a hash and could have any.
func (d *database) addFieldExpiries(p pipeline, key, kind string, page []any) pendingReply {
	if kind != "hash" || !d.mayHaveFieldExpiries || len(page) == 0 {
		return pendingReply{}
	}
	return p.add(appendNames([]any{"HPTTL", key, "FIELDS", len(page) / 2}, page, 2)...)
}

// hasFieldExpiry reads the reply to addFieldExpiries.
func hasFieldExpiry(expiries reply) bool {
	return slices.ContainsFunc(expiries.values(), func(millis any) bool {
		n, isNumber := millis.(int64)
		return isNumber && n >= 0
	})
}

// fieldsExpire reports whether a page that was read from the source has a hash field with its own expiry.
func (d *database) fieldsExpire(ctx context.Context, key, kind string, page []any) (bool, error) {
	p := d.from.newPipeline(ctx)
	pending := d.addFieldExpiries(p, key, kind, page)
	if err := p.send(); err != nil {
		return false, err
	}
	expiries := pending.get()
	return hasFieldExpiry(expiries), expiries.err
}
