//go:build !linux

package raftlog

import "os"

// syncData makes a file's contents and length durable. On macOS, Sync uses F_FULLFSYNC, which alone
// empties the disk's cache.
func syncData(file *os.File) error { return file.Sync() }
