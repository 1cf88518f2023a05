package raftlog_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"quorill/cluster/datadir"
	"quorill/cluster/raftlog"
	"quorill/fsm/wire"
)

// createOld writes a log as release 0.1.0 did, with the entries 10 to 20, of which 18 are committed.
// It began in format 1, and has spaced keys from entry 15 on. The tests of package cluster convert
// files that the release itself wrote.
func createOld(t *testing.T) (path string, stored []*raft.Log) {
	const spacedFrom = 15
	stored = entries(10, 20, 3)
	stored[3].Data = bytes.Repeat([]byte("large"), 420<<10) // it ends a frame
	record := func(key uint64, e *raft.Log) *raft.Log {
		checked := binary.BigEndian.AppendUint64(nil, e.Index)
		checked = binary.BigEndian.AppendUint64(checked, e.Term)
		checked = append(checked, byte(e.Type))
		checked = append(checked, e.Data...)
		crc := binary.BigEndian.AppendUint32(nil, datadir.Checksum(0, checked))
		return &raft.Log{Index: key, Term: e.Term, Data: e.Data, Extensions: crc}
	}
	bounds := wire.AppendUint(wire.AppendUint(wire.AppendUint(nil, 10), 20), 18)
	records := []*raft.Log{record(math.MaxUint64, &raft.Log{Index: math.MaxUint64, Data: bounds})}
	for _, e := range stored {
		records = append(records, record(e.Index+3*(max(e.Index, spacedFrom)-spacedFrom), e))
	}
	stable, err := datadir.EncodeRecord(2, map[string][]byte{
		"term": binary.BigEndian.AppendUint64(nil, 7), "spaced-from": binary.BigEndian.AppendUint64(nil, spacedFrom),
	})
	must(t, err)
	path = filepath.Join(t.TempDir(), "raft.db")
	bolt, err := raftboltdb.NewBoltStore(path)
	must(t, err)
	must(t, errors.Join(bolt.StoreLogs(records), bolt.Set([]byte("stable"), stable), bolt.Close()))
	return path, stored
}

func TestAConversionSurvivesACrashAtEachStep(t *testing.T) {
	path, want := createOld(t)
	old := readFile(t, path)
	var crashes []string
	l, err := raftlog.OpenWatched(path, func() {
		crashes = append(crashes, crashCopy(t, path))
		if !bytes.Equal(readFile(t, path), old) {
			t.Error("the old file changed before the last step")
		}
	})
	must(t, err)
	l.BeforeSync = nil
	crashes = append(crashes, crashCopy(t, path))
	must(t, l.Close())
	// There are two frames, the new raft.db and its rename, and the moment after that.
	if len(crashes) != 5 {
		t.Fatalf("there were %d steps", len(crashes))
	}
	// Until the rename, nothing depends on what the new files hold.
	must(t, os.Truncate(firstSegment(crashes[2]), 700))
	must(t, os.Truncate(crashes[2]+".tmp", 700))
	for _, crashed := range append(crashes, path) {
		l := open(t, crashed)
		expectEntries(t, l, 10, want)
		if term, err := l.GetUint64([]byte("term")); term != 7 || l.Committed.Load() != 18 {
			t.Errorf("got term %d and %v, with %d committed", term, err, l.Committed.Load())
		}
		must(t, l.Close())
	}
}

func TestADamagedOldLogIsNotConverted(t *testing.T) {
	path, stored := createOld(t)
	content := readFile(t, path)
	content[bytes.Index(content, stored[len(stored)-1].Data)] ^= 1
	must(t, os.WriteFile(path, content, 0o600))
	expectDamage(t, path, "with a flipped bit in the last entry")
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || !bytes.Equal(readFile(t, path), content) {
		t.Fatalf("the directory has changed, and holds %v", files)
	}
}

func TestTheReleaseRefusesAConvertedLog(t *testing.T) {
	path, _ := createOld(t)
	must(t, open(t, path).Close())
	bolt, err := raftboltdb.NewBoltStore(path)
	must(t, err)
	record, err := bolt.Get([]byte("stable"))
	must(t, errors.Join(err, bolt.Close()))
	// This is the first thing that the release reads.
	_, err = datadir.DecodeRecord[map[string][]byte]("raft.db", 2, record)
	if err == nil || err.Error() != "raft.db has format 3, and this build reads format 2: upgrade this node" {
		t.Fatalf("got %v", err)
	}
}
