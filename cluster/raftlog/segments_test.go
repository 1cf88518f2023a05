package raftlog_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"

	"quorill/cluster/raftlog"
)

func segmentFiles(t *testing.T, path string) (names []string, totalBytes int64) {
	files, err := os.ReadDir(filepath.Join(filepath.Dir(path), "log"))
	must(t, err)
	for _, file := range files {
		info, err := file.Info()
		must(t, err)
		names = append(names, file.Name())
		totalBytes += info.Size()
	}
	return names, totalBytes
}

func appendSized(t *testing.T, l *raftlog.Log, count, sizeBytes int) {
	data := make([]byte, sizeBytes)
	for range count {
		_, last := l.Bounds()
		must(t, l.StoreLog(&raft.Log{Index: last + 1, Term: 1, Data: data}))
	}
}

// An append that leaves the file's length alone takes one sync.
func TestSmallAppendsToANewLogDoNotGrowItsFile(t *testing.T) {
	l, path := create(t)
	defer func() { must(t, l.Close()) }()
	_, before := segmentFiles(t, path)
	appendSized(t, l, 100, 200)
	if _, after := segmentFiles(t, path); after != before {
		t.Fatalf("it grew from %d to %d bytes", before, after)
	}
}

func TestSegmentsAreRecycledAndThenGivenBack(t *testing.T) {
	l, path := create(t)
	// A segment takes three of these.
	appendSized(t, l, 7, 2<<20)
	must(t, errors.Join(l.Compact(107), l.Shrink(false)))
	names, before := segmentFiles(t, path)
	if len(names) != 3 || l.SpareBytes() < 12<<20 {
		t.Fatalf("there are %v, with %d bytes spare", names, l.SpareBytes())
	}
	must(t, l.Reset(200))
	appendSized(t, l, 3, 2<<20)
	if _, after := segmentFiles(t, path); after != before {
		t.Fatalf("the files grew from %d to %d bytes", before, after)
	}
	must(t, errors.Join(l.Reset(300), l.Shrink(true), l.Close()))
	if names, _ := segmentFiles(t, path); len(names) != 1 {
		t.Fatalf("an empty log keeps %v", names)
	}
	expectContents(t, path, "301 300 7", "after it has shrunk")
}

func TestTheLogMatchesAModelWhileItIsRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	noise := make([]byte, 10<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	l, path := create(t)
	must(t, l.Reset(100))
	first := uint64(101)
	var model []*raft.Log
	for term := uint64(1); term <= 6; term++ {
		l.MayDefer = func() bool { return term%2 == 0 }
		stopReading := keepReading(t, l)
		for range 25 {
			next := first + uint64(len(model))
			cut := random.IntN(len(model) + 1)
			switch choice := random.IntN(20); {
			case choice < 14:
				// Some entries end exactly with a sector, or just beyond.
				sizeBytes := []int{0, 455, 456, 5000, 100 << 10, 3 << 20}[random.IntN(6)]
				model = append(model, &raft.Log{Index: next, Term: term, Data: noise[next:][:sizeBytes]})
				must(t, l.StoreLog(model[len(model)-1]))
			case choice < 16:
				must(t, l.DeleteRange(first+uint64(cut), next))
				model = model[:cut]
			case choice < 19 && cut < len(model):
				first += uint64(cut)
				model = model[cut:]
				must(t, l.Compact(first))
			default:
				must(t, errors.Join(l.Shrink(true), l.TestSync()))
			}
		}
		if term == 3 {
			// This one is larger than a segment.
			model = append(model, &raft.Log{Index: first + uint64(len(model)), Term: term, Data: noise})
			must(t, l.StoreLog(model[len(model)-1]))
		}
		stopReading()
		must(t, l.Close())
		l = open(t, path)
		expectEntries(t, l, first, model)
	}
	must(t, l.Close())
}

func expectEntries(t *testing.T, l *raftlog.Log, first uint64, want []*raft.Log) {
	t.Helper()
	if from, to := l.Bounds(); from != first || to+1 != first+uint64(len(want)) {
		t.Fatalf("the log has %d to %d, want %d entries from %d", from, to, len(want), first)
	}
	for _, e := range want {
		var got raft.Log
		must(t, l.GetLog(e.Index, &got))
		if got.Index != e.Index || got.Term != e.Term || got.Type != e.Type || !bytes.Equal(got.Data, e.Data) {
			t.Fatalf("entry %d differs", e.Index)
		}
	}
}

// keepReading reads the log's oldest entry, which is the next to be removed, until stop is called.
func keepReading(t *testing.T, l *raftlog.Log) (stop func()) {
	var stopped atomic.Bool
	var reading sync.WaitGroup
	reading.Go(func() {
		for !stopped.Load() {
			first, _ := l.Bounds()
			if err := l.GetLog(first, new(raft.Log)); err != nil && !errors.Is(err, raft.ErrLogNotFound) {
				t.Error(err)
				return
			}
		}
	})
	return func() {
		stopped.Store(true)
		reading.Wait()
	}
}

// holdSyncs makes each sync of l announce itself on began, and then wait for a value on finish.
func holdSyncs(l *raftlog.Log) (began, finish chan struct{}) {
	began = make(chan struct{})
	finish = make(chan struct{})
	l.BeforeSync = func() {
		began <- struct{}{}
		<-finish
	}
	return began, finish
}

func TestDeferredEntriesShareASyncAndWaitForNoLaterOne(t *testing.T) {
	l, _ := create(t)
	l.MayDefer = func() bool { return true }
	began, finish := holdSyncs(l)
	must(t, l.StoreLogs(entries(101, 101, 1)))
	<-began
	must(t, errors.Join(l.StoreLogs(entries(102, 102, 1)), l.StoreLogs(entries(103, 103, 1))))
	later := make(chan error, 1)
	go func() { later <- l.Sync(102) }()
	finish <- struct{}{}
	<-began
	must(t, l.Sync(101))
	if len(later) > 0 {
		t.Fatal("Sync returned before its entry was on disk")
	}
	finish <- struct{}{}
	must(t, errors.Join(<-later, l.Sync(103)))
	l.BeforeSync = nil
	must(t, l.Close())
}

func TestAppendsGoOnDuringACompaction(t *testing.T) {
	l, _ := create(t)
	began, finish := holdSyncs(l)
	compacted := make(chan error)
	go func() { compacted <- l.Compact(50) }()
	<-began
	l.BeforeSync = nil
	must(t, l.StoreLogs(entries(101, 101, 1)))
	finish <- struct{}{}
	must(t, errors.Join(<-compacted, l.Close()))
}
