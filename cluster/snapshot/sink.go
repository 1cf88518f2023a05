package snapshot

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/fsm/store"
	"quorill/internal/failpoint"
)

// maxListBytes is room for half a million files.
const maxListBytes = 32 << 20

// A Sink is a snapshot in the making: by Capture on this node, or by ReadFrom
// from the leader's stream.
type Sink struct {
	store *Store
	manifest
	dir    string
	whole  bool
	closed bool
}

// Create starts a snapshot.
func (s *Store) Create(version raft.SnapshotVersion, index, term uint64, configuration raft.Configuration,
	configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	meta := raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%020d-%s", index, datadir.RandomID()), Index: index, Term: term,
		Configuration: configuration, ConfigurationIndex: configurationIndex,
	}
	return &Sink{store: s, manifest: manifest{Meta: meta}, dir: filepath.Join(s.dir, unfinishedPrefix+meta.ID)}, nil
}

// Take makes a snapshot without Raft's help. checkpoint is as for Sink.Capture. Of meta, it
// uses what Create takes.
func (s *Store) Take(meta raft.SnapshotMeta, checkpoint func(dir string) error) error {
	sink, err := s.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, nil)
	if err != nil {
		return err
	}
	if err := sink.(*Sink).Capture(checkpoint); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// ID names the snapshot.
func (k *Sink) ID() string { return k.Meta.ID }

// Capture has checkpoint create and sync a directory of files, and makes them the
// snapshot. It reads only the files that the last snapshot did not have.
func (k *Sink) Capture(checkpoint func(dir string) error) error {
	if err := checkpoint(k.dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(k.dir)
	if err != nil {
		return err
	}
	failpoint.Crash(failpoint.BeforeSnapshotIsPublished)
	known := map[string]file{}
	previous := k.store.hold()
	defer k.store.release(previous)
	if previous != nil {
		for _, f := range previous.Files {
			known[f.Name] = f
		}
	}
	for _, e := range entries {
		path := filepath.Join(k.dir, e.Name())
		f, found := known[e.Name()]
		if !found || !sameFile(path, previous.path(f)) {
			if f, err = measure(path); err != nil {
				k.store.report(err)
				return err
			}
		}
		k.Files = append(k.Files, f)
	}
	k.whole = true
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// measure takes a file's checksum, and then checks a table's own, so that the
// manifest never vouches for damage.
func measure(path string) (f file, err error) {
	from, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer func() { _ = from.Close() }()
	f.Name = filepath.Base(path)
	if _, err = io.Copy(&f, from); err == nil && store.Immutable(f.Name) {
		err = store.VerifyFile(from)
	}
	if err != nil {
		return f, &datadir.Damage{Path: path, Cause: err}
	}
	return f, nil
}

// Write adds b to the file's size and checksum.
func (f *file) Write(b []byte) (int, error) {
	f.Bytes, f.CRC = f.Bytes+int64(len(b)), datadir.Checksum(f.CRC, b)
	return len(b), nil
}

// Write is never reached: Raft fills a sink with io.Copy, which prefers ReadFrom.
func (k *Sink) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }

// ReadFrom receives a stream, checking and syncing each file as it ends.
func (k *Sink) ReadFrom(r io.Reader) (n int64, err error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return 0, err
	}
	list := make([]byte, min(binary.BigEndian.Uint32(length[:]), maxListBytes))
	if _, err := io.ReadFull(r, list); err != nil {
		return 0, err
	}
	if k.Files, err = datadir.DecodeRecord[[]file]("the leader's snapshot", format, list); err != nil {
		return 0, err
	}
	if err := os.Mkdir(k.dir, 0o700); err != nil {
		return 0, err
	}
	n = int64(len(length) + len(list))
	for _, f := range k.Files {
		if err := k.receive(f, r); err != nil {
			return n, fmt.Errorf("receiving %q: %w", f.Name, err)
		}
		failpoint.Crash(failpoint.WhileReceivingSnapshot)
		n += f.Bytes
	}
	k.Received, k.whole = true, true
	return n, nil
}

func (k *Sink) receive(want file, r io.Reader) error {
	if !filepath.IsLocal(want.Name) {
		return os.ErrInvalid
	}
	to, err := os.OpenFile(filepath.Join(k.dir, want.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	got := file{Name: want.Name}
	if _, err = io.CopyN(io.MultiWriter(to, &got), r, want.Bytes); err == nil && got != want {
		err = datadir.ErrChecksum
	}
	return cmp.Or(err, to.Sync(), to.Close())
}

// Cancel discards the snapshot.
func (k *Sink) Cancel() error {
	k.closed = true
	return os.RemoveAll(k.dir)
}

// Close durably makes the snapshot the newest.
func (k *Sink) Close() error {
	if k.closed {
		return nil
	}
	err := errors.New("the snapshot is incomplete")
	if k.whole {
		err = datadir.WriteRecord(filepath.Join(k.dir, manifestFile), format, k.manifest)
	}
	if err == nil {
		err = k.store.publish(k)
	}
	return errors.Join(err, k.Cancel())
}

func (s *Store) publish(k *Sink) error {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if newest, _ := s.Newest(); newest.Index > k.Meta.Index {
		return errors.New("a newer snapshot came meanwhile")
	}
	h := &held{manifest: k.manifest, dir: filepath.Join(s.dir, k.Meta.ID), holders: 1}
	if err := datadir.Publish(k.dir, h.dir); err != nil {
		return err
	}
	failpoint.Crash(failpoint.BeforeLogIsCompacted)
	s.mu.Lock()
	h, s.newest = s.newest, h
	s.mu.Unlock()
	s.release(h)
	return nil
}
