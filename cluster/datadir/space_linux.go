package datadir

import "golang.org/x/sys/unix"

// blockBytes returns the unit of the block counts. Linux's Bsize is only the best size
// for a transfer, which on FUSE and virtiofs can be hundreds of times as large.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Frsize) }
