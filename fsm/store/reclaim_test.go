package store

import (
	"math/rand/v2"
	"testing"
)

func TestRecordsFreedAmongManyLiveOnesGiveBackTheirSpace(t *testing.T) {
	const records, recordBytes = 1200, 100 << 10
	db, random := openForTest(t), rand.NewChaCha8([32]byte{})
	each := func(step int, change func(*Tx, Key)) (usedBytes uint64) {
		for n := 0; n < records; n += step {
			tx := db.Begin()
			change(tx, numbered(n))
			tx.Commit()
			tx.End()
		}
		for range 3 { // a range rests once, and may be flushed once
			Check(db.Reclaim(t.Context(), false))
		}
		Check(db.pebble.Flush())
		usedBytes, err := db.pebble.EstimateDiskUsage(numbered(0), numbered(records))
		Check(err)
		return usedBytes
	}
	full := each(1, func(tx *Tx, key Key) {
		value := make([]byte, recordBytes)
		_, _ = random.Read(value)
		tx.Set(key, value)
	})
	if left := each(3, func(tx *Tx, key Key) { tx.Discard(key, recordBytes) }); left > full*7/10 {
		t.Fatalf("%d of %d bytes are left, after a third was freed", left, full)
	}
}
