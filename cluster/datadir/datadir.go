// Package datadir owns a node's directory: its lock, its identity file and the
// names of what else lies in it. It does not read those other files.
//
//	identity      format, name, incarnation and cluster; written before all else
//	addresses     where other nodes have said that they are
//	raft.db       Raft's term and vote, and the list of the log's segments
//	log/          those segments
//	snapshots/    the newest checkpoint of the state
//	work/         the live state, rebuilt from the snapshot and the log at every start
package datadir

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"quorill/cluster/member"
)

const (
	// format numbers the directory's layout. The files in it have formats of their own.
	format = 1

	// IdentityFile marks a directory as a node's.
	IdentityFile = "identity"
	// SegmentsDir lies beside raft.db, and holds the entries of the Raft log.
	SegmentsDir = "log"

	logFile      = "raft.db"
	snapshotsDir = "snapshots"
	workDir      = "work"
)

// An Identity says whose a directory is.
type Identity struct {
	ID member.ID `json:"id"`
	// Cluster is empty until the node has founded or joined one.
	Cluster string `json:"cluster"`
	// Seeded is set if the directory is a seed: its snapshot was restored or recovered, and a new
	// cluster is to be founded on it. After a restore, ID is empty until a node first starts there.
	Seeded bool `json:"seeded,omitempty"`
	// Recovering is set while `quorill recover` is making the directory into a seed.
	Recovering bool `json:"recovering,omitempty"`
}

// A Dir is a data directory, locked for this process.
type Dir struct {
	Path string
	// Identity is as it was when opened.
	Identity Identity
	lock     *os.File
}

// RandomID returns a new cluster ID or incarnation.
func RandomID() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return hex.EncodeToString(b[:])
}

// Open locks the named node's directory, and gives it an identity if it is empty.
func Open(path, name string) (*Dir, error) {
	return open(path, func(d *Dir) error { return d.identify(name) })
}

// CheckUnused returns an error if path holds anything.
func CheckUnused(path string) error {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if e.Name() != "lost+found" {
			return fmt.Errorf("%s is not empty (it holds %q), and nothing is ever restored over data: "+
				"choose an empty --dir%s", path, e.Name(), leftoverHint(e.Name(), path))
		}
	}
	return err
}

// leftoverHint returns advice if name, found in path, looks like the remains of a restore.
func leftoverHint(name, path string) string {
	if _, err := os.Stat(filepath.Join(path, logFile)); err == nil || name != workDir && name != snapshotsDir {
		return ""
	}
	return ". If a restore into it was interrupted, delete what that left, and restore again"
}

// checkOwner keeps root from leaving files that the node's own user could not open.
func (d *Dir) checkOwner() error {
	var stat unix.Stat_t
	if err := unix.Stat(d.Path, &stat); err != nil || os.Geteuid() != 0 || stat.Uid == 0 {
		return err
	}
	return fmt.Errorf("%s belongs to user %d, whose node could not read what root wrote: "+
		"run this with `sudo -u '#%[2]d'`", d.Path, stat.Uid)
}

// OpenUnused locks a directory that holds nothing, and gives it no identity.
func OpenUnused(path string) (*Dir, error) {
	return open(path, func(d *Dir) error { return cmp.Or(CheckUnused(path), d.checkOwner()) })
}

// OpenSurvivor locks the directory of a member of a cluster, whatever its name.
func OpenSurvivor(path string) (*Dir, error) {
	if _, err := os.Stat(filepath.Join(path, IdentityFile)); err != nil {
		return nil, fmt.Errorf("%s is not a node's data directory (%w): check --dir", path, err)
	}
	return open(path, func(d *Dir) (err error) {
		d.Identity, err = ReadRecord[Identity](d.join(IdentityFile), format)
		switch {
		case err == nil && d.Identity.Seeded:
			return fmt.Errorf("%s is already the seed of a new cluster: start it with `quorill serve`", path)
		case err == nil && d.Identity.Cluster == "":
			return fmt.Errorf("the node in %s never joined a cluster, and has no data", path)
		}
		return cmp.Or(err, d.checkOwner())
	})
}

func open(path string, check func(*Dir) error) (*Dir, error) {
	if err := makeDurably(path); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the data directory: %w", err)
	}
	d := &Dir{Path: path, lock: lock}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("data directory %s is in use by another process: stop that node, or choose another --dir", path)
	}
	if err == nil {
		err = check(d)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// makeDurably is os.MkdirAll whose result outlasts a power loss.
func makeDurably(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(path))
	if err := makeDurably(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(parent)
}

// identify loads the directory's identity, or gives it one, and checks that it is the named node's.
func (d *Dir) identify(name string) error {
	identity, err := ReadRecord[Identity](d.join(IdentityFile), format)
	if errors.Is(err, fs.ErrNotExist) {
		err = d.checkEmpty()
	}
	if err != nil {
		return err
	}
	if identity.Recovering {
		return fmt.Errorf("the recovery of %s was interrupted: run `quorill recover` again", d.Path)
	}
	if identity.ID == "" {
		identity.ID = member.NewID(name, RandomID())
		if err := d.Record(identity); err != nil {
			return err
		}
	}
	if owner := identity.ID.Name(); owner != name {
		return fmt.Errorf("data directory %s belongs to node %s, not %s: start it with --id %[2]s, or choose another --dir",
			d.Path, owner, name)
	}
	d.Identity = identity
	return nil
}

// checkEmpty returns an error unless a directory that has no identity holds nothing else either.
func (d *Dir) checkEmpty() error {
	entries, err := os.ReadDir(d.Path)
	if err != nil {
		return fmt.Errorf("cannot use %s as the data directory: %w", d.Path, err)
	}
	if _, err := os.Stat(d.LogPath()); err == nil {
		return &Damage{d.join(IdentityFile), fs.ErrNotExist}
	}
	for _, e := range entries {
		if e.Name() != "lost+found" && e.Name() != IdentityFile+unfinishedSuffix {
			return fmt.Errorf("%s is not a node's data directory, and is not empty (it holds %q): choose an empty --dir%s",
				d.Path, e.Name(), leftoverHint(e.Name(), d.Path))
		}
	}
	return nil
}

// Join durably records the cluster. From then on a missing log is damage.
func (d *Dir) Join(cluster string) error {
	return d.Record(Identity{ID: d.Identity.ID, Cluster: cluster})
}

// Record durably replaces the identity file.
func (d *Dir) Record(identity Identity) error {
	return WriteRecord(d.join(IdentityFile), format, identity)
}

// AddressBookPath returns the file of other nodes' addresses.
func (d *Dir) AddressBookPath() string { return d.join("addresses") }

func (d *Dir) join(name string) string { return filepath.Join(d.Path, name) }

// LogPath returns the Raft log's main file, raft.db.
func (d *Dir) LogPath() string { return d.join(logFile) }

// SnapshotsPath returns the directory of snapshots.
func (d *Dir) SnapshotsPath() string { return d.join(snapshotsDir) }

// WorkPath returns the directory for the live state.
func (d *Dir) WorkPath() string { return d.join(workDir) }

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }
