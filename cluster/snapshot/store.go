// Package snapshot is Raft's snapshot store, built on checkpoints of the state. A snapshot is a
// directory of hard links to the state's files, with a manifest, so taking one copies nothing. It
// becomes a stream of bytes only for a follower that needs it. The package checks those files, but
// never reads the records in them.
//
//	<index>-<random>/             a snapshot; the index is padded, so that names sort by it
//	    snapshot.json             its manifest
//	unfinished-<index>-<random>/  one that is being made or removed, and is deleted by Open
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/fsm/store"
)

const (
	// format numbers the manifest and the stream.
	format = 1

	manifestFile     = "snapshot.json"
	unfinishedPrefix = "unfinished-"
)

type file struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	CRC   uint32 `json:"crc32c"`
}

type manifest struct {
	Meta raft.SnapshotMeta `json:"meta"`
	// Received marks a snapshot from the leader, which the log may not reach.
	Received bool   `json:"received"`
	Files    []file `json:"files"`
}

// A snapshot is one that has been published. It is removed when the last reference to it is
// released. The store has a reference to the newest.
type snapshot struct {
	manifest
	dir string
	// refs is guarded by Store.mu.
	refs int
}

func (snap *snapshot) path(f file) string { return filepath.Join(snap.dir, f.Name) }

// A Store implements raft.SnapshotStore. It keeps only the newest snapshot: the
// log is compacted up to it, so an older one would be no use.
type Store struct {
	dir   string
	fatal func(error)
	remover

	// publishing is held while a snapshot is made the newest.
	publishing sync.Mutex

	mu     sync.Mutex
	newest *snapshot
}

// Open opens the store in dir, and removes what a crash left there. fatal
// receives damage that is found later.
func Open(dir string, fatal func(error)) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, fatal: fatal}
	s.DiskShort = func() bool { return false }
	s.closing, s.stop = context.WithCancel(context.Background())
	// Names start with the padded index, and are sorted.
	for _, e := range slices.Backward(entries) {
		path := filepath.Join(dir, e.Name())
		if s.newest == nil && e.IsDir() && !strings.HasPrefix(e.Name(), unfinishedPrefix) {
			s.newest, err = load(path)
		} else {
			err = os.RemoveAll(path)
		}
		if err != nil {
			return nil, err
		}
	}
	// A process that was killed may have published a snapshot without syncing its name.
	return s, errors.Join(datadir.Sync(dir), datadir.Sync(filepath.Dir(dir)))
}

// load checks the small files whole. Tables and blob files have checksums of their own,
// which every read checks, so here their size is enough.
func load(dir string) (*snapshot, error) {
	path := filepath.Join(dir, manifestFile)
	m, err := datadir.ReadRecord[manifest](path, format)
	if errors.Is(err, fs.ErrNotExist) {
		err = &datadir.Damage{Path: path, Cause: fs.ErrNotExist}
	}
	if err != nil {
		return nil, err
	}
	snap := &snapshot{manifest: m, dir: dir, refs: 1}
	for _, f := range m.Files {
		r := snap.openFile(f)
		if !store.Immutable(f.Name) {
			r.drain()
		}
		if err := r.close(); err != nil {
			return nil, err
		}
	}
	return snap, nil
}

// acquire returns the newest snapshot, or nil. It stays on disk until it is passed to release.
func (s *Store) acquire() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest != nil {
		s.newest.refs++
	}
	return s.newest
}

func (s *Store) release(snap *snapshot) {
	if snap == nil {
		return
	}
	s.mu.Lock()
	snap.refs--
	unused := snap.refs == 0
	s.mu.Unlock()
	// It is renamed first, so that a crash never leaves half a snapshot under a good name.
	gone := filepath.Join(s.dir, unfinishedPrefix+snap.Meta.ID)
	if unused && datadir.Publish(snap.dir, gone) == nil {
		s.remove(gone, snap.Files)
	}
}

// Newest describes the newest snapshot. Its Index is zero if there is none.
func (s *Store) Newest() (meta raft.SnapshotMeta, received bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest == nil {
		return raft.SnapshotMeta{}, false
	}
	return s.newest.Meta, s.newest.Received
}

// Reseed makes the newest snapshot the start of a new cluster. It marks the snapshot as received,
// since that cluster's log starts after it. The store must not be in use.
func (s *Store) Reseed(term uint64, configuration raft.Configuration) error {
	snap := s.newest
	if snap == nil {
		return &datadir.Damage{Path: s.dir, Cause: errors.New("the restored snapshot is missing")}
	}
	snap.Meta.Term = term
	snap.Meta.Configuration = configuration
	snap.Meta.ConfigurationIndex = snap.Meta.Index
	snap.Received = true
	return datadir.WriteRecord(filepath.Join(snap.dir, manifestFile), format, snap.manifest)
}

// List returns the newest snapshot, if any.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	if meta, _ := s.Newest(); meta.Index > 0 {
		return []*raft.SnapshotMeta{&meta}, nil
	}
	return nil, nil
}

// CopyTo makes dir a working copy of the newest snapshot, or empty if there is none.
func (s *Store) CopyTo(dir string) error {
	snap := s.acquire()
	defer s.release(snap)
	if err := os.MkdirAll(dir, 0o700); err != nil || snap == nil {
		return err
	}
	for _, f := range snap.Files {
		to := filepath.Join(dir, f.Name)
		if store.Immutable(f.Name) {
			if err := link(snap.path(f), to); err != nil {
				return err
			}
			continue
		}
		content, err := os.ReadFile(snap.path(f))
		if err == nil && datadir.Checksum(0, content) != f.CRC {
			err = &datadir.Damage{Path: snap.path(f), Cause: datadir.ErrChecksum}
		}
		if err := cmp.Or(err, os.WriteFile(to, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func link(from, to string) error {
	err := os.Link(from, to)
	if err == nil || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return err
	}
	return fmt.Errorf("the data directory needs a file system with hard links: %w", err)
}

// PinnedBytes returns the size of the files that only the snapshot still needs,
// which a newer snapshot would free, and that of all its files.
func (s *Store) PinnedBytes() (pinned, total int64) {
	snap := s.acquire()
	defer s.release(snap)
	if snap == nil {
		return 0, 0
	}
	for _, f := range snap.Files {
		total += f.Bytes
		if store.Immutable(f.Name) {
			pinned += lastLinkBytes(snap.path(f))
		}
	}
	return pinned, total
}
