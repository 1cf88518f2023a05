package paged

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"quorill/fsm/store"
)

// A fixture is a store with one container, which it commits now and then.
type fixture struct {
	*testing.T
	random *rand.Rand
	db     *store.DB
	tx     *store.Tx
	prefix store.Key
}

func newFixture(t *testing.T, seed uint64) *fixture {
	db, err := store.Open(t.TempDir(), store.Options{Log: slog.New(slog.DiscardHandler), Fatal: func(err error) { panic(err) }})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, random: rand.New(rand.NewPCG(seed, 0)), db: db, tx: db.Begin(), prefix: store.Key("v1")}
	t.Cleanup(func() {
		f.tx.End()
		db.Close()
	})
	return f
}

func (f *fixture) commit() {
	f.tx.Commit()
	f.tx.End()
	f.tx = f.db.Begin()
}

// expectRecords finds records that have leaked, or were freed twice.
func (f *fixture) expectRecords(want int64) {
	f.Helper()
	got := int64(0)
	for range f.tx.Scan(f.prefix, f.prefix.End()) {
		got++
	}
	if got != want {
		f.Fatalf("%d records are stored, want %d", got, want)
	}
}

// A shape says what names a test uses. Long shared starts make long separators, and so tall trees.
type shape struct {
	names, paddingBytes int
	orders              uint64
}

var shapes = []shape{{20, 0, 3}, {200, 20, 1000}, {4000, 0, 1 << 40}, {1200, 400, 2}, {600, 700, 1}}

func (s shape) name(r *rand.Rand) string {
	n := r.IntN(s.names)
	if n == 0 {
		return ""
	}
	return strings.Repeat("x", s.paddingBytes*min(n%4, 1)) + fmt.Sprint(n)
}

// checkTree checks the counts and sizes of all nodes, and returns how many records they refer to.
func (f *fixture) checkTree(t *tree, n node, height int, wantCount int64) (recordCount int64) {
	count := int64(n.len())
	if height > 0 {
		count = n.countBefore(n.len())
	}
	if count != wantCount || len(n) > 16<<10 || height < t.height && n.len() < minNodeItems {
		f.Fatalf("a node of %d bytes and %d items counts %d, want %d", len(n), n.len(), count, wantCount)
	}
	for at := range n.len() {
		it := t.item(n, at)
		recordCount += int64(min(it.Name.number, 1) + min(it.Value.number, 1))
		if height > 0 {
			recordCount += 1 + f.checkTree(t, t.loadPage(n.childNumber(at)), height-1, n.childCount(at))
		}
	}
	return recordCount
}

func TestDictAgreesWithAMap(t *testing.T) {
	for seed, s := range shapes {
		f := newFixture(t, uint64(seed))
		d, model := NewDict(f.tx, f.prefix), map[string]string{}
		var inserted []string
		for round := range 12 {
			for range s.names / 3 {
				name := s.name(f.random)
				_, exists := model[name]
				if f.random.IntN(12) < round {
					if d.Delete([]byte(name)) != exists {
						t.Fatalf("Delete(%q) is not %v", name, exists)
					}
					delete(model, name)
					continue
				}
				model[name] = strings.Repeat(fmt.Sprint(round), []int{0, 1, 5, 9, 30, 1000, 1500}[f.random.IntN(7)])
				if d.Put([]byte(name), []byte(model[name])) == exists {
					t.Fatalf("Put(%q) is %v", name, exists)
				}
				if !exists {
					inserted = append(slices.DeleteFunc(inserted, func(old string) bool { return old == name }), name)
				}
			}
			d.Save()
			f.commit()
			d = OpenDict(f.tx, f.prefix)
			f.checkDict(d, model, inserted)
		}
		d.Drop()
		f.expectRecords(0)
	}
}

func (f *fixture) checkDict(d *Dict, model map[string]string, inserted []string) {
	var names []string
	sizeBytes := 0
	for it := range d.From(0) {
		name := string(it.Name.Bytes())
		value, found := d.Get([]byte(name))
		if !found || string(value.Bytes()) != model[name] || string(d.At(int64(len(names))).Name.Bytes()) != name {
			f.Fatalf("item %d, %q, is wrong", len(names), name)
		}
		names = append(names, name)
		sizeBytes += len(name) + len(model[name])
	}
	want := slices.DeleteFunc(slices.Clone(inserted), func(name string) bool {
		_, exists := model[name]
		return !exists
	})
	if !d.IsInline() {
		slices.SortFunc(want, func(a, b string) int { return cmp.Compare(hashOf([]byte(a)), hashOf([]byte(b))) })
		if got := f.checkTree(&d.tree, d.tree.root, d.tree.height, d.Len()); got != d.records.count {
			f.Fatalf("the tree refers to %d records of %d", got, d.records.count)
		}
	}
	if !slices.Equal(names, want) || d.Len() != int64(len(model)) || d.SizeBytes() != int64(sizeBytes) {
		f.Fatalf("the Dict has %d items of %d bytes, want %d of %d, or another order",
			d.Len(), d.SizeBytes(), len(model), sizeBytes)
	}
	f.expectRecords(1 + d.records.count)
}

