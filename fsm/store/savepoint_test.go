package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"quorill/fsm/meter"
)

func contentsOf(tx *Tx) map[string]string {
	contents := map[string]string{}
	for key, value := range tx.Scan([]byte{0}, []byte{0xff}) {
		contents[string(key)] = string(value)
	}
	return contents
}

// changeAtRandom does one thing to a Tx, and the same to a map.
func changeAtRandom(t *testing.T, random *rand.Rand, tx *Tx, model map[string]string) {
	key := fmt.Sprint("k", random.IntN(200))
	switch random.IntN(7) {
	case 0, 1:
		model[key] = fmt.Sprint(random.Int())
		tx.Set([]byte(key), []byte(model[key]))
	case 2:
		delete(model, key)
		tx.Delete([]byte(key))
	case 3:
		found, _ := tx.First([]byte(key), []byte{0xff}) // a search writes to the batch, and leaves gaps
		for other := range model {
			if other >= key && (found == nil || other < string(found)) {
				t.Fatalf("the first key from %s is %q, and not %s", key, found, other)
			}
		}
	case 4:
		model[key] += "+"
		tx.Set([]byte(key), append(tx.GetToAppend([]byte(key)), '+'))
	default:
		value := []func([]byte) []byte{tx.Get, tx.Fetch}[random.IntN(2)]([]byte(key))
		if string(value) != model[key] {
			t.Fatalf("%s is %q, and not %q", key, value, model[key])
		}
		if value != nil {
			value[0]++
			tx.Set([]byte(key), value)
			model[key] = string(value)
		}
	}
}

func TestARollBackRestoresEveryRecord(t *testing.T) {
	t.Parallel()
	db, random, model := openForTest(t), rand.New(rand.NewPCG(1, 0)), map[string]string{}
	for range 100 {
		db.maxCacheBytes = random.IntN(2) * recordCacheBytes
		tx := db.Begin()
		tx.Meter = meter.New()
		for range random.IntN(6) {
			tx.SetSavepoint()
			changed := maps.Clone(model)
			for range random.IntN(40) {
				changeAtRandom(t, random, tx, changed)
			}
			if random.IntN(2) == 0 {
				tx.ReleaseSavepoint()
				model = changed
			} else if !tx.RollBack() {
				t.Fatal("a few small changes were not undone")
			}
		}
		tx.Commit()
		tx.End()
		view := db.View()
		if got := contentsOf(view.Read()); !maps.Equal(got, model) {
			t.Fatalf("got  %v\nwant %v", got, model)
		}
		view.Close()
	}
}

func TestLargeChangesAreNotRolledBack(t *testing.T) {
	t.Parallel()
	db := openForTest(t)
	for name, change := range map[string]func(*Tx){
		"a range delete": func(tx *Tx) { tx.DeleteRange([]byte("a"), []byte("b")) },
		"much work":      func(tx *Tx) { tx.Meter.Charge(maxSavepointWork + 1) },
		"much freeing":   func(tx *Tx) { tx.Discard(Key("a"), maxSavepointFreedBytes+1) },
		"a release":      (*Tx).ReleaseSavepoint,
	} {
		tx := db.Begin()
		tx.Meter = meter.New()
		tx.SetSavepoint()
		change(tx)
		if tx.RollBack() {
			t.Errorf("it claims to have rolled back after %s", name)
		}
		tx.End()
	}
}

func TestLookingForManyAbsentRecordsHoldsBoundedMemory(t *testing.T) {
	t.Parallel()
	tx := openForTest(t).Begin()
	defer tx.End()
	tx.Meter = meter.New()
	for i := range 3 * manySlots {
		key := fmt.Append(nil, i)
		tx.Get(key)
		if i%1000 == 0 {
			tx.Set(key, key)
		}
	}
	if len(tx.slots) > manySlots+2*maxMisses || len(contentsOf(tx)) != 3*manySlots/1000+1 {
		t.Fatalf("it has %d slots and %d records", len(tx.slots), len(contentsOf(tx)))
	}
}
