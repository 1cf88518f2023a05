//go:build !linux

package datadir

import "golang.org/x/sys/unix"

// blockBytes returns the unit of the block counts.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Bsize) }
