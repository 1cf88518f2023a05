package raftlog_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"quorill/cluster/clustertest"
	"quorill/cluster/datadir"
	"quorill/cluster/raftlog"
)

var must = clustertest.Must

func entries(from, to, term uint64) (list []*raft.Log) {
	for i := from; i <= to; i++ {
		list = append(list, &raft.Log{Index: i, Term: term, Data: []byte(strings.Repeat(fmt.Sprint(i), 40))})
	}
	return list
}

// create returns a log with the entries 1 to 100.
func create(t *testing.T) (l *raftlog.Log, path string) {
	path = filepath.Join(t.TempDir(), "raft.db")
	l, err := raftlog.Create(path, func(err error) { t.Error(err) })
	must(t, err)
	for i := uint64(1); i <= 100; i += 10 {
		must(t, l.StoreLogs(entries(i, i+9, 1)))
	}
	must(t, l.SetUint64([]byte("term"), 7))
	return l, path
}

func open(t *testing.T, path string) *raftlog.Log {
	l, err := raftlog.Open(path, func(err error) { t.Error(err) })
	must(t, err)
	return l
}

// contents opens the log, and describes all that it holds.
func contents(path string) (text string, err error) {
	l, err := raftlog.Open(path, func(error) {})
	if err != nil {
		return "", err
	}
	first, last := l.Bounds()
	term, err := l.GetUint64([]byte("term"))
	text = fmt.Sprint(first, last, term)
	for i := first; i <= last && err == nil; i++ {
		var e raft.Log
		err = l.GetLog(i, &e)
		text += fmt.Sprint(" ", e.Term, e.Type, string(e.Data))
	}
	return text, errors.Join(err, l.Close())
}

func TestRemovalsOutlastAReopening(t *testing.T) {
	l, path := create(t)
	must(t, errors.Join(l.Compact(40), l.DeleteRange(90, 100), l.StoreLogs(entries(90, 92, 2)), l.Close()))
	text, err := contents(path)
	if err != nil || !strings.HasPrefix(text, "40 92 7 1 LogCommand4040") || !strings.HasSuffix(text, " 2 LogCommand"+strings.Repeat("92", 40)) {
		t.Fatalf("got %.60s and %v", text, err)
	}
}

func TestAFlippedBitInTheMetadataIsFoundOrHarmless(t *testing.T) {
	l, path := create(t)
	must(t, l.Close())
	want, err := contents(path)
	must(t, err)
	good, err := os.ReadFile(path)
	must(t, err)
	random, page := rand.New(rand.NewPCG(1, 1)), os.Getpagesize()
	good = good[:(len(bytes.TrimRight(good, "\x00"))/page+1)*page] // the rest is room to grow
	// Both meta pages, the start of every page, and anywhere.
	offsets := []int{64, page + 64}
	for start := 0; start < len(good); start += page {
		for range 6 {
			offsets = append(offsets, start+random.IntN(48), start+random.IntN(page))
		}
	}
	found := 0
	for i, offset := range offsets {
		bad := slices.Clone(good)
		bad[offset] ^= 1 << random.IntN(8)
		must(t, os.WriteFile(path, bad, 0o600))
		got, err := contents(path)
		if _, damage := errors.AsType[*datadir.Damage](err); damage {
			found++
		} else if err != nil || got != want || i < 2 {
			t.Fatalf("a flip in byte %d gave %.60s and %v", offset, got, err)
		}
	}
	if found < 5 {
		t.Fatalf("only %d flips hit anything", found)
	}
}

func TestAStaleEndConflictsAfterASnapshot(t *testing.T) {
	l, _ := create(t)
	defer func() { must(t, l.Close()) }()
	must(t, l.Reset(60))
	var e raft.Log
	// Raft still believes that its log ends at 100, so it looks up 61 before it appends.
	if err := l.GetLog(61, &e); err != nil || e.Term != 0 {
		t.Fatalf("got term %d and %v, want an entry that no leader has", e.Term, err)
	}
	must(t, errors.Join(l.DeleteRange(61, 100), l.StoreLogs(entries(61, 62, 2))))
	if err := l.GetLog(63, &e); !errors.Is(err, raft.ErrLogNotFound) {
		t.Fatalf("got %v past the end", err)
	}
}

func TestLargeEntriesAreWrittenOnceAndRemovedWhole(t *testing.T) {
	l, path := create(t)
	written := func() (n int) {
		counters, _ := os.ReadFile("/proc/thread-self/io")
		_, rest, _ := strings.Cut(string(counters), "wchar:")
		_, _ = fmt.Sscan(rest, &n)
		return n
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const count, sizeBytes = 40, 100_000
	before := written()
	for i := range uint64(count) {
		must(t, l.StoreLog(&raft.Log{Index: 101 + i, Term: 1, Data: bytes.Repeat([]byte{'a' + byte(i%2)}, sizeBytes)}))
	}
	if n := written() - before; n > count*sizeBytes*3/2 {
		t.Errorf("%d bytes were written", n)
	}
	must(t, errors.Join(l.Compact(130), l.DeleteRange(132, 140), l.StoreLogs(entries(132, 132, 2)), l.Close()))
	want := fmt.Sprint("130 132 7 1 LogCommand", strings.Repeat("b", sizeBytes), " 1 LogCommand", strings.Repeat("a", sizeBytes), " 2 LogCommand", strings.Repeat("132", 40))
	if text, err := contents(path); text != want {
		t.Fatalf("got %.60s and %v", text, err)
	}
}

func TestDeferredEntriesKeepTheirOrderWithOtherChanges(t *testing.T) {
	l, path := create(t)
	l.MayDefer = func() bool { return true }
	for i := uint64(101); i < 200; i += 2 {
		must(t, errors.Join(l.StoreLogs(entries(i, i+2, 1)), l.Compact(i-50), l.DeleteRange(i+2, i+2)))
	}
	must(t, errors.Join(l.StoreLogs(entries(201, 202, 1)), l.Sync(202)))
	crashed := crashCopy(t, path)
	must(t, l.Close())
	if text, err := contents(crashed); !strings.HasPrefix(text, "149 202 7 1 LogCommand149") || !strings.HasSuffix(text, "202202") {
		t.Fatalf("got %.60s and %v", text, err)
	}
}

// crashCopy returns a copy of an open log, which is what a crash would leave.
func crashCopy(t *testing.T, path string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(path))))
	return filepath.Join(dir, "raft.db")
}
