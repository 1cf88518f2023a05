package importer

import (
	"cmp"
	"context"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A listedKey is a key that the source's SCAN gave, with what the source then said of it.
type listedKey struct {
	name     string
	nameHash uint64
	// kind is the key's type, or "" if the filter leaves the key out.
	kind string
	// sizeBytes is the source's estimate. It decides which keys are read together, and nothing relies on its truth.
	sizeBytes int64
	// expiryMillis is a Unix time, zero for a key that never expires, or expiryOfMissingKey.
	expiryMillis int64
	// copied is set once this import has written the key.
	copied bool
}

func newListedKey(name string) listedKey {
	return listedKey{name: name, nameHash: xxhash.Sum64String(name)}
}

func (k listedKey) isLeftOut() bool { return k.kind == "" }

func (k listedKey) expiresBy(millis int64) bool {
	return k.expiryMillis != 0 && k.expiryMillis <= millis
}

// byName brings equal names together. It is also the order in which a node stores its keys, so a batch touches few
// blocks of the node's files.
func byName(a, b listedKey) int {
	if a.nameHash != b.nameHash {
		return cmp.Compare(a.nameHash, b.nameHash)
	}
	return strings.Compare(a.name, b.name)
}

// byExpiry puts the keys that are gone first.
func byExpiry(a, b listedKey) int { return cmp.Compare(a.expiryMillis, b.expiryMillis) }

// A listing holds the keys of one database.
type listing struct {
	// scanned has the keys as often as SCAN gave them, and expiring has each key with an expiry once.
	scanned, expiring *sorter
	// size counts all the keys, and leftOut those that the filter leaves out.
	size, leftOut int64
}

func newListing() (*listing, error) {
	scanned, err := newSorter(byName)
	if err != nil {
		return nil, err
	}
	expiring, err := newSorter(byExpiry)
	if err != nil {
		scanned.close()
		return nil, err
	}
	return &listing{scanned: scanned, expiring: expiring}, nil
}

func (l *listing) close() {
	l.scanned.close()
	l.expiring.close()
}

// keys yields each key once.
func (l *listing) keys(yield func(listedKey, error) bool) { distinct(l.scanned.keys)(yield) }

// listKeys fills the listing from the source's SCAN. It has the keys that the filter leaves out too, because the source
// can count only all its keys.
func (d *database) listKeys(ctx context.Context) error {
	err := forEach(ctx, d.from.scan(ctx, "*"), func(ctx context.Context, names []string) error {
		keys, err := d.describe(ctx, d.from, names)
		if err != nil {
			return err
		}
		d.listed.Add(int64(len(keys)))
		return d.listing.scanned.add(keys...)
	})
	if err != nil {
		return err
	}
	return d.listing.finish()
}

// describe asks one side for each key's expiry. For the keys that the filter selects, it adds the type and the size.
func (d *database) describe(ctx context.Context, e *endpoint, names []string) ([]listedKey, error) {
	type questions struct {
		kind, size pendingReply
		expiry     pendingExpiry
	}
	p := e.newPipeline(ctx)
	asked := make([]questions, len(names))
	for i, name := range names {
		asked[i].expiry = p.addExpiry(name)
		if d.filter.selects(name) {
			asked[i].kind = p.add("TYPE", name)
			asked[i].size = p.add("MEMORY", "USAGE", name, "SAMPLES", maxSmallItems)
		}
	}
	if err := p.send(); err != nil {
		return nil, err
	}
	keys := make([]listedKey, len(names))
	for i, name := range names {
		kind := asked[i].kind.get()
		expiryMillis, err := asked[i].expiry.get()
		if err := cmp.Or(err, kind.err); err != nil {
			return nil, err
		}
		keys[i] = newListedKey(name)
		keys[i].kind = kind.text()
		keys[i].expiryMillis = expiryMillis
		// A source may lack MEMORY. Its keys are then read a few at a time.
		keys[i].sizeBytes = cmp.Or(asked[i].size.get().number(), maxSmallKeyBytes/2)
	}
	return keys, nil
}

// finish counts the scanned keys, and orders those that expire.
func (l *listing) finish() error {
	if err := l.scanned.flush(); err != nil {
		return err
	}
	for key, err := range l.keys {
		if err == nil && key.expiryMillis != 0 {
			err = l.expiring.add(key)
		}
		if err != nil {
			return err
		}
		l.size++
		if key.isLeftOut() {
			l.leftOut++
		}
	}
	return l.expiring.flush()
}

// countUnexpired counts the keys that have not expired by a Unix time.
func (l *listing) countUnexpired(millis int64) (int64, error) {
	count := l.size
	for key, err := range l.expiring.keys {
		if err != nil || !key.expiresBy(millis) {
			return count, err
		}
		count--
	}
	return count, nil
}
