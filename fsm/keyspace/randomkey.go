package keyspace

import (
	"quorill/fsm/command"
	"quorill/fsm/store"
)

// randomKey starts at a random hash. A key that follows a wide gap between hashes is likelier to be found
// there, so it goes on for a random number of keys, which evens that out.
func randomKey(c *command.Call) error {
	const maxSteps = 16
	db := Of(c)
	keyCount := db.Counts().Keys
	if keyCount == 0 {
		c.Out.Null()
		return nil
	}
	random := c.Random(nil, keyCount)
	names := db.prefix.With('k')
	key, v := db.nextKey(names.WithNumbers(uint64(random.Below(1 << hashBits))))
	for range random.Below(min(keyCount, maxSteps)) {
		key, v = db.nextKey(key.With(0))
	}
	if v.Expired(c.NowMillis()) {
		key, _ = db.nextKey(names)
	}
	const hashBytes = 8
	c.Out.Bulk(key[len(names)+hashBytes:])
	return nil
}

// randomKeyMeetsExpired is the MeetsExpired of RANDOMKEY. That gives the first key in place of one that has
// expired, so it needs sweeps only until the first key is a live one.
func randomKeyMeetsExpired(c *command.Call) bool {
	db := Of(c)
	_, first := db.nextKey(db.prefix.With('k'))
	return first.Expired(c.NowMillis())
}

// nextKey returns the first record of a name at or after from. Past the last, it goes round to the first.
func (db DB) nextKey(from store.Key) (store.Key, Value) {
	names := db.prefix.With('k')
	key, record := db.tx.First(from, names.End())
	if key == nil {
		key, record = db.tx.First(names, from)
	}
	return key, db.value(record)
}
