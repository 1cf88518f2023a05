package datadir

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestSpaceIsCountedInFragments(t *testing.T) {
	free, total := spaceIn(&unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 1000, Bfree: 20, Bavail: 10})
	if free != 10*4096 || total != 1000*4096 {
		t.Fatalf("got %d bytes free of %d", free, total)
	}
}
