package raftlog_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/cluster/raftlog"
)

const sectorBytes = 512

func firstSegment(path string) string {
	return filepath.Join(filepath.Dir(path), "log", "00000001.seg")
}

func readFile(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func sector(content []byte, place int) []byte { return content[place*sectorBytes:][:sectorBytes] }

// An appendImage is a log's files just before and after an append.
type appendImage struct {
	path                    string
	metadata, before, after []byte
	// changed has the places of the sectors that differ.
	changed []int
}

// recordAppend appends an entry to the log at path, which has one segment, and closes the log.
func recordAppend(t *testing.T, l *raftlog.Log, path string, data []byte) appendImage {
	image := appendImage{path: path, metadata: readFile(t, path), before: readFile(t, firstSegment(path))}
	_, last := l.Bounds()
	must(t, l.StoreLog(&raft.Log{Index: last + 1, Term: 2, Data: data}))
	image.after = readFile(t, firstSegment(path))
	must(t, l.Close())
	for place := range len(image.after) / sectorBytes {
		if place*sectorBytes >= len(image.before) || !bytes.Equal(sector(image.before, place), sector(image.after, place)) {
			image.changed = append(image.changed, place)
		}
	}
	return image
}

// crash leaves the files as a crash during the append would, with this content in the segment.
func (a appendImage) crash(t *testing.T, segment []byte) {
	must(t, os.WriteFile(a.path, a.metadata, 0o600))
	must(t, os.WriteFile(firstSegment(a.path), segment, 0o600))
}

// tear is crash with only some of the changed sectors. Any that it skips in a growing file are zeros.
func (a appendImage) tear(t *testing.T, arrived func(place int) bool) {
	torn := slices.Clone(a.before)
	for _, place := range a.changed {
		if arrived(place) {
			torn = append(torn, make([]byte, max(0, (place+1)*sectorBytes-len(torn)))...)
			copy(sector(torn, place), sector(a.after, place))
		}
	}
	a.crash(t, torn)
}

// contentsBefore describes the log as it was before the append.
func (a appendImage) contentsBefore(t *testing.T) string {
	a.crash(t, a.before)
	text, err := contents(a.path)
	must(t, err)
	return text
}

func expectContents(t *testing.T, path, want, when string) {
	t.Helper()
	if got, err := contents(path); got != want || err != nil {
		t.Fatalf("%s: got %.60q and %v, want %.60q", when, got, err, want)
	}
}

func expectDamage(t *testing.T, path, when string) {
	t.Helper()
	got, err := contents(path)
	if _, isDamage := errors.AsType[*datadir.Damage](err); !isDamage {
		t.Fatalf("%s: got %.60q and %v, want damage", when, got, err)
	}
}

func TestATornAppendIsDropped(t *testing.T) {
	for _, recycled := range []bool{false, true} {
		l, path := create(t)
		// The data looks like sectors of the log, and like sectors that were never written.
		data := slices.Concat(sector(readFile(t, firstSegment(path)), 1), make([]byte, 2*sectorBytes))
		if recycled {
			must(t, errors.Join(l.Reset(100), l.StoreLogs(entries(101, 101, 1))))
		}
		image := recordAppend(t, l, path, data)
		if len(image.changed) != 4 {
			t.Fatalf("the append changed the sectors %v", image.changed)
		}
		want := image.contentsBefore(t)
		for subset := range 1<<len(image.changed) - 1 {
			image.tear(t, func(place int) bool { return subset>>(place-image.changed[0])&1 == 1 })
			expectContents(t, path, want, fmt.Sprintf("with the sectors %04b", subset))
		}
	}
}

func TestATornAppendThatGrowsTheFileIsDropped(t *testing.T) {
	l, path := create(t)
	image := recordAppend(t, l, path, make([]byte, 600<<10))
	want := image.contentsBefore(t)
	random := rand.New(rand.NewPCG(1, 1))
	for _, percent := range []int{1, 50, 99, 100} {
		// The header, in the first sector, is written only when all others are synced.
		image.tear(t, func(place int) bool { return place > 0 && random.IntN(100) < percent })
		expectContents(t, path, want, fmt.Sprintf("with %d%% of the sectors", percent))
	}
}

func TestTwoTornAppendsDoNotMakeAWholeOne(t *testing.T) {
	l, path := create(t)
	first := recordAppend(t, l, path, bytes.Repeat([]byte("a"), 800))
	want := first.contentsBefore(t)
	first.tear(t, func(place int) bool { return place == first.changed[1] })
	second := recordAppend(t, open(t, path), path, bytes.Repeat([]byte("b"), 800))
	second.tear(t, func(place int) bool { return place == second.changed[0] })
	expectContents(t, path, want, "after the second tear")
}

func TestDamageToAcknowledgedEntriesIsNeverTakenForATear(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	harms := map[string]func(content []byte, place int) []byte{
		"a flipped bit": func(content []byte, place int) []byte {
			sector(content, place)[random.IntN(sectorBytes)] ^= 1 << random.IntN(8)
			return content
		},
		"a zeroed sector": func(content []byte, place int) []byte {
			clear(sector(content, place))
			return content
		},
		"a zeroed tail": func(content []byte, place int) []byte {
			clear(content[place*sectorBytes:])
			return content
		},
		"a misplaced sector": func(content []byte, place int) []byte {
			copy(sector(content, place), sector(content, place+10))
			return content
		},
		"a cut": func(content []byte, place int) []byte { return content[:place*sectorBytes] },
	}
	l, path := create(t)
	image := recordAppend(t, l, path, make([]byte, 1500))
	for name, harm := range harms {
		for _, place := range append([]int{0, 1, 12}, image.changed...) {
			image.crash(t, harm(slices.Clone(image.after), place))
			expectDamage(t, path, fmt.Sprint(name, " at sector ", place))
		}
	}
	must(t, os.Remove(firstSegment(path)))
	expectDamage(t, path, "without the segment")
}

func TestALostTailOfAnAppendThatGrewTheFileIsDamage(t *testing.T) {
	l, path := create(t)
	image := recordAppend(t, l, path, make([]byte, 600<<10))
	image.crash(t, image.after[:len(image.before)])
	expectDamage(t, path, "at the length from before the append")
}

func TestAnAppendThatTheDiskTookBackIsDamage(t *testing.T) {
	l, path := create(t)
	lost := recordAppend(t, l, path, make([]byte, 1500))
	must(t, os.WriteFile(firstSegment(path), lost.before, 0o600))
	expectDamage(t, path, "after a clean stop")

	lost.crash(t, lost.after)
	later := recordAppend(t, open(t, path), path, nil)
	for _, place := range lost.changed {
		content := slices.Clone(later.after)
		copy(sector(content, place), sector(lost.before, place))
		lost.crash(t, content)
		expectDamage(t, path, "before a later append")
	}
}

func TestDamageToAnOpenLogIsFatal(t *testing.T) {
	l, path := create(t)
	must(t, l.Close())
	var fatal error
	l, err := raftlog.Open(path, func(err error) { fatal = err })
	must(t, err)
	content := readFile(t, firstSegment(path))
	sector(content, 1)[60] ^= 1
	must(t, os.WriteFile(firstSegment(path), content, 0o600))
	err = l.GetLog(1, new(raft.Log))
	if _, isDamage := errors.AsType[*datadir.Damage](fatal); !isDamage || err == nil {
		t.Fatalf("got %v, and %v as fatal", err, fatal)
	}
	must(t, l.Close())
}

func TestAnOldRecordInAFreePageIsDamage(t *testing.T) {
	l, path := create(t)
	must(t, l.Close())
	l = open(t, path)
	must(t, errors.Join(l.SetUint64([]byte("term"), 8), l.Close()))
	// The two pages with a record change contents, but keep the numbers that they start with.
	content := readFile(t, path)
	var pages [][]byte
	for page := range slices.Chunk(content, os.Getpagesize()) {
		if bytes.Contains(page, []byte("crc32c")) {
			pages = append(pages, page[8:])
		}
	}
	if len(pages) != 2 {
		t.Fatalf("%d pages have a record", len(pages))
	}
	saved := slices.Clone(pages[0])
	copy(pages[0], pages[1])
	copy(pages[1], saved)
	must(t, os.WriteFile(path, content, 0o600))
	expectDamage(t, path, "with the record before the last")
}
