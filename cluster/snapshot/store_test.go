package snapshot_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"quorill/cluster/clustertest"
	"quorill/cluster/datadir"
	"quorill/cluster/snapshot"
	"quorill/fsm/store"
)

var must = clustertest.Must

const content = "the state of the machine"

func newSink(t *testing.T, s *snapshot.Store) *snapshot.Sink {
	sink, err := s.Create(1, 7, 2, raft.Configuration{}, 1, nil)
	must(t, err)
	return sink.(*snapshot.Sink)
}

// capture returns a store in dir with one snapshot.
func capture(t *testing.T, dir string, fatal func(error)) *snapshot.Store {
	s, err := snapshot.Open(dir, fatal)
	must(t, err)
	sink := newSink(t, s)
	must(t, sink.Capture(func(dir string) (map[string]store.FileSum, error) {
		return nil, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "state"), []byte(content), 0o600))
	}))
	must(t, sink.Close())
	return s
}

func send(t *testing.T, s *snapshot.Store) ([]byte, error) {
	meta, stream, err := s.Open("")
	must(t, err)
	sent, err := io.ReadAll(stream)
	if must(t, stream.Close()); err == nil && int64(len(sent)) != meta.Size {
		t.Fatalf("sent %d bytes of a promised %d", len(sent), meta.Size)
	}
	return sent, err
}

func TestOnlyAWholeAndUnchangedStreamIsPublished(t *testing.T) {
	fatal := func(err error) { t.Error(err) }
	sent, err := send(t, capture(t, t.TempDir(), fatal))
	must(t, err)
	s, err := snapshot.Open(t.TempDir(), fatal)
	must(t, err)
	receive := func(stream []byte) error {
		sink := newSink(t, s)
		_, err := sink.ReadFrom(bytes.NewReader(stream))
		return errors.Join(err, sink.Close())
	}
	for i := range sent {
		flipped := slices.Clone(sent)
		if flipped[i] ^= 1; receive(flipped) == nil || receive(sent[:i]) == nil {
			t.Fatalf("a stream that was changed or cut at byte %d was accepted", i)
		}
	}
	if meta, _ := s.Newest(); meta.Index != 0 {
		t.Fatal("a bad stream was published")
	}
	work := t.TempDir()
	must(t, errors.Join(receive(sent), s.CopyTo(work)))
	if got, err := os.ReadFile(filepath.Join(work, "state")); string(got) != content {
		t.Fatalf("got %q and %v", got, err)
	}
}

func TestDamageIsFoundByTheScrubAndNeverSent(t *testing.T) {
	dir, reports := t.TempDir(), 0
	s := capture(t, dir, func(error) { reports++ })
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "state"))
	must(t, os.WriteFile(paths[0], bytes.ToUpper([]byte(content)), 0o600))
	s.Scrub(t.Context())
	if _, err := send(t, s); err == nil || reports != 2 {
		t.Fatalf("sending gave %v, after %d reports", err, reports)
	}
}

func TestAFileThatWasDamagedBeforeTheSnapshotIsNeverSent(t *testing.T) {
	reports := 0
	s, err := snapshot.Open(t.TempDir(), func(error) { reports++ })
	must(t, err)
	take := func(sums map[string]store.FileSum) error {
		return s.Take(raft.SnapshotMeta{Index: 7}, func(dir string) (map[string]store.FileSum, error) {
			damaged := bytes.ToUpper([]byte(content))
			return sums, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "1.blob"), damaged, 0o600))
		})
	}
	if take(nil) == nil {
		t.Fatal("a file was accepted without the checksum that it was written with")
	}
	written := store.FileSum{Bytes: int64(len(content)), CRC: datadir.Checksum(0, []byte(content))}
	must(t, take(map[string]store.FileSum{"1.blob": written}))
	if _, err := send(t, s); err == nil || reports != 1 {
		t.Fatalf("sending gave %v, after %d reports", err, reports)
	}
}

func TestAnOldSnapshotIsGoneOnceTheStoreIsClosed(t *testing.T) {
	dir := t.TempDir()
	s := capture(t, dir, func(err error) { t.Error(err) })
	sent, err := send(t, s)
	must(t, err)
	sink := newSink(t, s)
	_, err = sink.ReadFrom(bytes.NewReader(sent))
	must(t, errors.Join(err, sink.Close()))
	s.Close()
	if left, err := os.ReadDir(dir); err != nil || len(left) != 1 || left[0].Name() != sink.ID() {
		t.Fatalf("%v is left, with %v", left, err)
	}
}
