package importer

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"

	"go.etcd.io/bbolt"
)

// A listedKey is a key that the source's SCAN gave.
type listedKey struct {
	name string
	// expiryMillis is a Unix time, zero for a key that never expires, or expiryOfMissingKey.
	expiryMillis int64
}

func (k listedKey) expiresBy(millis int64) bool {
	return k.expiryMillis != 0 && k.expiryMillis <= millis
}

// A listing holds each key of one database once, as SCAN may repeat them. It is kept in a
// temporary file, so that the heap does not grow with the number of keys.
type listing struct {
	db   *bbolt.DB
	size int64
}

// The listing's file has two buckets:
//
//	seen:    SHA-256 of the name                       -> 1
//	expiry:  encodeExpiry (8) | serial number (8)      -> name
//
// The first finds repeated keys. It uses a hash, because a name may be too long for a key of bbolt. The second has the
// keys in the order in which they expire, so its numbers are big-endian.
const (
	seenBucket   = "seen"
	expiryBucket = "expiry"
)

func newListing() (*listing, error) {
	file, err := os.CreateTemp("", "quorill-import")
	if err != nil {
		return nil, listingError(err)
	}
	db, err := bbolt.Open(file.Name(), 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true, NoFreelistSync: true})
	// Without a name, the file goes when the process does, however that ends.
	_ = os.Remove(file.Name())
	_ = file.Close()
	if err != nil {
		return nil, listingError(err)
	}
	return &listing{db: db}, nil
}

func listingError(err error) error {
	return fmt.Errorf("cannot keep the list of keys in a temporary file (%w): set TMPDIR to a directory with room", err)
}

func (l *listing) close() { _ = l.db.Close() }

// add lists the keys that are not listed yet.
func (l *listing) add(keys []listedKey) error {
	err := l.db.Update(func(tx *bbolt.Tx) error {
		seen, err := tx.CreateBucketIfNotExists([]byte(seenBucket))
		if err != nil {
			return err
		}
		byExpiry, err := tx.CreateBucketIfNotExists([]byte(expiryBucket))
		if err != nil {
			return err
		}
		for _, key := range keys {
			hash := sha256.Sum256([]byte(key.name))
			if seen.Get(hash[:]) != nil {
				continue
			}
			l.size++
			position := binary.BigEndian.AppendUint64(nil, encodeExpiry(key.expiryMillis))
			position = binary.BigEndian.AppendUint64(position, uint64(l.size))
			err := errors.Join(seen.Put(hash[:], []byte{1}), byExpiry.Put(position, []byte(key.name)))
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return listingError(err)
	}
	return nil
}

// encodeExpiry sorts the keys that are gone first, and those that never expire last.
func encodeExpiry(millis int64) uint64 {
	switch millis {
	case expiryOfMissingKey:
		return 0
	case 0:
		return math.MaxUint64
	default:
		return uint64(millis)
	}
}

func decodeExpiry(encoded uint64) int64 {
	switch encoded {
	case 0:
		return expiryOfMissingKey
	case math.MaxUint64:
		return 0
	default:
		return int64(encoded)
	}
}

// keys yields the keys in the order in which they expire.
func (l *listing) keys(yield func(listedKey, error) bool) {
	err := l.db.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte(expiryBucket))
		if bucket == nil {
			return nil
		}
		cursor := bucket.Cursor()
		for position, name := cursor.First(); position != nil; position, name = cursor.Next() {
			key := listedKey{name: string(name), expiryMillis: decodeExpiry(binary.BigEndian.Uint64(position))}
			if !yield(key, nil) {
				break
			}
		}
		return nil
	})
	if err != nil {
		yield(listedKey{}, listingError(err))
	}
}

// outliving counts the keys that have not expired by a Unix time.
func (l *listing) countUnexpired(millis int64) (int64, error) {
	count := l.size
	for key, err := range l.keys {
		if err != nil || !key.expiresBy(millis) {
			return count, err
		}
		count--
	}
	return count, nil
}