func TestScanMissesNothingWhileNamesAreDeleted(t *testing.T) {
	f := newFixture(t, 1)
	d := NewDict(f.tx, f.prefix)
	for i := range 1000 {
		d.Put(fmt.Append(nil, i), nil)
	}
	for cursor, steps := uint64(0), 0; cursor != 0 || steps == 0; steps++ {
		items, next := d.Scan(cursor, 7)
		for _, it := range slices.Collect(items) {
			d.Delete(it.Name.Bytes())
		}
		cursor = next
	}
	if d.Len() != 0 {
		t.Fatalf("the scan missed %d names", d.Len())
	}
	d.Save()
	f.expectRecords(0)
}

func TestSortedAgreesWithAMap(t *testing.T) {
	for seed, s := range shapes {
		f := newFixture(t, uint64(seed))
		sorted, model := NewSorted(f.tx, f.prefix), map[string]uint64{}
		for round := range 10 {
			for i := range s.names / 2 {
				name, order := s.name(f.random), f.random.Uint64N(s.orders)
				if round == 1 {
					order = s.orders + uint64(i) // these are appends
				}
				old, exists := sorted.OrderOf([]byte(name))
				if want, wantExists := model[name]; old != want || exists != wantExists {
					t.Fatalf("OrderOf(%q) = %d, %v", name, old, exists)
				}
				model[name] = order
				switch {
				case !exists:
					sorted.Add([]byte(name), order)
				case f.random.IntN(10) < round:
					sorted.Remove([]byte(name), old)
					delete(model, name)
				default:
					sorted.Move([]byte(name), old, order)
				}
			}
			names := f.checkSorted(sorted, model)
			from := f.random.IntN(len(names))
			count := f.random.IntN(len(names)-from) * (round % 2)
			sorted.RemoveRange(int64(from), int64(count))
			for _, name := range names[from : from+count] {
				delete(model, name)
			}
			if round == 4 {
				names = f.checkSorted(sorted, model)
				sorted.Drop()
				sorted = NewSorted(f.tx, f.prefix)
				sorted.Fill(len(names), func(rank int) ([]byte, uint64) { return []byte(names[rank]), model[names[rank]] })
			}
			sorted.Save()
			f.commit()
			sorted = OpenSorted(f.tx, f.prefix)
			indexed := int64(0)
			if sorted.hasIndex {
				indexed = sorted.Len()
			}
			f.expectRecords(1 + sorted.records.count + indexed)
		}
		if seed%2 == 0 {
			sorted.RemoveRange(0, sorted.Len())
			sorted.Save()
		} else {
			sorted.Drop()
		}
		f.expectRecords(0)
	}
}

// checkSorted returns the names in order.
func (f *fixture) checkSorted(s *Sorted, model map[string]uint64) []string {
	names := slices.SortedFunc(maps.Keys(model), func(a, b string) int {
		return cmp.Or(cmp.Compare(model[a], model[b]), cmp.Compare(a, b))
	})
	upwards, downwards := slices.Collect(s.Walk(0, 1)), slices.Collect(s.Walk(s.Len()-1, -1))
	if len(upwards) != len(names) || len(downwards) != len(names) {
		f.Fatalf("walks give %d and %d items, want %d", len(upwards), len(downwards), len(names))
	}
	for rank, name := range names {
		for _, it := range []Item{upwards[rank], downwards[len(names)-1-rank], s.At(int64(rank))} {
			if it.Order != model[name] || !bytes.Equal(it.Name.Bytes(), []byte(name)) {
				f.Fatalf("rank %d has %q, want %q", rank, it.Name.Bytes(), name)
			}
		}
		if got := s.RankOf(model[name], []byte(name)); got != int64(rank) {
			f.Fatalf("RankOf(%q) = %d, want %d", name, got, rank)
		}
	}
	scanned := map[string]uint64{}
	for cursor, steps := uint64(0), 0; cursor != 0 || steps == 0; steps++ {
		items, next := s.Scan(cursor, 50)
		for it := range items {
			scanned[string(it.Name.Bytes())] = it.Order
		}
		cursor = next
	}
	if !maps.Equal(scanned, model) {
		f.Fatalf("a scan gives %d names, want %d, or other orders", len(scanned), len(model))
	}
	recordCount := f.checkTree(&s.tree, s.tree.root, s.tree.height, s.Len())
	if recordCount != s.records.count {
		f.Fatalf("the tree refers to %d records of %d", recordCount, s.records.count)
	}
	return names
}
