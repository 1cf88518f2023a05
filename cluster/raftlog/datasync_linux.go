package raftlog

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncData makes a file's contents and length durable. Unlike fsync it leaves out the time of the
// last change, which would cost a second write.
func syncData(file *os.File) error {
	for {
		err := unix.Fdatasync(int(file.Fd()))
		if !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
