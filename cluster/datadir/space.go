package datadir

import "golang.org/x/sys/unix"

// Space returns the free and total bytes of the directory's file system.
func (d *Dir) Space() (freeBytes, totalBytes uint64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(d.Path, &stat); err != nil {
		return 0, 0, err
	}
	freeBytes, totalBytes = spaceIn(&stat)
	return freeBytes, totalBytes, nil
}

func spaceIn(stat *unix.Statfs_t) (freeBytes, totalBytes uint64) {
	return stat.Bavail * blockBytes(stat), stat.Blocks * blockBytes(stat)
}
