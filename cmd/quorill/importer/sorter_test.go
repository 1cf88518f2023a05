package importer

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// sortedInManyRuns returns a sorter of n random names, of which some are repeated, and the set of those.
func sortedInManyRuns(t *testing.T, random *rand.Rand, n int) (*sorter, map[string]bool) {
	s, err := newSorter(byName)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.close)
	s.maxPendingBytes = 1000
	names := map[string]bool{}
	for range n {
		name := fmt.Sprint(random.IntN(400))[1:] // One in forty is the empty name.
		names[name] = true
		if err := s.add(newListedKey(name)); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.flush(); err != nil {
		t.Fatal(err)
	}
	return s, names
}

func expectNames(t *testing.T, keys iter.Seq2[listedKey, error], want map[string]bool) {
	t.Helper()
	var got []string
	for page, err := range namesInPages(keys) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, page...)
	}
	slices.Sort(got)
	if want := slices.Sorted(maps.Keys(want)); !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func TestSortedNamesGiveEachKeyOnceAndThoseThatOneSideLacks(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		one, inOne := sortedInManyRuns(t, random, int(seed%10)*30)
		other, inOther := sortedInManyRuns(t, random, int(seed/10)*40)
		expectNames(t, one.keys, inOne)
		maps.DeleteFunc(inOne, func(name string, _ bool) bool { return inOther[name] })
		expectNames(t, without(one.keys, other.keys), inOne)
	}
}

func TestADamagedSpoolIsAnErrorAndNotAShorterList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	damaged, _ := sortedInManyRuns(t, random, 100)
	if err := damaged.spool.file.Truncate(damaged.spool.sizeBytes - 1); err != nil {
		t.Fatal(err)
	}
	for _, err := range namesInPages(damaged.keys) {
		if err != nil {
			return
		}
	}
	t.Fatal("the keys were read without an error")
}
