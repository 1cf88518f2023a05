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
	dir      string
	complete bool
	closed   bool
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

// Take makes a snapshot without Raft's help. Of meta, it uses what Create takes.
func (s *Store) Take(meta raft.SnapshotMeta, checkpoint Checkpointer) error {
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
func (sink *Sink) ID() string { return sink.Meta.ID }

// A Checkpointer creates and syncs a directory of files. It returns the sums of the store.Immutable ones
// by name, and may leave out those that the newest snapshot has.
type Checkpointer func(dir string) (map[string]store.FileSum, error)

// Capture makes a checkpoint the snapshot. It reads no store.Immutable file: their checksums were taken
// as they were written, so the manifest never vouches for one that was damaged since.
func (sink *Sink) Capture(checkpoint Checkpointer) error {
	sums, err := checkpoint(sink.dir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(sink.dir)
	if err != nil {
		return err
	}
	failpoint.Crash(failpoint.BeforeSnapshotIsPublished)
	known := map[string]file{}
	previous := sink.store.acquire()
	defer sink.store.release(previous)
	if previous != nil {
		for _, f := range previous.Files {
			known[f.Name] = f
		}
	}
	for _, e := range entries {
		path := filepath.Join(sink.dir, e.Name())
		sum, isNew := sums[e.Name()]
		f, isKnown := known[e.Name()]
		switch {
		case isNew:
			f = file{Name: e.Name(), Bytes: sum.Bytes, CRC: sum.CRC}
		case !store.Immutable(e.Name()):
			if f, err = measure(path); err != nil {
				sink.store.reportDamage(err)
				return err
			}
		case !isKnown || !sameFile(path, previous.path(f)):
			return fmt.Errorf("the checksum of %s is not known, as another snapshot came meanwhile", e.Name())
		}
		sink.Files = append(sink.Files, f)
	}
	sink.complete = true
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// measure returns a file's size and checksum.
func measure(path string) (f file, err error) {
	from, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer func() { _ = from.Close() }()
	f.Name = filepath.Base(path)
	if _, err := io.Copy(&f, from); err != nil {
		return f, &datadir.Damage{Path: path, Cause: err}
	}
	return f, nil
}

// Write adds b to the file's size and checksum.
func (f *file) Write(b []byte) (int, error) {
	f.Bytes += int64(len(b))
	f.CRC = datadir.Checksum(f.CRC, b)
	return len(b), nil
}

// Write is never reached: Raft fills a sink with io.Copy, which prefers ReadFrom.
func (sink *Sink) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }

// ReadFrom receives a stream, checking and syncing each file as it ends.
func (sink *Sink) ReadFrom(r io.Reader) (n int64, err error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return 0, err
	}
	list := make([]byte, min(binary.BigEndian.Uint32(length[:]), maxListBytes))
	if _, err := io.ReadFull(r, list); err != nil {
		return 0, err
	}
	sink.Files, err = datadir.DecodeRecord[[]file]("the leader's snapshot", format, list)
	if err != nil {
		return 0, err
	}
	if err := os.Mkdir(sink.dir, 0o700); err != nil {
		return 0, err
	}
	n = int64(len(length) + len(list))
	for _, f := range sink.Files {
		if err := sink.receive(f, r); err != nil {
			return n, fmt.Errorf("receiving %q: %w", f.Name, err)
		}
		failpoint.Crash(failpoint.WhileReceivingSnapshot)
		n += f.Bytes
	}
	sink.Received = true
	sink.complete = true
	return n, nil
}

func (sink *Sink) receive(want file, r io.Reader) error {
	if !filepath.IsLocal(want.Name) {
		return os.ErrInvalid
	}
	to, err := os.OpenFile(filepath.Join(sink.dir, want.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	got := file{Name: want.Name}
	_, err = io.CopyN(io.MultiWriter(to, &got), r, want.Bytes)
	if err == nil && got != want {
		err = datadir.ErrChecksum
	}
	return cmp.Or(err, to.Sync(), to.Close())
}

// Cancel discards the snapshot.
func (sink *Sink) Cancel() error {
	sink.closed = true
	return os.RemoveAll(sink.dir)
}

// Close durably makes the snapshot the newest.
func (sink *Sink) Close() error {
	if sink.closed {
		return nil
	}
	err := errors.New("the snapshot is incomplete")
	if sink.complete {
		err = datadir.WriteRecord(filepath.Join(sink.dir, manifestFile), format, sink.manifest)
	}
	if err == nil {
		err = sink.store.publish(sink)
	}
	return errors.Join(err, sink.Cancel())
}

func (s *Store) publish(sink *Sink) error {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if newest, _ := s.Newest(); newest.Index > sink.Meta.Index {
		return errors.New("a newer snapshot came meanwhile")
	}
	snap := &snapshot{manifest: sink.manifest, dir: filepath.Join(s.dir, sink.Meta.ID), refs: 1}
	if err := datadir.Publish(sink.dir, snap.dir); err != nil {
		return err
	}
	failpoint.Crash(failpoint.BeforeLogIsCompacted)
	s.mu.Lock()
	previous := s.newest
	s.newest = snap
	s.mu.Unlock()
	s.release(previous)
	return nil
}
