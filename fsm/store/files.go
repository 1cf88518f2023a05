package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Immutable reports whether a checkpoint's file is never written again, so that
// checkpoints and the working state may share it by a hard link.
func Immutable(name string) bool { return filepath.Ext(name) == ".sst" || isBlobFile(name) }

func isBlobFile(name string) bool { return filepath.Ext(name) == ".blob" }

// A strictFS makes a failed read of a table or a blob file fatal, and names the file. To Pebble a
// file that was cut short is a bare EOF, on which a compaction retries for ever.
type strictFS struct {
	vfs.FS
	fatal func(error)
}

func (fs strictFS) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	f, err := fs.FS.Open(path, options...)
	if err != nil || !Immutable(path) {
		return f, err
	}
	strict := strictFile{File: f, path: path, fatal: fs.fatal}
	if !isBlobFile(path) {
		return strict, nil
	}
	info, err := f.Stat()
	if err == nil && info.Size() < blobFooterBytes {
		err = strict.damaged(fmt.Errorf("it is cut short, to %d bytes", info.Size()))
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	strict.isBlobFile = true
	strict.footerOffset = info.Size() - blobFooterBytes
	return strict, nil
}

func (fs strictFS) Unwrap() vfs.FS { return fs.FS }

// Pebble reads a local file one block at a time, and some reads are checked here before it sees them.
const (
	// Given a bad checksum, Pebble tries 327,680 single bit flips before it reports it. On a large block that
	// takes minutes, in which a leader would apply nothing. So a table's blocks above this size are checked.
	largeBlockBytes = 24 << 10
	// Pebble panics where it should report damage in a blob file, so all reads of those are checked. The
	// footer is no block: it starts with the checksum of the rest.
	blobFooterBytes = 38
)

type strictFile struct {
	vfs.File
	path  string
	fatal func(error)

	isBlobFile bool
	// footerOffset is set for a blob file.
	footerOffset int64
}

func (f strictFile) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(b, offset)
	if n < len(b) {
		return n, f.damaged(fmt.Errorf("it is cut short or unreadable at byte %d: %w", offset+int64(n), err))
	}
	switch {
	case f.isBlobFile && offset == f.footerOffset:
		if !hasChecksum(b[crc32.Size:], b[:crc32.Size]) {
			return 0, f.damaged(fmt.Errorf("it is cut short, or has a checksum mismatch in the footer at byte %d", offset))
		}
	case f.isBlobFile || len(b) > largeBlockBytes:
		end := len(b) - crc32.Size
		if !hasChecksum(b[:end], b[end:]) {
			return 0, f.damaged(fmt.Errorf("checksum mismatch in the block at byte %d", offset))
		}
	}
	return n, nil
}

func (f strictFile) damaged(cause error) error {
	err := fmt.Errorf("%s is damaged: %w", f.path, cause)
	f.fatal(&Fault{err})
	return err
}

// hasChecksum reports whether stored is the CRC-32C of data, masked as in LevelDB.
func hasChecksum(data, stored []byte) bool {
	crc := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return bits.RotateLeft32(crc, 17)+0xa282ead8 == binary.LittleEndian.Uint32(stored)
}
