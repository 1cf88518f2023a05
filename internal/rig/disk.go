package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// DiskBytes is the size of a Disk. Its image is sparse.
const DiskBytes = 1 << 30

// A Disk is an ext4 file system in an image file, which can lose power or fill up.
type Disk struct{ image, dir string }

func runCommand(name string, args ...string) error {
	if out, err := exec.CommandContext(context.Background(), name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, out)
	}
	return nil
}

func newDisk(dir string) (*Disk, error) {
	d := &Disk{dir + ".ext4", dir}
	err := errors.Join(os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, DiskBytes))
	if err == nil {
		// No blocks are set aside for root, as the nodes run as root.
		err = runCommand("mkfs.ext4", "-q", "-m", "0", "-E", "lazy_journal_init=1", d.image)
	}
	if err == nil {
		err = d.mount()
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// mount sets the options so that the journal is committed only for an fsync. Whatever lacks one is then really lost at
// a power cut.
func (d *Disk) mount() error {
	return runCommand("mount", "-o", "loop,commit=600,noauto_da_alloc,noinit_itable", d.image, d.dir)
}

// CutPower stops the nodes, and drops all that they had written but not synced.
func CutPower(nodes ...*Node) (err error) {
	for _, n := range nodes {
		if n.Running() {
			n.Signal(syscall.SIGSTOP)
		}
	}
	for _, n := range nodes {
		err = errors.Join(err, n.Disk.halt())
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.Reap() // It may have seen its disk fail, and exited by itself.
		err = errors.Join(err, n.Disk.unmount(), n.Disk.mount())
	}
	return err
}

func (d *Disk) unmount() error { return runCommand("umount", d.dir) }

// halt stops the file system without flushing its data or its journal.
func (d *Disk) halt() error {
	const ext4Shutdown, noLogFlush = 0x8004587D, 2
	dir, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlSetPointerInt(int(dir.Fd()), ext4Shutdown, noLogFlush), dir.Close())
}

func (d *Disk) filler() string { return filepath.Join(d.dir, "filler") }

// Fill takes up all but so many bytes of the disk, until Free.
func (d *Disk) Fill(leaveBytes int64) error {
	var s unix.Statfs_t
	if err := errors.Join(d.Free(), unix.Statfs(d.dir, &s)); err != nil {
		return err
	}
	freeBytes := int64(s.Bavail) * int64(s.Bsize) //nolint:unconvert // The types vary by system.
	// This fails if the node takes some of the space first, and the disk is then as full.
	_ = runCommand("fallocate", "-l", fmt.Sprint(freeBytes-leaveBytes), d.filler())
	_, err := os.Stat(d.filler())
	return err
}

// Free undoes Fill, in a way that outlasts a loss of power.
func (d *Disk) Free() error {
	dir, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(d.filler()), dir.Sync(), dir.Close())
}
